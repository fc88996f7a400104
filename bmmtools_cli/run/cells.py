"""Running a list of cells into a run folder."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from bmmtools_cli.cell_files import CellState
from bmmtools_cli.errors import InputError
from bmmtools_cli.run.allocation import allocated_cpus
from bmmtools_cli.run.pool import CellBugError, Worker, WorkerLostError
from bmmtools_cli.run.progress import Reporter, kind_of, note
from bmmtools_cli.run.worker import Task
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.stages.cell import Cell

_TRIES = 2
_TRIES_TO_START = 3


@dataclass(frozen=True)
class RunOptions:
    """How to run. Only `timeout`, in seconds per cell, can change a result."""

    workers: int | None = None
    timeout: float | None = None
    retry_failed: bool = False
    quiet: bool = False


@dataclass(frozen=True)
class Outcome:
    """Of the cells that were asked for, how many had to be run and how many are now failures."""

    n_run: int
    n_failed: int


@contextmanager
def kept_workers() -> Iterator[list[Worker]]:
    """Workers that several calls of `run_cells` on one folder share; they end with the block."""
    workers: list[Worker] = []
    try:
        yield workers
    finally:
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.stop()


def run_cells(
    folder: RunFolder,
    cells: Sequence[Cell],
    options: RunOptions | None = None,
    kept: list[Worker] | None = None,
) -> Outcome:
    """Run those of the cells that the folder lacks. However it ends, only `kept` workers stay."""
    options = options or RunOptions()
    unique = {(cell.stage, cell.key): cell for cell in cells}
    before = [(cell, folder.state(*name)) for name, cell in unique.items()]
    pending = [cell for cell, state in before if needs_running(state, options.retry_failed)]
    statuses = Counter(state.status for _, state in before)
    n_failed = 0 if options.retry_failed else statuses["failed"]
    if statuses["damaged"]:
        note(f"Damaged cell files, which are run again: {statuses['damaged']:,}.")
    if pending:
        n_workers = min(count_workers(options.workers), len(pending))
        with (
            Reporter(pending, n_workers, options.quiet) as reporter,
            kept_workers() if kept is None else nullcontext(kept) as workers,
        ):
            for cell, state in before:
                reporter.forecast.observe(kind_of(cell.stage, cell.design), state)
            dispatcher = _Dispatcher(folder, pending, options.timeout, reporter, workers)
            n_failed += dispatcher.run(n_workers)
    return Outcome(len(pending), n_failed)


def needs_running(state: CellState, retry_failed: bool) -> bool:
    return not state.finished or (retry_failed and state.status == "failed")


def count_workers(wanted: int | None) -> int:
    cpus = allocated_cpus()
    if wanted and wanted > cpus:
        note(f"{wanted} workers were asked for, but the cores allow {cpus}.")
    return max(1, min(wanted or cpus, cpus))


class _Dispatcher:
    def __init__(
        self,
        folder: RunFolder,
        cells: list[Cell],
        timeout: float | None,
        reporter: Reporter,
        workers: list[Worker],
    ) -> None:
        self.folder = replace(folder, path=folder.path.resolve())
        self.queue = deque(Task(c, self.folder.cell_path(c.stage, c.key)) for c in cells)
        self.timeout, self.reporter = timeout, reporter
        self.workers = workers
        self.busy: list[Worker] = []
        self.n_failed = self.n_false_starts = 0
        self.bugs_shown: set[type] = set()

    def run(self, n_workers: int) -> int:
        """The number of cells that failed."""
        while self.queue or self.busy:
            while self.queue and len(self.busy) < n_workers:
                worker = self._idle_worker()
                worker.give(self.queue.popleft())
                self.busy.append(worker)
            wait([each.future for each in self.busy], timeout=1, return_when=FIRST_COMPLETED)
            for worker in [each for each in self.busy if each.ready]:
                self.busy.remove(worker)
                self._collect(worker, n_workers)
        return self.n_failed

    def _idle_worker(self) -> Worker:
        for worker in self.workers:
            if worker not in self.busy:
                return worker
        self.workers.append(Worker(self.folder.path / "cells", self.timeout))
        self.workers[-1].start()
        return self.workers[-1]

    def _collect(self, worker: Worker, n_workers: int) -> None:
        task = worker.task
        try:
            self._finish(task, worker.result())
            self.n_false_starts = 0
        except WorkerLostError as loss:
            came_up = worker.came_up
            worker.stop()
            self.workers.remove(worker)
            if came_up:
                self._retry(task, str(loss))
            else:
                self._restart(task, str(loss), n_workers)
        except CellBugError as bug:
            # A bug that one cell in thousands meets must not end a week's run.
            if bug.kind not in self.bugs_shown:
                self.bugs_shown.add(bug.kind)
                note(bug.traceback)
            self._give_up(task, str(bug))

    def _restart(self, task: Task, reason: str, n_workers: int) -> None:
        """A worker that never came up says nothing about the cell."""
        self.n_false_starts += 1
        if self.n_false_starts >= _TRIES_TO_START * n_workers:
            raise InputError(
                f"workers cannot start: {reason}. In a script, call bmmtools under "
                "`if __name__ == '__main__':`; otherwise see the messages above."
            )
        self.queue.appendleft(task)

    def _retry(self, task: Task, reason: str) -> None:
        if task.n_lost + 1 >= _TRIES:
            self._give_up(task, reason)
            return
        note(f"{cell_name(task.cell)}: {reason}. Trying again.")
        self.queue.appendleft(replace(task, n_lost=task.n_lost + 1))

    def _give_up(self, task: Task, reason: str) -> None:
        if task.failure is None:
            note(f"{cell_name(task.cell)}: {reason}. It is recorded as failed.")
            # A worker records it, since finding the cell's truth may be what crashes.
            self.queue.appendleft(replace(task, failure=reason, n_lost=0))
        else:
            note(f"{cell_name(task.cell)}: its failure could not be recorded ({reason}).")
            self._finish(task, CellState("missing"))

    def _finish(self, task: Task, state: CellState) -> None:
        self.n_failed += state.status != "done"
        self.reporter.advance(task.cell, state)


def cell_name(cell: Cell) -> str:
    design = "".join(f"{axis}={value}, " for axis, value in cell.design.items())
    return f"{cell.stage} cell ({design}replication {cell.replication})"
