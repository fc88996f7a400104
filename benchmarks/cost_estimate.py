"""The time that `check` predicts, beside the time taken: python -m benchmarks.cost_estimate PLAN...

The time taken is the CPU time of the fits of each design's last two replications, which `check`
does not run, scaled to the whole plan.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

from bmmtools_cli.run.cells import RunOptions, run_cells
from bmmtools_cli.run.cost import estimate_cost
from bmmtools_cli.run.study import start_study


def compare(plan: Path, scratch: Path) -> tuple[float, float]:
    study = start_study(plan, scratch)
    cells = study.schedule.cells
    last = max(cell.replication for cell in cells)
    sample = [cell for cell in cells if cell.replication >= last - 1]
    predicted = estimate_cost(cells, timeout=600).seconds
    run_cells(study.folder, sample, RunOptions(workers=1, quiet=True))
    rows = pl.read_parquet([study.folder.cell_path(cell.stage, cell.key) for cell in sample])
    seconds = rows.unique(["key", "fit"])["cpu_seconds"].sum()
    return predicted, seconds * len(cells) / len(sample)


if __name__ == "__main__":
    for plan in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            predicted, taken = compare(plan, Path(scratch))
        print(f"{plan.stem}: predicted {predicted:.0f} s, taken {taken:.0f} s", flush=True)
