"""Simulated data sets and their truths as CSV files."""

from pathlib import Path

import numpy as np
import polars as pl

from bmmtools_cli.design.dataset import Dataset
from bmmtools_cli.errors import InputError, PlanError
from bmmtools_cli.report.output import as_csv
from bmmtools_cli.report.results import design_frame, with_designs
from bmmtools_cli.stages.cell import Schedule
from bmmtools_cli.stages.recovery import Recovery

_TRUTH_COLUMNS = ["term", "level", "id", "link", "true_value", "sample_value"]


def data_frame(dataset: Dataset, task: str) -> pl.DataFrame:
    """In the form that a plan's `data` reads."""
    data = dataset.tasks[task]
    subject = data.unit_subject[data.unit]
    columns = {"id": np.array(dataset.ids)[subject]}
    for name, index in data.unit_levels.items():
        columns[name] = np.array(dataset.factors[name].levels)[index[data.unit]]
    columns |= {name: scores.values[subject] for name, scores in dataset.covariates.items()}
    for name, values in data.rows.items():
        if values.ndim > 1:
            columns |= {f"{name}{i}": part for i, part in enumerate(values.T, start=1)}
        else:
            columns.setdefault(name, values.astype(str) if values.dtype == object else values)
    return pl.DataFrame(columns, nan_to_null=True)


def export_studies(schedule: Schedule, out: Path) -> int:
    cells = [(cell, cell.work) for cell in schedule.cells if isinstance(cell.work, Recovery)]
    if not cells:
        raise PlanError((), "`simulate` needs a `grid` and a hierarchical model.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} holds something already. Name a new or empty folder.")
    designs = [cell.design for cell, _ in cells if cell.replication == 1]
    conditions = {tuple(design.items()): f"row-{i}" for i, design in enumerate(designs, start=1)}
    truths, n_files = [], 0
    try:
        (out / "data").mkdir(parents=True)
        for cell, work in cells:
            condition = conditions[tuple(cell.design.items())]
            simulation, fits = work.unfitted()
            for task in simulation.dataset.tasks:
                name = "_".join(filter(None, [condition, f"rep-{cell.replication}", task]))
                text = as_csv(data_frame(simulation.dataset, task))
                (out / "data" / f"{name}.csv").write_text(text, encoding="utf-8")
                n_files += 1
            rows = work.rows(simulation, fits).unique(_TRUTH_COLUMNS[:3], maintain_order=True)
            labels = {"condition": pl.lit(condition), "replication": pl.lit(cell.replication)}
            truths.append(rows.with_columns(**labels).select(*labels, *_TRUTH_COLUMNS))
        truth = with_designs(pl.concat(truths), design_frame(list(conditions.values()), designs))
        (out / "truth.csv").write_text(as_csv(truth), encoding="utf-8")
    except OSError as error:
        raise InputError(f"--out: cannot write to {out}: {error.strerror}.") from None
    return n_files
