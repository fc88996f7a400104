"""Run folders made from a normal model whose posterior is known, so that no fit is needed."""

import hashlib
import itertools
import json

import numpy as np
import polars as pl

from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.run_folder import FORMAT_VERSION, RunFolder
from bmmtools_cli.stages.schema import SCHEMAS

PARAMETERS = {
    "kappa": ("log", 2.0, 0.3, 2.0),
    "thetat": ("logit", 1.0, 0.5, 2.2),
}  # link, mean, sd, noise


def row(term, level, truth, mean, sd, **fields):
    return {
        **{"fit": "", "term": term, "level": level, "estimator": "bayes", "link": "identity"},
        **{"true_value": truth, "estimate": mean, "post_mean_link": mean, "post_sd_link": sd},
        **{"ci_low": mean - 1.959964 * sd, "ci_high": mean + 1.959964 * sd, "ci_level": 0.95},
        **{"ci_low_50": mean - 0.67449 * sd, "ci_high_50": mean + 0.67449 * sd},
        **{"status": "ok", "converged": True, "max_rhat": 1.002, "n_divergent": 0},
        **{"min_ess_bulk": 900.0, "min_ess_tail": 800.0, "cpu_seconds": 0.5},
        **fields,
    }


def normal_cell(rng, design, replication):
    """Subject reliability is sd²/(sd² + noise²/n_trials)."""
    n, rows = design["n_subjects"], []
    for term, (link, mean, sd, noise) in PARAMETERS.items():
        error = noise / design["n_trials"] ** 0.5
        reliability, total = sd**2 / (sd**2 + error**2), np.hypot(sd, error)
        truths = rng.normal(mean, sd, n)
        seen = rng.normal(truths, error)
        rows.append(row(term, "population", mean, seen.mean(), total / n**0.5, link=link))
        rows.append(row(term, "sd", sd, rng.normal(sd, total / n**0.5), total / n**0.5))
        shrunk = mean + reliability * (seen - mean)
        rows += [
            row(term, "subject", t, m, error * reliability**0.5, id=str(i + 1), link=link)
            for i, (t, m) in enumerate(zip(truths, shrunk, strict=True))
        ]
    return rows


def effect_cell(rng, design, replication):
    """A z test of an effect with SD 1: 80% power at 0.4 takes 49.1 subjects."""
    size, se = design.get("size", -0.4), design["n_subjects"] ** -0.5
    return [row("gap", "effect", size, rng.normal(size, se), se)]


def make_run(path, grid, replications, cell=normal_cell, stage="recovery", **plan):
    rng, cells = np.random.default_rng(1), []
    (path / "cells").mkdir(parents=True)
    manifest = {"format_version": FORMAT_VERSION, "description": ["A synthetic study."]}
    folder = RunFolder(path, manifest | {"plan": plan, "cells": cells})
    for replication in range(1, replications + 1):
        for values in itertools.product(*grid.values()):
            design = dict(zip(grid, values, strict=True))
            key = hashlib.sha256(repr((values, replication)).encode()).hexdigest()[:16]
            cells.append({"stage": stage, "key": key, "design": design, "replication": replication})
            rows = pl.DataFrame(cell(rng, design, replication), schema=SCHEMAS[stage])
            folder.cell_path(stage, key).write_bytes(encode_cell(rows, key))
    (path / "run.json").write_text(json.dumps(folder.manifest))
    return folder
