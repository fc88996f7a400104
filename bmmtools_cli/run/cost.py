"""The time and disk that a plan will take, from a few of its own cells run in a scratch folder."""

import math
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl

from bmmtools_cli.run.allocation import allocated_cpus
from bmmtools_cli.run.cells import kept_workers
from bmmtools_cli.run.pool import Worker, WorkerLostError
from bmmtools_cli.run.progress import count, duration
from bmmtools_cli.run.worker import Task
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.score.smallest import counts_trials, is_size
from bmmtools_cli.stages.cell import Cell, Work

_SECONDS_PER_STAGE = 6.0  # after which only the designs not yet timed are run
_MOST_PER_STAGE = 9
_TIMEOUT = 30.0
_BLOCK = 4096  # a file takes whole blocks


@dataclass(frozen=True)
class Cost:
    """With `at_least`, a timed cell failed or was cut off, so the real time may be far longer."""

    seconds: float
    longest: float
    n_bytes: float
    n_cells: int
    n_timed: int
    at_least: bool


@dataclass(frozen=True)
class _Timing:
    size: float
    seconds: float
    n_bytes: int
    done: bool


@dataclass(frozen=True)
class _TimedWork:
    """Adds its CPU time to the rows: what else the machine is doing now must not count."""

    work: Work

    def run(self) -> pl.DataFrame:
        before = sum(os.times()[:4])
        rows = self.work.run()
        return rows.with_columns(timed_seconds=sum(os.times()[:4]) - before)

    def record_failure(self, message: str) -> pl.DataFrame:
        return self.work.record_failure(message)


def estimate_cost(cells: Sequence[Cell], timeout: float = _TIMEOUT) -> Cost:
    by_stage = defaultdict(list)
    for cell in cells:
        by_stage[cell.stage].append(cell)
    seconds, n_bytes, timed = [], [], []
    with tempfile.TemporaryDirectory(prefix="bmmtools-") as scratch, kept_workers() as workers:
        folder = RunFolder(Path(scratch), {})
        (folder.path / "cells").mkdir()
        for stage_cells in by_stage.values():
            timings = _time_stage(stage_cells, folder, workers, timeout)
            sizes = [_size(cell) for cell in stage_cells]
            seconds += _interpolate(sizes, [(each.size, each.seconds) for each in timings])
            n_bytes += _interpolate(sizes, [(each.size, each.n_bytes) for each in timings])
            timed += timings
    complete = all(each.done for each in timed)
    return Cost(sum(seconds), max(seconds), sum(n_bytes), len(cells), len(timed), not complete)


def _time_stage(
    cells: list[Cell], folder: RunFolder, workers: list[Worker], timeout: float
) -> list[_Timing]:
    """Cells of the smallest, the largest and a middling size, in turn."""
    ordered = sorted(cells, key=_size)
    sizes = dict.fromkeys(_size(ordered[index]) for index in (0, -1, len(ordered) // 2))
    queues = [[cell for cell in reversed(cells) if _size(cell) == size] for size in sizes]
    timings: list[_Timing] = []
    # The first cell also loads the libraries and the model, which a run does only once.
    first = _time(queues[0].pop(), folder, workers, timeout)
    if not queues[0] or not first.done or first.seconds > _SECONDS_PER_STAGE:
        timings.append(first)
    for _, queue in zip(range(_MOST_PER_STAGE), cycle(queues), strict=False):
        if not all(each.done for each in timings):
            break
        enough = sum(each.seconds for each in timings) > _SECONDS_PER_STAGE
        if queue and not (enough and _size(queue[-1]) in {each.size for each in timings}):
            timings.append(_time(queue.pop(), folder, workers, timeout))
    return timings


def _time(cell: Cell, folder: RunFolder, workers: list[Worker], timeout: float) -> _Timing:
    if not workers:
        workers.append(Worker(folder.path / "cells", timeout))
        workers[0].start()
    path, start = folder.cell_path(cell.stage, cell.key), time.monotonic()
    workers[0].give(Task(replace(cell, work=_TimedWork(cell.work)), path))
    while not workers[0].ready:
        wait([workers[0].future], timeout=1)
    try:
        state = workers[0].result()
    except WorkerLostError:
        workers.pop().stop()
        return _Timing(_size(cell), time.monotonic() - start, _BLOCK, done=False)
    n_bytes = math.ceil(path.stat().st_size / _BLOCK) * _BLOCK
    seconds = pl.read_parquet(path, columns=["timed_seconds"], glob=False).item(0, 0)
    return _Timing(_size(cell), seconds, n_bytes, state.status == "done")


def _size(cell: Cell) -> float:
    """What orders designs by their cost. Trials weigh less, as a subset stands in for them."""
    numbers = {axis: abs(x) for axis, x in cell.design.items() if not isinstance(x, str)}
    # A Stan program names its sizes as it likes.
    sizes = {axis: x for axis, x in numbers.items() if is_size(axis)} or numbers
    return math.prod(x**0.25 if counts_trials(axis) else x for axis, x in sizes.items())


def _interpolate(sizes: list[float], points: list[tuple[float, float]]) -> list[float]:
    known = sorted({size for size, _ in points})
    means = [np.mean([value for size, value in points if size == each]) for each in known]
    return np.interp(sizes, known, means).tolist()


def describe_cost(cost: Cost) -> str:
    cpus, about = min(allocated_cpus(), cost.n_cells), "at least" if cost.at_least else "about"
    text = f"Cost: {about} {duration(cost.seconds)} on one core"
    if cpus > 1:
        text += f", {duration(max(cost.seconds / cpus, cost.longest))} on this machine's {cpus}"
    megabytes = cost.n_bytes / 1e6
    disk = f"{megabytes:,.1f} MB" if megabytes < 1000 else f"{megabytes / 1000:,.1f} GB"
    text += f", and about {disk} of disk, judging by {count(cost.n_timed, 'cell')}."
    if cost.at_least:
        text += (
            f" One of them failed or took over {_TIMEOUT:g} s, so the time is a lower bound. "
            "`bmmtools run --smoke` shows more."
        )
    return text
