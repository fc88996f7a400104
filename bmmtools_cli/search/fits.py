"""A search's readings from real cells. It sees only the cells that it asks for."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from bmmtools_cli.errors import InputError
from bmmtools_cli.plan.grid import Design
from bmmtools_cli.report.frames import SCORED_COLUMNS, plan_scoring
from bmmtools_cli.report.questions import Asked
from bmmtools_cli.report.smallest_design import hide_empty_tests
from bmmtools_cli.run.cells import RunOptions, count_workers, run_cells
from bmmtools_cli.run.folder import add_search_cells
from bmmtools_cli.run.pool import Worker
from bmmtools_cli.run.progress import note
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.score.rows import score_rows
from bmmtools_cli.score.smallest import effective_count
from bmmtools_cli.score.summary import summarize_scored
from bmmtools_cli.search.line import BudgetSpentError
from bmmtools_cli.search.readings import Reading
from bmmtools_cli.search.request import Budget
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.recovery import recovery_cells
from bmmtools_cli.stages.setup import Setup

_LONG_BATCH = 30  # cells, from which on a batch shows its own progress


class Fitter:
    """Runs cells within the budget. Cells found in the folder count too, so the path repeats."""

    def __init__(
        self,
        folder: RunFolder,
        budget: Budget,
        options: RunOptions,
        workers: list[Worker],
        scale: str,
    ) -> None:
        self.folder, self.budget, self.scale = folder, budget, scale
        self._options = replace(options, workers=count_workers(options.workers))
        self._workers = workers
        self._deadline = time.monotonic() + budget.seconds
        self.rows: dict[str, pl.DataFrame] = {}
        # Of all the replications of each design so far.
        self.summaries: dict[str, pl.DataFrame] = {}

    def summary(self, setup: Setup, design: Design, replications: range) -> pl.DataFrame:
        cells = recovery_cells(setup, design, replications)
        if setup.point_truth:  # an axis keeps them apart from the cells with a drawn truth
            cells = [replace(cell, design=design | {"truth": "point"}) for cell in cells]
        self._fetch([cell for cell in cells if cell.key not in self.rows])
        rows = pl.concat([self.rows[cell.key] for cell in cells], rechunk=True)
        summary = summarize_rows(rows, self.folder.manifest["plan"], self.scale)
        if replications.start == 1:
            self.summaries[cells[0].key] = summary
        return summary

    def _fetch(self, cells: list[Cell]) -> None:
        if len(self.rows) + len(cells) > self.budget.fits:
            raise BudgetSpentError
        missing = [cell for cell in cells if not self.folder.state(cell.stage, cell.key).finished]
        if missing and not self._options.quiet and time.monotonic() < self._deadline:
            design = ", ".join(f"{axis} {value}" for axis, value in cells[0].design.items())
            note(f"{design}: replications {cells[0].replication} to {cells[-1].replication}")
        timed = self.budget.seconds < math.inf
        portion = 2 * (self._options.workers or 1) if timed else max(len(missing), 1)
        options = replace(self._options, quiet=self._options.quiet or portion < _LONG_BATCH)
        try:
            for start in range(0, len(missing), portion):
                if time.monotonic() > self._deadline:
                    raise BudgetSpentError
                run_cells(self.folder, missing[start : start + portion], options, self._workers)
        finally:
            done = [cell for cell in cells if self.folder.state(cell.stage, cell.key).finished]
            if done:
                self.folder = add_search_cells(self.folder, done)
        if len(done) < len(cells):
            raise InputError("A cell left no result, so the search cannot go on. See above.")
        for cell in cells:
            rows = pl.read_parquet(self.folder.cell_path(cell.stage, cell.key), glob=False)
            self.rows[cell.key] = rows.select(
                *SCORED_COLUMNS, "status", "converged", "error", replication=cell.replication
            )


def summarize_rows(rows: pl.DataFrame, plan: dict[str, Any], scale: str) -> pl.DataFrame:
    """The summary of one design's rows."""
    rows = rows.with_columns(condition=pl.lit("row-1"))
    return hide_empty_tests(summarize_scored(score_rows(rows, plan_scoring(plan, rows, scale))))


def readings_of(summary: pl.DataFrame, asked: Sequence[Asked]) -> list[Reading | None]:
    return [_reading(summary, each) for each in asked]


def _reading(summary: pl.DataFrame, asked: Asked) -> Reading | None:
    name = asked.question.column
    rows = summary.filter(term=asked.term, level=asked.level, estimator=asked.estimator)
    for row in rows.drop_nulls([name, f"{name}_mcse"]).to_dicts():
        point, error, k = row[name], row[f"{name}_mcse"], row["n_replications"]
        if k > 1:
            count = effective_count(row, point, error) if asked.question.is_rate else k
            return Reading(point, error, k, count)
    return None
