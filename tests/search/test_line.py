import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from benchmarks.fake_fitter import POWER, RELIABILITY, TRUTHS, FakeFitter, Truth
from benchmarks.search_study import search_once
from bmmtools_cli.score.smallest import Question
from bmmtools_cli.search import line
from bmmtools_cli.search.frontier import find_cheapest
from bmmtools_cli.search.line import BudgetSpentError, Finding, LineSearch, join_findings, ladder
from bmmtools_cli.search.readings import N_LOOKS, Reading, critical_z, z_score


@pytest.mark.parametrize(
    "name", ["reliability, 1 + a/n", "reliability, exponential", "power, linear in n"]
)
def test_the_design_meets_the_target_and_is_near_the_smallest(name):
    truth = TRUTHS[name]
    found = np.array([search_once(truth, seed)[0].smallest for seed in range(20)])
    assert (found >= truth.smallest).sum() >= 19
    assert np.median(found) <= 1.25 * truth.smallest


def false_claims(n_searches):
    """Every design misses the target by a hair, which is the worst case for the test."""
    truth = Truth(POWER, lambda n: 0.799, low=20, high=40)
    return sum(search_once(truth, seed)[0].smallest is not None for seed in range(n_searches))


def test_a_design_that_just_misses_is_seldom_confirmed(monkeypatch):
    assert false_claims(150) <= 13  # the 98% point of a rate of 5%
    monkeypatch.setattr(line, "critical_z", lambda alpha: 1.0)
    assert false_claims(60) > 10


def test_the_confirming_replications_are_new():
    fitter, seen = FakeFitter(TRUTHS["power of a z test"], 1), []

    def measure(size, replications):
        seen.append((size, replications))
        return fitter(size, replications)

    (finding,) = LineSearch(measure, [POWER], ladder(10, 1000), 50).solve(0.05)
    test = finding.test
    looks = [i for i, (n, r) in enumerate(seen) if n == test.size and test.replications.start in r]
    assert len(seen) - looks[0] <= 2 * N_LOOKS
    assert {size for size, _ in seen[looks[0] :]} == {finding.smallest}
    assert test.reading == fitter(test.size, test.replications)[0]


@pytest.mark.parametrize(
    ("question", "value", "status"),
    [
        (POWER, lambda n: 0.5 * n / (n + 30), line.NOT_REACHED),
        (RELIABILITY, lambda n: 0.65, line.NOT_REACHED),
        (POWER, lambda n: 0.999, line.MET_AT_LOWEST),
        (RELIABILITY, lambda n: 0.95, line.MET_AT_LOWEST),
    ],
)
def test_an_answer_outside_the_range_comes_quickly(question, value, status):
    findings, n_fits = zip(*(search_once(Truth(question, value), s) for s in range(5)), strict=True)
    assert {each.status for each in findings} == {status}
    assert np.median(n_fits) <= 150


def test_a_spent_budget_and_fits_without_a_value_claim_nothing():
    fitter = FakeFitter(TRUTHS["power of a z test"], 1)

    def limited(size, replications):
        if fitter.n_fits > 100:
            raise BudgetSpentError
        return fitter(size, replications)

    (spent,) = LineSearch(limited, [POWER], ladder(10, 1000), 50).solve(0.05)
    assert (spent.status, spent.smallest) == (line.OUT_OF_BUDGET, None)
    assert spent.low < 88 < spent.high
    empty = LineSearch(lambda *_: [None], [POWER], ladder(10, 1000), 50)
    assert empty.solve(0.05) == [Finding(line.NO_READING)]


def test_the_boundary_is_pococks():
    assert critical_z(0.025) == pytest.approx(2.361, abs=0.003)  # published, for four looks
    walks = np.random.default_rng(1).normal(size=(200_000, N_LOOKS)).cumsum(axis=1)
    crossed = (walks / np.sqrt(np.arange(1, N_LOOKS + 1)) >= critical_z(0.0375)).any(axis=1)
    assert crossed.mean() == pytest.approx(0.0375, abs=0.0015)


def test_a_correlation_is_judged_on_fishers_scale():
    reading = Reading(np.tanh(np.arctanh(0.8) + 0.3), 0.1 * (1 - 0.8851**2), 10_000, 10_000)
    assert z_score(Question("r_low", 0.8), reading) == pytest.approx(3, abs=0.01)


def test_the_joint_finding_is_the_most_demanding():
    easy, hard = Finding(line.MET_AT_LOWEST, 10, None, 10), Finding(line.MET, 90, 70, 90, 80.0)
    assert join_findings([easy, hard]) == hard
    beyond = Finding(line.NOT_REACHED, low=500)
    assert join_findings([hard, beyond]) == beyond


def test_the_frontier_finds_a_design_near_the_cheapest():
    def power(trials):
        return Truth(POWER, lambda n: ndtr(0.3 * (n / (0.5 + 25 / trials)) ** 0.5 - 1.96))

    def cost(trials, subjects):
        return subjects * (10 + 0.1 * trials)

    held, ratios = (5, 20, 80, 320, 1280), []
    least = min(cost(trials, power(trials).smallest) for trials in held)
    for seed in range(7):
        fitters = {trials: FakeFitter(power(trials), seed * 10_000 + trials) for trials in held}
        lines = {t: LineSearch(f, [POWER], ladder(10, 1000), 50) for t, f in fitters.items()}
        frontier = find_cheapest(lines, cost, 0.05)
        ratios.append(cost(frontier.chosen, frontier.findings[frontier.chosen][0].smallest) / least)
    assert 1 <= np.median(ratios) <= 1.35


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(1, 500), st.integers(1, 20_000), st.integers(1, 12))
def test_the_ladder_spans_the_range_in_small_whole_steps(low, span, step):
    sizes = np.array(ladder(low, low + span, step))
    assert (sizes[0], sizes[-1]) == (low, low + span)
    assert not (sizes[1:-1] % step).any()
    assert (np.diff(sizes) > 0).all()
    assert (np.diff(sizes) <= 0.05 * sizes[1:] + step + 1).all()
