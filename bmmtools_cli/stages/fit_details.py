"""What reports need to know of a fit to real data beyond its estimates."""

from typing import Any

import numpy as np
import polars as pl

from bmmtools_cli.design.hierarchy import State
from bmmtools_cli.design.layout import Placed
from bmmtools_cli.design.priors import PriorChoice, coefficient_names
from bmmtools_cli.design.terms import Terms
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.priors import Prior
from bmmtools_cli.score.estimates import summarize_draws

_RANGE = (0.025, 0.975)


def draw_columns(terms: Terms, sampled: State, draws: np.ndarray) -> pl.DataFrame:
    """The draws of each of `terms.all`, and what their summaries on the link scale do not tell."""
    links = {each.coded.stem: each.coded.parameter.link for each in terms.layout.parameters}
    means = np.tensordot(sampled.coefficients, terms.layout.hierarchy.design, (1, 2))
    offsets = summarize_draws(terms.of_subjects(sampled.subject - means))
    padding = np.full(len(terms.population), np.nan)
    columns = {
        "term": [term.name for term in terms.all],
        "level": [term.level for term in terms.all],
        "id": pl.Series([term.id for term in terms.all], dtype=pl.String),
        "estimator": ["model" if term.level == "cor" else "bayes" for term in terms.all],
        "parameter_link": [None if x.level == "cor" else links[x.stems[0]] for x in terms.all],
        "post_sd_natural": [
            LINKS[term.link].inverse(row).std(ddof=1)
            for term, row in zip(terms.all, draws, strict=True)
        ],
        "offset": np.r_[padding, offsets["estimate"]],
        "offset_low": np.r_[padding, offsets["ci_low"]],
        "offset_high": np.r_[padding, offsets["ci_high"]],
        "draws": pl.Series(np.ascontiguousarray(draws)).arr.to_list(),
    }
    return pl.DataFrame(columns).with_columns(pl.col(pl.Float64).fill_nan(None))


def _of_the_model(terms: Terms) -> list[Placed]:
    return [x for x in terms.layout.parameters if x.coded.stem not in terms.layout.spec.measured]


def cell_means(terms: Terms, sampled: State) -> list[dict[str, Any]]:
    """Per parameter, the draws of each condition's mean with the covariates at their means."""
    layout, coefficients = terms.layout, terms.reported(sampled).coefficients
    parameters = []
    for placed in _of_the_model(terms):
        coded = placed.coded
        reported = coded.reporting @ coefficients[:, placed.coefficients].T
        means, slopes = np.split(reported, [len(coded.means.names)])
        scores = [layout.dataset.covariates[name] for name in coded.role.predictors]
        means = coded.means.matrix @ means + [x.values.mean() - x.mean for x in scores] @ slopes
        parameters.append(
            {
                "term": coded.stem,
                "link": coded.parameter.link,
                "additive": layout.spec.options.additive,
                "factors": [
                    {"name": name, "levels": list(layout.dataset.factors[name].levels)}
                    for name in coded.role.by
                ],
                "cells": [
                    {"levels": list(cell.values()), "draws": draws.tolist()}
                    for cell, draws in zip(coded.cells, means, strict=True)
                ],
                "slopes": [
                    {"name": name, "mean": x.values.mean(), "draws": draws.tolist()}
                    for name, x, draws in zip(coded.role.predictors, scores, slopes, strict=True)
                ],
            }
        )
    return parameters


def priors_in_force(terms: Terms) -> list[dict[str, Any]]:
    layout, hierarchy = terms.layout, terms.layout.hierarchy
    chosen, defaults = PriorChoice(layout.spec.priors, False), PriorChoice({}, False)
    shifted = terms.shifted_stems()
    rows = []
    for placed in layout.parameters:
        coded, link = placed.coded, placed.coded.parameter.link
        priors = hierarchy.coefficient_priors[placed.coefficients]
        stated = map(
            Prior.__ne__, chosen.coefficients(coded), defaults.coefficients(coded), strict=True
        )
        for (name, is_mean), prior, own in zip(
            coefficient_names(coded), priors, stated, strict=True
        ):
            on = "value" if prior.natural or link in ("identity", "softmax") else f"{link} value"
            if not is_mean:
                rows.append(_prior_row(name, "effect", prior, own, "link scale", "identity"))
                continue
            if coded.stem in shifted:
                on += ", in the model's normalised unit"
            if coded.reporting[0, 1:].any():
                on += ", at the mean of the conditions"
            rows.append(_prior_row(name, "population", prior, own, on, link))
        stated = map(Prior.__ne__, chosen.sds(coded), defaults.sds(coded), strict=True)
        rows += [
            _prior_row(name, "sd", prior, own, "SD, link scale", "identity")
            for name, prior, own in zip(
                coded.varying.names, hierarchy.sd_priors[placed.varying], stated, strict=True
            )
        ]
    if len(hierarchy.pairs):
        rows.append(
            {
                "term": "cor",
                "level": "cor",
                "prior": f"lkj({hierarchy.lkj_shape:.6g})",
                "on": "correlation matrix",
                "source": "plan" if "cor" in layout.spec.priors else "default",
            }
        )
    return rows


def _prior_row(
    term: str, level: str, prior: Prior, stated: bool, on: str, link: str
) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        low, high = np.sort(LINKS[link].inverse(prior.quantile(_RANGE)))
    limits = {"low": low, "high": high}
    source = "plan" if stated else "default"
    return {"term": term, "level": level, "prior": str(prior), "on": on, "source": source} | limits
