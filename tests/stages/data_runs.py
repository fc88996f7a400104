"""Plans with a data file, run in this process."""

import json

import numpy as np
import polars as pl

from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.run.study import start_study


def prepare(folder, data, **plan):
    """`data` is a file or columns; `plan` may add to the data section under `section`."""
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(data, dict):
        pl.DataFrame(data).write_csv(folder / "data.csv")
        data = folder / "data.csv"
    section = {"file": str(data), **plan.pop("section", {})}
    (folder / "plan.yaml").write_text(json.dumps(plan | {"data": section}))
    return start_study(folder / "plan.yaml", folder / "run")


def fit(folder, data, **plan):
    study = prepare(folder, data, **plan)
    for cell in study.schedule.cells:
        path = study.folder.cell_path(cell.stage, cell.key)
        path.write_bytes(encode_cell(cell.work.run(), cell.key))
    return study.folder.path


def indifference_points(curve, log_k, delays=(7, 30, 90, 180, 365, 730), sd=0.05):
    """Gaussian points of one subject for each `log_k`, around `curve(k, x)`."""
    subject, x = (each.ravel() for each in np.meshgrid(range(len(log_k)), delays))
    y = np.random.default_rng(1).normal(curve(np.exp(log_k)[subject], x), sd)
    return {"id": subject, "x": x, "y": y}


def row(frame, **match):
    return frame.filter(**match).row(0, named=True)
