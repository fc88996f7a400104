import numpy as np
import pytest
from scipy import integrate, special

from bmmtools_cli import api
from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.probe import log_densities
from bmmtools_cli.models.library.sdt_mafc import SdtMafc
from bmmtools_cli.models.library.sdt_ranking import SdtRanking
from bmmtools_cli.models.library.sdt_rating import SdtRating
from bmmtools_cli.models.library.sdt_yn import SdtYesNo
from tests.models.count_rows import densities, estimates_from_many_trials, rows_of
from tests.models.reference import reference_values

DISTS = ["normal", "logistic", "gumbel_min", "gumbel_max"]
TYPES = ["parsimonious", "equidistant", "log_distance", "softmax", "log_ratio"]


def test_n_trials_counts_each_stimulus_class():
    rows = SdtYesNo().trials(50, {})
    assert (rows["stimulus"].tolist(), rows["n_trials"].tolist()) == ([0, 1], [50, 50])


def test_listed_trials_repeat_in_turn_and_are_counted():
    rows = SdtYesNo().trials(10, {"stimulus": np.array([1, 0, 1])})
    assert (rows["stimulus"].tolist(), rows["n_trials"].tolist()) == ([0, 1], [3, 7])


def test_listed_trials_may_carry_their_own_counts():
    given = rows_of(stimulus=[0, 1], n_trials=[30, 70])
    assert SdtYesNo().trials(2, given)["n_trials"].tolist() == [30, 70]
    with pytest.raises(InputError, match="their own n_trials"):
        SdtYesNo().trials(100, given)


@pytest.mark.parametrize(
    ("model", "trials", "counts", "orders"),
    [
        (
            SdtYesNo(),
            {"stimulus": [1, 1, 1, 0], "response": [1, 0, 1, 0]},
            {"stimulus": [1, 0], "response": [2, 0], "n_trials": [3, 1]},
            3,
        ),
        (SdtMafc(m=3), {"response": [1, 0, 1]}, {"response": [2], "n_trials": [3]}, 3),
        (SdtRanking(m=3), {"rank": [1, 3, 2]}, {"counts": [[1, 1, 1]]}, 6),
        (
            SdtRating(n_ratings=3),
            {"stimulus": [0, 1, 1], "rating": [1, 2, 3]},
            {"stimulus": [0, 1], "counts": [[1, 0, 0], [0, 1, 1]]},
            2,
        ),
    ],
)
def test_single_trials_have_the_density_of_their_counts(model, trials, counts, orders):
    by_trial, by_count = (densities(model, rows_of(**x)).sum() for x in (trials, counts))
    assert by_trial + np.log(orders) == pytest.approx(by_count)


@pytest.mark.parametrize(
    ("model", "columns", "cause"),
    [
        (SdtYesNo(), {"stimulus": [1, 2], "response": [0, 1]}, "row 2: stimulus must be 0"),
        (SdtYesNo(), {"stimulus": [1, 1], "response": [0, 1]}, "in every row"),
        (SdtYesNo(), {"stimulus": [1], "response": [0.8], "n_trials": [50]}, "not proportions"),
        (SdtYesNo(), {"stimulus": [1], "response": [80], "n_trials": [50]}, "exceeds n_trials"),
        (SdtYesNo(), {"stimulus": [1], "response": [40]}, "without a column n_trials"),
        (SdtMafc(), {"response": [1]}, "number of alternatives"),
        (SdtMafc(), {"response": [1], "m": [1]}, "from 2 to 100"),
        (SdtRanking(), {"counts": [[5, 2, 1]], "m": [2]}, "beyond m"),
        (SdtRanking(), {"counts": [[5, 2, 1]], "m": [4]}, "exceeds the 3 columns"),
        (SdtRanking(), {"counts": [[5, np.nan, 1]], "m": [3]}, "has no value"),
        (SdtRanking(), {"counts": [[60, 40]], "n_trials": [50]}, "not percentages"),
        (SdtRanking(), {"rank": [1, 2]}, "number of items"),
        (SdtRating(), {"stimulus": [0], "counts": [[1, 2, 3, 4]]}, "n_ratings: 4"),
        (SdtRating(), {"stimulus": [0, 1], "rating": [1, 5]}, "n_ratings: 5"),
        (SdtRating(), {"stimulus": [0, 1], "rating": [0, 5]}, "1 or more"),
        (SdtRating(), {"stimulus": [0], "counts": [[1, 2, 3, 4, 5, -1]]}, "0 or more"),
    ],
)
def test_impossible_rows_are_refused(model, columns, cause):
    with pytest.raises(InputError, match=cause):
        model.read(rows_of(**columns))


@pytest.mark.parametrize(
    ("version", "d", "criterion", "sdratio", "identified"),
    [
        ("criterion", (), (), (), False),
        ("criterion", (), ("payoff",), (), True),
        ("criterion", (), ("payoff",), ("payoff",), False),
        ("criterion", ("payoff",), ("payoff",), (), False),
        ("criterion", ("strength",), (), (), False),
        ("bias", ("strength",), (), (), True),
    ],
)
def test_an_unidentified_sdratio_runs_with_a_caution(version, d, criterion, sdratio, identified):
    model, by = SdtYesNo(version=version), {"d": d, version: criterion}
    model.check_free({*by, "sdratio"})
    assert not model.cautions(by)
    assert bool(model.cautions(by | {"sdratio": sdratio})) != identified


def test_the_simulator_has_the_reference_thresholds():
    for case in reference_values()["models"]["sdt_rating"]:
        model = SdtRating(**case["options"], n_ratings=len(case["data"]["counts"]))
        eta = {name: np.array([x], float) for name, x in case["parameters"].items()}
        expected = case["thresholds"] - np.median(case["thresholds"])
        np.testing.assert_allclose(model.offsets_from_criterion(eta)[0], expected, atol=1e-10)


@pytest.mark.parametrize("n_ratings", [4, 7, 8])
@pytest.mark.parametrize("threshold_type", TYPES)
def test_stan_has_the_simulators_thresholds(threshold_type, n_ratings):
    model = SdtRating(threshold_type=threshold_type, n_ratings=n_ratings)
    rng = np.random.default_rng(n_ratings)
    eta = {p.name: rng.normal(-0.3, 0.3, 1) for p in model.parameters()}
    rows = rows_of(stimulus=[0] * n_ratings + [1], rating=[*range(1, n_ratings + 1), 1])
    masses = np.exp(densities(model, rows, **{name: x[0] for name, x in eta.items()}))
    thresholds = eta["criterion"] + model.offsets_from_criterion(eta)[0]
    np.testing.assert_allclose(masses[:-1].cumsum(), [*special.ndtr(thresholds), 1], atol=1e-12)


def test_log_ratio_gaps_with_an_odd_number_of_ratings():
    model = SdtRating(threshold_type="log_ratio", n_ratings=7)
    eta = {f"delta{i}": np.log([x]) for i, x in enumerate([2, 3, 5, 7, 11], start=1)}
    np.testing.assert_allclose(np.diff(model.offsets_from_criterion(eta)[0]), [30, 15, 5, 35, 385])


@pytest.mark.parametrize("criterion", [-60, -31, -29, 0, 8, 29, 31, 60])
def test_normal_tails_are_exact_where_they_underflow(criterion):
    rows = rows_of(stimulus=[0, 1], response=[1, 0])
    expected = special.log_ndtr([-criterion, criterion])
    found = densities(SdtYesNo(), rows, d=0, criterion=criterion)
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-12)


def rank_by_integration(m, k, d, ratio, cdf, pdf):
    def integrand(x):
        weaker = cdf(d * np.sqrt((1 + ratio**2) / 2) + ratio * x)
        return pdf(x) * weaker ** (m - k) * (1 - weaker) ** (k - 1)

    area = integrate.quad(integrand, -40, 40, points=[-3, 0, 3], epsabs=0, limit=200)[0]
    return np.log(special.comb(m - 1, k - 1) * area)


def normal_pdf(x):
    return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)


@pytest.mark.parametrize(("d", "ratio"), [(-2, 1), (0.5, 0.1), (1.2, 1.4), (3, 0.5), (2, 8)])
def test_ranks_of_several_set_sizes_match_the_integral(d, ratio):
    m, rank = zip(*[(m, k) for m in (5, 2, 3) for k in range(1, m + 1)], strict=True)
    rows = rows_of(m=m, rank=rank)
    found = densities(SdtRanking(dist="normal"), rows, d=d, sdratio=np.log(ratio))
    expected = [
        rank_by_integration(*x, d, ratio, special.ndtr, normal_pdf)
        for x in zip(m, rank, strict=True)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("dist", "cdf", "pdf"),
    [
        ("normal", special.ndtr, normal_pdf),
        ("logistic", special.expit, lambda x: 1 / (2 + 2 * np.cosh(x))),
        ("gumbel_min", lambda x: -np.expm1(-np.exp(x)), lambda x: np.exp(x - np.exp(x))),
        ("gumbel_max", lambda x: np.exp(-np.exp(-x)), lambda x: np.exp(-x - np.exp(-x))),
    ],
)
def test_forced_choices_match_the_integral(dist, cdf, pdf):
    m, d = np.array([2, 100, 8, 2, 100]), np.array([-1, 0, 1.5, 3, 4])
    model = SdtMafc(dist=dist)
    rows = model.read(rows_of(m=m, response=[1] * 5))
    expected = [rank_by_integration(n, 1, x, 1, cdf, pdf) for n, x in zip(m, d, strict=True)]
    np.testing.assert_allclose(
        log_densities(model, d[:, None], rows, np.arange(5)), expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        *((SdtYesNo(dist=dist), {"d": 1.2, "criterion": 0.4}) for dist in DISTS),
        *((SdtMafc(dist=dist, m=5), {"d": 1.2}) for dist in DISTS),
        (SdtYesNo(version="bias"), {"d": 1.2, "bias": -0.3}),
        (SdtRanking(), {"d": 1.2}),
        (SdtRanking(dist="normal"), {"d": 1.2}),
        (SdtRating(n_ratings=5), {"d": 1.2, "criterion": 0.4, "sdratio": 0.3}),
    ],
)
def test_closed_forms_recover_the_truth(model, truth):
    assert estimates_from_many_trials(model, **truth) == pytest.approx(truth, abs=0.03)


def test_the_closed_form_is_finite_at_perfect_accuracy():
    rows = rows_of(stimulus=[0, 1], response=[0, 20], n_trials=[20, 20])
    assert SdtYesNo().closed_form(rows)["d"] == pytest.approx(2 * special.ndtri(20.5 / 21))


def test_ratings_cannot_be_fitted_on_a_scale_of_another_length():
    rows = SdtRating().read(rows_of(stimulus=[0], counts=[[1, 2, 3, 4, 5, 6]]))
    with pytest.raises(InputError, match="same n_ratings"):
        SdtRating(n_ratings=4).features(rows, set())


def test_stimulus_cannot_be_a_factor_since_that_would_double_the_trials(tmp_path):
    plan = tmp_path / "plan.yaml"
    plan.write_text(
        "seed: 1\nmodel: sdt_yn\nconditions: {stimulus: {levels: [0, 1]}}\n"
        "grid: {n_subjects: [5], n_trials: [10]}\nreplications: 1\n"
    )
    with pytest.raises(InputError, match="Remove this factor"):
        api.run(plan, tmp_path / "run", workers=1, quiet=True)
