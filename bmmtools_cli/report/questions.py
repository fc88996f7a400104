"""What `smallest-design` is asked: the targets, the rows that they concern and the axes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from polars import col
from pydantic import ValidationError

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.plan.targets import METRIC_LEVELS, Target, explain_unknown_metric, select_terms
from bmmtools_cli.score.smallest import Question, counts_trials

DEFAULT_TARGET = Target(r_low=0.8)


@dataclass(frozen=True)
class Request:
    """`targets` are texts such as "r_low=0.8"; without any, the plan's are used."""

    targets: Sequence[str] = ()
    term: str | None = None
    level: str | None = None
    estimator: str | None = None
    direction: str | None = None
    along: str | None = None
    by: Sequence[str] | None = None
    confidence: float = 0.95
    coverage_check: bool = False
    strict: bool = False
    scale: str = "link"  # where pairs are closest to normal, as the bounds of r assume


@dataclass(frozen=True)
class Asked:
    """One question about one term. `joint` says whether it counts towards the joint answer."""

    question: Question
    term: str
    level: str
    estimator: str
    joint: bool


def choose_targets(request: Request, plan: dict[str, Any]) -> list[Target]:
    names = ("term", "level", "estimator", "direction")
    given = {name: value for name in names if (value := getattr(request, name)) is not None}
    if request.targets:
        return [_validated(_parse_thresholds(request.targets) | given)]
    stated = plan.get("targets") or [DEFAULT_TARGET.model_dump()]
    matching = [
        target
        for target in stated
        if all(target.get(name) in (None, value) for name, value in given.items())
        and (request.direction is None or target.get("power") is not None)
    ]
    if not matching:
        wanted = " and ".join(f"{name} '{value}'" for name, value in given.items())
        raise InputError(
            f"The plan has no target with {wanted}. Give one, such as --target power=0.8."
        )
    # Model recovery has designs of its own, so its targets are answered apart: with --level model.
    of_models = [target for target in matching if target.get("recovered")]
    others = [target for target in matching if target not in of_models]
    chosen = (of_models or others) if request.level == "model" else (others or of_models)
    return [_validated(target | given) for target in chosen]


def _parse_thresholds(texts: Sequence[str]) -> dict[str, Any]:
    thresholds: dict[str, Any] = {}
    for text in texts:
        for part in re.split(r",\s*(?=[A-Za-z])", text):
            name, equals, value = (each.strip() for each in part.replace(">=", "=").partition("="))
            if name not in METRIC_LEVELS:
                raise InputError(f"--target: {explain_unknown_metric(name)}")
            if not equals:
                raise InputError(f"--target: '{part}' needs a threshold, such as {name}=0.8.")
            if name in thresholds:
                raise InputError(f"--target: {name} is given twice. Keep one.")
            thresholds[name] = value
    return thresholds


def _validated(fields: dict[str, Any]) -> Target:
    try:
        return Target.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]) if first["loc"] else ""
        if name in METRIC_LEVELS:
            raise InputError(
                f"--target: {name} is '{first['input']}'. Give a number between 0 and 1."
            ) from None
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(
            f"--{name} is '{first['input']}'. {message}." if name else message
        ) from None


def resolve_targets(targets: Sequence[Target], summary: pl.DataFrame) -> list[Asked]:
    available = summary.select("term", "level").unique(maintain_order=True).rows()
    with_width = summary.drop_nulls("precision_target").select("term", "level")
    widths = with_width.unique(maintain_order=True).rows()
    asked: list[Asked] = []
    for target in targets:
        for metric, threshold in target.thresholds.items():
            question = Question(metric, threshold, target.direction if metric == "power" else None)
            try:
                pairs = select_terms(target, metric, available, widths)
            except ValueError as error:
                raise InputError(str(error)) from None
            found = [
                each for pair in pairs for each in _for_estimators(target, question, pair, summary)
            ]
            if not found:
                raise InputError(_why_unanswerable(question, pairs, summary))
            asked += found
    return list(dict.fromkeys(asked))


def _for_estimators(
    target: Target, question: Question, pair: tuple[str, str], summary: pl.DataFrame
) -> list[Asked]:
    term, level = pair
    rows = summary.filter(term=term, level=level)
    if target.estimator is not None:
        known = summary.filter(level=level)["estimator"].unique(maintain_order=True).to_list()
        if target.estimator not in known:
            raise InputError(
                f"No {level} row has the estimator '{target.estimator}'. "
                + suggest(target.estimator, known)
            )
        rows = rows.filter(estimator=target.estimator)
    # A term whose every fit failed stays in, so that the joint answer cannot pass without it.
    usable = col(question.column).is_not_null() | (col("n").sum().over("estimator") == 0)
    estimators = rows.filter(usable)["estimator"].unique(maintain_order=True).to_list()
    main = [each for each in estimators if each in ("bayes", "model")] or estimators
    return [Asked(question, term, level, each, each in main) for each in estimators]


def _why_unanswerable(
    question: Question, pairs: list[tuple[str, str]], summary: pl.DataFrame
) -> str:
    terms, level = ", ".join(f"'{term}'" for term, _ in pairs[:5]), pairs[0][1]
    if question.metric in ("power", "detected", "sign_recovery"):
        cause = (
            "It needs an effect, or a correlation fitted in the model, whose truth differs from "
            "its null value. Name one under `effects` or `correlations` in the plan."
        )
    elif level == "subject":
        cause = "It needs three or more subjects whose true values differ."
    else:
        cause = "It needs a truth that is drawn anew in each of three or more replications."
    return f"There is no {question.metric} for {terms} at the {level} level. {cause}"


def choose_axes(
    request: Request, designs: pl.DataFrame, asked: Sequence[Asked]
) -> tuple[str, list[str]]:
    """Along trials for questions about individuals, else along subjects; by every other axis."""
    axes = designs.columns[1:]
    if request.along is None:
        individuals = any(each.level in ("subject", "model") for each in asked)
        along = default_along(designs, individuals, request.by)
    else:
        along = _find_axis(request.along, axes, "--along")
    if not designs[along].dtype.is_numeric() or designs[along].null_count():
        raise InputError(
            f"--along: '{along}' is not a number in every design. Choose another axis."
        )
    if request.by is None:
        return along, [axis for axis in axes if axis != along]
    by = list(dict.fromkeys(_find_axis(name, axes, "--by") for name in request.by))
    if along in by:
        raise InputError(f"'{along}' cannot be both --along and --by. Remove it from --by.")
    if designs.select(along, *by).is_duplicated().any():
        others = [a for a in axes if a not in (along, *by) and designs[a].n_unique() > 1]
        raise InputError(f"--by: the designs also differ in {', '.join(others)}. Add that to --by.")
    return along, by


def default_along(designs: pl.DataFrame, individuals: bool, by: Sequence[str] | None) -> str:
    free = [axis for axis in designs.columns[1:] if axis not in (by or ())]
    numeric = [axis for axis in free if designs[axis].dtype.is_numeric()]
    trials = [axis for axis in numeric if counts_trials(axis)]
    subjects = [axis for axis in numeric if axis == "n_subjects"]
    sizes = trials + subjects if individuals else subjects + trials
    candidates = [axis for axis in sizes if designs[axis].n_unique() > 1] or sizes
    if not candidates and len(numeric) != 1:
        raise InputError(
            f"Say which axis is the size of a design with --along. {suggest('', numeric)}"
        )
    return (candidates or numeric)[0]


def _find_axis(name: str, axes: list[str], option: str) -> str:
    for candidate in (name, f"grid_{name}"):
        if candidate in axes:
            return candidate
    raise InputError(f"{option}: the grid has no axis '{name}'. {suggest(name, axes)}")
