"""Our studies beside the figures published for the R package bmmtools 0.3.

    python -m benchmarks.published FOLDER [STUDY ...]

Each study is a plan in plans/ with a run folder in FOLDER. z is the difference in standard errors.
R publishes none, so its error is taken as ours, scaled to its number of replications.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from bmmtools_cli import api
from bmmtools_cli.resources import PLANS_DIR

Z_LIMIT = 3.5
BOTH = ("kappa", "thetat")


def figures(designs, terms, level, metric, values, **more):
    """`values` runs over the designs, and within each over the terms."""
    places = product(designs, terms)
    return [
        (design | {"term": term, "level": level} | more, metric, value)
        for (design, term), value in zip(places, values, strict=True)
    ]


def sizes(subjects, trials):
    return [{"n_subjects": j, "n_trials": n} for n, j in product(trials, subjects)]


GRID, TASKS, ML = sizes([20, 50], [30, 100]), sizes([40, 100], [100]), sizes([40], [25, 50, 100])
EFFECTS = [f"{name}[2-1]" for name in BOTH]
EZ, EZ_TERMS = sizes([20, 50], [30, 100, 300]), ("drift", "bound", "ndt")
# Each published correlation is the mean over all pairs of its kind.
PAIRS = [
    [f"{name}[1] ~ {name}[2]" for name in BOTH],
    [f"kappa[{first}] ~ thetat[{second}]" for first, second in product("12", "12")],
    [f"G ~ {name}[{task}]" for name, task in product(BOTH, "12")],
]


def correlations(fitted, estimator, values):
    design = {"precision ~ capacity": 0.5, "fit.correlated": fitted}
    pairs = PAIRS[: len(values)]
    return figures([design], pairs, "cor", "mean_estimate", values, estimator=estimator)


# fmt: off
STUDIES = {
    "mixture2p": (5, "natural", [
        *figures(GRID, BOTH, "population", "ci_width",
                 [3.58, .151, 2.45, .0850, 2.93, .112, 1.63, .0645]),
        *figures(GRID, BOTH, "subject", "r", [.581, .757, .605, .660, .856, .889, .751, .858]),
        *figures(GRID, BOTH, "subject", "rmse",
                 [2.38, .0869, 2.39, .0712, 1.58, .0500, 1.69, .0502]),
    ]),
    "two-tasks": (10, "natural", [
        *figures(TASKS, EFFECTS, "effect", "ci_width", [.305, .396, .180, .256]),
        *figures(TASKS, EFFECTS, "effect", "rmse", [.049, .080, .033, .045]),
        *figures(TASKS, BOTH, "subject", "r", [.833, .822, .826, .861]),
        *figures(TASKS, [f"{name} ~ {name}[2-1]" for name in BOTH], "cor", "mean_estimate",
                 [-.153, -.199, -.214, -.313], estimator="model"),
    ]),
    "hierarchical-vs-ml": (3, "link", [
        *figures(ML, BOTH, "subject", "rmse", [.272, .437, .230, .327, .181, .300],
                 estimator="bayes"),
        *figures(ML, BOTH, "subject", "rmse", [.438, .740, .343, .471, .222, .435], estimator="ml"),
        *figures(ML, BOTH, "subject", "r", [.635, .628, .762, .758, .830, .852], estimator="bayes"),
        *figures(ML, BOTH, "subject", "r", [.610, .509, .741, .750, .812, .836], estimator="ml"),
    ]),
    "correlations": (20, "link", [
        *correlations("all", "model", [.681, .330]),
        *correlations("all", "draws", [.693, .349, .365]),
        *correlations("all", "point", [.825, .507, .425]),
        *correlations("none", "draws", [.358, .183, .315]),
        *correlations("none", "point", [.515, .318, .377]),
    ]),
    "ezdm-published": (10, "natural", [
        *figures(EZ, EZ_TERMS, "population", "ci_width",
                 [.549, .246, .065, .312, .137, .042, .360, .206, .061,
                  .232, .122, .037, .308, .207, .064, .187, .122, .037]),
        *figures(EZ, EZ_TERMS, "subject", "r",
                 [.67, .84, .87, .64, .82, .85, .80, .94, .95,
                  .79, .94, .94, .90, .98, .98, .90, .98, .98]),
    ]),
}
# fmt: on


def compare(name, folder):
    replications, scale, published = STUDIES[name]
    run = api.run(PLANS_DIR / f"{name}.yaml", folder / name)
    summary, fits = api.summarize(run, "recovery", scale=scale), api.summarize(run, "fits")
    gaps = []
    for place, metric, theirs in published:
        rows = summary.filter(
            pl.col(key).is_in(x) if isinstance(x, list) else pl.col(key) == x
            for key, x in place.items()
        )
        ours = rows.select(metric, f"{metric}_mcse", "n_replications").mean().row(0, named=True)
        scaling = (1 + ours["n_replications"] / replications) / rows.height
        error = ours[f"{metric}_mcse"] * np.sqrt(scaling)
        # The published figure is rounded to its last digit.
        rounding = 10.0 ** -len(str(theirs).partition(".")[2]) / np.sqrt(12)
        z = (ours[metric] - theirs) / np.hypot(error, rounding)
        gaps.append((abs(z), f"{metric} {ours[metric]:.3g}, published {theirs}, at {place}"))
    print(
        f"| {name} | {fits['converged'].sum()} of {fits.height} | "
        f"{fits['cpu_seconds'].sum() / 60:.1f} | {len(gaps)} | {max(gaps)[0]:.1f} |"
    )
    return [f"z = {z:.1f}: {text}" for z, text in gaps if z > Z_LIMIT]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    options = parser.parse_args()
    print("| plan | converged | CPU minutes | figures | largest z |\n|---|--:|--:|--:|--:|")
    apart = [line for name in options.studies for line in compare(name, options.folder)]
    print("", *apart, sep="\n")


if __name__ == "__main__":
    main()
