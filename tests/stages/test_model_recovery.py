import numpy as np
import polars as pl
import pytest

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import model_recovery
from bmmtools_cli.report.figures.registry import plots_of
from bmmtools_cli.report.questions import Request
from bmmtools_cli.report.smallest_design import smallest_design
from bmmtools_cli.report.summary import print_summary
from bmmtools_cli.score.confusion import choose, confusion
from tests.stages.plan_text import QUICK, cells_of, run_here

PLAN = f"""{QUICK}model: mixture2p
model_recovery:
  candidates:
    a: mixture2p
    b: {{model: mixture3p, truth: {{p_target: 0.55, p_swap: 0.35}}}}
"""


def test_all_candidates_meet_the_same_responses_and_many_swaps_are_found(tmp_path):
    cells = cells_of(PLAN + "  n_subjects: 5\n  n_trials: 60\n  replications: 1", tmp_path)
    for cell in cells:
        a, b = (x.tasks[0].data.rows for x in cell.work.layouts().values())
        assert np.array_equal(a["resp_error"], b["resp_error"]) and "nt_features" in b
    a, b = cells[1].work.run().to_dicts()
    assert b["elpd_diff"] == 0 and a["elpd_diff"] < -2 * a["elpd_diff_se"] < 0
    assert a["elpd_diff"] == pytest.approx(a["elpd_loo"] - b["elpd_loo"])
    assert 1 < a["p_loo"] < 10  # of five people with two parameters each


def scripted(cell):
    """With 10 trials a always wins; with 100 the truth does, but one fit fails."""
    rows = cell.work.record_failure("lost")
    if (cell.design["n_trials"], cell.replication) == (100, 1):
        return rows
    winner = cell.work.generated if cell.design["n_trials"] == 100 else "a"
    difference = pl.when(fit=winner).then(0.0).otherwise(-3.0)
    facts = {"status": pl.lit("ok"), "converged": True, "share_high_k": 0.0}
    return rows.with_columns(elpd_diff=difference, elpd_diff_se=2.0, **facts)


def test_tables_verdict_and_smallest_design(tmp_path, capsys):
    plan = (
        PLAN
        + "  n_subjects: 3\n  n_trials: [10, 100]\n  replications: 17\ntargets: [{recovered: 0.8}]"
    )
    results = run_here(plan, tmp_path, scripted)
    matrix = model_recovery.matrix(results)
    assert matrix["rate"].to_list() == [1, 0, 1, 0, 1, 0, 0, 1]
    assert matrix["inverted"].to_list() == [0.5, None, 0.5, None, 1, 0, 0, 1]
    assert matrix["n_failed"].to_list() == [0] * 4 + [1] * 4
    assert model_recovery.verdict(results).status == "passed"
    answers = smallest_design(results.folder, Request()).frame
    assert answers.select("term", "smallest").rows() == [("a", 10), ("b", 100), ("all", 100)]
    print_summary(results.folder)
    assert "more than 10 and at most 100 trials" in capsys.readouterr().out
    assert all(plot.render("svg") for plot in plots_of(results))
    results.plan["model_recovery"]["margin"] = 2  # b wins by only 1.5 standard errors
    assert model_recovery.verdict(results).status == "failed"


def test_the_errors_match_the_spread_between_studies():
    rng, n_studies, n = np.random.default_rng(0), 400, 100
    index = np.indices((n_studies, 2, n, 2)).reshape(4, -1)
    first_wins = np.repeat(rng.random(n_studies * 2 * n), 2) < np.array([0.8, 0.3])[index[1]]
    names = np.array(["a", "b"])
    rows = pl.DataFrame(
        {
            "condition": index[0],
            "generated": names[index[1]],
            "replication": index[2],
            "fit": names[index[3]],
            "elpd_diff": -1.0 * (first_wins == index[3]),
        }
    ).with_columns(elpd_diff_se=1.0, converged=True, share_high_k=0.0)
    found = confusion(choose(rows, 0), rows["condition"].unique(), ["a", "b"])
    own = found.filter(generated="a", chosen="a")
    for name, expected in ("rate", 0.8), ("inverted", 0.8 / 1.1):
        assert own[name].mean() == pytest.approx(expected, abs=0.01)
        assert own[f"{name}_mcse"].mean() == pytest.approx(own[name].std(), rel=0.12)


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ("[mixture2p, ddm]", "needs rt"),
        ("{a: ddm, b: {model: {name: ezdm, data: trials}}}", "different observations"),
        ("{a: mixture2p, b: {truth: {kappa: 3}}}", "fitted just as a"),
        ("{a: mixture2p, b: {fit: {shared: [kappa]}}}", "same data as a"),
        ("{a: mixture2p, b: {model: sdm, truth: {kapa: 3}}}", "candidates.b.truth.kapa"),
        ("{a: mixture2p, b: {model: sdm, priors: {z: exponential(1)}}}", "candidates.b.priors.z"),
    ],
)
def test_mistakes(tmp_path, candidates, message):
    with pytest.raises(InputError, match=rf"line \d+: .*{message}"):
        cells_of(f"model: mixture2p\nmodel_recovery: {{candidates: {candidates}}}", tmp_path)
