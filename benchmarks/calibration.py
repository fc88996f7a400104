"""Calibrate every library model on the default fast path, and print a Markdown table.

    python benchmarks/calibration.py FOLDER [--workers N] [--only MODEL ...] [--design 150x200]

Each model has a run folder in FOLDER, so an interrupted call goes on where it stopped. A correct
library fails with a chance of at most 0.05 in all: each model gets an equal share of that. The
exit status is 1 unless every model passes.
"""

import argparse
import json
import re
import sys
from pathlib import Path

from bmmtools_cli import api
from bmmtools_cli.models.base import Model
from bmmtools_cli.models.registry import model_names, model_variants
from bmmtools_cli.report.calibration import judge
from bmmtools_cli.report.results import Results
from bmmtools_cli.run_folder import open_run

ALPHA = 0.05
SIMULATIONS = {"mixture2p": 500, "ddm": 500}
DEFAULT_SIMULATIONS = 200
COLUMNS = [
    *["model", "design", "simulations", "fits left out", "quantities", "smallest p"],
    *["fails below", "verdict", "CPU minutes"],
]


def chosen_models(variants: bool) -> dict[str, Model]:
    models = {k: x for k, x in model_variants().items() if x.simulates_its_likelihood()}
    if variants:
        return models
    return dict(next(x for x in models.items() if x[1].name == name) for name in model_names())


def calibrate(folder: Path, model: Model, sections: dict, workers: int | None) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    plan = {"seed": 2026, "model": model.fingerprint(), **sections}
    (folder / "plan.yaml").write_text(json.dumps(plan, indent=2))
    return api.run(folder / "plan.yaml", folder / "run", workers=workers)


def table_row(label: str, run: Path) -> tuple[list[str], bool]:
    results = Results(open_run(run), "sbc")
    judged, fits = judge(results), api.summarize(run, "fits")
    design, verdict = results.designs.row(0, named=True), judged.verdict
    if verdict.status != "passed":
        print(f"{label}: {verdict.reason}", file=sys.stderr)
    smallest = judged.tests["p_value"].min()
    row = [
        label,
        f"{design['n_subjects']} × {design.get('n_trials', 'its own')}",
        str(fits.height),
        str(fits.filter(converged=False).height),
        str(judged.tests.height),
        "-" if smallest is None else f"{smallest:.2g}",
        f"{judged.tests['alpha'][0]:.2g}",
        verdict.status,
        f"{fits['cpu_seconds'].sum() / 60:.1f}",
    ]
    return row, verdict.status == "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--only", nargs="+", choices=model_names(), default=model_names())
    parser.add_argument("--variants", action="store_true", help="every version of each model")
    parser.add_argument("--simulations", type=int, help="in place of 200, or 500")
    parser.add_argument("--design", help="subjects x trials, in place of 20x50")
    parser.add_argument("--draws", type=int, help="per chain; 250 or more allow short paths")
    arguments = parser.parse_args()
    models = chosen_models(arguments.variants)
    print(f"| {' | '.join(COLUMNS)} |\n|---|---|--:|--:|--:|--:|--:|---|--:|")
    all_passed = True
    for label, model in models.items():
        if model.name in arguments.only:
            count = arguments.simulations or SIMULATIONS.get(model.name, DEFAULT_SIMULATIONS)
            settings = {"simulations": count, "alpha": ALPHA / len(models)}
            if arguments.design:
                settings["n_subjects"], settings["n_trials"] = map(int, arguments.design.split("x"))
            sampler = {"draws": arguments.draws} if arguments.draws else {}
            sections = {"sbc": settings, "sampler": sampler}
            folder = arguments.folder / re.sub(r"\W+", "-", label).strip("-")
            row, passed = table_row(label, calibrate(folder, model, sections, arguments.workers))
            print(f"| {' | '.join(row)} |", flush=True)
            all_passed &= passed
    return int(not all_passed)


if __name__ == "__main__":
    sys.exit(main())
