"""Time and size of the card of 1,000 cells.

    python -m benchmarks.large_card

Three cells of 50 subjects are fitted, and their rows stand in for all others.
"""

from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import measure
from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.run.study import start_study

PLAN = """\
model: mixture2p
fit: {correlated: all}
grid: {n_subjects: 50, n_trials: [20, 40, 60, 80, 100, 120, 140, 160, 180, 200]}
replications: 100
targets: [{r_low: 0.8}]
"""


def main() -> None:
    with TemporaryDirectory() as name:
        plan, out = Path(name, "plan.yaml"), Path(name, "run")
        plan.write_text(PLAN)
        study = start_study(plan, out)
        cells = study.schedule.cells
        for cell, rows in zip(cells, cycle(cell.work.run() for cell in cells[-3:]), strict=False):
            study.folder.cell_path(cell.stage, cell.key).write_bytes(encode_cell(rows, cell.key))
        seconds = measure("report", out).wall_seconds
        print(f"{seconds:.1f} s, {(out / 'card.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
