"""How `run` scales: python -m benchmarks.scaling [size] [workers] [cells], on an idle machine."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import measure
from bmmtools_cli import api


def run(model, n_subjects, n_trials, replications, workers=1, **plan):
    """The command's cost, and the mean CPU seconds of a fit."""
    grid = {"n_subjects": n_subjects, "n_trials": n_trials}
    plan |= {"seed": 2026, "model": model, "grid": grid, "replications": replications}
    with TemporaryDirectory() as name:
        path, out = Path(name, "plan.yaml"), Path(name, "run")
        path.write_text(json.dumps(plan))
        cost = measure("run", path, "--out", out, "--workers", workers)
        return cost, api.summarize(out, "fits")["cpu_seconds"].mean()


def size():
    designs = [(30, 100, 6), (30, 1000, 6), (100, 100, 4), (1000, 100, 2)]
    print("| model |", *(f"{subjects:,} × {trials:,} |" for subjects, trials, _ in designs))
    print("|---|" + "--:|" * len(designs))
    for model in "mixture2p", "sdm", "ddm", "sdt_yn":
        runs = [run(model, *design) for design in designs]
        cells = (f"{seconds:.1f} s, {cost.megabytes:.0f} MB |" for cost, seconds in runs)
        print(f"| {model} |", *cells, flush=True)


def workers():
    one, two = (run("mixture2p", 30, 100, 150, count)[0].wall_seconds for count in (1, 2))
    print(f"150 cells: {one:.0f} s with one worker, {two:.0f} s with two, {one / two:.2f} times")


def cells():
    sampler = {"chains": 2, "draws": 200, "min_ess": 50, "max_rhat": 1.05}
    for count in 100, 2000:
        cost, _ = run("sdt_yn", 10, 100, count, sampler=sampler)
        print(f"{count:,} cells: {cost.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (size, workers, cells)}
    for name in sys.argv[1:] or parts:
        parts[name]()
