"""The statistics of each person in each condition, which both predictive checks look at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bmmtools_cli.design.coding import observed_cells
from bmmtools_cli.design.dataset import TaskData
from bmmtools_cli.design.experiment import Experiment, resolve_experiment
from bmmtools_cli.design.factors import Cell, Factors, planned_factors
from bmmtools_cli.design.tasks import resolve_tasks
from bmmtools_cli.errors import InputError, PlanPath, at_place
from bmmtools_cli.models.base import Model, Rows
from bmmtools_cli.models.own import check_statistics
from bmmtools_cli.models.own_files import OwnFile, module_of
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.stages.setup import Setup

DEFAULT_SUBJECTS, DEFAULT_TRIALS = 20, 50


@dataclass(frozen=True)
class OwnStatistics:
    file: OwnFile

    def statistics(self, rows: Rows) -> dict[str, float]:
        function = getattr(module_of(self.file), "statistics", None)
        if not callable(function):
            raise InputError(f"{self.file.path} must define statistics(rows).")
        with self.file.blamed():
            # Copies, since a function that sorts in place would alter the data.
            found = function({name: values.copy() for name, values in rows.items()})
        try:
            return check_statistics(found)
        except (InputError, TypeError, ValueError) as error:
            raise InputError(f"{self.file.path}: statistics: {error}") from None


Source = Model | OwnStatistics


def own_statistics(setup: Setup, file: str | None, path: PlanPath) -> tuple[OwnStatistics, ...]:
    with at_place((*path, "statistics")):
        return (OwnStatistics(OwnFile.read(setup.base_dir / file)),) if file else ()


def fingerprints(sources: Sequence[Source]) -> list[Any]:
    return [
        [x.fingerprint(), x.revision] if isinstance(x, Model) else x.file.checksum for x in sources
    ]


def unit_statistics(sources: Sequence[Source], data: TaskData) -> dict[str, np.ndarray]:
    def of_all(rows: Rows) -> dict[str, float]:
        return {k: x for source in sources for k, x in source.statistics(rows).items()}

    return per_unit(of_all, data)


def per_unit(compute: Callable[[Rows], dict[str, float]], data: TaskData) -> dict[str, np.ndarray]:
    """Each named value for each unit; NaN where a unit has none."""
    starts = np.searchsorted(data.unit, np.arange(len(data.unit_subject) + 1)).tolist()
    found: list[dict[str, float]] = []
    for start, stop in pairwise(starts):
        rows = {name: values[start:stop] for name, values in data.rows.items()}
        found.append(compute(rows))
    names = dict.fromkeys(name for unit in found for name in unit)
    return {name: np.array([unit.get(name, np.nan) for unit in found], float) for name in names}


def conditions_of(factors: Factors, data: TaskData) -> list[tuple[Cell, np.ndarray]]:
    """Each condition that has data, with its units."""
    everyone = np.ones(len(data.unit_subject), bool)
    cells, index = observed_cells(factors, list(data.unit_levels), data, everyone)
    return [(cell, np.flatnonzero(index == number)) for number, cell in enumerate(cells)]


def default_trials(plan: Plan, setup: Setup) -> dict[str, int]:
    """An n_trials axis, unless every task has a length of its own."""
    tasks = resolve_tasks(plan, setup.base_dir, planned_factors(plan.conditions))
    return {} if all(task.n_trials for task in tasks) else {"n_trials": DEFAULT_TRIALS}


def sized_experiment(
    setup: Setup, n_subjects: int, n_trials: int | None, path: PlanPath
) -> tuple[Experiment, dict[str, int]]:
    trials = {"n_trials": n_trials} if n_trials else default_trials(setup.plan, setup)
    design = {"n_subjects": n_subjects} | trials
    return resolve_experiment(setup.plan, setup.base_dir, design, path), design


def describe_size(design: dict[str, int]) -> str:
    return " × ".join(f"{size} {axis.removeprefix('n_')}" for axis, size in design.items())
