import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from bmmtools_cli.fit import posterior, subset
from bmmtools_cli.fit.engine import MAX_TREE_DEPTH
from bmmtools_cli.fit.ml import maximise
from bmmtools_cli.fit.subjects import Subjects
from bmmtools_cli.stages.fitting import likelihoods_of
from tests.fit.hard_cases import CASES, TWO_PRECISIONS, Z_LIMIT, disagreement, fit_with, hard_layout
from tests.plans import first_layout, first_work

PLAIN = {"method": "plain", "draws": 1500, "acceptance": 0.9, "warmup": 300}


def draws(fitted):
    return fitted.posterior.sample.terms


@pytest.mark.parametrize("case", ["5 trials", "3 subjects", "true SD 0", "correlated"])
def test_fast_path_agrees_with_a_plain_fit(case):
    layout = hard_layout(*CASES[case])
    fast = fit_with(layout, 1, draws=1500)
    assert fast.facts["converged"]
    assert disagreement(draws(fast), draws(fit_with(layout, 2, **PLAIN))) < Z_LIMIT


def test_the_comparison_sees_a_slightly_wrong_prior():
    plan, _ = CASES["3 subjects"]
    right = fit_with(hard_layout(plan, None), 1, draws=1500)
    wrong = fit_with(hard_layout(plan + "priors: {sd.kappa: exponential(2)}", None), 2, draws=1500)
    assert disagreement(draws(right), draws(wrong)) > Z_LIMIT


def test_engines_agree_on_a_correlated_design(cmdstan):
    layout = hard_layout(*CASES["correlated"])
    reference = fit_with(layout, 2, engine="cmdstan", draws=200, min_ess=1000)
    assert reference.facts["converged"]
    assert reference.facts["n_draws"] > 200, "the run must have been extended"
    assert reference.facts["rows_used"] < 0.5
    assert disagreement(draws(fit_with(layout, 1)), draws(reference)) < Z_LIMIT


def test_ten_times_the_trials_need_no_more_rows():
    used = []
    for trials in 50, 500:
        plan = f"model: mixture2p\ngrid: {{n_subjects: 6, n_trials: {trials}}}\n"
        facts = fit_with(hard_layout(plan, None), 1).facts
        assert facts["subset_sd"] < subset.MAX_SD and "all rows" not in facts["refits"]
        used.append(facts["rows_used"] * trials)
    assert used[1] < 1.2 * used[0]


def test_a_subject_with_two_precisions_trips_the_subsets_checks():
    layouts = [hard_layout(*TWO_PRECISIONS, seed) for seed in range(1, 7)]
    fits = [fit_with(layout, 1) for layout in layouts]
    kept = [fitted for fitted in fits if fitted.facts["rows_used"] < 1]
    assert len(kept) < len(fits)
    for fitted in kept:
        full = fit_with(fitted.terms.layout, 2, all_rows=True)
        assert disagreement(draws(fitted), draws(full)) < Z_LIMIT


def test_a_failed_check_refits_with_all_rows(monkeypatch):
    def keep_first_rows(densities, counts, tolerance):
        return np.where(np.arange(len(counts)) % 4 == 0, 4 * counts, 0)

    monkeypatch.setattr(subset, "_reweight", keep_first_rows)
    facts = fit_with(hard_layout(*CASES["ordinary"]), 1).facts
    assert "all rows" in facts["refits"]
    assert facts["rows_used"] == 1
    assert facts["subset_sd"] > subset.MAX_SD


@pytest.mark.parametrize(
    "rest",
    [
        "sampler: {all_rows: true}",
        "fit: {model: {name: mixture3p, set_size: 2}}",
        "fit: {shared: kappa}",
        "fit: {fixed: {thetat: 0.5}}",
    ],
)
def test_only_the_generating_model_gets_a_subset(rest):
    work = first_work(f"model: mixture2p\n{rest}\ngrid: {{n_subjects: 4, n_trials: 60}}")
    [fitted] = work.fit(work.simulate()).main.values()
    assert fitted.facts["rows_used"] == 1


def test_maximum_likelihood_matches_the_closed_form():
    layout = first_layout("model: sdt_yn\ngrid: {n_subjects: 30, n_trials: 12}")
    [task] = layout.tasks
    subjects = Subjects("embedded", likelihoods_of(layout), layout.hierarchy)
    estimates = maximise(subjects, np.random.default_rng(1)).estimate
    rows = task.data.rows
    rates = (rows["response"] / rows["n_trials"]).reshape(30, 2)
    # With two rates and two parameters the maximum exists unless a rate is 0 or 1.
    exists = ((rates > 0) & (rates < 1)).all(axis=1)
    assert 0 < exists.sum() < 30
    assert (np.isfinite(estimates).all(axis=1) == exists).all()
    sign = np.where(rows["stimulus"] == 1, 1, -1).reshape(30, 2)
    d = (special.ndtri(rates[exists]) * sign[exists]).sum(axis=1)
    np.testing.assert_allclose(estimates[exists, 0], d, atol=1e-4)


def many_subjects():
    return hard_layout("model: sdt_yn\ngrid: {n_subjects: 120, n_trials: 100}\n", None)


def test_short_paths_agree_with_full_ones(monkeypatch):
    short = fit_with(many_subjects(), 1)
    monkeypatch.setattr(posterior, "_SHORT_DEPTH", MAX_TREE_DEPTH)
    full = fit_with(many_subjects(), 2)
    assert short.facts["converged"] and not short.facts["refits"]
    assert disagreement(draws(short), draws(full)) < Z_LIMIT


def test_paths_that_are_too_short_are_lengthened(monkeypatch):
    monkeypatch.setattr(posterior, "_SHORT_DEPTH", 1)
    facts = fit_with(many_subjects(), 1).facts
    assert facts["n_draws"] > 3000, "the run must have been extended"
    assert facts["converged"] and not facts["refits"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.integers(20, 45), st.floats(0.001, 0.1))
def test_thinning_drops_rows_within_its_tolerance(seed, n_rows, tolerance):
    rng = np.random.default_rng(seed)
    densities = np.cos(rng.uniform(-2, 2, n_rows) * rng.normal(0, 1, (70, 1)))
    densities -= densities.mean(axis=0)
    counts = rng.integers(1, 4, n_rows).astype(float)
    weight = subset._thin(densities, counts, counts, tolerance)
    assert weight.min() >= 0
    assert subset.MIN_ROWS <= np.count_nonzero(weight) < n_rows
    assert np.std(densities @ (weight - counts)) <= tolerance
