"""Creating a run folder and keeping its run.json current."""

import json
import os
import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from bmmtools_cli.cell_files import inspect_cell
from bmmtools_cli.errors import InputError
from bmmtools_cli.run.allocation import allocated_cpus
from bmmtools_cli.run.storage import (
    TEMPORARY_PREFIX,
    temporary_file,
    write_atomically,
    writing_to,
)
from bmmtools_cli.run_folder import FORMAT_VERSION, RUNS, NotARunError, RunFolder, open_run
from bmmtools_cli.stages.cell import Cell, Schedule

_PACKAGES = ("bmmtools", "stanli", "cmdstanpy", "numpy", "scipy", "polars")
# A write takes milliseconds, so a temporary file this old has lost its writer.
_ABANDONED_SECONDS = 600


@dataclass(frozen=True)
class Settings:
    """What `resume` needs besides the plan. The plan's relative paths start from `base_dir`."""

    base_dir: Path
    engine: str | None = None
    smoke: bool = False
    timeout: float | None = None


def default_folder(plan: Path, smoke: bool = False) -> Path:
    return RUNS / (f"{plan.stem}-smoke" if smoke else plan.stem)


def prepare_folder(path: Path, plan_text: str, schedule: Schedule, settings: Settings) -> RunFolder:
    """Make `path` the run of this schedule. No cell file is touched."""
    _previous_manifest(path, settings)  # refuses a foreign folder before the lock is put in it
    with _locked(path):
        previous = _previous_manifest(path, settings)
        manifest = _manifest(path, schedule, settings, previous)
        if previous is None:
            # run.json comes first, since it is what marks the folder as ours.
            _write_manifest(path, manifest)
        _write_if_changed(path / "plan.yaml", plan_text.encode())
        _write_manifest(path, manifest)
        (path / "cells").mkdir(exist_ok=True)
    _remove_abandoned_files(path)
    return RunFolder(path, manifest)


def add_search_cells(folder: RunFolder, cells: Sequence[Cell]) -> RunFolder:
    """List cells beyond the plan's own in run.json. They count until the plan's fits change.

    Add them once they have run: `resume` runs only the plan's own cells.
    """
    with _locked(folder.path):
        manifest = open_run(folder.path).manifest
        entries = manifest.get("search_cells", []) + [_entry(cell) for cell in cells]
        manifest["search_cells"] = list({(e["stage"], e["key"]): e for e in entries}.values())
        _write_manifest(folder.path, manifest)
    return replace(folder, manifest=manifest)


def store_search(folder: RunFolder, record: dict[str, Any]) -> RunFolder:
    """Keep a search's answers in run.json, for as long as the plan and its cells stay the same."""
    with _locked(folder.path):
        manifest = open_run(folder.path).manifest | {"search": record}
        _write_manifest(folder.path, manifest)
    return replace(folder, manifest=manifest)


def stored_settings(folder: RunFolder) -> Settings:
    try:
        stored = dict(folder.manifest["settings"])
        base_dir, nearby = Path(stored.pop("base_dir")), stored.pop("base_dir_from_run")
        # A project that was moved as a whole keeps its layout, not its place.
        return Settings(
            base_dir if base_dir.is_dir() else (folder.path / nearby).resolve(), **stored
        )
    except KeyError, TypeError, ValueError:
        raise InputError(
            f"{folder.path / 'run.json'} lacks the run's settings. "
            "`bmmtools run PLAN --out` with this folder restores them."
        ) from None


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with writing_to(path):
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / f"{TEMPORARY_PREFIX}lock"):
            yield


def _previous_manifest(path: Path, settings: Settings) -> dict[str, Any] | None:
    # Listed first: another runner may be creating the folder, and it starts with run.json.
    occupied = _holds_something(path)
    try:
        manifest = open_run(path).manifest
    except NotARunError:
        if occupied and not _holds_a_cell(path):
            raise InputError(
                f"{path} holds something other than a run, and is left as it is. "
                "Give --out a new or an empty folder."
            ) from None
        return None
    if settings.smoke and not manifest.get("settings", {}).get("smoke"):
        raise InputError(f"{path} holds a full run. Give --smoke a folder of its own.")
    return manifest


def _holds_something(path: Path) -> bool:
    with writing_to(path):
        # One look only: another runner may create the folder between two.
        try:
            names = os.listdir(path)
        except FileNotFoundError:
            return False
        except NotADirectoryError:
            return path.exists()
    return any(not name.startswith((TEMPORARY_PREFIX, ".DS_Store")) for name in names)


def _holds_a_cell(path: Path) -> bool:
    files = path.glob("cells/*.parquet")
    return any(inspect_cell(file, file.stem.partition("-")[2]).finished for file in files)


def _manifest(
    path: Path, schedule: Schedule, settings: Settings, previous: dict[str, Any] | None
) -> dict[str, Any]:
    base_dir = settings.base_dir.resolve()
    nearby = (
        os.path.relpath(base_dir, path.resolve()) if base_dir.drive == path.resolve().drive else ""
    )
    manifest: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "description": schedule.description,
        "priors": schedule.priors,
        "plan": json.loads(json.dumps(schedule.resolved_plan)),
        "settings": asdict(settings) | {"base_dir": str(base_dir), "base_dir_from_run": nearby},
        "versions": {name: version(name) for name in _PACKAGES},
        "machine": {
            "system": platform.system(),
            "architecture": platform.machine(),
            "python": platform.python_version(),
            "cpus": allocated_cpus(),
        },
        "cells": [_entry(cell) for cell in schedule.cells],
        "search_cells": [],
    }
    if previous:
        manifest["search_cells"] = _current_search_cells(previous, manifest)
        if previous["cells"] == manifest["cells"]:
            if "search" in previous and previous.get("plan") == manifest["plan"]:
                manifest["search"] = previous["search"]
            # Opening a run elsewhere must not rewrite what it was made with.
            manifest |= {key: previous[key] for key in ("versions", "machine") if key in previous}
    return manifest


def _entry(cell: Cell) -> dict[str, Any]:
    return {name: getattr(cell, name) for name in ("stage", "key", "design", "replication")}


def _current_search_cells(old: dict[str, Any], new: dict[str, Any]) -> list[dict[str, Any]]:
    """A search's cells are as current as the plan's own cells of their stage.

    An edit that changes results changes the key of a design and replication that both plans have.
    """
    if not old.get("search_cells"):
        return []
    before, after = (
        {
            (cell["stage"], frozenset(cell["design"].items()), cell["replication"]): cell["key"]
            for cell in manifest["cells"]
        }
        for manifest in (old, new)
    )
    shared = before.keys() & after.keys()
    compared = {place[0] for place in shared}
    changed = {place[0] for place in shared if before[place] != after[place]}
    same_plan = old.get("plan") == new["plan"]
    return [
        cell
        for cell in old["search_cells"]
        if cell["stage"] not in changed and (same_plan or cell["stage"] in compared)
    ]


def _write_manifest(path: Path, manifest: dict[str, Any]) -> None:
    _write_if_changed(path / "run.json", json.dumps(manifest, indent=1).encode())


def _write_if_changed(file: Path, content: bytes) -> None:
    if not (file.exists() and file.read_bytes() == content):
        write_atomically(file, content)


def _remove_abandoned_files(path: Path) -> None:
    pattern = temporary_file(path, "*").name
    for file in (*path.glob(pattern), *path.glob(f"cells/{pattern}")):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > _ABANDONED_SECONDS:
                file.unlink()
