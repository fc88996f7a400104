"""The run folder as readers see it: `plan.yaml`, `run.json` and `cells/*.parquet`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bmmtools_cli.cell_files import CellState, inspect_cell
from bmmtools_cli.errors import InputError

FORMAT_VERSION = 1
RUNS = Path("runs")

_FILE_NAME_PART = re.compile(r"[\w.-]+")


class NotARunError(InputError):
    """The folder has no run.json that we could have written."""


@dataclass(frozen=True)
class RunFolder:
    """`manifest` is run.json, which docs/files.md describes.

    A cell's file has its stage's schema plus a `key` column. Read it only if `state` says that it
    is finished.
    """

    path: Path
    manifest: dict[str, Any]

    @property
    def cells(self) -> list[dict[str, Any]]:
        """The plan's cells, then those of searches: `stage`, `key`, `design` and `replication`."""
        unique: dict[tuple[str, str], dict[str, Any]] = {}
        for cell in self.manifest["cells"] + self.manifest.get("search_cells", []):
            unique.setdefault((cell["stage"], cell["key"]), cell)
        return list(unique.values())

    def cell_path(self, stage: str, key: str) -> Path:
        return self.path / "cells" / f"{stage}-{key}.parquet"

    def state(self, stage: str, key: str) -> CellState:
        return inspect_cell(self.cell_path(stage, key), key)

    def count_outdated(self) -> int:
        """The cell files of earlier versions of the plan."""
        current = {self.cell_path(cell["stage"], cell["key"]).name for cell in self.cells}
        return sum(file.name not in current for file in (self.path / "cells").glob("*.parquet"))


def open_run(path: Path | None) -> RunFolder:
    """The run in a folder or, without one, the only run under runs/."""
    path = _only_run() if path is None else path
    file = path / "run.json"
    try:
        manifest = json.loads(file.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        found = "has no run.json" if path.is_dir() else "is not a folder"
        raise NotARunError(f"{path} {found}, so it is not a run. {_offer_runs()}") from None
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}.") from None
    except ValueError, RecursionError:
        manifest = None
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has run format {version}, but this bmmtools reads up to format "
            f"{FORMAT_VERSION}. Upgrade bmmtools."
        )
    if not isinstance(version, int) or not _lists_cells(manifest):
        raise NotARunError(
            f"{file} is damaged or is another program's. If the folder is a run, "
            "`bmmtools run PLAN --out` with this folder repairs it and keeps the finished cells."
        )
    return RunFolder(path, manifest)


def _lists_cells(manifest: dict[str, Any]) -> bool:
    try:
        return all(
            _FILE_NAME_PART.fullmatch(cell["stage"] + cell["key"])
            and isinstance(cell["design"], dict)
            and isinstance(cell["replication"], int)
            for cell in manifest["cells"] + manifest.get("search_cells", [])
        )
    except KeyError, TypeError:
        return False


def _runs() -> list[Path]:
    return sorted(file.parent for file in RUNS.glob("*/run.json"))


def _offer_runs() -> str:
    if runs := _runs():
        return f"Name one of: {', '.join(map(str, runs))}."
    return "Name a run's folder, or start one with `bmmtools run PLAN`."


def _only_run() -> Path:
    runs = _runs()
    if len(runs) != 1:
        found = "are several runs" if runs else "is no run"
        raise InputError(f"there {found} under {RUNS}/. {_offer_runs()}")
    return runs[0]
