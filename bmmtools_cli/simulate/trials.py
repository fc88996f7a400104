"""The rows of an experiment, and the responses that given parameter values produce in them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bmmtools_cli.design.dataset import TaskData
from bmmtools_cli.design.experiment import Experiment
from bmmtools_cli.design.factors import Factors, between_factors, crossing, level_value
from bmmtools_cli.design.tasks import Task
from bmmtools_cli.errors import InputError, PlanError, at_place
from bmmtools_cli.models.base import Model, RowError, Rows

# A simulator that fails on link-scale values below this has a bug.
_ORDINARY_SIZE = 20


def subject_groups(experiment: Experiment) -> dict[str, np.ndarray]:
    """Per between-subject factor, each subject's level. Subjects are numbered group by group."""
    levels = _level_indices(experiment.factors, between_factors(experiment.factors))
    return {name: np.repeat(index, experiment.group_sizes) for name, index in levels.items()}


def _level_indices(factors: Factors, names: list[str]) -> dict[str, np.ndarray]:
    cells = crossing(factors, names)
    return {name: np.array([factors[name].levels.index(c[name]) for c in cells]) for name in names}


def empty_task(experiment: Experiment, task: Task) -> TaskData:
    """Every subject in every condition, with the inputs that the plan sets."""
    factors, n_subjects = experiment.factors, experiment.group_sizes.sum()
    n_conditions = len(crossing(factors, task.within))
    unit_subject = np.repeat(np.arange(n_subjects), n_conditions)
    within = _level_indices(factors, list(task.within))
    levels = {name: np.tile(index, n_subjects) for name, index in within.items()}
    levels |= {name: index[unit_subject] for name, index in subject_groups(experiment).items()}
    assert task.n_trials
    with at_place(("components", task.name) if task.name else ("trials",)):
        trials = task.model.trials(task.n_trials, task.trials)
    n_rows = len(next(iter(trials.values())))
    unit, row = np.indices((len(unit_subject), n_rows)).reshape(2, -1)
    rows = {name: values[row] for name, values in trials.items()}
    for column in task.model.columns() + task.fitted.columns():
        if column.role == "input" and column.name in levels:
            if column.varies_in_condition:
                message = f"Every condition already has trials of each {column.name}."
                raise PlanError(("conditions", column.name), f"{message} Remove this factor.")
            values = _supplied(column.name, factors[column.name].levels, column.text)
            rows[column.name] = values[levels[column.name][unit]]
    return TaskData(
        rows, unit, unit_subject, {name: levels[name] for name in factors if name in levels}
    )


def _supplied(name: str, levels: tuple[str, ...], text: bool) -> np.ndarray:
    if text:
        return np.array(levels, object)
    if not all(isinstance(level_value(level), float) for level in levels):
        message = f"A factor named {name} supplies the model's input {name}, so it needs numbers."
        raise PlanError(("conditions", name), message)
    return np.array(levels, float)


def respond(
    rng: np.random.Generator, task: Task, data: TaskData, eta: Mapping[str, np.ndarray]
) -> TaskData:
    """`eta` holds each parameter's link-scale value for each unit."""
    with at_place(("components", task.name) if task.name else ("model",)):
        try:
            rows = _simulated(rng, task.model, data, eta)
            if task.fitted != task.model:
                rows = _for_other_model(rng, task, replace(data, rows=rows))
        except RowError as error:
            raise InputError(error.message) from None
        except ValueError, ArithmeticError:
            _blame_extreme_value(task, eta)
            raise
    return replace(data, rows=rows)


def _blame_extreme_value(task: Task, eta: Mapping[str, np.ndarray]) -> None:
    name = max(eta, key=lambda name: np.abs(eta[name]).max())
    value = eta[name][np.abs(eta[name]).argmax()]
    if not abs(value) <= _ORDINARY_SIZE:
        raise InputError(
            f"{task.model.name} cannot be simulated where a subject's {name} is {value:.3g} on the "
            "link scale. Give it a less extreme truth or prior, or a smaller SD."
        ) from None


def _simulated(
    rng: np.random.Generator, model: Model, data: TaskData, eta: Mapping[str, np.ndarray]
) -> Rows:
    per_row = {name: values[data.unit] for name, values in eta.items()}
    return data.rows | model.simulate(rng, per_row, data.rows, data.unit)


def _for_other_model(rng: np.random.Generator, task: Task, data: TaskData) -> Rows:
    """Inputs that only the fitted model has, such as lures, come from its own design."""
    model = task.fitted
    lacking = [column for column in model.columns() if column.name not in data.rows]
    for column in lacking:
        if column.role == "response" and not column.optional:
            raise InputError(f"{model.name} needs {column.name}, which {task.model.name} lacks.")
    inputs = [column.name for column in lacking if column.role == "input"]
    if not inputs:
        return data.rows
    assert task.n_trials
    n_units = len(data.unit_subject)
    trials = model.trials(task.n_trials, {})
    n_rows = len(next(iter(trials.values())))
    if n_rows * n_units != len(data.unit):
        raise InputError(f"{model.name} needs {inputs[0]}, which {task.model.name} lacks.")
    row = np.tile(np.arange(n_rows), n_units)
    rows = {name: values[row] for name, values in trials.items()} | data.rows
    typical = {each.name: np.full(n_units, each.typical) for each in model.parameters()}
    own = _simulated(rng, model, replace(data, rows=rows), typical)
    return data.rows | {name: own[name] for name in inputs if name in own}
