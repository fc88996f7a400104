"""CPU time of the commands on a finished run of 10,000 cells.

    python benchmarks/large_run.py

One cell of 30 subjects is fitted, and its rows stand in for all others.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.run.study import start_study

PLAN = """\
model: mixture2p
grid: {n_subjects: 30, n_trials: [20, 40, 60, 80, 100, 120, 140, 160, 180, 200]}
replications: 1000
targets: [{term: kappa, r_low: 0.8}]
"""


def measure(*arguments: str) -> None:
    command = [sys.executable, "-m", "bmmtools_cli", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{arguments[0]:<16}{seconds:6.2f} CPU s", flush=True)


def main() -> None:
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        measure("--help")
        Path("plan.yaml").write_text(PLAN)
        study = start_study(Path("plan.yaml"))
        rows = study.schedule.cells[0].work.run()
        for cell in study.schedule.cells:
            study.folder.cell_path(cell.stage, cell.key).write_bytes(encode_cell(rows, cell.key))
        for command in ("status", "summarize", "resume"):
            measure(command)


if __name__ == "__main__":
    main()
