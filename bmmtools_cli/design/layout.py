"""A fit's parameters laid out over a data set, down to the hierarchy that Stan is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from bmmtools_cli.design.coding import CodedParameter, code_parameter, observed_cells
from bmmtools_cli.design.dataset import Dataset, TaskData
from bmmtools_cli.design.factors import level_value
from bmmtools_cli.design.fit_spec import FitSpec, Role
from bmmtools_cli.design.hierarchy import Hierarchy
from bmmtools_cli.design.priors import PriorChoice
from bmmtools_cli.design.tasks import stem_of
from bmmtools_cli.errors import PlanError
from bmmtools_cli.models.base import Model
from bmmtools_cli.models.covariate import MeasuredCovariate

MAX_VALUES = 100


@dataclass(frozen=True)
class FittedTask:
    name: str
    model: Model
    data: TaskData
    roles: dict[str, Role]  # by the model's own parameter names

    @property
    def is_covariate(self) -> bool:
        return isinstance(self.model, MeasuredCovariate)

    @property
    def free(self) -> set[str]:
        """The parameters that may differ from their typical value."""
        return {
            each.name
            for each in self.model.parameters()
            if (role := self.roles[each.name]).kind != "fixed" or role.value != each.typical
        }

    def stem(self, parameter: str) -> str:
        return self.name if self.is_covariate else stem_of(self.name, parameter)


@dataclass(frozen=True)
class Placed:
    """A parameter, and where it stands in the hierarchy's arrays."""

    coded: CodedParameter
    coefficients: slice
    values: slice
    varying: slice


@dataclass(frozen=True)
class Layout:
    dataset: Dataset
    spec: FitSpec
    tasks: tuple[FittedTask, ...]
    parameters: tuple[Placed, ...]
    hierarchy: Hierarchy

    @property
    def varying_names(self) -> list[str]:
        return [name for placed in self.parameters for name in placed.coded.varying.names]


def lay_out(dataset: Dataset, spec: FitSpec, task: str | None) -> Layout:
    """The fit of one task or, with None, the joint fit of all tasks and covariates."""
    tasks = [_fitted_task(dataset, spec, name) for name in spec.models if task in (None, name)]
    if task is None:
        tasks += [_covariate_task(dataset, name) for name in spec.measured]
    n_subjects = len(dataset.ids)
    placed: list[Placed] = []
    ends = np.zeros(3, int)
    sources, fixed = [], []
    for each in tasks:
        pinned = held_values(dataset, each)
        for parameter in each.model.parameters():
            role = each.roles[parameter.name]
            held = pinned.get(parameter.name, np.full(len(each.data.unit_subject), np.nan))
            source = np.full(len(held), -1)
            if role.kind == "fixed":
                held = np.full(len(held), role.value)
            elif np.isnan(held).any():
                stem = each.stem(parameter.name)
                coded = code_parameter(
                    stem,
                    each.name,
                    parameter,
                    role,
                    each.data,
                    np.isnan(held),
                    dataset,
                    spec.options,
                )
                sizes = [len(coded.reporting), len(coded.values), len(coded.varying.names)]
                placed.append(
                    Placed(coded, *map(slice, ends.tolist(), (ends + sizes).tolist(), strict=True))
                )
                source = (ends[1] + coded.unit_value) * n_subjects + each.data.unit_subject
                ends = ends + sizes
            sources.append(source)
            fixed.append(held)
    if not 0 < ends[1] <= MAX_VALUES:
        raise PlanError(
            ("fit",),
            f"The fit would have {ends[1]} values per subject; it needs 1 to {MAX_VALUES}. "
            "fit.by chooses the factors that split each parameter.",
        )
    eta_source, held = np.concatenate(sources), np.concatenate(fixed)
    constants, index = np.unique(held[~np.isnan(held)], return_inverse=True)
    eta_source[~np.isnan(held)] = ends[1] * n_subjects + index
    priors = PriorChoice(spec.priors, spec.calibration)
    hierarchy = Hierarchy(
        *_mean_structure(dataset, placed),
        block_diag(*(each.coded.varying.matrix for each in placed)),
        eta_source,
        constants,
        np.concatenate([each.data.unit_subject for each in tasks]),
        tuple(prior for each in placed for prior in priors.coefficients(each.coded)),
        tuple(prior for each in placed for prior in priors.sds(each.coded)),
        _blocks(tasks, placed, spec.correlated[task], spec.options.correlated is None),
        priors.lkj_shape(tasks[0].model.correlation_prior if len(tasks) == 1 else "lkj(1)"),
    )
    return Layout(dataset, spec, tuple(tasks), tuple(placed), hierarchy)


def _fitted_task(dataset: Dataset, spec: FitSpec, name: str) -> FittedTask:
    data = dataset.tasks[name]
    task = FittedTask(name, spec.models[name].for_data(data.rows), data, {})
    names = [parameter.name for parameter in task.model.parameters()]
    return replace(task, roles={each: spec.roles[task.stem(each)] for each in names})


def _covariate_task(dataset: Dataset, name: str) -> FittedTask:
    scores, everyone = dataset.covariates[name], np.arange(len(dataset.ids))
    rows = {"score": (scores.values - scores.mean) / scores.sd}
    model = MeasuredCovariate(reliability=scores.reliability)
    data = TaskData(rows, everyone, everyone, dict(dataset.groups))
    return FittedTask(name, model, data, {"score": Role("varying")})


def held_values(
    dataset: Dataset, task: FittedTask, anchors_only: bool = False
) -> dict[str, np.ndarray]:
    """Per parameter that some condition pins, each unit's value; NaN where it is free."""
    everyone = np.ones(len(task.data.unit_subject), bool)
    cells, index = observed_cells(dataset.factors, list(task.data.unit_levels), task.data, everyone)
    conditions: list[dict[str, Any]] = [
        {name: level_value(level) for name, level in cell.items()} for cell in cells
    ]
    by = {name: role.by for name, role in task.roles.items() if role.kind != "fixed"}
    pins = [task.model.anchors(each, by) for each in conditions]
    if not anchors_only:
        pins = [task.model.pinned(each) | pin for each, pin in zip(conditions, pins, strict=True)]
    names = {name for pin in pins for name in pin}
    return {name: np.array([pin.get(name, np.nan) for pin in pins])[index] for name in names}


def _mean_structure(dataset: Dataset, placed: Sequence[Placed]) -> tuple[np.ndarray, np.ndarray]:
    """Predictors are an indicator per group of subjects, then the centred covariates."""
    levels = np.column_stack([np.zeros(len(dataset.ids), int), *dataset.groups.values()])
    groups, group = np.unique(levels, axis=0, return_inverse=True)
    names = list(dict.fromkeys(name for each in placed for name in each.coded.role.predictors))
    centred = [dataset.covariates[name].values - dataset.covariates[name].mean for name in names]
    shape = len(groups) + len(names), placed[-1].values.stop, placed[-1].coefficients.stop
    coefficient_map = np.zeros(shape)
    for each in placed:
        own = coefficient_map[:, each.values, each.coefficients]
        for number, (_, *indices) in enumerate(groups):
            factors = zip(dataset.groups, indices, strict=True)
            cell = {name: dataset.factors[name].levels[index] for name, index in factors}
            own[number] = each.coded.design(cell) @ each.coded.reporting
        for column, name in enumerate(each.coded.role.predictors, len(each.coded.means.names)):
            own[len(groups) + names.index(name), :, column] = 1
    indicators = group.reshape(-1, 1) == np.arange(len(groups))
    return np.column_stack([indicators, *centred]).astype(float), coefficient_map


def _blocks(
    tasks: Sequence[FittedTask], placed: Sequence[Placed], correlated: str, by_default: bool
) -> tuple[tuple[int, ...], ...]:
    if correlated == "none":
        return ()
    models = {task.name: task.model for task in tasks}
    blocks: dict[tuple[str, ...], list[int]] = {}
    for each in placed:
        coded = each.coded
        together = by_default and coded.parameter.name in models[coded.task].correlated()
        key = () if correlated == "all" else (coded.task,) if together else (coded.task, coded.stem)
        blocks.setdefault(key, []).extend(range(each.varying.start, each.varying.stop))
    return tuple(tuple(block) for block in blocks.values() if len(block) > 1)
