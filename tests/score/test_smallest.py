import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from bmmtools_cli.score.monte_carlo import Z95, wilson_interval
from bmmtools_cli.score.smallest import (
    MET,
    NOT_REACHED,
    UNDECIDED,
    Question,
    combine,
    find_smallest,
)


def answer(metric, sizes, k=20, level="subject", along="n_trials", **columns):
    frame = pl.DataFrame({along: sizes, **columns}, strict=False).with_columns(
        term=pl.lit("x"), level=pl.lit(level), estimator=pl.lit("bayes"), n=k, n_replications=k
    )
    (found,) = find_smallest(frame, Question(metric, 0.8), along, [])
    return found


def correlations(values, sizes=(30, 100, 300)):
    low, high = ([v and v + shift for v in values] for shift in (-0.04, 0.04))
    return answer("r_low", list(sizes), r=values, r_low=low, r_high=high, r_mcse=[0.02] * 3)


def test_only_an_upper_bound_below_the_target_is_not_reached():
    assert correlations([0.5, 0.6, 0.75]).status == NOT_REACHED
    assert correlations([0.5, 0.6, 0.78]).status == UNDECIDED
    found = correlations([0.5, 0.6, 0.82])
    assert (found.status, found.smallest_point, found.above) == (UNDECIDED, 300, 100)
    assert found.replications_needed == 80  # 20 * 1.96² + 3


def test_the_bracket_leaves_out_a_design_that_is_undecided():
    found = correlations([0.5, 0.79, 0.9])
    assert (found.status, found.above, found.smallest) == (MET, 30, 300)


def test_a_larger_design_without_results_keeps_the_answer_open():
    assert correlations([0.9, 0.9, None]).status == UNDECIDED


@pytest.mark.parametrize(
    ("sizes", "name"), [((30, 100, 300), "interpolated"), ((5, 10, 20), "extrapolated")]
)
def test_the_reliability_law_is_followed_exactly(sizes, name):
    found = correlations([(1 + 70 / n) ** -0.5 for n in sizes], sizes)
    assert getattr(found, name) == pytest.approx(70 * 0.64 / 0.36)


def test_power_is_interpolated_as_for_a_z_test():
    power = [float(special.ndtr(0.4 * n**0.5 - Z95)) for n in (20, 80)]
    found = answer("power", [20, 80], 500, "effect", "n_subjects", power=power)
    assert found.interpolated == pytest.approx(49.06, abs=0.01)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(0.801, 1), st.integers(1, 15))
def test_the_replications_needed_are_the_least_that_certify_the_rate(rate, k):
    needed = answer("power", [20], k, "effect", power=[rate]).replications_needed
    assert wilson_interval(rate, needed - 1, Z95)[0] < 0.8 <= wilson_interval(rate, needed, Z95)[0]


def test_the_joint_answer_is_the_most_demanding():
    easy, hard = correlations([0.6, 0.9, 0.95]), correlations([0.5, 0.6, 0.9])
    assert combine([easy, hard]).items() >= {"smallest": 300, "above": 100, "status": MET}.items()
    joint = combine([easy, correlations([0.5, 0.6, 0.7])])
    assert (joint["smallest"], joint["status"]) == (None, NOT_REACHED)
