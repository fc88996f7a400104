"""The fits that a plan asks of one data set, and all their estimates as rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from bmmtools_cli.design.dataset import Dataset
from bmmtools_cli.design.fit_spec import FitSpec
from bmmtools_cli.design.layout import Layout, lay_out
from bmmtools_cli.design.terms import Terms
from bmmtools_cli.simulate.study import Simulation
from bmmtools_cli.simulate.true_values import correlation, true_score, true_values
from bmmtools_cli.stages.fitting import (
    Fitted,
    estimate_columns,
    failure_facts,
    frame,
    ml_columns,
)
from bmmtools_cli.stages.schema import SCHEMAS
from bmmtools_cli.stages.two_step import merged_facts, two_step_rows

_SCHEMA = SCHEMAS["recovery"]


@dataclass(frozen=True)
class Fits:
    """`main` is by label; `separate` has one fit per task, or none beside a joint fit."""

    main: dict[str, Fitted]
    separate: list[Fitted]


def fit_all(dataset: Dataset, spec: FitSpec, fit: Callable[[Layout], Fitted]) -> Fits:
    options = spec.options
    tasks = list(spec.models) if options.two_step or not options.joint else []
    separate = [fit(lay_out(dataset, spec, task)) for task in tasks]
    if options.joint:
        return Fits({"joint": fit(lay_out(dataset, spec, None))}, separate)
    return Fits(dict(zip(tasks, separate, strict=True)), separate)


def unfitted(message: str) -> Callable[[Layout], Fitted]:
    """In place of a fit, where only the terms and their truths are wanted."""
    return lambda layout: Fitted(Terms(layout), None, failure_facts(message))


def estimate_rows(fits: Fits, rng: np.random.Generator, truth: Simulation | None) -> pl.DataFrame:
    """With a truth, the terms that have none are left out."""
    parts = []
    weights: dict[str, np.ndarray] = {}
    for label, fitted in fits.main.items():
        terms, spec = fitted.terms, fitted.terms.layout.spec
        sample = fitted.posterior.sample if fitted.posterior else None
        columns = estimate_columns(terms.all, sample) | fitted.facts | {"fit": label}
        if truth:
            true = true_values(truth, terms)
            weights |= true.deviation_weights
            sampled = np.full(len(true.terms), np.nan)
            names, pairs = terms.layout.varying_names, terms.layout.hierarchy.pairs
            for row, (i, j) in enumerate(pairs, len(terms.population) - len(pairs)):
                sampled[row] = correlation(truth, weights[names[i]], weights[names[j]])[1]
            columns |= {"true_value": true.terms, "sample_value": sampled}
        rows = frame(_SCHEMA, columns)
        if spec.options.ml:
            columns = ml_columns(fitted, rng) | fitted.facts | {"fit": label}
            columns |= {"true_value": true.terms[len(terms.population) :]} if truth else {}
            rows = pl.concat([rows, frame(_SCHEMA, columns)])
        # A covariate is in a joint fit for its correlations alone.
        parts.append(rows.filter(~pl.col("term").is_in(list(spec.measured))))
    if fits.separate:
        parts.append(_two_step(fits, truth, weights))
    rows = pl.concat(parts)
    return rows.drop_nulls("true_value") if truth else rows


def _two_step(fits: Fits, truth: Simulation | None, weights: dict[str, np.ndarray]) -> pl.DataFrame:
    labels = {id(fitted): label for label, fitted in fits.main.items()}
    beside_joint = merged_facts(fits.separate) | {"fit": "separate"}
    rows = []
    for first, second, fitted, row in two_step_rows(fits.separate):
        row |= fitted.facts | {"fit": labels[id(fitted)]} if id(fitted) in labels else beside_joint
        if truth:
            other = weights[second] if second in weights else true_score(truth, second)
            row["true_value"], row["sample_value"] = correlation(truth, weights[first], other)
        rows.append(row)
    return frame(_SCHEMA, {name: [row.get(name) for row in rows] for name in _SCHEMA})
