import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bmmtools_cli.errors import InputError
from bmmtools_cli.score.changes import measure_change, q_values
from tests.report.synthetic_runs import effect_cell, make_run, normal_cell, row

GRID = {"n_subjects": [20], "n_trials": [30, 200]}


def with_seed(seed, shift=0.0):
    """`shift` moves the population estimates of kappa, as a prior would."""

    def cell(_, design, replication):
        rng = np.random.default_rng([seed, replication, *map(int, design.values())])
        first, *rest = normal_cell(rng, design, replication)
        mean = first["estimate"] + shift * rng.uniform(0.8, 1.2)
        return [row("kappa", "population", 2.0, mean, first["post_sd_link"], link="log"), *rest]

    return cell


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("old"), GRID, 12, with_seed(1), seed=1).path


def test_another_seed_moves_nothing_and_shows_the_summary_values(old, tmp_path, as_frame):
    make_run(tmp_path, GRID, 12, with_seed(2), seed=2)
    table = as_frame("compare", old, tmp_path)
    assert table["moved"].count() == 52 and not table["moved"].any() and not table["paired"].any()
    summary = as_frame("summarize", tmp_path)
    for each in table.to_dicts():
        own = summary.filter(**{key: each[key] for key in ("term", "level", "n_trials")})
        assert each["new"] == pytest.approx(own[each["metric"]].item())


def test_pairing_finds_a_shift_that_two_seeds_would_hide(old, tmp_path, as_frame, bmmtools):
    plan = {"priors": {"kappa": "normal(3, 1)"}}
    same = make_run(tmp_path / "a", GRID, 12, with_seed(1, 0.02), seed=1, **plan).path
    other = make_run(tmp_path / "b", GRID, 12, with_seed(2, 0.02), seed=2, **plan).path
    moved = as_frame("compare", old, same, "--scale", "link").filter("moved")
    assert set(moved.select("term", "level").rows()) == {("kappa", "population")}
    assert moved.filter(metric="bias")["difference"].to_list() == pytest.approx(
        [0.02] * 2, abs=3e-3
    )
    assert not as_frame("compare", old, other, "--scale", "link")["moved"].any()
    assert "Changed: priors from unset to set" in bmmtools("compare", old, same).stdout


def test_designs_are_matched_by_their_values(old, tmp_path, bmmtools):
    make_run(tmp_path, {"n_subjects": [20], "n_trials": [200.0, 400.0]}, 12, with_seed(1), seed=1)
    table = pl.DataFrame(json.loads(bmmtools("compare", old, tmp_path, "--format", "json").stdout))
    assert set(table["n_trials"]) == {200} and not table["difference"].abs().sum()
    assert "only one run has their design or term: 52" in bmmtools("compare", old, tmp_path).stdout


def test_power_is_compared_and_strangers_are_refused(old, tmp_path, as_frame, bmmtools):
    def weaker(rng, design, replication):
        return effect_cell(rng, design | {"size": -0.1}, replication)

    cells = {"a": effect_cell, "b": weaker}
    runs = [make_run(tmp_path / k, {"n_subjects": [60]}, 40, x).path for k, x in cells.items()]
    assert as_frame("compare", *runs).filter("moved")["metric"].to_list() == ["power"]
    with pytest.raises(InputError, match="no design and term in common"):
        bmmtools("compare", old, runs[0])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_are_those_of_benjamini_and_hochberg(p_values):
    found = q_values(np.array([np.nan, *p_values]))
    assert np.isnan(found[0]) and found[1:] == pytest.approx(
        stats.false_discovery_control(p_values)
    )


def test_rates_get_exact_tests():
    old, new = np.repeat([1.0, 0.0], [18, 2]), np.repeat([1.0, 0.0], [11, 9])
    fisher = 2 * stats.fisher_exact([[18, 2], [11, 9]], "greater").pvalue
    assert measure_change("power", "effect", old, new, False)["p_value"] == pytest.approx(fisher)
    assert measure_change("power", "effect", old, new, True)["p_value"] == pytest.approx(2 / 2**7)


@pytest.mark.parametrize("counts", [(10, 10), (10, 100)])
@pytest.mark.parametrize("metric", ["bias", "rmse"])
def test_small_p_values_are_no_more_common_than_they_claim(metric, counts):
    rng, power = np.random.default_rng(1), 2 if metric == "rmse" else 1
    draws = ([rng.normal(size=n) ** power for n in counts] for _ in range(4000))
    p_values = np.array([measure_change(metric, "population", *x, False)["p_value"] for x in draws])
    assert (p_values < 0.005).mean() < 0.008
