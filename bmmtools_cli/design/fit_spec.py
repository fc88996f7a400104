"""How a plan wants its models fitted, with the defaults filled in from the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bmmtools_cli.design.effects import Effect, resolve_effects
from bmmtools_cli.design.factors import Factors, between_factors
from bmmtools_cli.design.tasks import Task, find_stem, stem_of
from bmmtools_cli.design.truth import Truth, Variable
from bmmtools_cli.errors import InputError, PlanError, at_place, suggest
from bmmtools_cli.models.base import Model, Parameter
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.plan.config import Fit, Plan

Kind = Literal["varying", "shared", "fixed"]


@dataclass(frozen=True)
class Role:
    """What one parameter is in the fit."""

    kind: Kind
    value: float = 0.0  # on the link scale, if it is fixed
    by: tuple[str, ...] = ()
    predictors: tuple[str, ...] = ()


@dataclass(frozen=True)
class FitSpec:
    models: dict[str, Model]  # by task
    roles: dict[str, Role]  # by stem
    options: Fit
    effects: dict[str, Effect]
    priors: dict[str, str]
    # Per task, and under None for the joint fit: none, within or all.
    correlated: dict[str | None, str]
    # Covariates that are correlated with the parameters rather than predicting them.
    measured: tuple[str, ...]
    # Whether correlations between subjects' estimates are of interest too.
    reports_correlations: bool
    # The tasks whose data come from the very model that is fitted.
    well_specified: frozenset[str]
    # Use the models' narrower calibration priors as the defaults.
    calibration: bool = False

    def fingerprint(self) -> Any:
        return [
            [[model.fingerprint(), model.revision] for model in self.models.values()],
            self.roles,
            self.options.model_dump(include={"coding", "additive", "joint", "two_step", "ml"}),
            self.effects,
            sorted((key, text.replace(" ", "")) for key, text in self.priors.items()),
            list(self.correlated.values()),
            [self.reports_correlations, sorted(self.well_specified), self.calibration],
        ]


def resolve_fit(
    plan: Plan, tasks: Sequence[Task], factors: Factors, truth: Truth | None
) -> FitSpec:
    """Without a truth, the defaults are those for real data."""
    stems = [stem for task in tasks for stem in task.parameters(fitted=True)]
    _check_names(plan.fit, stems)
    effects = resolve_effects(plan.effects, stems, factors)
    roles: dict[str, Role] = {}
    correlated: dict[str | None, str] = {}
    for task in tasks:
        for stem, parameter in task.parameters(fitted=True).items():
            roles[stem] = _role(plan, task, stem, parameter, factors, truth, effects)
        with at_place(("fit",)):
            task.fitted.check_free(free_parameters(task.name, task.fitted, roles))
        correlated[task.name] = plan.fit.correlated or _least_correlated(task, truth)
    correlated[None] = plan.fit.correlated or "all"
    predicting = {name for role in roles.values() for name in role.predictors}
    measured = tuple(name for name in plan.covariates if name not in predicting)
    stated = truth and (plan.correlations or plan.loadings or truth.correlations.stated)
    return FitSpec(
        {task.name: task.fitted for task in tasks},
        roles,
        plan.fit,
        effects,
        plan.priors,
        correlated,
        measured,
        bool(stated or measured or len(tasks) > 1),
        frozenset(task.name for task in tasks if truth and _covers(task, roles, truth)),
    )


def free_parameters(task: str, model: Model, roles: Mapping[str, Role]) -> set[str]:
    return {
        each.name for each in model.parameters() if roles[stem_of(task, each.name)].kind != "fixed"
    }


def _check_names(fit: Fit, stems: list[str]) -> None:
    seen: dict[str, str] = {}
    for key in "fixed", "shared", "varying", "by":
        for stem in getattr(fit, key):
            with at_place(("fit", key, stem)):
                find_stem(stem, stems)
                if stem in seen and (key != "by" or (seen[stem] == "fixed" and fit.by[stem])):
                    raise InputError(f"{stem} is also under `{seen[stem]}`. Choose one.")
            seen[stem] = key


def true_variables(task: Task, stem: str, truth: Truth | None) -> list[Variable]:
    """Those of the generating parameter that means the same as this fitted one, if any does."""
    fitted, true = task.parameters(fitted=True)[stem], task.parameters().get(stem)
    same = true and (true.link, true.quantity) == (fitted.link, fitted.quantity)
    return truth.of(stem) if truth and same else []


def _constant_value(variables: list[Variable], truth: Truth | None) -> float | None:
    """The link value, if it is the same for everyone, in every condition and replication."""
    sources = [source for variable in variables for source in variable.means]
    if not truth or not sources or any(variable.varies for variable in variables):
        return None
    columns = [
        index for index, each in enumerate(truth.variables) if each.stem == variables[0].stem
    ]
    values = np.unique(truth.realise(None).mean[:, columns])
    return float(values[0]) if len(values) == 1 and all(x.constant for x in sources) else None


def _role(
    plan: Plan,
    task: Task,
    stem: str,
    parameter: Parameter,
    factors: Factors,
    truth: Truth | None,
    effects: Mapping[str, Effect],
) -> Role:
    fit = plan.fit
    if stem in fit.fixed:
        return Role("fixed", _fixed_value(stem, parameter, fit.fixed[stem]))
    variables = true_variables(task, stem, truth)
    tested = {name for effect in effects.values() if effect.of == stem for name in effect.weights}
    kind = parameter.kind
    if stem in fit.shared:
        kind = "shared"
    elif stem in fit.varying or any(variable.varies for variable in variables):
        kind = "varying"
    elif kind == "fixed":
        value = _constant_value(variables, truth) if variables else parameter.typical
        if value is not None and not fit.by.get(stem) and not tested:
            return Role("fixed", float(value))
        kind = "shared"
    own = [*task.within, *between_factors(factors)]
    default = own if truth is None else [*truth.mentioned.get(stem, ()), *tested]
    if truth is None and kind == parameter.kind == "shared":
        default = [*tested]
    chosen = fit.by.get(stem, default)
    for name in set(chosen) - {*own, *plan.covariates}:
        message = f"There is no factor or covariate '{name}' for {stem}."
        place = ("fit", "by", stem) if stem in fit.by else ("effects",)
        raise PlanError(place, f"{message} {suggest(name, [*own, *plan.covariates])}")
    return Role(
        kind,
        by=tuple(name for name in factors if name in chosen),
        predictors=tuple(name for name in plan.covariates if name in chosen),
    )


def _fixed_value(stem: str, parameter: Parameter, value: float) -> float:
    link = LINKS[parameter.link]
    with np.errstate(all="ignore"):
        linked = float(link.link(value))
    if not np.isfinite(linked):
        raise PlanError(("fit", "fixed", stem), f"{stem} must be {link.domain}, but is {value:g}.")
    return linked


def _least_correlated(task: Task, truth: Truth | None) -> str:
    if truth:
        own = [(i, each.stem) for i, each in enumerate(truth.variables) if each.task == task.name]
        covered = truth.correlations.covered()
        if any(covered[i, j] for i, first in own for j, second in own if first != second):
            return "all"
    return "within"


def _covers(task: Task, roles: Mapping[str, Role], truth: Truth) -> bool:
    """Whether each unit's fitted likelihood can be the one that generated its rows."""
    if type(task.fitted) is not type(task.model) or not task.model.simulates_its_likelihood():
        return False
    if task.fitted.fingerprint() != task.model.fingerprint():
        return False
    for stem in task.parameters():
        role, variables = roles[stem], truth.of(stem)
        if role.kind == "fixed":
            holds = _constant_value(variables, truth) == role.value
        else:
            holds = role.kind == "varying" or not any(variable.varies for variable in variables)
            holds &= set(truth.mentioned[stem]) <= set(role.by)
        if not holds:
            return False
    return True
