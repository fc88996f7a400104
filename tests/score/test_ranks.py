import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bmmtools_cli.score import uniformity
from bmmtools_cli.score.ranks import central_coverage, outside_inner, rank_among, shape_of

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "diagnostics.json").read_text())
CASES = {case["name"]: case for case in REFERENCE["rank_cases"]}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_gamma_bands_and_coverage_match_the_r_package_sbc(case):
    ranks, n, top = np.array(case["ranks"]), case["n_sims"], case["max_rank"]
    assert uniformity.counts_below(ranks, top).tolist() == case["counts_below"]
    assert np.exp(uniformity.log_gamma(ranks, top)) == pytest.approx(case["gamma"], rel=1e-9)
    theirs = np.log(case["gamma_threshold"])
    low, high = uniformity.band(n, top, theirs)
    assert (low.tolist(), high.tolist()) == (case["band_lower"], case["band_upper"])
    assert uniformity.band_coverage(n, top, theirs) == pytest.approx(case["band_coverage"], 1e-9)
    ours = uniformity.log_threshold(n, top, 1 - case["prob"])
    just_above = np.nextafter(ours, 1)
    coverages = [uniformity.band_coverage(n, top, x) for x in (ours, just_above)]
    assert coverages[0] >= case["prob"] > coverages[1]
    assert (uniformity.log_gamma(ranks, top) >= ours) == case["inside_band"]
    for expected in case["central_coverage"]:
        found = central_coverage(ranks, top, expected["width"])
        assert list(found.values()) == pytest.approx(list(expected.values()), rel=1e-9)


@pytest.mark.parametrize("shape", ["too high", "too narrow", "too wide"])
def test_shapes_are_named(shape):
    ranks = np.array(CASES[f"posterior_{shape.replace(' ', '_')}"]["ranks"])
    assert shape_of(ranks, 99) == shape
    assert shape_of(99 - ranks, 99) == shape.replace("high", "low")
    assert shape_of(np.zeros(10, int), 99) == "too high"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(3, 12), st.lists(st.floats(0, 0.999), min_size=1, max_size=40))
def test_threshold_band_and_p_value_agree(top, positions):
    ranks = (np.array(positions) ** 2 * (top + 1)).astype(int)
    threshold = uniformity.log_threshold(len(ranks), top, 0.05)
    low, high = uniformity.band(len(ranks), top, threshold)
    counts = uniformity.counts_below(ranks, top)
    passed = uniformity.log_gamma(ranks, top) >= threshold
    assert passed == ((low <= counts) & (counts <= high)).all()
    assert passed == (uniformity.p_value(ranks, top) > 0.05)


def test_p_values_match_an_enumeration_of_all_ranks():
    every = np.indices([4] * 5).reshape(5, -1).T
    gammas = np.array([uniformity.log_gamma(ranks, 3) for ranks in every])
    for index in 0, 7, 100, 555:
        exact = np.mean(gammas <= gammas[index])
        assert uniformity.p_value(every[index], 3) == pytest.approx(exact, abs=1e-9)


def test_gamma_stays_finite_where_it_would_underflow():
    assert uniformity.log_gamma(np.zeros(1000, int), 99) == pytest.approx(
        np.log(2 * 1e-200) - 1800 * np.log(10)
    )


def test_a_truth_takes_any_place_among_its_ties():
    draws = np.tile([0, 0, 1, 1 - 1e-16, 1 + 2e-16, 2], (4000, 1))
    ranks = rank_among(np.ones(4000), draws, np.random.default_rng(1))
    assert np.bincount(ranks, minlength=7) / 4000 == pytest.approx([0, 0, *[0.25] * 4, 0], abs=0.03)


def test_inner_quantiles_count_ranks_that_never_occur():
    rng = np.random.default_rng(2)
    shares = [outside_inner(rng.integers(21, size=200), 20, 0.5) for _ in range(300)]
    assert np.mean(shares, axis=0)[0] == pytest.approx(shares[0][1], abs=0.02)
    assert outside_inner(np.zeros(200, int), 20, 0.95)[0] == 1
