"""What happens inside a worker process. Its imports are kept light, for a quick start."""

import errno
import multiprocessing
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from bmmtools_cli.cell_files import CellState, encode_cell, inspect_cell
from bmmtools_cli.run.storage import temporary_file, write_atomically, writing_to
from bmmtools_cli.stages.cell import Cell


@dataclass(frozen=True)
class Scratch:
    """The places where a worker may leave files when it is killed."""

    folder: Path
    cells: Path
    writer: str

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            temporary_file(self.cells, self.writer).unlink()


@dataclass(frozen=True)
class Task:
    cell: Cell
    path: Path
    # Set when the cell cannot be run, and only its failure is to be recorded.
    failure: str | None = None
    n_lost: int = 0


def start_worker(scratch: Scratch) -> None:
    # A group of its own lets one signal end the worker and whatever it started, such as CmdStan.
    if sys.platform != "win32":
        os.setpgid(0, 0)
    # A Python handler would wait for the sampler to return.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Standard output is for results, not for what a simulator or a Stan program prints.
    os.dup2(2, 1)
    Thread(target=_die_with_runner, args=(scratch,), daemon=True).start()


def _die_with_runner(scratch: Scratch) -> None:
    runner = multiprocessing.parent_process()
    assert runner
    runner.join()
    scratch.remove()
    kill_group(os.getpid())


def kill_group(leader: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def perform(task: Task, scratch: Scratch) -> CellState:
    cell = task.cell
    # Another runner on the same folder may have got there first.
    if (state := inspect_cell(task.path, cell.key)).status == "done":
        return state
    start = time.monotonic()
    try:
        rows = cell.work.run() if task.failure is None else cell.work.record_failure(task.failure)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        with writing_to(error.filename or scratch.folder.parent):
            raise
    content = encode_cell(rows, cell.key, time.monotonic() - start)
    write_atomically(task.path, content, scratch.writer)
    return inspect_cell(task.path, cell.key)
