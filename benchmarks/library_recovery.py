"""Recover every version of every model at its typical values: 30 subjects × 100 trials × 20.

    python -m benchmarks.library_recovery FOLDER [--workers N] [--only MODEL ...]

Each version has a run folder in FOLDER, so an interrupted call goes on where it stopped. Coverage
is tested against 95%, one-sided, at 0.05 over all versions and terms together: binomially for
population terms, and by a t test over replications for subjects, who share their replication's fit.
"""

import argparse
import json
import re
import sys
from pathlib import Path

import polars as pl
from scipy import stats

from bmmtools_cli import api
from bmmtools_cli.models.registry import model_names, model_variants

REPLICATIONS = 20


def recover(folder, model, workers):
    folder.mkdir(parents=True, exist_ok=True)
    grid = {"n_subjects": 30, "n_trials": 100}
    plan = {"seed": 2026, "model": model.fingerprint(), "grid": grid, "replications": REPLICATIONS}
    (folder / "plan.yaml").write_text(json.dumps(plan))
    run = api.run(folder / "plan.yaml", folder / "run", workers=workers, quiet=True)
    return api.summarize(run, "fits"), api.summarize(run, "recovery", scale="link")


def coverage_p(row):
    if row["level"] == "population":
        return stats.binom.cdf(round(row["coverage"] * row["n"]), row["n"], 0.95)
    return stats.t.cdf((row["coverage"] - 0.95) / row["coverage_mcse"], REPLICATIONS - 1)


def lowest(rows, level, column):
    row = rows.filter(level=level).sort(column, nulls_last=True).row(0, named=True)
    return f"{row[column]:.2f} {row['term']}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--only", nargs="+", choices=model_names(), default=model_names())
    options = parser.parse_args()
    print(
        "| model | converged | s per fit | coverage | subject coverage | contraction | subject r |"
    )
    print("|---|--:|--:|---|---|---|---|")
    tests, converged = [], []
    for label, model in model_variants().items():
        if model.name not in options.only:
            continue
        folder = options.folder / re.sub(r"\W+", "-", label).strip("-")
        fits, rows = recover(folder, model, options.workers)
        converged += fits["converged"].to_list()
        tested = rows.filter(pl.col("level").is_in(["population", "subject"])).rows(named=True)
        tests += [(coverage_p(row), label, row["term"], row["level"]) for row in tested]
        cells = [
            re.sub(r",?\w+=\.\.\.", "", label).replace(",", ", "),
            str(fits["converged"].sum()),
            f"{fits['cpu_seconds'].mean():.1f}",
            *(lowest(rows, level, "coverage") for level in ("population", "subject")),
            lowest(rows, "population", "contraction"),
            lowest(rows, "subject", "r"),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    failed = [test for test in tests if test[0] < 0.05 / len(tests)]
    print(f"\n{sum(converged)} of {len(converged)} fits converged. Of {len(tests)} coverage tests,")
    print(f"{len(failed)} fail below p = {0.05 / len(tests):.1g}; the lowest: {sorted(tests)[:3]}")
    sys.exit(int(bool(failed) or sum(converged) < 0.98 * len(converged)))


if __name__ == "__main__":
    main()
