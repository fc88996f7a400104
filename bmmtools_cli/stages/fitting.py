"""Fitting a layout, and the rows that describe the result."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from bmmtools_cli.design.layout import Layout
from bmmtools_cli.design.terms import Term, Terms
from bmmtools_cli.fit.engine import FitError
from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.ml import maximise
from bmmtools_cli.fit.own_likelihood import check_own_likelihood
from bmmtools_cli.fit.posterior import Posterior, fit_hierarchy
from bmmtools_cli.fit.sampling import Sample
from bmmtools_cli.fit.trace import announce
from bmmtools_cli.models.own import OwnModel
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.score.estimates import CI_LEVEL, summarize_draws

Facts = dict[str, Any]
Columns = dict[str, Any]


@dataclass(frozen=True)
class Fitted:
    """`posterior` is None where the fit failed; `facts` has the schema's FIT_COLUMNS."""

    terms: Terms
    posterior: Posterior | None
    facts: Facts


def cpu_seconds() -> float:
    """Of this process and of those, such as CmdStan, that it has waited for."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def likelihoods_of(layout: Layout) -> list[Likelihood]:
    return [Likelihood.of(x.model, x.data.rows, x.data.unit, x.free) for x in layout.tasks]


def checked_likelihoods(layout: Layout, sampler: Sampler) -> list[Likelihood]:
    """Raises InputError for a mistake in a user's Stan function."""
    likelihoods = likelihoods_of(layout)
    for each in likelihoods:
        if isinstance(each.model, OwnModel):
            check_own_likelihood(each.model, each, sampler.engine)
    return likelihoods


def fit_layout(layout: Layout, sampler: Sampler, rng: np.random.Generator) -> Fitted:
    return announce(_fit(announce(layout), sampler, rng))


def _fit(layout: Layout, sampler: Sampler, rng: np.random.Generator) -> Fitted:
    start, terms = cpu_seconds(), Terms(layout)
    likelihoods = checked_likelihoods(layout, sampler)
    own_data = all(x.is_covariate or x.name in layout.spec.well_specified for x in layout.tasks)
    try:
        posterior = fit_hierarchy(
            likelihoods,
            layout.hierarchy,
            lambda state: terms.values(terms.reported(state)),
            sampler,
            rng,
            allow_subset=own_data,
        )
    except FitError as error:
        return Fitted(
            terms, None, failure_facts(str(error)) | {"cpu_seconds": cpu_seconds() - start}
        )
    subset = posterior.subset_error
    facts = sample_facts(posterior.sample, sampler) | {
        "refits": ", ".join(posterior.refits),
        "rows_used": posterior.rows_used,
        "subset_sd": subset and subset.sd,
        "subset_extreme": subset and subset.extreme,
        "cpu_seconds": cpu_seconds() - start,
    }
    return Fitted(terms, posterior, facts)


def failure_facts(message: str) -> Facts:
    return {"status": "error", "converged": False, "error": message}


def sample_facts(sample: Sample, sampler: Sampler) -> Facts:
    diagnostics, draws = sample.diagnostics, sample.draws
    failed = diagnostics.failed_checks(draws.n_divergent, sampler)
    return {
        "status": "ok",
        "converged": not failed,
        "failed": ", ".join(failed),
        "max_rhat": diagnostics.rhat.max(),
        "min_ess_bulk": diagnostics.ess_bulk.min(),
        "min_ess_tail": diagnostics.ess_tail.min(),
        "n_divergent": draws.n_divergent,
        "n_max_treedepth": draws.n_max_treedepth,
        "n_variables": len(diagnostics.rhat),
        "n_chains": draws.log_density.shape[0],
        "n_draws": draws.log_density.shape[1],
    }


def term_columns(terms: Sequence[Term], estimator: str = "bayes") -> Columns:
    return {
        "term": [term.name for term in terms],
        "level": [term.level for term in terms],
        "id": [term.id for term in terms],
        "estimator": ["model" if term.level == "cor" else estimator for term in terms],
        "link": [term.link for term in terms],
    }


def estimate_columns(terms: Sequence[Term], sample: Sample | None) -> Columns:
    if sample is None:
        return term_columns(terms)
    summary, diagnostics = summarize_draws(sample.terms), sample.diagnostics
    variance, iqr = np.array([(term.prior_variance, term.prior_iqr) for term in terms]).T
    by_iqr = ((summary["ci_high_50"] - summary["ci_low_50"]) / iqr) ** 2
    left = np.where(np.isnan(variance), by_iqr, summary["post_sd_link"] ** 2 / variance)
    return (
        term_columns(terms)
        | summary
        | {
            "contraction": 1 - left,
            "rhat": diagnostics.rhat[:-1],
            "ess_bulk": diagnostics.ess_bulk[:-1],
            "ess_tail": diagnostics.ess_tail[:-1],
        }
    )


def ml_columns(fitted: Fitted, rng: np.random.Generator) -> Columns:
    """For `Terms.subjects`, with Wald intervals."""
    terms = fitted.terms
    if fitted.posterior is None:
        return term_columns(terms.subjects, "ml")
    maxima = maximise(fitted.posterior.subjects, rng)
    n_values, step = maxima.estimate.shape[1], 1e-6
    # The delta method, along the columns of each subject's root of the covariance.
    sizes, directions = np.linalg.eigh(maxima.covariance)
    shifts = (directions * np.sqrt(np.abs(sizes))[:, None, :]).transpose(2, 0, 1)
    points = np.nan_to_num(maxima.estimate) + step * np.pad(shifts, ((1, 0), (0, 0), (0, 0)))
    values = terms.of_subjects(terms.reported_subjects(points))
    missing = np.isnan(maxima.estimate) * np.eye(n_values)[:, None, :]
    estimate = np.where(terms.of_subjects(missing).any(axis=1), np.nan, values[:, 0])
    error = np.linalg.norm(values[:, 1:] - values[:, :1], axis=1) / step + 0 * estimate
    wide, narrow = special.ndtri([(1 + CI_LEVEL) / 2, 0.75])
    return term_columns(terms.subjects, "ml") | {
        "estimate": estimate,
        "post_mean_link": estimate,
        "post_sd_link": error,
        "ci_low": estimate - wide * error,
        "ci_high": estimate + wide * error,
        "ci_level": CI_LEVEL,
        "ci_low_50": estimate - narrow * error,
        "ci_high_50": estimate + narrow * error,
    }


def frame(schema: pl.Schema, columns: Mapping[str, Any]) -> pl.DataFrame:
    """Lists and arrays are columns, other values are repeated, and the rest is null."""
    n_rows = len(columns["term"])
    series = []
    for name, kind in schema.items():
        value = columns.get(name)
        if not isinstance(value, list | np.ndarray):
            value = [value] * n_rows
        series.append(pl.Series(name, value, kind))
    return pl.DataFrame(series).with_columns(pl.col(pl.Float64).fill_nan(None))
