"""Marginal means and contrasts of a fit to real data, from its stored draws."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.report.data_fit import require_detail
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.results import Results
from bmmtools_cli.score.estimates import summarize_draws
from bmmtools_cli.score.marginal_means import Levels, marginal_means, posterior_probability

Parameter = dict[str, Any]  # an entry of a data cell's `means`


def means(results: Results, options: Options) -> pl.DataFrame:
    rows = []
    for parameter in _parameters(results, options):
        by = [name for name in options.by or _factors(parameter) if name in _factors(parameter)]
        if options.by and not by:
            continue
        natural = options.scale == "natural" and parameter["link"] != "softmax"
        inverse = LINKS[parameter["link"] if natural else "identity"].inverse
        for levels, draws in _marginal(parameter, by, options).items():
            on_link = _summary(draws)
            rows.append(
                {
                    "term": parameter["term"],
                    "by": ",".join(by),
                    "cell": ",".join(levels),
                    "scale": "natural" if natural else "link",
                    "link": parameter["link"],
                    **_summary(inverse(draws)),
                    "estimate_link": on_link["estimate"],
                    "post_sd_link": on_link["post_sd"],
                }
            )
    return pl.DataFrame(rows).fill_nan(None)


def contrasts(results: Results, options: Options) -> pl.DataFrame:
    for name in set(options.by) & set(options.within):
        raise InputError(f"{name} is under both --by and --within. Choose one.")
    rows, known = [], []
    for parameter in _parameters(results, options):
        factors = _factors(parameter)
        within = [name for name in options.within if name in factors]
        chosen = [name for name in options.by if name in factors]
        for by in [chosen] if options.by else [[name] for name in factors if name not in within]:
            strata: dict[Levels, dict[str, np.ndarray]] = {}
            for levels, draws in _marginal(parameter, [*within, *by], options).items():
                level = ",".join(levels[len(within) :])
                strata.setdefault(levels[: len(within)], {})[level] = draws
                known += [level] * bool(by)
            for stratum, cells in strata.items():
                place = {"term": parameter["term"], "by": ",".join(by), "within": ",".join(stratum)}
                rows += [
                    place
                    | {"contrast": f"{first} - {second}"}
                    | _difference(cells[first] - cells[second], parameter["link"])
                    for first, second in _pairs(list(cells), options.reference)
                ]
    if known and options.reference is not None and options.reference not in known:
        remedy = suggest(options.reference, known)
        raise InputError(f"--reference: there is no level '{options.reference}'. {remedy}")
    if not rows:
        raise InputError(
            "There is nothing to contrast. Name a factor with two or more levels in the plan, "
            "under `conditions` or `data.columns`, and keep it out of --within."
        )
    return pl.DataFrame(rows).fill_nan(None)


def _parameters(results: Results, options: Options) -> list[Parameter]:
    parameters = require_detail(results, "means")
    factors = [name for parameter in parameters for name in _factors(parameter)]
    covariates = [slope["name"] for parameter in parameters for slope in parameter["slopes"]]
    for option, kind, names, known in (
        ("by", "factor", options.by, factors),
        ("within", "factor", options.within, factors),
        ("at", "covariate", list(options.at), covariates),
    ):
        for name in names:
            if name not in known:
                raise InputError(
                    f"--{option}: no parameter is fitted by a {kind} '{name}'. "
                    + suggest(name, known)
                )
    return parameters


def _factors(parameter: Parameter) -> dict[str, list[str]]:
    return {factor["name"]: factor["levels"] for factor in parameter["factors"]}


def _marginal(
    parameter: Parameter, by: Sequence[str], options: Options
) -> dict[Levels, np.ndarray]:
    shift = sum(
        (options.at.get(slope["name"], slope["mean"]) - slope["mean"]) * np.array(slope["draws"])
        for slope in parameter["slopes"]
    )
    cells = {tuple(cell["levels"]): np.array(cell["draws"]) + shift for cell in parameter["cells"]}
    return marginal_means(_factors(parameter), cells, by, parameter["additive"])


def _pairs(levels: list[str], reference: str | None) -> Iterator[tuple[str, str]]:
    if reference is None:
        yield from combinations(levels, 2)
    elif reference in levels:
        yield from ((level, reference) for level in levels if level != reference)


def _summary(draws: np.ndarray) -> dict[str, float]:
    summary = {name: float(x[0]) for name, x in summarize_draws(draws[None]).items()}
    interval = {name: summary[name] for name in ("estimate", "ci_low", "ci_high")}
    return interval | {"post_sd": summary["post_sd_link"]}


def _difference(draws: np.ndarray, link: str) -> dict[str, Any]:
    undefined = np.full_like(draws, np.nan)
    ratio = _summary(np.exp(draws) if link in ("log", "logit") else undefined)
    log10 = _summary(draws / math.log(10) if link == "log" else undefined)
    return {
        "scale": "link",
        "link": link,
        **_summary(draws),
        "post_prob": float(posterior_probability(draws)),
        "ratio": ratio["estimate"],
        "ratio_low": ratio["ci_low"],
        "ratio_high": ratio["ci_high"],
        "log10": log10["estimate"],
        "log10_sd": log10["post_sd"],
        "log10_low": log10["ci_low"],
        "log10_high": log10["ci_high"],
    }
