"""Progress on standard error: a bar on a terminal, plain lines in a log."""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from bmmtools_cli.cell_files import CellState
from bmmtools_cli.stages.cell import Cell

Kind = tuple[str, Hashable]


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def kind_of(stage: str, design: Mapping[str, Any]) -> Kind:
    return stage, tuple(design.items())


class Forecast:
    """The work that is left: a cell takes as long as others of its design, or else of its stage."""

    def __init__(self, pending: Iterable[Kind]) -> None:
        self.pending = Counter(pending)
        self._seconds: dict[Kind | str, float] = defaultdict(float)
        self._timed: Counter[Kind | str] = Counter()

    def observe(self, kind: Kind, state: CellState) -> None:
        if state.status == "done":
            for group in (kind, kind[0], "any stage"):
                self._seconds[group] += state.seconds
                self._timed[group] += 1

    def seconds_left(self, workers: int) -> float | None:
        if not self._timed:
            return None
        total = 0.0
        for kind, n_cells in self.pending.items():
            group = next(each for each in (kind, kind[0], "any stage") if each in self._timed)
            total += n_cells * self._seconds[group] / self._timed[group]
        return total / max(1, min(workers, self.pending.total()))


class Reporter:
    def __init__(self, cells: list[Cell], workers: int, quiet: bool) -> None:
        self.forecast = Forecast(kind_of(cell.stage, cell.design) for cell in cells)
        self._total, self._workers, self._quiet = len(cells), workers, quiet
        self._finished = self._failed = 0
        self._started = self._last_shown = time.monotonic()
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            disable=quiet or not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("cells", total=len(cells))

    def __enter__(self) -> Reporter:
        if not self._quiet:
            note(f"Running {count(self._total, 'cell')} on {count(self._workers, 'worker')}.")
        self._bar.start()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        if not self._quiet and not error:
            note(
                f"Ran {count(self._total, 'cell')} in {duration(time.monotonic() - self._started)}."
            )

    def advance(self, cell: Cell, state: CellState) -> None:
        kind = kind_of(cell.stage, cell.design)
        self.forecast.pending[kind] -= 1
        self.forecast.observe(kind, state)
        self._finished += 1
        self._failed += state.status != "done"
        now = time.monotonic()
        if not self._bar.disable:
            self._bar.update(self._task, advance=1, description=self._outlook())
        # Lines thin out as the run goes on, so that a week's log stays short.
        elif not self._quiet and now - self._last_shown > max(5, (now - self._started) / 20):
            self._last_shown = now
            note(f"{self._finished:,}/{self._total:,} {self._outlook()}")

    def _outlook(self) -> str:
        left = self.forecast.seconds_left(self._workers)
        failed = f", {self._failed:,} failed" if self._failed else ""
        return f"cells{failed}" + (f", about {duration(left)} left" if left else "")
