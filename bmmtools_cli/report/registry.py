"""The tables of `summarize`. A new stage adds one entry for each of its tables."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.report import (
    calibration,
    contrasts,
    cross_check,
    data_fit,
    data_views,
    frames,
    model_recovery,
    posterior_check,
    prior_check,
    verdicts,
    views,
)
from bmmtools_cli.report.blocks import Block
from bmmtools_cli.report.results import Results


@dataclass(frozen=True)
class TableKind:
    stages: tuple[str, ...]  # those that it can be built from; the first in the run is the default
    build: Callable[[Results, frames.Options], pl.DataFrame]
    view: Callable[[pl.DataFrame, list[str]], list[Block]]  # takes the frame and its axes
    default: bool = False  # whether this is the stage's main table
    options: tuple[str, ...] = ()  # which of SPECIAL_OPTIONS it takes
    wide: bool = False  # its terms are columns, and `build` applies --level and --term itself


SPECIAL_OPTIONS = ("by", "within", "reference", "at")

TABLES = {
    "recovery": TableKind(("recovery",), frames.recovery, views.recovery, default=True),
    "posterior": TableKind(("data",), data_fit.posterior, data_views.posterior, default=True),
    "estimates": TableKind(("recovery",), frames.estimates, views.estimates),
    "tradeoffs": TableKind(("recovery",), frames.tradeoffs, views.tradeoffs),
    "fits": TableKind(
        (
            *("recovery", "data", "sensitivity", "sbc"),
            *("posterior_check", "model_recovery", "cross_check"),
        ),
        frames.fits,
        views.fits,
    ),
    "means": TableKind(("data",), contrasts.means, data_views.means, options=("by", "at")),
    "contrasts": TableKind(
        ("data",), contrasts.contrasts, data_views.contrasts, options=SPECIAL_OPTIONS
    ),
    "convergence": TableKind(("data", "sensitivity"), data_fit.convergence, data_views.convergence),
    "priors": TableKind(("data", "sensitivity"), data_fit.priors, data_views.priors),
    "fitted": TableKind(("data",), data_fit.fitted, data_views.fitted),
    "loo": TableKind(("data",), data_fit.loo, data_views.loo),
    "loo-rows": TableKind(("data",), data_fit.loo_rows, data_views.loo_rows),
    "draws": TableKind(("data",), data_fit.draws, data_views.draws, wide=True),
    "sensitivity": TableKind(
        ("sensitivity",), data_fit.sensitivity, data_views.sensitivity, default=True
    ),
    "sbc": TableKind(("sbc",), calibration.tests, calibration.tests_view, default=True),
    "ranks": TableKind(("sbc",), calibration.ranks, calibration.ranks_view),
    "coverage": TableKind(("sbc",), calibration.coverage, calibration.coverage_view),
    "inner-quantiles": TableKind(("sbc",), calibration.inner_quantiles, calibration.inner_view),
    "prior-check": TableKind(("prior_check",), prior_check.table, prior_check.view, default=True),
    "posterior-check": TableKind(
        ("posterior_check",), posterior_check.table, posterior_check.view, default=True
    ),
    "confusion": TableKind(
        ("model_recovery",), model_recovery.table, model_recovery.view, default=True
    ),
    "choices": TableKind(("model_recovery",), model_recovery.choices, model_recovery.choices_view),
    "cross-check": TableKind(("cross_check",), cross_check.table, cross_check.view, default=True),
    "differences": TableKind(
        ("cross_check",), cross_check.differences, cross_check.differences_view
    ),
    "verdicts": TableKind(verdicts.STAGES, verdicts.table, verdicts.view),
}


def default_tables(stages: list[str]) -> list[str]:
    return [name for name, kind in TABLES.items() if kind.default and kind.stages[0] in stages]


def choose_table(name: str | None, stage: str | None, stages: list[str]) -> tuple[TableKind, str]:
    """The table that was asked for and the stage to read it from, among the run's `stages`."""
    if stage is not None:
        if stage not in stages:
            raise InputError(f"--stage: this run has no stage '{stage}'. {suggest(stage, stages)}")
        stages = [stage]
    possible = [each for each, kind in TABLES.items() if set(kind.stages) & set(stages)]
    if not possible:
        raise InputError("This run has nothing to summarize. Add a `grid` or `data` to its plan.")
    name = name or (default_tables(stages) or possible)[0]
    if name not in TABLES:
        raise InputError(f"--table: there is no table '{name}'. {suggest(name, TABLES)}")
    kind = TABLES[name]
    if name not in possible:
        raise InputError(
            f"--table: '{name}' needs the {' or '.join(kind.stages)} stage. "
            f"Choose from: {', '.join(possible)}."
        )
    return kind, next(each for each in kind.stages if each in stages)
