"""One cell of a run again, for debugging. The run's folder is only read."""

from concurrent.futures import wait
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from bmmtools_cli.design.factors import level_value
from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.plan.document import read_document
from bmmtools_cli.run.cells import cell_name, kept_workers
from bmmtools_cli.run.folder import stored_settings
from bmmtools_cli.run.pool import CellBugError, Worker, WorkerLostError
from bmmtools_cli.run.recorder import RecordedWork
from bmmtools_cli.run.storage import writing_to
from bmmtools_cli.run.worker import Task
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.stages import recovery
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.schedule import read_setup, schedule_plan

Entry = dict[str, Any]


def replay(
    folder: RunFolder, where: list[str], out: Path, timeout: float | None
) -> tuple[bool, str]:
    """Whether the cell succeeded, and what became of it."""
    entry = choose_entry(folder, where)
    with writing_to(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"--out: {out} holds something already. Name a new or empty folder.")
        cell = _rebuild(folder, entry)
        out.mkdir(parents=True, exist_ok=True)
    result = out.resolve() / "cell.parquet"
    task = Task(replace(cell, work=RecordedWork(cell.work, result.parent)), result)
    lines = [f"Replayed the {cell_name(cell)} into {out}."]
    if failure := _perform(task, timeout):
        with (out / "messages.txt").open("a", encoding="utf-8") as messages:
            print(failure, file=messages)
        return False, "\n".join([*lines, f"It failed: {failure.strip().splitlines()[-1]}"])
    rows = _comparable(result)
    errors = dict.fromkeys(rows.get_column("error", default=pl.Series()).drop_nulls())
    lines += [f"It failed: {error}" for error in errors]
    if folder.state(cell.stage, cell.key).finished:
        same = rows.equals(_comparable(folder.cell_path(cell.stage, cell.key)))
        lines.append(f"The result {'is the same as' if same else 'differs from'} the stored one.")
    return not errors, "\n".join(lines)


def choose_entry(folder: RunFolder, where: list[str]) -> Entry:
    """The only cell that meets the conditions or, of several, the first that failed."""
    entries = folder.cells
    for condition in where:
        name, equals, wanted = (part.strip() for part in condition.rpartition("="))
        known = [each for entry in folder.cells for each in _labels(entry)]
        if not equals or name not in known:
            offer = suggest(name or wanted, known)
            raise InputError(f"--where is '{condition}', but must be NAME=VALUE. {offer}")
        values = [_labels(entry).get(name) for entry in entries]
        entries = [
            entry
            for entry, value in zip(entries, values, strict=True)
            if value is not None and level_value(value) == level_value(wanted)
        ]
        if not entries:
            offer = suggest(wanted, filter(None, values))
            raise InputError(f"--where: no cell has {condition}. {offer}")
    failed = (x for x in entries if folder.state(x["stage"], x["key"]).status == "failed")
    if chosen := entries[0] if len(entries) == 1 else next(failed, None):
        return chosen
    labels = [_labels(entry) for entry in entries]
    example = " ".join(
        f"--where {name}={value}"
        for name, value in labels[-1].items()
        if name != "key" and any(other.get(name) != value for other in labels)
    )
    raise InputError(
        f"{len(entries):,} cells match and none has failed. Choose one, by adding {example} or "
        "the like."
    )


def _labels(entry: Entry) -> dict[str, str]:
    own = {name: entry[name] for name in ("replication", "stage", "key")}
    return {name: str(value) for name, value in (entry["design"] | own).items()}


def _rebuild(folder: RunFolder, entry: Entry) -> Cell:
    document, settings = read_document(folder.path / "plan.yaml"), stored_settings(folder)
    options: dict[str, Any] = {"engine": settings.engine, "smoke": settings.smoke}
    with document.locating():
        if entry in folder.manifest["cells"]:
            cells = schedule_plan(document, settings.base_dir, **options).cells
        else:
            setup = read_setup(document, settings.base_dir, **options)
            cells = recovery.recovery_cells(setup, entry["design"], [entry["replication"]])
    for cell in cells:
        if (cell.stage, cell.key) == (entry["stage"], entry["key"]):
            return cell
    raise InputError(
        "this cell is outdated: the stored plan, a file that it names or bmmtools has changed "
        f"since. Undo the change, or bring the run up to date with `bmmtools resume {folder.path}`."
    )


def _perform(task: Task, timeout: float | None) -> str | None:
    """In a worker, as in the run. Returns why there is no result, if there is none."""
    with kept_workers() as workers:
        workers.append(worker := Worker(task.path.parent, timeout))
        worker.start()
        worker.give(task)
        while not worker.ready:
            wait([worker.future], timeout=1)
        try:
            worker.result()
        except WorkerLostError as loss:
            return str(loss)
        except CellBugError as bug:
            return bug.traceback
    return None


def _comparable(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False).drop("cpu_seconds", strict=False)
