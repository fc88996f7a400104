"""The commands' time and memory on a finished run of 10,000 cells.

    python -m benchmarks.large_run

One cell of 30 subjects is fitted, and its rows stand in for all others.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import measure
from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.run.study import start_study

PLAN = """\
model: mixture2p
grid: {n_subjects: 30, n_trials: [20, 40, 60, 80, 100, 120, 140, 160, 180, 200]}
replications: 1000
targets: [{term: kappa, r_low: 0.8}]
"""


def main() -> None:
    with TemporaryDirectory() as name:
        plan, out = Path(name, "plan.yaml"), Path(name, "run")
        plan.write_text(PLAN)
        study = start_study(plan, out)
        rows = study.schedule.cells[0].work.run()
        for cell in study.schedule.cells:
            study.folder.cell_path(cell.stage, cell.key).write_bytes(encode_cell(rows, cell.key))
        print("| command | seconds | MB |\n|---|--:|--:|")
        for command in "status", "summarize", "smallest-design", "resume":
            seconds, megabytes = measure(command, out)
            print(f"| `{command}` | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
