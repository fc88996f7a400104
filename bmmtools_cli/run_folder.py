"""The run folder as readers see it: `plan.yaml`, `run.json` and `cells/*.parquet`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunFolder:
    """`manifest` is run.json: format_version, plan, description, versions, machine and cells.

    Each of `cells` has `stage`, `key`, `design` (axis: value) and `replication`. A cell's file has
    its stage's schema plus a `key` column.
    """

    path: Path
    manifest: dict[str, Any]

    def cell_path(self, stage: str, key: str) -> Path:
        return self.path / "cells" / f"{stage}-{key}.parquet"


def open_run(path: Path | None) -> RunFolder:
    assert path is not None
    return RunFolder(path, json.loads((path / "run.json").read_text(encoding="utf-8")))
