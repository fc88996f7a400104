import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bmmtools_cli.fit.diagnostics import diagnose
from bmmtools_cli.plan.sampler import Sampler

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/diagnostics.json").read_text())
CASES = {case["name"]: case for case in REFERENCE["draws_cases"]}


@pytest.mark.parametrize("name", CASES)
def test_diagnostics_match_r(name):
    found = diagnose(np.array([CASES[name]["draws"]], float))
    for figure in "rhat", "ess_bulk", "ess_tail":
        expected = np.nan if CASES[name][figure] is None else CASES[name][figure]
        assert getattr(found, figure)[0] == pytest.approx(expected, rel=1e-4, nan_ok=True), figure


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(50, 150), st.floats(-0.6, 0.9))
def test_diagnostics_match_arviz(seed, n_chains, half, carry):
    from arviz_stats.base import array_stats

    draws = np.random.default_rng(seed).standard_normal((3, n_chains, 2 * half))
    for step in range(1, 2 * half):
        draws[:, :, step] += carry * draws[:, :, step - 1]
    draws[2] = draws[2].round(1)
    found = diagnose(draws)
    np.testing.assert_allclose(found.rhat, array_stats.rhat(draws), rtol=1e-4)
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(draws, method="bulk"), rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "failed"),
    [("well_mixed", []), ("one_chain_shifted", ["rhat"]), ("constant", ["rhat", "ess_bulk"])],
)
def test_verdict_passes_sound_chains_and_names_what_fails(name, failed):
    found = diagnose(np.array([CASES[name]["draws"]], float))
    assert found.failed_checks(0, Sampler(min_ess=10)) == failed


def test_strict_verdict_allows_no_divergence():
    found = diagnose(np.random.default_rng(1).standard_normal((2, 4, 1000)))
    assert found.failed_checks(1, Sampler()) == []
    assert found.failed_checks(11, Sampler()) == ["divergent"]
    assert found.failed_checks(1, Sampler(strict=True)) == ["divergent"]
