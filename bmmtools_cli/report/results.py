"""Reading one stage's cell files, a few designs at a time, and saying how complete they are."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
from polars import col

from bmmtools_cli.cell_files import inspect_cell
from bmmtools_cli.errors import InputError
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.stages.schema import SCHEMAS

# Files on disk per batch, which bounds the memory. A design is never split.
_BATCH_BYTES = 12 * 2**20
_FIT_FACTS = ["fit", "status", "converged", "error"]


def stages_of(folder: RunFolder) -> list[str]:
    return list(dict.fromkeys(cell["stage"] for cell in folder.cells))


def design_frame(conditions: Sequence[str], designs: Sequence[dict[str, Any]]) -> pl.DataFrame:
    """`condition` and a column per axis. An axis that mixes words and numbers is text."""
    columns = [pl.Series("condition", conditions, pl.String)]
    for axis in dict.fromkeys(axis for design in designs for axis in design):
        name = "grid_condition" if axis == "condition" else axis
        columns.append(pl.Series(name, [design.get(axis) for design in designs], strict=False))
    return pl.DataFrame(columns)


def with_designs(frame: pl.DataFrame, designs: pl.DataFrame) -> pl.DataFrame:
    """`frame` in the order of the designs, with their axes after `condition`."""
    clashes = {axis: f"grid_{axis}" for axis in designs.columns[1:] if axis in frame.columns}
    return designs.rename(clashes).join(frame, on="condition", maintain_order="left_right")


def axes_of(frame: pl.DataFrame, designs: pl.DataFrame) -> list[str]:
    """The names that the axes have in a frame made by `with_designs`."""
    return frame.columns[1 : designs.width] if "condition" in frame.columns else []


class Results:
    """The cells of one stage. `progress` and `warnings` describe what the last reading found."""

    def __init__(self, folder: RunFolder, stage: str) -> None:
        self.folder = folder
        self.stage = stage
        self.plan: dict[str, Any] = folder.manifest["plan"]
        by_design: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
        for cell in folder.cells:
            if cell["stage"] == stage:
                by_design.setdefault(tuple(sorted(cell["design"].items())), []).append(cell)
        self._cells = {f"row-{i}": cells for i, cells in enumerate(by_design.values(), 1)}
        designs = [cells[0]["design"] for cells in self._cells.values()]
        self.designs = design_frame(list(self._cells), designs)
        self.n_cells = sum(map(len, self._cells.values()))
        self.n_done = 0
        self.damaged: list[Path] = []
        self._fits: list[pl.DataFrame] = []

    def only(self, conditions: Sequence[str], n_replications: int) -> Results:
        """The first finished replications of some designs, which keep their names."""
        part = copy(self)
        part._cells = {}
        for condition in conditions:
            cells = self._cells[condition]
            done = (cell for cell in cells if self.folder.state(self.stage, cell["key"]).finished)
            part._cells[condition] = list(islice(done, n_replications))
        return part

    def started(self) -> bool:
        """Whether there is anything to read."""
        cells = (cell for cells in self._cells.values() for cell in cells)
        return any(self.folder.state(self.stage, cell["key"]).finished for cell in cells)

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The rows of whole designs, with `condition` and `replication`."""
        self.n_done, self.damaged, self._fits = 0, [], []
        facts = [name for name in _FIT_FACTS if name in SCHEMAS[self.stage]]
        for index in self._batch_indexes():
            rows = self._read(index, list(dict.fromkeys([*columns, *facts])))
            self.n_done += index.height
            self._fits.append(rows.select("condition", "replication", *facts).unique())
            yield rows.select("condition", "replication", *columns)
        if not self.n_done:
            raise InputError(" ".join([*self.warnings(), "There is nothing to summarize yet."]))

    def _batch_indexes(self) -> Iterator[pl.DataFrame]:
        found, size = [], 0
        names = ["path", "key", "condition", "replication"]
        for condition, cells in self._cells.items():
            for cell in sorted(cells, key=lambda cell: cell["replication"]):
                path = self.folder.cell_path(self.stage, cell["key"])
                state = inspect_cell(path, cell["key"])
                if state.status == "damaged":
                    self.damaged.append(path)
                if state.finished:
                    size += path.stat().st_size
                    found.append((str(path), cell["key"], condition, cell["replication"]))
            if size > _BATCH_BYTES:
                yield pl.DataFrame(found, names, orient="row")
                found, size = [], 0
        if found:
            yield pl.DataFrame(found, names, orient="row")

    def _read(self, index: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
        scan = pl.scan_parquet(index["path"].to_list(), glob=False)
        rows = scan.select("key", *columns).collect().rechunk()
        return rows.join(index.drop("path"), on="key", maintain_order="left")

    def progress(self) -> str:
        text = f"{self.n_done:,} of {self.n_cells:,} cells done"
        fits = self.fits()
        if "converged" in fits.columns:
            converged = fits.filter(col("status") == "ok", "converged").height
            text += f"; {converged:,} of {fits.height:,} fits converged"
            text += f", {fits.filter(status='error').height:,} failed"
        return text + "."

    def warnings(self) -> list[str]:
        warnings = []
        if self.damaged:
            names = ", ".join(str(path) for path in self.damaged[:3])
            more = f" and {len(self.damaged) - 3} more" if len(self.damaged) > 3 else ""
            warnings.append(f"Left out as damaged: {names}{more}.")
        if self.n_done < self.n_cells:
            warnings.append(
                f"Unfinished: {self.n_done:,} of {self.n_cells:,} cells are done. "
                f"`bmmtools resume {self.folder.path}` runs the rest."
            )
        fits = self.fits()
        if "error" in fits.columns and (failed := fits.filter(status="error")).height:
            message = failed["error"].fill_null("").mode().sort()[0].strip().partition("\n")[0]
            warnings.append(
                f"{failed.height:,} of {fits.height:,} fits failed and add nothing to any metric "
                f"(see --table fits). The most common error: {message[:300]}"
            )
        if self.stage in ("data", "sensitivity") and fits.height:
            stuck = fits.filter(status="ok", converged=False).height
            warnings += ["The fit did not converge (see --table convergence)."] * bool(stuck)
        return warnings

    def fits(self) -> pl.DataFrame:
        """A row per fit that the last reading found."""
        return pl.concat(self._fits) if self._fits else pl.DataFrame()
