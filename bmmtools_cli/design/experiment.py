"""One design of a plan, resolved: what is simulated, and how it is fitted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bmmtools_cli.design.correlations import resolve_correlations
from bmmtools_cli.design.factors import (
    Factors,
    between_factors,
    check_name,
    crossing,
    group_sizes,
    planned_factors,
)
from bmmtools_cli.design.fit_spec import FitSpec, resolve_fit
from bmmtools_cli.design.pilot import check_covered, read_pilot
from bmmtools_cli.design.tasks import Task, resolve_tasks
from bmmtools_cli.design.truth import Truth
from bmmtools_cli.design.truth_lines import mentioned_factors, parse_lines, resolve_variables
from bmmtools_cli.errors import PlanError, PlanPath, at_place
from bmmtools_cli.plan.config import Covariate, Plan
from bmmtools_cli.plan.grid import apply_design

MAX_CONDITIONS = 1_000
MAX_TRIALS_IN_ALL = 20_000_000


@dataclass(frozen=True)
class Experiment:
    factors: Factors
    group_sizes: np.ndarray
    tasks: tuple[Task, ...]
    covariates: dict[str, Covariate]
    truth: Truth
    fixed_subjects: bool
    fit: FitSpec

    def generating_values(self, with_covariates: bool) -> Any:
        """All that decides the data, and nothing of the fit."""
        return [
            [[name, factor.levels, factor.between] for name, factor in self.factors.items()],
            self.group_sizes,
            [
                [task.name, task.model.fingerprint(), task.within, task.trials, task.n_trials]
                for task in self.tasks
            ],
            self.truth.fingerprint(with_covariates),
            self.fixed_subjects,
            {name: each.model_dump() for name, each in self.covariates.items() if with_covariates},
        ]


def resolve_experiment(
    plan: Plan, base_dir: Path, design: Mapping[str, Any], path: PlanPath = ("grid",)
) -> Experiment:
    """`path` is where the design's axes stand in the plan."""
    variant = apply_design(plan, design, path, base_dir)
    plan = variant.plan
    with variant.blaming_axes():
        factors = planned_factors(plan.conditions)
        if math.prod(len(factor.levels) for factor in factors.values()) > MAX_CONDITIONS:
            raise PlanError(("conditions",), f"The limit is {MAX_CONDITIONS:,} crossed conditions.")
        tasks = resolve_tasks(plan, base_dir, factors, variant.n_trials)
        truth = resolve_truth(plan, base_dir, tasks, factors)
        n_subjects = _checked_size(variant.n_subjects, tasks, factors, path)
        with at_place((*path, "n_subjects")):
            sizes = group_sizes(factors, n_subjects)
        fit = resolve_fit(plan, tasks, factors, truth)
    return Experiment(factors, sizes, tasks, plan.covariates, truth, plan.subjects == "fixed", fit)


def _checked_size(
    n_subjects: int | None, tasks: tuple[Task, ...], factors: Factors, path: PlanPath
) -> int:
    if n_subjects is None:
        raise PlanError(path, "Add n_subjects, such as n_subjects: [20, 50].")
    total = 0
    for task in tasks:
        if task.n_trials is None:
            where = f" here or to the component {task.name}" if task.name else ""
            raise PlanError(path, f"Add n_trials{where}, such as n_trials: 100.")
        total += n_subjects * task.n_trials * len(crossing(factors, task.within))
    if total > MAX_TRIALS_IN_ALL:
        raise PlanError(path, f"A design has {total:,} trials; the limit is {MAX_TRIALS_IN_ALL:,}.")
    return n_subjects


def resolve_truth(plan: Plan, base_dir: Path, tasks: tuple[Task, ...], factors: Factors) -> Truth:
    taken = {*factors, *(stem for task in tasks for stem in task.parameters()), *plan.components}
    for name in plan.covariates:
        check_name(name, ("covariates", name))
        if name in taken:
            raise PlanError(("covariates", name), f"The name {name} is taken. Choose another.")
    pilot_lines, pilot_correlations = read_pilot(plan, base_dir, tasks, factors)
    lines = parse_lines(plan.truth, tasks, factors) + pilot_lines
    mentioned = mentioned_factors(lines, tasks, factors)
    variables = resolve_variables(lines, tasks, factors, mentioned)
    check_covered(variables, lines, tasks)
    truth = Truth(
        crossing(factors, between_factors(factors)),
        variables,
        tuple(plan.covariates),
        resolve_correlations(plan, variables, lines, pilot_correlations, factors),
        mentioned,
    )
    truth.realise(None)  # refuses values that contradict each other
    return truth
