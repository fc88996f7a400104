"""The tasks of a plan: one for a plain `model`, else one per component."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bmmtools_cli.design.columns import read_column, wide_sources
from bmmtools_cli.design.factors import Factors, check_name
from bmmtools_cli.errors import InputError, PlanError, PlanPath, at_place, suggest
from bmmtools_cli.models.base import Model, Parameter, Rows
from bmmtools_cli.plan.config import Component, Plan
from bmmtools_cli.plan.models import build_model
from bmmtools_cli.tables import Table, read_table


def stem_of(task: str, parameter: str) -> str:
    return f"{task}/{parameter}" if task else parameter


@dataclass(frozen=True)
class Task:
    name: str  # empty for a plain `model`
    model: Model
    fitted: Model
    within: tuple[str, ...]
    trials: Rows
    n_trials: int | None

    def stem(self, parameter: str) -> str:
        return stem_of(self.name, parameter)

    def parameters(self, fitted: bool = False) -> dict[str, Parameter]:
        """By stem."""
        model = self.fitted if fitted else self.model
        return {self.stem(parameter.name): parameter for parameter in model.parameters()}


def resolve_tasks(
    plan: Plan, base_dir: Path, factors: Factors, n_trials: int | None = None
) -> tuple[Task, ...]:
    if plan.model is not None:
        component = Component(model=plan.model, fit_model=plan.fit.model, trials=plan.trials)
        return (_task("", component, base_dir, factors, n_trials),)
    for name in plan.components:
        check_name(name, ("components", name))
    return tuple(_task(*entry, base_dir, factors, n_trials) for entry in plan.components.items())


def _task(
    name: str, component: Component, base_dir: Path, factors: Factors, n_trials: int | None
) -> Task:
    at: PlanPath = ("components", name) if name else ()
    fitted = model = build_model(component.model, base_dir, (*at, "model"))
    if component.fit_model is not None:
        place = (*at, "fit_model") if name else ("fit", "model")
        fitted = build_model(component.fit_model, base_dir, place)
    within = [each for each, factor in factors.items() if not factor.between]
    for each in component.conditions or ():
        if each not in within:
            message = f"There is no within-subject factor '{each}'. {suggest(each, within)}"
            raise PlanError((*at, "conditions"), message)
    if component.conditions is not None:
        within = [each for each in within if each in component.conditions]
    with at_place((*at, "trials")):
        trials = _read_trials(component.trials, model, base_dir)
    listed = len(next(iter(trials.values()))) if trials else model.default_n_trials()
    return Task(
        name, model, fitted, tuple(within), trials, component.n_trials or n_trials or listed
    )


def _read_trials(given: Mapping[str, Any], model: Model, base_dir: Path) -> Rows:
    if not given:
        return {}
    inputs = {column.name: column for column in model.columns() if column.role == "input"}
    if "file" in given:
        if len(given) > 1:
            raise InputError("Give either a file or lists of values.")
        table = read_table(base_dir / str(given["file"]))
    else:
        for name in given.keys() - inputs.keys():
            raise InputError(f"{model.name} has no input '{name}'. {suggest(name, inputs)}")
        table = Table.from_columns("trials", _as_columns(given))
    trials = {
        name: read_column(table, column)
        for name, column in inputs.items()
        if table.has(name) or (column.wide and wide_sources(table, name))
    }
    if not trials or not table.n_rows:
        known = ", ".join(inputs) or "none"
        raise InputError(f"{table.name} holds no input of {model.name}. Its inputs: {known}.")
    return trials


def _as_columns(given: Mapping[str, Any]) -> dict[str, Any]:
    """A single value serves every trial; a list of lists is a wide column."""
    length = max(len(values) if isinstance(values, list) else 1 for values in given.values())
    columns = {}
    for name, values in given.items():
        values = values if isinstance(values, list) else [values] * length
        if not values or not all(isinstance(row, list) for row in values):
            columns[name] = np.array([str(value) for value in values], object)
            continue
        for index in range(max(map(len, values))):
            part = [str(row[index]) if index < len(row) else "" for row in values]
            columns[f"{name}{index + 1}"] = np.array(part, object)
    return columns


def find_stem(text: str, stems: Iterable[str], what: str = "parameter") -> str:
    known = list(stems)
    if text in known:
        return text
    longer = [stem for stem in known if stem.endswith(f"/{text}")]
    remedy = f"Write {' or '.join(longer)}." if longer else suggest(text, known)
    raise InputError(f"There is no {what} '{text}'. {remedy}")
