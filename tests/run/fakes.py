"""Cells that misbehave on request, and a `bmmtools` whose plans list such cells."""

import errno
import operator
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

lazy import polars as pl

from bmmtools_cli.cli import main as cli
from bmmtools_cli.cli import running
from bmmtools_cli.errors import InputError, PlanError
from bmmtools_cli.run import study
from bmmtools_cli.run.folder import Settings, prepare_folder
from bmmtools_cli.stages.cell import Cell, Schedule


def _rows(**columns):
    return pl.DataFrame([columns], schema_overrides={"error": pl.String})


@dataclass(frozen=True)
class FakeWork:
    action: str
    # Each try leaves a line with its process's id in this file.
    log: Path

    def run(self):
        first_try = not self.log.exists()
        with self.log.open("a") as file:
            print(os.getpid(), file=file)
        match self.action:
            case "crash" | "crash always":
                os.kill(os.getpid(), signal.SIGKILL)
            case "crash once" if first_try:
                os.kill(os.getpid(), signal.SIGKILL)
            case "exit":
                os._exit(0)
            case "hang" | "hang once" if first_try or self.action == "hang":
                tempfile.mkdtemp()
                child = subprocess.Popen(["sleep", "60"])
                self.log.with_suffix(".child").write_text(f"{child.pid}\n")
                child.wait()
            case "memory":
                bytearray(2**60)
            case "bug":
                raise ZeroDivisionError("oops")
            case "bad input":
                raise InputError("the simulator returned no data")
            case "bad plan":
                raise PlanError(("cells", 0), "cannot be simulated")
            case "full disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            case "fail once" if first_try:
                return self.record_failure("Stan gave up")
            case "slow":
                time.sleep(0.2)
        print("chatter from the simulator", flush=True)
        return _rows(status="ok", error=None, threads=os.environ["POLARS_MAX_THREADS"])

    def record_failure(self, message):
        if self.action == "crash always":
            os.kill(os.getpid(), signal.SIGKILL)
        return _rows(status="error", error=message, threads="")


def make_cells(logs, actions, salt=""):
    return [
        Cell("recovery", f"{salt}k{n}", {"n": n % 3}, n // 3, FakeWork(action, logs / f"{n}.log"))
        for n, action in enumerate(actions)
    ]


def make_folder(path, cells, plan=None, **settings):
    schedule = Schedule(cells, plan or {}, ["A fake."])
    return prepare_folder(path, "seed: 1\n", schedule, Settings(path.parent, **settings))


def tries(cell):
    return cell.work.log.read_text().split() if cell.work.log.exists() else []


def schedule_plan(document, base_dir, *, engine, smoke):
    salt = f"{engine or ''}{document.data.get('salt', '')}"
    cells = make_cells(base_dir, document.data["cells"], salt)
    return Schedule(cells[:1] if smoke else cells, document.data, ["A fake."])


def stand_in(setitem=operator.setitem):
    """Through the modules' dictionaries, since reading a lazy name would import the real thing."""
    setitem(vars(study), "schedule_plan", schedule_plan)
    setitem(vars(running), "print_summary", lambda _: print("summary"))


def main():
    stand_in()
    cli.main()
