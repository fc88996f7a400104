"""Timing several ways of fitting, in turn, on the same data."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from bmmtools_cli.errors import InputError, PlanError
from bmmtools_cli.fit import trace
from bmmtools_cli.fit.engine import Draws
from bmmtools_cli.plan.benchmark import Benchmark
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.plan.document import Document
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.fitting import cpu_seconds
from bmmtools_cli.stages.programs import is_program
from bmmtools_cli.stages.schedule import STAGES, schedule_plan

_QUESTIONS = ("targets", "precision", "null_values")


def time_rounds(
    document: Document, base_dir: Path, announce: Callable[[str], None]
) -> Iterator[tuple[Cell, dict[str, Any]]]:
    """Round 0 pays for compiling and loading, and is not part of any summary."""
    plan = document.validate(Plan)
    settings = plan.benchmark or Benchmark()
    cells = {
        name: _cells(document, plan, settings, name, base_dir) for name in settings.implementations
    }
    names = list(cells)
    if len({tuple(cell.key for cell in own) for own in cells.values()}) < len(cells):
        raise PlanError(("benchmark", "implementations"), "Two of these fit alike. Change one.")
    per_round = len(cells[names[0]]) // (settings.rounds + 1)
    for index in range(len(cells[names[0]])):
        number = index // per_round
        # Whoever went first goes last next time, so that a drifting machine favours nobody.
        for name in names if number % 2 else names[::-1]:
            announce(f"round {number} of {settings.rounds}: {name}")
            cell = cells[name][index]
            yield cell, {"implementation": name, "round": number} | _timed(cell)


def _cells(
    document: Document, plan: Plan, settings: Benchmark, name: str, base_dir: Path
) -> list[Cell]:
    stage = "grid" if plan.grid is not None else "data"
    if getattr(plan, stage) is None:
        raise PlanError((), "A benchmark needs a `grid` or `data`.")
    left_out = {*STAGES, *_QUESTIONS} - {stage}
    data = {key: value for key, value in document.data.items() if key not in left_out}
    data["replications"] = settings.rounds + 1
    lines, place = dict(document.lines), ("benchmark", "implementations", name)
    for key, change in settings.implementations[name].items():
        if key == "model" and not is_program(plan):
            raise PlanError((*place, key), "That would change the data. Write fit: {model: ...}.")
        both_mappings = isinstance(change, dict) and isinstance(data.get(key), dict)
        data[key] = data[key] | change if both_mappings else change
    lines |= {path[3:]: line for path, line in document.lines.items() if path[:3] == place}
    changed = replace(document, data=data, lines=lines)
    with changed.locating():
        cells = schedule_plan(changed, base_dir).cells
    return cells if stage == "grid" else cells[:1] * (settings.rounds + 1)


def _timed(cell: Cell) -> dict[str, Any]:
    sampling = {"seconds": 0.0, "leapfrog": 0}

    def listen(event: object) -> None:
        if isinstance(event, trace.Sampling):
            sampling["seconds"] -= cpu_seconds()
        elif isinstance(event, Draws):
            sampling["seconds"] += cpu_seconds()
            sampling["leapfrog"] += event.n_leapfrog

    trace.listeners.append(listen)
    wall, cpu = time.perf_counter(), cpu_seconds()
    try:
        rows = cell.work.run()
    finally:
        trace.listeners.remove(listen)
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    if (rows["status"] == "error").any():
        raise InputError(f"A fit failed, so it cannot be timed: {rows['error'].drop_nulls()[0]}")
    least = rows.select("ess_bulk", "ess_tail").min().row(0, named=True)
    return {
        "wall_seconds": wall,
        "cpu_seconds": cpu,
        "sampler_seconds": sampling["seconds"],
        "overhead_seconds": cpu - sampling["seconds"],
        "leapfrog_sampling": sampling["leapfrog"],
        "ess_bulk_per_second": least["ess_bulk"] / cpu,
        "ess_tail_per_second": least["ess_tail"] / cpu,
        "converged": rows["converged"].all(),
        "max_rhat": rows["max_rhat"].max(),
        "n_divergent": rows["n_divergent"].max(),
    }
