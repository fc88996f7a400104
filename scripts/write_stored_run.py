"""Write tests/stored_runs/format-N, a tiny run of every stage in the current format.

Run it once for each new format, and keep the folders of all formats that were released.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bmmtools_cli import api
from bmmtools_cli.run_folder import FORMAT_VERSION, open_run
from bmmtools_cli.stages.schema import SCHEMAS

STORED = Path(__file__).resolve().parents[1] / "tests" / "stored_runs" / f"format-{FORMAT_VERSION}"
PLAN = """\
# Far too small to show anything but the format.
seed: 2026
model: mixture2p
conditions:
  group: {levels: [young, old], between: true}
sampler: {chains: 2, draws: 150, min_ess: 50}
targets:
  - {term: thetat, r_low: 0.5}
prior_check: {draws: 20, n_subjects: 4, n_trials: 20}
data: {file: recall.csv, sensitivity: true}
posterior_check: {draws: 100}
cross_check: {against: plain}
validation: {version: 1}
sbc: {simulations: 20, n_subjects: 4, n_trials: 10, rank_draws: 19, levels: population}
grid: {n_subjects: 6, n_trials: [20, 40]}
replications: 2
model_recovery:
  candidates: [mixture2p, sdm]
  n_subjects: 4
  n_trials: 20
  replications: 1
"""


def write_inputs(project: Path) -> None:
    errors = np.random.default_rng(2026).vonmises(0, 4, (4, 15))
    groups = ["young", "young", "old", "old"]
    rows = [f"s{i + 1},{groups[i]},{error:.3f}" for (i, _), error in np.ndenumerate(errors)]
    (project / "recall.csv").write_text("\n".join(["id,group,resp_error", *rows]))
    (project / "plan.yaml").write_text(PLAN)


def forget_the_place(run: Path, project: Path) -> None:
    manifest = open_run(run).manifest
    manifest["settings"]["base_dir"] = "gone"
    text = json.dumps(manifest, indent=1)
    assert project.name not in text, "run.json names the folder in which it was made"
    (run / "run.json").write_text(text + "\n")
    (run / ".bmmtools-lock").unlink(missing_ok=True)


def main() -> None:
    with TemporaryDirectory() as name:
        project, run = Path(name), Path(name, "run")
        write_inputs(project)
        for command in (["run"], ["search", "--budget", "8", "--range", "10:60"]):
            arguments = [*command, "plan.yaml", "--out", "run", "--workers", "1"]
            program = [sys.executable, "-m", "bmmtools_cli", *arguments]
            subprocess.run(program, cwd=project, check=True, stdout=subprocess.DEVNULL)
        if lacking := SCHEMAS.keys() - {cell["stage"] for cell in open_run(run).cells}:
            sys.exit(f"Add these stages to the plan in this script: {', '.join(sorted(lacking))}")
        forget_the_place(run, project)
        shutil.rmtree(STORED, ignore_errors=True)
        shutil.copytree(run, STORED)
        estimates = api.summarize(run, "estimates", level="population")
        kept = estimates.select("n_trials", "replication", "term", "true_value", "estimate")
        kept.write_csv(STORED.with_suffix(".csv"))


if __name__ == "__main__":
    main()
