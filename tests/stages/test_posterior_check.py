import numpy as np
import polars as pl
import pytest

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import posterior_check
from bmmtools_cli.report.figures.registry import plots_of
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.summary import summarize
from bmmtools_cli.score.predictive import compare_with_replicates
from tests.stages.plan_text import QUICK, cells_of, run_here

SWAPS = "model: mixture3p\ntruth: {p_target: 0.55, p_swap: 0.35}\n"
SECTION = "posterior_check: {n_subjects: 6, n_trials: 80, draws: 200}\n"


def test_false_alarms_stay_at_alpha_however_many_statistics():
    rng = np.random.default_rng(0)
    sets = rng.poisson(np.linspace(0.5, 30, 40), (400, 101, 40)).astype(float)
    alarms = [compare_with_replicates(x[0], x[1:])["p_adjusted"].min() <= 0.05 for x in sets]
    assert np.mean(alarms) == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / 400))
    shifted = compare_with_replicates(sets[0, 0] + 50 * (np.arange(40) == 39), sets[0, 1:])
    assert shifted["p_adjusted"][39] <= 0.05


def test_constant_and_undefined_statistics_are_not_flagged():
    found = compare_with_replicates(np.array([0.1, np.nan, 1]), np.full((100, 3), 0.1))
    np.testing.assert_allclose(found["p_adjusted"], [1, np.nan, 1 / 101])


def test_swaps_are_flagged_and_the_models_own_data_pass(tmp_path):
    results = run_here(f"{SWAPS}fit: {{model: mixture2p}}\n{SECTION}{QUICK}", tmp_path)
    verdict = posterior_check.verdict(results)
    assert verdict.status == "failed" and "non-target" in verdict.reason
    assert all(plot.render("svg") for plot in plots_of(results))
    assert summarize(results.folder, Options()).view()
    results = run_here(f"model: mixture2p\n{SECTION}{QUICK}", tmp_path)
    assert posterior_check.verdict(results).status == "passed"


def test_a_failed_fit_is_inconclusive(tmp_path):
    results = run_here(
        f"model: mixture2p\n{SECTION}", tmp_path, lambda x: x.work.record_failure("x")
    )
    assert posterior_check.verdict(results).status == "inconclusive"
    assert not plots_of(results)


def test_a_shuffled_file_is_checked_with_a_rivals_statistics(tmp_path):
    [cell] = cells_of(SWAPS + SECTION, tmp_path)
    data = cell.work.layouts()[0].tasks[0].data
    columns = {"id": data.unit, "resp_error": np.degrees(data.rows["resp_error"])}
    columns |= {f"lure{i}": np.degrees(data.rows["nt_features"][:, i]) for i in range(3)}
    table = pl.DataFrame(columns).with_columns(half=pl.int_range(pl.len()) % 2)
    table.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "data.csv")
    plan = f"""{QUICK}model: {{name: mixture2p, unit: degrees}}
conditions: {{half: [0, 1]}}
fit: {{by: {{kappa: [], thetat: []}}}}
data: {{file: data.csv}}
posterior_check:
  draws: 100
  statistics_of: {{name: mixture3p, unit: degrees}}
  columns: {{nt_features: [lure0, lure1, lure2]}}
"""
    rows = cells_of(plan, tmp_path)[-1].work.run().filter(level="population")
    name = "share within 15 degrees of a non-target only"
    swaps = rows.filter(statistic=name)
    assert swaps["cell"].to_list() == ["half 0", "half 1"] and swaps["p_adjusted"].min() <= 0.05
    expected = cell.work.spec.models[""].statistics(data.rows)[name]
    assert swaps["observed"].mean() == pytest.approx(expected)
    with pytest.raises(InputError, match="reads resp_error differently"):
        cells_of(plan.replace("mixture3p, unit: degrees", "mixture3p, unit: degrees_180"), tmp_path)
