import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from bmmtools_cli.cli.main import app
from bmmtools_cli.run_folder import open_run
from tests.run.fakes import stand_in

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_in(monkeypatch.setitem)


def plan(*actions, more=""):
    Path("study.yaml").write_text(f"cells: [{', '.join(actions)}]\n{more}")


def bmmtools(command):
    return CliRunner().invoke(app, command)


def launch(command):
    Path("temp").mkdir(exist_ok=True)
    return subprocess.Popen(
        [sys.executable, "-c", "from tests.run.fakes import main; main()", *command.split()],
        env=os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(Path("temp").resolve())},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def statuses(path="runs/study"):
    folder = open_run(Path(path))
    return [folder.state(cell["stage"], cell["key"]).status for cell in folder.cells]


def test_shards_resume_from_anywhere_with_the_same_engine(tmp_path, monkeypatch):
    plan("ok", "ok", "fail once")
    result = bmmtools("run study.yaml --engine cmdstan --shard 1/3")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "1 of 3 cells done" in bmmtools("status").stdout
    monkeypatch.chdir("runs")
    result = bmmtools("resume study --workers 1")
    assert (result.exit_code, result.stdout) == (1, "summary\n")
    assert "bmmtools resume study --retry-failed" in result.stderr
    assert bmmtools("resume study --retry-failed").exit_code == 0
    assert [len(log.read_text().split()) for log in sorted(tmp_path.glob("*.log"))] == [1, 1, 2]


def test_an_edit_outdates_cells_and_undoing_it_brings_them_back():
    plan("ok")
    bmmtools("run study.yaml")
    plan("ok", more="salt: edited")
    assert "1 outdated cell" in bmmtools("run study.yaml").stderr
    plan("ok", more="# a comment")
    assert "Nothing to run" in bmmtools("run study.yaml").stderr
    assert Path("runs/study/plan.yaml").read_text() == Path("study.yaml").read_text()


def test_a_large_run_is_summarized_only_if_something_ran(monkeypatch):
    monkeypatch.setattr("bmmtools_cli.cli.running._MOST_CELLS_SUMMARIZED_AGAIN", 1)
    plan("ok", "ok")
    assert bmmtools("run study.yaml --workers 1").stdout == "summary\n"
    again = bmmtools("resume")
    assert (again.exit_code, again.stdout) == (0, "")
    assert "bmmtools summarize runs/study" in again.stderr


def test_smoke_has_its_own_folder_and_stays_off_the_cluster():
    plan("ok", "ok", more="cluster: {jobs: 2}")
    assert bmmtools("run study.yaml --smoke").exit_code == 0
    assert "Nothing to run" in bmmtools("resume").stderr
    assert (os.listdir("runs"), statuses("runs/study-smoke")) == (["study-smoke"], ["done"])


def test_bad_input_from_a_worker_is_located_and_exits_with_2():
    plan("bad plan")
    runner = launch("run study.yaml")
    _, messages = runner.communicate(timeout=60)
    assert runner.returncode == 2
    assert messages.endswith("error: study.yaml, line 1: cells.0: cannot be simulated\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_no_temporary_file(number):
    plan("ok", "hang once")
    runner = launch("run study.yaml --workers 1")
    wait_until(Path("1.child").exists)
    family = psutil.Process(runner.pid).children(recursive=True)
    assert "sleep" in [process.name() for process in family]
    runner.send_signal(number)
    _, messages = runner.communicate(timeout=30)
    wait_until(lambda: not any(map(is_running, family)))
    assert os.listdir("temp") == []
    assert os.listdir("runs/study/cells") == ["recovery-k0.parquet"]
    if number != signal.SIGKILL:
        assert runner.returncode == 130
        assert messages.endswith("To continue: bmmtools resume runs/study\n")
        assert "Traceback" not in messages
    assert bmmtools("resume").exit_code == 0
    assert statuses() == ["done", "done"]


def test_two_runners_share_a_folder():
    plan(*["slow"] * 6)
    runners = [launch("run study.yaml --workers 1") for _ in range(2)]
    for runner in runners:
        runner.communicate(timeout=60)
    assert [runner.returncode for runner in runners] == [0, 0]
    assert statuses() == ["done"] * 6
    assert len(os.listdir("runs/study/cells")) == 6


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("partiton=short", "Did you mean 'partition'"),
        ("time=soon", "'soon' is not a time limit"),
        ("jobs=2 --local", "cannot be combined"),
    ],
)
def test_a_bad_cluster_option_is_named(option, message):
    plan("ok")
    assert message in str(bmmtools(f"run study.yaml --cluster {option}").exception)


def test_version():
    assert bmmtools("--version").stdout.startswith("bmmtools 0.")
