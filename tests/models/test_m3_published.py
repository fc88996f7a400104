"""Experiment 1 of Oberauer & Lewandowsky (2019), against the fit in bmm's m3 article."""

import json

import polars as pl

from bmmtools_cli import api

REORDERED, SAME = "[old reordered-new distractors]", "[old same-new distractors]"

# Posterior mean and 95% interval on the log scale: of the term, then of its SD between subjects.
PUBLISHED = {
    "c": [(1.60, 1.05, 2.14), (1.62, 1.25, 2.10)],
    f"c{REORDERED}": [(0.03, -0.22, 0.26), (0.23, 0.02, 0.49)],
    f"c{SAME}": [(0.54, 0.27, 0.81), (0.55, 0.34, 0.80)],
    "a": [(-0.30, -0.60, 0.00), (0.67, 0.48, 0.91)],
    f"a{REORDERED}": [(0.68, 0.37, 0.97), (0.55, 0.33, 0.80)],
    f"a{SAME}": [(0.10, -0.17, 0.36), (0.27, 0.02, 0.59)],
    "d": [(-0.45, -0.75, -0.15), (0.69, 0.48, 0.97)],
}


def test_the_published_posterior_is_reproduced(shared_data, tmp_path):
    plan = {
        "seed": 2026,
        "model": {
            "name": "m3",
            "version": "custom",
            "choice_rule": "simple",
            "activations": {"corr": "b + a + c", "other": "b + a", "dist": "b + d", "npl": "b"},
            "links": dict.fromkeys("acd", "log"),
        },
        "data": {
            "file": str(shared_data / "oberauer_lewandowsky_2019_e1.csv"),
            "columns": {"id": "ID", "cond": "cond"},
        },
        "fit": {
            "by": {"a": ["cond"], "c": ["cond"], "d": []},
            "coding": "contrast",
            "correlated": "none",
        },
        "priors": {f"sd.{name}": "student_t(3, 0, 2.5)" for name in "acd"},
    }
    (tmp_path / "plan.yaml").write_text(json.dumps(plan), "utf-8")
    folder = api.run(tmp_path / "plan.yaml", tmp_path / "run", workers=1, quiet=True)
    posterior = api.summarize(folder, "posterior", scale="link")
    for term, published in PUBLISHED.items():
        for levels, (mean, low, high) in zip(
            [["population", "effect"], ["sd"]], published, strict=True
        ):
            own = posterior.filter(pl.col("term") == term, pl.col("level").is_in(levels))
            found = own.row(0, named=True)
            # Both fits have Monte Carlo error: about 0.05 SD in a mean and 0.13 SD in a limit.
            sd = (high - low) / 4
            assert abs(found["post_mean_link"] - mean) < 0.2 * sd, (term, levels)
            assert abs(found["ci_low"] - low) < 0.5 * sd, (term, levels)
            assert abs(found["ci_high"] - high) < 0.5 * sd, (term, levels)
