"""A run's methods paragraph: aims, data generation, estimands, methods and performance measures."""

import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import frames
from bmmtools_cli.report.blocks import exact
from bmmtools_cli.report.questions import Request, choose_targets, resolve_targets
from bmmtools_cli.report.results import Results, stages_of
from bmmtools_cli.report.sentences import name_goal, name_term
from bmmtools_cli.report.text_tables import latex_text, markdown_text, paragraph
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.score.smallest import Question

_LEVELS = {
    "effect": "effects",
    "population": "population values",
    "sd": "between-subject SDs",
    "cor": "correlations",
    "subject": "each subject's values",
}
_MEASURES = {
    "r_low": "r is the correlation of estimates with true values, and r_low its lower 95% bound",
    "ccc_low": "ccc is Lin's concordance with the true values, and ccc_low its lower 95% bound",
    "reliability_true": "reliability_true is the squared correlation of subjects' posterior means "
    "with their true values, on the link scale",
    "reliability_model": "reliability_model is the variance of subjects' posterior means over that "
    "variance plus their mean posterior variance",
    "power": "power is the share of intervals that exclude the null value in the stated "
    "direction, or else in that of the true effect",
    "detected": "detected is the share of intervals that exclude the null value, not counting "
    "those on the wrong side of a true effect",
    "sign_recovery": "sign_recovery is the share of estimates with the true effect's sign",
    "precision_met": "precision_met is the share of intervals no wider than the stated width",
}
Plan = Mapping[str, Any]
Row = dict[str, Any]


def write_methods(folder: RunFolder, format: str, error: float) -> None:
    parts, warnings = methods(folder, error)
    for warning in warnings:
        print(paragraph(f"warning: {warning}", hanging="  "), file=sys.stderr)
    style, escape = ("\\textbf{{{}.}} {}", latex_text)
    if format == "markdown":
        style, escape = "**{}.** {}", markdown_text
    print("\n".join(style.format(title, escape(text)) for title, text in parts.items()))


def methods(folder: RunFolder, error: float) -> tuple[dict[str, str], list[str]]:
    """Plain text by heading, and warnings about the results behind it."""
    if not 1e-6 <= error < 1:
        raise InputError(f"--error is {error}. Give a Monte Carlo error such as 0.01.")
    if "recovery" not in stages_of(folder):
        raise InputError("This run has no simulations. Add `grid` to its plan and run it.")
    manifest, plan = folder.manifest, folder.manifest["plan"]
    if "recovery" not in manifest.get("priors", {}):
        raise InputError(
            "This run does not record its priors. `bmmtools resume` adds them, unless the model is "
            "a Stan program, whose generator and priors only its author can describe."
        )
    search = manifest.get("search")
    # The text is about the last search if there was one, and else about the plan's grid.
    keys = set(search["keys"]) if search else set()
    cells = [cell for cell in folder.cells if cell["key"] in keys] if search else manifest["cells"]
    own = replace(folder, manifest=manifest | {"cells": cells, "search_cells": []})
    results = Results(own, "recovery")
    summary = frames.recovery(results, frames.Options(scale="link"))
    answers = _searched(search) if search else _targeted(plan, summary)
    parts = {
        "Aims": _aims(answers, search),
        "Data generation": _generation(manifest, results, search),
        "Estimands": _estimands(plan, summary),
        "Methods": _fitting(manifest, results),
        "Performance measures": _performance(plan, summary, answers, search, error),
    }
    return parts, results.warnings()


def _searched(search: Mapping[str, Any]) -> list[Row]:
    rows = [row for row in search["answers"] if row["target"] != "all"]
    return [
        row
        | {"question": Question(row["target"], row["threshold"], row["direction"])}
        | {"mcse": row["value_mcse"], "k": row["n_confirming"]}
        for row in rows
        if row.get("cheapest") or not any(each.get("cheapest") for each in rows)
    ]


def _targeted(plan: Plan, summary: pl.DataFrame) -> list[Row]:
    """For each target, the design with the largest Monte Carlo error."""
    if not plan.get("targets"):
        return []
    answers = []
    for asked in resolve_targets(choose_targets(Request(), dict(plan)), summary):
        keys = {name: getattr(asked, name) for name in ("term", "level", "estimator")}
        errors = summary.filter(**keys).select(
            mcse=f"{asked.question.column}_mcse", k="n_replications"
        )
        worst = errors.sort("mcse", descending=True, nulls_last=True).row(0, named=True)
        answers.append(keys | worst | {"question": asked.question})
    return answers


def _listed(items: Iterable[Any]) -> str:
    *first, last = [exact(item) for item in dict.fromkeys(items)] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _spelled(value: Any) -> str:
    """A value of the plan: a number, a list or a distribution."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_spelled(inner)}" for key, inner in value.items())
    return f"({', '.join(map(_spelled, value))})" if isinstance(value, list) else exact(value)


def _about(answer: Row) -> str:
    return name_term(answer["term"], answer["level"], answer["estimator"])


def _aims(answers: list[Row], search: Mapping[str, Any] | None) -> str:
    text = "We simulated studies to learn how well the model's parameters are recovered"
    goals = [f"{name_goal(each['question'])} for {_about(each)}" for each in answers]
    if not goals:
        return text + "."
    design = f"the smallest {answers[0]['along']}" if search else "the smallest design"
    if search and answers[0].get("held_axis"):
        costs = search["costs"]
        design = (
            f"the cheapest design, at {costs['subject']:g} per subject and {costs['trial']:g} per "
            "trial,"
        )
    return f"{text}, and to find {design} that reaches {_listed(goals)}."


def _generation(
    manifest: Mapping[str, Any], results: Results, search: Mapping[str, Any] | None
) -> str:
    plan = manifest["plan"]
    sentences = [*manifest["description"]]
    for name, condition in plan.get("conditions", {}).items():
        kind = "between" if condition["between"] else "within"
        text = f"The factor {name} varied {kind} subjects, at {_listed(condition['levels'])}"
        shares = ":".join(map(exact, condition["allocation"] or []))
        sentences.append(text + (f", allocated {shares}." if shares else "."))
    lines = {k: x for k, x in plan.get("truth", {}).items() if isinstance(x, Mapping)}
    within = {name: x["within_r"] for name, x in lines.items() if x.get("within_r") is not None}
    covariates = {name: x["reliability"] for name, x in plan.get("covariates", {}).items()}
    stated = {
        "Correlations across a person's conditions": within,
        "Correlations between terms": plan.get("correlations"),
        "Factor loadings": plan.get("loadings"),
        "Reliabilities of the covariates": covariates,
    }
    sentences += [f"{title}: {_spelled(values)}." for title, values in stated.items() if values]
    if pilot := plan.get("truth", {}).get("from"):
        sentences.append(f"Values not stated otherwise came from the pilot fit in {pilot}.")
    people = "the same in" if plan.get("subjects") == "fixed" else "drawn anew for"
    sentences.append(f"Subjects were normal on the link scale, and {people} each replication.")
    designs = results.designs.drop("condition")
    axes = "; ".join(
        f"{axis.name} from {exact(axis.min())} to {exact(axis.max())}"
        if search and axis.name == search["answers"][0]["along"]
        else f"{axis.name} {_listed(axis.drop_nulls())}"
        for axis in designs
        if axis.name != "truth"
    )
    count = f"{designs.height:,} design{'s' * (designs.height != 1)}"
    if search:
        sentences.append(f"An adaptive search chose {count} ({axes}) and their replications.")
    else:
        each = results.n_cells // designs.height
        sentences.append(f"We ran {each:,} replications of {count} ({axes}).")
    if "truth" in designs.columns:
        sentences.append("It was repeated with every drawn value held at its median.")
    return " ".join([*sentences, f"The seed was {plan.get('seed')}."])


def _estimands(plan: Plan, summary: pl.DataFrame) -> str:
    found = [
        f"{name} ({', '.join(summary.filter(level=level)['term'].unique(maintain_order=True))})"
        for level, name in _LEVELS.items()
        if level in summary["level"]
    ]
    sentences = [f"We scored {_listed(found)}."]
    for name, effect in plan.get("effects", {}).items():
        weights = _spelled({key: x for key, x in effect.items() if key != "of"})
        sentences.append(f"{name} is a link-scale contrast of {effect.get('of')}: {weights}.")
    if nulls := plan.get("null_values"):
        sentences.append(f"Null values other than 0: {_spelled(nulls)}.")
    return " ".join(sentences)


def _fitting(manifest: Mapping[str, Any], results: Results) -> str:
    plan, versions = manifest["plan"], manifest["versions"]
    sampler = plan["sampler"]
    engine = "stanli" if sampler["engine"] == "embedded" else "cmdstanpy"
    by_prior: dict[str, list[str]] = {}
    for name, prior in manifest["priors"]["recovery"].items():
        by_prior.setdefault(prior, []).append(name)
    priors = "; ".join(f"{prior} for {_listed(names)}" for prior, names in by_prior.items())
    fits = frames.fits(results, frames.Options())
    converged, failed = fits.filter("converged", status="ok"), fits.filter(status="error")
    rule = "R-hat at most 1.05, no more than 10 divergences"
    if sampler["strict"]:
        rule = "R-hat at most 1.01, no divergence, tail ESS of at least 400"
    subset = (fits["rows_used"] < 1).any()
    return " ".join(
        [
            f"Each data set was fitted as a hierarchical Bayesian model with Stan's NUTS, in "
            f"{sampler['chains']} chains of at least {sampler['draws']:,} draws (bmmtools "
            f"{versions['bmmtools']}, {engine} {versions[engine]}, NumPy {versions['numpy']}).",
            f"Priors, on the link scale unless stated: {priors}.",
            *[
                "A weighted subset of each subject's trials stood in for all of them where it "
                "passed a check against the full likelihood."
            ]
            * subset,
            *["Each subject was also fitted alone by maximum likelihood."] * plan["fit"]["ml"],
            "Estimates are posterior medians with equal-tailed 95% intervals.",
            f"Of {fits.height:,} fits, {converged.height:,} converged ({rule} and bulk ESS of at "
            f"least {sampler['min_ess']:,}) and {failed.height:,} failed. Fits that did not "
            "converge were kept; failed fits gave no estimates.",
        ]
    )


def _performance(
    plan: Plan,
    summary: pl.DataFrame,
    answers: list[Row],
    search: Mapping[str, Any] | None,
    error: float,
) -> str:
    sentences = ["We computed bias, RMSE, and the coverage and width of the intervals."]
    if meanings := dict.fromkeys(_MEASURES[each["question"].metric] for each in answers):
        sentences.append(f"Of the targets, {'; '.join(meanings)}.")
    for term, widths in plan.get("precision", {}).items():
        stated = (f"{exact(each['width'])} ({each['scale']} scale)" for each in widths)
        sentences.append(f"The width for {term} was {_listed(stated)}.")
    if search:
        sentences.append(
            "A monotone curve through the results proposed a design, which a sequential test on "
            "fresh replications had to confirm, at an overall one-sided error rate of "
            f"{(1 - search['confidence']) * 100:.3g}%."
        )
    elif answers:
        sentences.append(
            "A design met a target if its lower 95% Monte Carlo bound did, and that of every "
            "larger design."
        )
    for each in answers:
        if search:
            sentences.append(each["sentence"])
        if each["mcse"] is not None:
            needed = math.ceil(each["k"] * (each["mcse"] / error) ** 2)
            text = f"An error of {error:g} there would take about {max(needed, 2):,} replications."
            name = each["question"].metric.removesuffix("_low")
            largest = f"The Monte Carlo error of {name} for {_about(each)} was at most"
            sentences.append(text if search else f"{largest} {each['mcse']:.2g}. {text}")
    coverage = summary.filter(pl.col("level") != "subject").select(pl.max("coverage_mcse")).item()
    if not search and coverage is not None:
        sentences.append(f"The Monte Carlo error of coverage was at most {coverage:.2g}.")
    needed = math.ceil(0.95 * 0.05 / error**2 - 1e-6)
    sentences.append(f"For a coverage of 95%, an error of {error:g} takes {needed:,} replications.")
    return " ".join(sentences)
