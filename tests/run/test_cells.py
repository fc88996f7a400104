import errno
import os

import polars as pl
import psutil
import pytest

from bmmtools_cli.errors import InputError
from bmmtools_cli.run.cells import Outcome, RunOptions, run_cells
from bmmtools_cli.run.storage import write_atomically
from tests.run.fakes import make_cells, make_folder, tries

ONE = RunOptions(workers=1)


def prepared(tmp_path, *actions):
    cells = make_cells(tmp_path, actions)
    return make_folder(tmp_path / "rün [1]", cells), cells


def row(folder, cell):
    return pl.read_parquet(folder.cell_path(cell.stage, cell.key), glob=False).row(0, named=True)


def test_one_worker_runs_each_missing_or_damaged_cell_once(tmp_path, capfd):
    folder, cells = prepared(tmp_path, "ok", "ok", "ok")
    assert run_cells(folder, cells + cells, ONE) == Outcome(3, 0)
    assert row(folder, cells[1]) == {"status": "ok", "error": None, "threads": "1", "key": "k1"}
    [worker] = {pid for cell in cells for pid in tries(cell)}
    assert not psutil.pid_exists(int(worker))
    assert capfd.readouterr().out == ""
    assert run_cells(folder, cells) == Outcome(0, 0)

    damaged = folder.cell_path("recovery", "k1")
    damaged.write_bytes(damaged.read_bytes()[:-9])
    assert run_cells(folder, cells) == Outcome(1, 0)
    assert [len(tries(cell)) for cell in cells] == [1, 2, 1]


@pytest.mark.parametrize(
    ("action", "n_tries", "message"),
    [
        ("crash", 2, "the worker was killed, perhaps for lack of memory"),
        ("exit", 2, "the worker exited with status 0"),
        ("memory", 2, "the fit ran out of memory"),
        ("bug", 1, "ZeroDivisionError: oops"),
    ],
)
def test_a_fault_costs_one_cell(tmp_path, action, n_tries, message):
    folder, cells = prepared(tmp_path, action, "ok")
    assert run_cells(folder, cells, ONE) == Outcome(2, 1)
    assert [row(folder, cell)["error"] for cell in cells] == [message, None]
    assert [len(tries(cell)) for cell in cells] == [n_tries, 1]


def test_a_hung_cell_is_killed_with_its_children(tmp_path):
    folder, cells = prepared(tmp_path, "hang")
    assert run_cells(folder, cells, RunOptions(timeout=3)) == Outcome(1, 1)
    assert row(folder, cells[0])["error"] == "the fit took longer than 3 s"
    child = int((tmp_path / "0.child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_a_second_try_can_succeed_and_failures_wait_for_retry_failed(tmp_path):
    folder, cells = prepared(tmp_path, "crash once", "fail once")
    assert run_cells(folder, cells, ONE) == Outcome(2, 1)
    assert run_cells(folder, cells) == Outcome(0, 1)
    assert run_cells(folder, cells, RunOptions(retry_failed=True)) == Outcome(1, 0)


def test_a_failure_that_cannot_be_recorded_leaves_the_cell_missing(tmp_path):
    folder, cells = prepared(tmp_path, "crash always", "ok")
    assert run_cells(folder, cells, ONE) == Outcome(2, 1)
    assert [folder.state(cell.stage, cell.key).status for cell in cells] == ["missing", "done"]


@pytest.mark.parametrize(
    ("action", "message"), [("bad input", "returned no data"), ("full disk", "No space left")]
)
def test_bad_input_or_a_full_disk_stops_the_run(tmp_path, action, message):
    folder, cells = prepared(tmp_path, action, "ok")
    with pytest.raises(InputError, match=message):
        run_cells(folder, cells, ONE)
    assert os.listdir(folder.path / "cells") == []


def test_a_write_that_fails_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(tmp_path / "file", b"new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_workers_that_cannot_start_blame_no_cell(tmp_path, monkeypatch):
    folder, cells = prepared(tmp_path, "ok")
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    with pytest.raises(InputError, match="workers cannot start"):
        run_cells(folder, cells)
    assert os.listdir(folder.path / "cells") == []
