"""The verdict, on posteriors that are known exactly: mu ~ normal(0, 1), ten y ~ normal(mu, 1)."""

import numpy as np
import polars as pl
import pytest
from polars import col

from bmmtools_cli.plan.sbc import Sbc
from bmmtools_cli.score.calibration import judge_quantities, reach_verdict
from bmmtools_cli.score.ranks import rank_among


def exact_rows(rng, n, weights=1.0, shift=0.0):
    """`weights` says how often the posterior counts each observation."""
    mu = rng.normal(size=(n, 1))
    y = rng.normal(mu, 1, (n, 10))
    weights = np.broadcast_to(weights, 10)
    precision = 1 + weights.sum()
    draws = rng.normal((y @ weights + shift)[:, None] / precision, precision**-0.5, (n, 99))
    points = np.hstack([mu, draws])
    values = np.vstack([points, -((points - y.mean(axis=1, keepdims=True)) ** 2)])
    return pl.DataFrame(
        {
            "term": ["mu"] * n + ["log_lik"] * n,
            "level": ["population"] * n + ["joint"] * n,
            "replication": np.tile(np.arange(n), 2),
            "rank": rank_among(values[:, 0], values[:, 1:], rng),
        }
    ).with_columns(
        condition=pl.lit("row-1"),
        fit=pl.lit(""),
        id=pl.lit(None, pl.String),
        converged=True,
        n_rows=10,
        **dict.fromkeys(["n_divergent", "n_rejected", "n_rows_constant", "n_rows_zero"], 0),
    )


def verdict_on(rows, n_missing=0, **settings):
    chosen = Sbc(**settings)
    return reach_verdict(rows, judge_quantities(rows, chosen), chosen, n_missing)


@pytest.fixture
def sound():
    return exact_rows(np.random.default_rng(1), 100)


def test_false_alarms_keep_to_the_stated_rate():
    rng = np.random.default_rng(2026)
    rate = np.mean([verdict_on(exact_rows(rng, 100)).status != "passed" for _ in range(500)])
    print(f"false-alarm rate: {rate}")
    assert 0.01 < rate <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 500)


@pytest.mark.parametrize(
    ("bug", "words"),
    [
        ({"weights": 0}, "log_lik: the draws fit the data worse"),
        ({"weights": [1] * 5 + [0] * 5}, "log_lik: the draws fit the data worse"),
        ({"weights": 3}, "mu: the posterior is too narrow"),
        ({"shift": 1}, "mu: the posterior is too high"),
        ({"shift": -1}, "mu: the posterior is too low"),
    ],
)
def test_a_wrong_posterior_fails_and_is_described(bug, words):
    verdict = verdict_on(exact_rows(np.random.default_rng(3), 400, **bug))
    assert (verdict.status, verdict.criterion) == ("failed", "log_gamma_ratio")
    assert verdict.value < verdict.threshold
    assert words in verdict.reason


def test_without_the_log_likelihood_a_pass_says_what_it_misses():
    rows = exact_rows(np.random.default_rng(4), 200, weights=0).filter(term="mu")
    verdict = verdict_on(rows)
    assert verdict.status == "passed"
    assert "ignores the data would pass" in verdict.reason


@pytest.mark.parametrize(
    ("n_failed", "status"), [(5, "passed"), (6, "inconclusive"), (100, "inconclusive")]
)
def test_too_many_failed_fits_allow_no_pass(sound, n_failed, status):
    verdict = verdict_on(sound.with_columns(converged=col("replication") >= n_failed))
    assert verdict.status == status
    assert f"{n_failed} of 100 fits" in verdict.reason


def test_failed_fits_do_not_excuse_the_wrong_ranks_of_the_others():
    rows = exact_rows(np.random.default_rng(5), 100, weights=0)
    assert verdict_on(rows.with_columns(converged=col("replication") >= 50)).status == "failed"


def test_an_unfinished_or_tiny_run_is_inconclusive(sound):
    assert verdict_on(sound, n_missing=1).criterion == "missing_simulations"
    assert verdict_on(sound.filter(col("replication") < 2)).status == "inconclusive"


@pytest.mark.parametrize(
    ("constant", "zero", "allowed", "status"),
    [(1, 0, None, "passed"), (1, 1, None, "failed"), (5, 0, None, "failed"), (5, 5, 0.5, "passed")],
)
def test_rows_that_never_move(sound, constant, zero, allowed, status):
    rows = sound.with_columns(n_rows_constant=constant, n_rows_zero=zero)
    assert verdict_on(rows, max_inert_rows=allowed).status == status
