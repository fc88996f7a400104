import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from bmmtools_cli.score.agreement import summarize_agreement
from bmmtools_cli.score.rows import Scoring, score_rows
from bmmtools_cli.score.summary import SUMMARY_COLUMNS, summarize_scored
from bmmtools_cli.score.tradeoffs import summarize_tradeoffs
from tests.score.scoring_frames import one, rows, summary


def studies(rng, n_studies, k, n, level="subject", shared_error=0.0):
    """Estimates that correlate 0.8 with the truth; each study is a condition."""
    truth = rng.normal(size=(n_studies, k, n))
    shift = shared_error * rng.normal(size=(n_studies, k, 1))
    mean = (0.64 * truth + 0.48 * rng.normal(size=truth.shape) + shift).ravel()
    study, replication, person = np.indices(truth.shape).reshape(3, -1)
    sd = 0.6 * rng.uniform(0.9, 1.1, mean.size)
    return rows(
        condition=study,
        replication=replication,
        id=person,
        level=level,
        true_value=truth.ravel(),
        estimate=mean,
        post_mean_link=mean,
        post_sd_link=sd,
        ci_low=mean - 1.96 * sd,
        ci_high=mean + 1.96 * sd,
    )


@pytest.mark.parametrize(("k", "n_studies"), [(10, 2000), (300, 600)])
def test_r_low_lies_above_the_truth_in_about_2_5_percent(k, n_studies):
    rng, bounds = np.random.default_rng(2), []
    for _ in range(10):
        pairs = studies(rng, n_studies // 10, k, 20).rename({"estimate": "e", "true_value": "t"})
        bounds.append(summarize_agreement(pairs))
    above, below = (
        pl.concat(bounds).select(a=pl.col("r_low") > 0.8, b=pl.col("r_high") < 0.8).mean().row(0)
    )
    allowed = 3 * np.sqrt(0.025 * 0.975 / n_studies)
    assert above == pytest.approx(0.025, abs=allowed)
    assert below == pytest.approx(0.025, abs=allowed)


@pytest.mark.parametrize(("level", "k", "n"), [("subject", 30, 15), ("effect", 150, 1)])
def test_every_error_matches_the_spread_between_studies(level, k, n):
    """A shift shared within a fit makes errors that ignore the clustering far too small."""
    frame = studies(np.random.default_rng(3), 300, k, n, level, shared_error=0.4)
    found = summarize_scored(score_rows(frame, Scoring(widths={("x", level): (2.35, "link")})))
    names = [
        c.removesuffix("_mcse") for c in found.columns if c.endswith("_mcse") and found[c].count()
    ]
    ratios = {
        name: (found[f"{name}_mcse"] ** 2).mean() ** 0.5 / found[name].std() for name in names
    }
    ratios.pop("wrong_sign", None)  # so rare that the rate rule is cautious by design
    assert len(ratios) >= 20
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.2)


def test_every_metric_has_an_error():
    counts = {"n", "n_replications", "n_converged", "n_errors", "n_common"}
    facts = {"true_value", "ci_level", "null_value", "precision_target", "subjects"}
    metrics = [c for c in SUMMARY_COLUMNS[6:] if not c.endswith(("_mcse", "_low", "_high"))]
    assert {c for c in metrics if f"{c}_mcse" not in SUMMARY_COLUMNS} == counts | facts


def test_subject_pooling_against_plain_numpy():
    frame = studies(np.random.default_rng(4), 1, 6, 12, shared_error=0.3)
    e, t = (frame[name].to_numpy().reshape(6, 12) for name in ("estimate", "true_value"))
    from_e, from_t = e - e.mean(1, keepdims=True), t - t.mean(1, keepdims=True)
    cov = (from_e * from_t).mean(1)
    r, ccc = cov / e.std(1) / t.std(1), 2 * cov / (e.var(1) + t.var(1) + (e - t).mean(1) ** 2)
    z = np.arctanh(r) - r / 22
    ranks = [
        np.corrcoef(a.argsort().argsort(), b.argsort().argsort())[0, 1]
        for a, b in zip(e, t, strict=True)
    ]
    slope = cov.sum() / e.var(1).sum()
    expected = {
        "r": np.tanh(z.mean()),
        "r_low": np.tanh(z.mean() - 2.5705818 * z.std(ddof=1) / 6**0.5),
        "ccc": np.tanh(np.arctanh(ccc).mean()),
        "rank_r": np.mean(ranks),
        "calibration_slope": slope,
        "calibration_intercept": t.mean() - slope * e.mean(),
    }
    found = one(frame)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_one_replication_has_fishers_interval():
    found = one(studies(np.random.default_rng(5), 1, 1, 28))
    assert np.arctanh(found["r"]) - np.arctanh(found["r_low"]) == pytest.approx(1.959964 / 5)


INTERVALS = {
    "ci_low": [0.2, 0.1, -0.9, -0.1],
    "ci_high": [0.8, 0.9, -0.1, 0.5],
    "estimate": [0.5, 0.5, -0.5, 0.2],
}


def test_a_detection_with_the_wrong_sign_is_not_power():
    found = one(rows(level="effect", true_value=0.3, **INTERVALS))
    expected = {"power": 0.5, "detected": 0.5, "wrong_sign": 0.25, "rejection_rate": 0.75}
    expected |= {"detected_positive": 0.5, "detected_negative": 0.25, "false_positive_rate": None}
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("truth", [0.0, 1e-17])
def test_no_effect_gives_false_positives_and_no_power(truth):
    found = one(rows(level="effect", true_value=truth, **INTERVALS))
    assert (found["false_positive_rate"], found["detected"], found["power"]) == (0.75, 0.75, None)


def test_a_null_other_than_zero():
    found = one(rows(level="effect", true_value=0.3, **INTERVALS), null_values={"x": 0.6})
    assert (found["power"], found["wrong_sign"], found["sign_recovery"]) == (0.5, 0, 1)


def test_correlations_have_power_for_the_model_only_and_show_attenuation():
    given = {"level": "cor", "true_value": 0.5, "sample_value": [0.6, 0.5, 0.0, 0.3], **INTERVALS}
    model, point = summary(
        pl.concat(rows(estimator=e, **given) for e in ("model", "point"))
    ).to_dicts()
    assert (model["power"], point["power"], point["rejection_rate"]) == (0.5, None, 0.75)
    assert point["attenuation"] == pytest.approx(0.175 / 0.5)
    assert point["bias_sample"] == pytest.approx(0.175 - 0.35)
    assert point["r"] == pytest.approx(np.corrcoef(given["estimate"], given["sample_value"])[0, 1])
    assert point["truth_sd"] == 0


def test_failed_and_unconverged_fits():
    found = one(
        rows(
            level="population",
            true_value=0.0,
            estimate=[1.0, 1.0, 4.0, None],
            converged=[True, True, False, False],
            status=["ok", "ok", "ok", "error"],
        )
    )
    assert (found["n_replications"], found["n_converged"], found["n_errors"]) == (3, 2, 1)
    assert (found["bias"], found["bias_converged"], found["coverage"]) == (2, 1, None)


def test_estimators_are_compared_on_the_people_both_could_fit():
    people = {"replication": 1, "id": ["1", "2", "3"], "true_value": [0.0, 1, 2]}
    both = [
        rows(estimate=[1.0, 2, 9], **people),
        rows(estimate=[2.0, 3, None], estimator="ml", **people),
    ]
    found = summary(pl.concat(both)).select("n", "bias", "n_common", "bias_common")
    assert found.rows() == [(3, 3, 2, 1), (2, 2, 2, 2)]


def test_retest_correlation_of_fixed_subjects():
    rng = np.random.default_rng(6)
    truth = np.tile(rng.normal(size=400), 21)
    replication, person = np.indices((21, 400)).reshape(2, -1)
    frame = rows(replication=replication, id=person, true_value=truth, estimate=rng.normal(truth))
    found = one(frame.sample(fraction=1, shuffle=True, seed=1), fixed_subjects=True)
    assert found["subjects"] == "fixed"
    assert found["retest_r"] == pytest.approx(truth.var() / (truth.var() + 1), abs=0.04)


@pytest.mark.parametrize(
    ("link", "bounds", "expected"),
    [
        ("sqrt", (-3, 2), (0, 9)),
        ("inverse", (-1, 2), (None, None)),
        ("inverse", (2, 4), (0.25, 0.5)),
        ("softmax", (-1, 2), (-1, 2)),
    ],
)
def test_bounds_on_the_natural_scale(link, bounds, expected):
    frame = rows(link=link, ci_low=[bounds[0]], ci_high=[bounds[1]])
    assert score_rows(frame, Scoring()).select("ci_low", "ci_high").row(0) == expected


def test_a_persons_contrast_stays_on_the_link_scale():
    frame = rows(level=["effect", "subject"], link="logit", estimate=[0.3, 0.3])
    assert score_rows(frame, Scoring()).select("scale", "estimate").rows() == [("link", 0.3)] * 2


def test_precision_is_judged_on_the_scale_on_which_it_was_stated():
    frame = rows(level="population", link="log", true_value=2.0, ci_low=[2.0], ci_high=[2.5])
    for shown in ("natural", "link"):
        for stated, met in (("natural", 0), ("link", 1)):
            widths = {("x", "population"): (1.0, stated)}
            assert one(frame, scale=shown, widths=widths)["precision_met"] == met


def test_tradeoffs_find_errors_that_go_together():
    rng = np.random.default_rng(7)
    errors = rng.multivariate_normal([0, 0, 0], [[1, -0.6, 0], [-0.6, 1, 0], [0, 0, 1]], 2000)
    truth = rng.normal(size=2000)  # shared, so the estimates themselves correlate positively
    keys = {"replication": np.arange(2000) // 50, "id": np.arange(2000) % 50, "true_value": truth}
    frame = pl.concat(
        rows(term=t, estimate=truth + e, **keys) for t, e in zip("abc", errors.T, strict=True)
    )
    found = {
        (a, b): r for a, b, r in summarize_tradeoffs(frame).select("term", "other_term", "r").rows()
    }
    assert found == pytest.approx({("a", "b"): -0.6, ("a", "c"): 0, ("b", "c"): 0}, abs=0.07)


VALUES = st.none() | st.sampled_from([-1.0, 0.0, 0.5, 2.0, float("nan")])


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 3), VALUES, VALUES), min_size=1, max_size=15))
def test_sparse_rows_give_no_nan_and_their_order_does_not_matter(triples):
    replication, estimate, truth = map(list, zip(*triples, strict=True))
    frame = rows(replication=replication, estimate=estimate, true_value=truth)
    found = summary(frame)
    assert not found.select(pl.any_horizontal(pl.col(pl.Float64).is_nan())).item()
    stable = ["n", "bias", "rmse", "rank_r", "truth_sd"]
    assert_frame_equal(found.select(stable), summary(frame.reverse()).select(stable))
