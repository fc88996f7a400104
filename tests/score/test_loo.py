import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from bmmtools_cli.score.loo import pareto_k_limit, pointwise_loo, total_with_se

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/diagnostics.json").read_text())


@pytest.mark.parametrize("case", REFERENCE["loo_cases"], ids=lambda case: case["name"])
def test_agrees_with_the_r_package_loo(case):
    draws = next(c["draws"] for c in REFERENCE["draws_cases"] if c["name"] == case["draws_case"])
    log_lik = stats.norm.logpdf(np.array(case["y"])[:, None], case["scale"] * np.ravel(draws))
    loo = pointwise_loo(log_lik)
    assert loo["elpd_loo"] == pytest.approx(case["elpd_loo_i"], abs=1e-8)
    assert loo["pareto_k"] == pytest.approx(case["pareto_k"], abs=1e-8)
    assert total_with_se(loo["elpd_loo"]) == pytest.approx((case["elpd_loo"], case["elpd_loo_se"]))
    assert loo["p_loo"].sum() == pytest.approx(case["p_loo"])


def normal_mean_loo(y):
    draws = np.random.default_rng(1).normal(y.mean(), len(y) ** -0.5, 4000)
    return pointwise_loo(stats.norm.logpdf(y[:, None], draws))


def test_matches_exact_refits_and_flags_only_a_row_that_drives_the_fit():
    y = np.linspace(-1.5, 1.5, 12)
    exact = stats.norm.logpdf(y, (y.sum() - y) / 11, np.sqrt(1 + 1 / 11))
    loo = normal_mean_loo(y)
    assert loo["elpd_loo"] == pytest.approx(exact, abs=0.03)
    assert loo["pareto_k"].max() < pareto_k_limit(4000)
    assert normal_mean_loo(np.r_[y, 25])["pareto_k"][-1] > pareto_k_limit(4000)


def test_a_row_that_ignores_the_parameters_keeps_its_density():
    loo = pointwise_loo(np.full((1, 400), -1.5))
    assert (loo["elpd_loo"][0], loo["p_loo"][0]) == pytest.approx((-1.5, 0))
    assert np.isnan(loo["pareto_k"][0])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.floats(1e-9, 300), st.floats(-1e4, 1e4))
@example(3, 3000, 0)
def test_lies_among_the_densities_and_shifts_with_them(seed, spread, shift):
    log_lik = spread * np.random.default_rng(seed).standard_normal((2, 200))
    elpd = pointwise_loo(log_lik)["elpd_loo"]
    assert (log_lik.min(axis=1) - 1e-9 <= elpd).all() and (elpd <= log_lik.max(axis=1)).all()
    assert pointwise_loo(log_lik + shift)["elpd_loo"] == pytest.approx(elpd + shift, abs=1e-5)
