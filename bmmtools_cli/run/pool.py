"""One worker process, as the runner sees it.

Each worker has a Pebble pool to itself. The workers of one pool share a pipe and its lock, so one
that is killed at the wrong moment would stall the others.
"""

import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from typing import Any
from uuid import uuid4

from pebble import ProcessExpired, ProcessPool

from bmmtools_cli.cell_files import CellState
from bmmtools_cli.errors import InputError
from bmmtools_cli.run.storage import writing_to
from bmmtools_cli.run.worker import Scratch, Task, kill_group, perform, start_worker

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
    "STAN_NUM_THREADS",
)


class WorkerLostError(Exception):
    """The worker crashed, hung or ran out of memory."""


class CellBugError(Exception):
    """A cell raised something other than bad input."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(f"{type(error).__name__}: {error}")
        self.kind = type(error)
        self.traceback = getattr(error, "traceback", "".join(traceback.format_exception(error)))


class _RememberingContext(SpawnContext):
    """Spawns, because a forked child hangs in polars, and remembers whom."""

    def __init__(self) -> None:
        self.processes: list[SpawnProcess] = []

    def Process(self, **arguments: Any) -> SpawnProcess:  # type: ignore[override]
        self.processes.append(SpawnProcess(**arguments))
        return self.processes[-1]


class Worker:
    """Performs one task at a time. Once lost, it is to be stopped and replaced."""

    task: Task
    future: Future[CellState]

    def __init__(self, cells: Path, timeout: float | None) -> None:
        with writing_to("the folder for temporary files"):
            folder = Path(tempfile.mkdtemp(prefix="bmmtools-"))
        self._scratch = Scratch(folder, cells, uuid4().hex)
        self._timeout = timeout
        self._context = _RememberingContext()
        self._pool = ProcessPool(
            1, initializer=start_worker, initargs=(self._scratch,), context=self._context
        )
        self._greeting: Future[int] | None = None

    def start(self) -> None:
        variables = dict.fromkeys(_THREAD_VARIABLES, "1") | {"TMPDIR": str(self._scratch.folder)}
        with _environment(variables), _interrupts_held():
            self._greeting = self._pool.schedule(os.getpid)

    def give(self, task: Task) -> None:
        self.task = task
        try:
            self.future = self._pool.schedule(perform, (task, self._scratch), timeout=self._timeout)
        except RuntimeError:  # it died while idle, which `result` reports
            self.future = Future()

    @property
    def came_up(self) -> bool:
        return bool(self._greeting and self._greeting.done() and not self._greeting.exception())

    @property
    def ready(self) -> bool:
        """Whether `result` has an answer. Pebble overlooks a worker that exits with status 0."""
        return self.future.done() or self._context.processes[0].exitcode is not None

    def result(self) -> CellState:
        # The error is fetched, not caught: one from a signal handler here is no fault of the cell.
        answered = wait([self.future], timeout=0.5).done
        error = self.future.exception() if answered else BrokenProcessPool()
        match error:
            case None:
                return self.future.result()
            case InputError():
                raise error
            case MemoryError():
                raise WorkerLostError("the fit ran out of memory")
            case TimeoutError() if self._timeout:
                raise WorkerLostError(f"the fit took longer than {self._timeout:g} s")
            case ProcessExpired() | BrokenProcessPool():
                raise WorkerLostError(_describe_exit(self._context.processes[0].exitcode))
        raise CellBugError(error)

    def kill(self) -> None:
        self._pool.stop()
        for process in self._context.processes:
            if process.pid:
                kill_group(process.pid)

    def stop(self) -> None:
        self.kill()
        self._pool.join()
        self._scratch.remove()


def _describe_exit(code: int | None) -> str:
    if code is None or code >= 0:
        return f"the worker exited with status {code}"
    if -code == signal.SIGKILL:
        return "the worker was killed, perhaps for lack of memory"
    return f"the worker crashed ({signal.strsignal(-code)})"


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Libraries read these as they load, which can be before a worker's initializer runs."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A worker inherits the mask, so Ctrl-C cannot make it print a traceback while it starts."""
    if sys.platform == "win32":
        yield
        return
    # SLURM warns every process of a job with SIGUSR2, which is meant for the runner alone.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
    try:
        resource_tracker.ensure_running()  # its first start would unblock SIGINT
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
