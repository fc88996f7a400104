"""The question that a plan states in advance: `targets` and `precision`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from bmmtools_cli.errors import PlanError, suggest

Level = Literal["population", "effect", "sd", "cor", "subject", "model"]
Available = Collection[tuple[str, str]]  # (term, level)

_TESTED = ("effect", "cor", "population")
_AGREEING = ("subject", "population", "effect", "sd", "cor")
# The levels at which each metric exists. A target that names none takes the first that it can.
METRIC_LEVELS: dict[str, tuple[str, ...]] = {
    "r_low": _AGREEING,
    "ccc_low": _AGREEING,
    "reliability_true": ("subject",),
    "reliability_model": ("subject",),
    "power": _TESTED,
    "detected": _TESTED,
    "sign_recovery": _TESTED,
    "precision_met": ("population", "effect", "cor", "subject", "sd"),
    "recovered": ("model",),  # how often a candidate of model recovery is chosen on its own data
}
_NOT_A_TARGET = {
    "r": "Use r_low: a design should pass on the lower bound, not on a lucky estimate.",
    "ccc": "Use ccc_low: a design should pass on the lower bound, not on a lucky estimate.",
    "ci_width": "State the width under `precision` in the plan, and use precision_met.",
    "coverage": "Coverage does not grow with the design; the pooled coverage check judges it.",
}

_CONFIG = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
Share = Annotated[float, Field(gt=0, lt=1)]


def explain_unknown_metric(name: str) -> str:
    return f"'{name}' cannot be a target. {_NOT_A_TARGET.get(name) or suggest(name, METRIC_LEVELS)}"


class Target(BaseModel):
    """One or more thresholds. Without a term, every term that has the metric must meet them."""

    model_config = _CONFIG

    term: str | None = None
    level: Level | None = None
    estimator: str | None = None
    direction: Literal["positive", "negative"] | None = None
    r_low: Share | None = None
    ccc_low: Share | None = None
    reliability_true: Share | None = None
    reliability_model: Share | None = None
    power: Share | None = None
    detected: Share | None = None
    sign_recovery: Share | None = None
    precision_met: Share | None = None
    recovered: Share | None = None

    @property
    def thresholds(self) -> dict[str, float]:
        return {name: value for name in METRIC_LEVELS if (value := getattr(self, name)) is not None}

    @model_validator(mode="before")
    @classmethod
    def _redirect(cls, given: Any) -> Any:
        for name in _NOT_A_TARGET:
            if isinstance(given, Mapping) and name in given:
                raise ValueError(explain_unknown_metric(name))
        return given

    @model_validator(mode="after")
    def _complete(self) -> Target:
        if not self.thresholds:
            raise ValueError("A target needs a threshold, such as r_low: 0.8 or power: 0.8.")
        if self.recovered is not None and len(self.thresholds) > 1:
            raise ValueError("`recovered` is about model recovery. Make it a target of its own.")
        if self.direction and self.power is None:
            raise ValueError("`direction` belongs to a power target. Add power: 0.8, or remove it.")
        return self


class Width(BaseModel):
    """The widest acceptable 95% interval. Effects, SDs and correlations have one scale only."""

    model_config = _CONFIG

    width: Annotated[float, Field(gt=0)]
    level: Level | None = None
    scale: Literal["natural", "link"] = "natural"


def _as_widths(given: Any) -> list[Any]:
    entries = given if isinstance(given, list | tuple) else [given]
    if any(isinstance(entry, bool) for entry in entries):
        raise ValueError("A width is a number above 0, such as 0.5.")
    return [entry if isinstance(entry, Mapping | Width) else {"width": entry} for entry in entries]


# `kappa: 1.0`, `kappa: {width: 3, level: subject}`, or a list of such entries.
Precision = dict[str, Annotated[tuple[Width, ...], BeforeValidator(_as_widths)]]


def find_level(term: str, level: str | None, metric: str, available: Available) -> str:
    """The level at which `metric` is read for `term`; a ValueError says why there is none."""
    levels = [each for name, each in sorted(available) if name == term]
    if not levels:
        known = sorted({name for name, _ in available})
        raise ValueError(f"There is no term '{term}'. {suggest(term, known)}")
    allowed = METRIC_LEVELS[metric]
    for candidate in allowed:
        if candidate in levels and level in (None, candidate):
            return candidate
    if level is not None and level not in levels:
        raise ValueError(f"'{term}' has no {level} level. Choose from: {', '.join(levels)}.")
    raise ValueError(
        f"{metric} exists at the {' or '.join(allowed)} level, not at the "
        f"{level or ' or '.join(levels)} level of '{term}'."
    )


def resolve_precision(precision: Precision, available: Available) -> dict[tuple[str, str], Width]:
    """Each width by the (term, level) that it applies to."""
    widths: dict[tuple[str, str], Width] = {}
    for term, entries in precision.items():
        for entry in entries:
            try:
                level = find_level(term, entry.level, "precision_met", available)
            except ValueError as error:
                raise PlanError(("precision", term), str(error)) from None
            if (term, level) in widths:
                raise PlanError(("precision", term), f"Two widths for the {level} level. Keep one.")
            widths[term, level] = entry
    return widths


def select_terms(
    target: Target, metric: str, available: Available, with_width: Available
) -> list[tuple[str, str]]:
    """The (term, level) pairs that one threshold is about; a ValueError if there are none."""
    if metric == "precision_met":
        if target.term is not None:
            find_level(target.term, target.level, metric, available)
        pairs = [
            (term, level)
            for term, level in with_width
            if target.term in (None, term) and target.level in (None, level)
        ]
        if not pairs:
            entry = f"{{width: 0.5, level: {target.level}}}" if target.level else "0.5"
            raise ValueError(
                "precision_met needs a width. Add one to the plan, such as "
                f"precision: {{{target.term or 'TERM'}: {entry}}}."
            )
        return pairs
    if target.term is not None:
        return [(target.term, find_level(target.term, target.level, metric, available))]
    allowed = METRIC_LEVELS[metric]
    for level in allowed:
        pairs = [pair for pair in available if pair[1] == level]
        if pairs and target.level in (None, level):
            return pairs
    raise ValueError(
        f"No term has {metric} at the {target.level or ' or '.join(allowed)} level. "
        "Name a term that has, or choose another target."
    )


def check_targets(targets: Sequence[Target], precision: Precision, available: Available) -> None:
    """Raise a PlanError for a target or a width that no row of the summary could answer."""
    widths = resolve_precision(precision, available)
    seen = set()
    for index, target in enumerate(targets):
        place: tuple[str | int, ...] = ("targets", index)
        for metric, threshold in target.thresholds.items():
            try:
                select_terms(target, metric, available, widths)
            except ValueError as error:
                raise PlanError((*place, "term" if target.term else metric), str(error)) from None
            asked = (target.term, target.level, target.estimator, target.direction)
            if (asked, metric, threshold) in seen:
                raise PlanError((*place, metric), "This target is repeated. Remove one.")
            seen.add((asked, metric, threshold))
