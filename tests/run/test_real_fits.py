"""The runner's promises, with real fits in real processes."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from bmmtools_cli import api
from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.cli.main import app
from bmmtools_cli.errors import InputError
from bmmtools_cli.run.cells import RunOptions, needs_running
from bmmtools_cli.run.study import start_study

PLAN = """\
seed: 1
model: mixture2p
grid: {n_subjects: 4, n_trials: [20, 40]}
replications: 3
sampler: {chains: 2, draws: 200, min_ess: 50}
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run by one worker, under a name that shells, globs and ASCII trip over."""
    plan = tmp_path_factory.mktemp("real") / "Étude 試験 [1]" / "my plan.yaml"
    plan.parent.mkdir()
    plan.write_text(PLAN)
    return api.run(plan, plan.parent / "rün 1", workers=1, quiet=True)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def estimates(folder):
    return api.summarize(folder, "estimates", scale="link")


def edited(folder, text):
    plan = folder.parent / "edited.yaml"
    plan.write_text(text)
    return start_study(plan, folder)


def pending(study):
    cells = study.schedule.cells
    return [x for x in cells if needs_running(study.folder.state(x.stage, x.key), False)]


def test_a_killed_run_resumed_by_two_workers_gives_the_same_estimates(finished, tmp_path):
    out = tmp_path / "killed"
    command = [sys.executable, "-m", "bmmtools_cli", "run", finished / "plan.yaml", "--out", out]
    runner = psutil.Popen([*command, "--workers", "1"], stderr=subprocess.DEVNULL)
    while not list(out.glob("cells/*.parquet")):
        assert runner.poll() is None
        time.sleep(0.01)
    memory = max(child.memory_info().rss for child in runner.children())
    runner.kill()
    runner.wait()
    assert 50e6 < memory < 500e6
    assert len(list(out.glob("cells/*.parquet"))) < 6
    assert CliRunner().invoke(app, ["resume", str(out), "--workers", "2"]).exit_code == 0
    assert_frame_equal(estimates(out), estimates(finished), check_exact=True)


@pytest.mark.parametrize(
    ("old", "new", "n_pending", "n_outdated"),
    [
        ("seed: 1", "seed: 1  # a comment", 0, 0),
        ("[20, 40]", "[40.0, 20]", 0, 0),
        ("[20, 40]", "[10, 20, 40]", 3, 0),
        ("replications: 3", "replications: 4", 2, 0),
        ("seed: 1", "seed: 1\ncluster: {jobs: 2}\ntargets: [{r_low: 0.8}]", 0, 0),
        ("seed: 1", "seed: 1\npriors: {kappa: normal(0, 0.5)}", 6, 6),
        ("seed: 1", "seed: 1\ntruth: {kappa: 3}", 6, 6),
        ("draws: 200", "draws: 300", 6, 6),
    ],
)
def test_an_edit_asks_only_for_the_fits_that_it_changes(copy, old, new, n_pending, n_outdated):
    study = edited(copy, PLAN.replace(old, new))
    assert (len(pending(study)), study.folder.count_outdated()) == (n_pending, n_outdated)
    assert not pending(edited(copy, PLAN))


def test_a_new_prior_is_fitted_to_the_same_people(finished, copy):
    text = PLAN.replace("replications: 3", "replications: 1\npriors: {kappa: normal(-1, 0.01)}")
    assert edited(copy, text).run(RunOptions(workers=1, quiet=True)).n_run == 2
    before, after = estimates(finished).filter(replication=1), estimates(copy)
    assert after["true_value"].equals(before["true_value"])
    kappa = after.filter(term="kappa", level="population")["estimate"]
    assert kappa.to_list() == pytest.approx([-1, -1], abs=0.02)


def test_replay_writes_out_the_stored_fit_and_leaves_the_run_alone(finished, tmp_path):
    before = {file: file.stat().st_mtime_ns for file in finished.rglob("*")}
    where = ["--where", "n_trials=40", "--where", "replication=2"]
    result = CliRunner().invoke(app, ["replay", str(finished), "--out", str(tmp_path), *where])
    assert result.exit_code == 0
    assert "the same as the stored one" in result.stdout
    assert before == {file: file.stat().st_mtime_ns for file in finished.rglob("*")}
    assert pl.read_csv(tmp_path / "fit-1/data.csv")["resp_error"].len() == 4 * 40
    stored = estimates(finished).filter(n_trials=40, replication=2, level="sd", term="kappa")
    draws = pl.read_csv(tmp_path / "fit-1/draws.csv")
    assert draws["sd:kappa"].median() == pytest.approx(stored["estimate"].item())
    sampled = next(tmp_path.glob("fit-1/*/nuts-1.parquet")).parent
    assert {"program.stan", "data.json", "nuts-1.json"} <= set(os.listdir(sampled))
    assert "divergent" in (tmp_path / "messages.txt").read_text()


def test_replay_takes_the_failed_cell_and_leaves_files_if_it_fails_again(copy, tmp_path):
    study = edited(copy, PLAN)
    cell = study.schedule.cells[3]
    failure = encode_cell(cell.work.record_failure("the worker crashed"), cell.key)
    study.folder.cell_path(cell.stage, cell.key).write_bytes(failure)
    out = tmp_path / "out"
    result = CliRunner().invoke(app, ["replay", str(copy), "--out", str(out), "--timeout", "0.1"])
    assert result.exit_code == 1
    assert "n_trials=40, replication 2" in result.stdout
    assert "took longer than 0.1 s" in (out / "messages.txt").read_text()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ([], "6 cells match and none has failed.* --where n_trials=40 --where replication=3"),
        (["n_trails=20"], "Did you mean 'n_trials'"),
        (["n_trials=30"], "no cell has n_trials=30"),
        (["n_trials=20", "replication=1"], "outdated"),
    ],
)
def test_replay_says_why_it_has_no_cell(copy, tmp_path, where, message):
    (copy / "plan.yaml").write_text(PLAN.replace("seed: 1", "seed: 2"))
    options = [f"--where={condition}" for condition in where]
    with pytest.raises(InputError, match=message):
        command = ["replay", str(copy), "--out", str(tmp_path / "out"), *options]
        CliRunner().invoke(app, command, catch_exceptions=False)
    assert not (tmp_path / "out").exists()


def test_the_api_gives_frames_and_warns_of_missing_cells(copy):
    subjects = api.summarize(copy, level="subject", term="thetat")
    assert subjects.select("n_trials", "n_replications").rows() == [(20, 3), (40, 3)]
    assert api.smallest_design(copy, "r_low=0.8", term="kappa")["term"].to_list() == ["kappa"]
    with pytest.raises(InputError, match="Did you mean 'recovery'"):
        api.summarize(copy, "recovry")
    next(copy.glob("cells/*.parquet")).unlink()
    with pytest.warns(UserWarning, match="5 of 6 cells"):
        assert api.summarize(copy, "fits").height == 5


def test_commands_load_no_heavy_library_before_they_need_it():
    def loaded(module):
        code = f"import sys, {module}; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert not loaded("bmmtools_cli.cli.main") & {"numpy", "polars", "pydantic", "rich"}
    slow = {"scipy.stats", "scipy.optimize", "arviz_stats", "matplotlib", "cmdstanpy", "duckdb"}
    assert not loaded("bmmtools_cli.stages.schedule") & slow


def test_the_shell_completes_commands_and_options():
    def completions(*words):
        variables = {"COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
        variables["_BMMTOOLS_COMPLETE"] = "complete_bash"
        command = Path(sys.executable).with_name("bmmtools")
        return subprocess.check_output([command], env=os.environ | variables, text=True).split()

    assert completions("bmmtools", "resu") == ["resume"]
    assert completions("bmmtools", "run", "--sh") == ["--shard"]
