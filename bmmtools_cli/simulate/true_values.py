"""What each term of a fit is in the population and the people that generated its data."""

from dataclasses import dataclass

import numpy as np

from bmmtools_cli.design.fit_spec import true_variables
from bmmtools_cli.design.hierarchy import State
from bmmtools_cli.design.layout import Layout, Placed, held_values
from bmmtools_cli.design.terms import Terms
from bmmtools_cli.errors import PlanError
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.simulate.study import Simulation, unit_values

_NO_SPREAD = 1e-6


@dataclass(frozen=True)
class TrueValues:
    """NaN marks a term without a truth."""

    terms: np.ndarray  # in the order of `Terms.all`
    # Each varying term's deviation as a sum over the columns of `People`.
    deviation_weights: dict[str, np.ndarray]


def true_values(simulation: Simulation, terms: Terms) -> TrueValues:
    layout, people = terms.layout, simulation.people
    hierarchy = layout.hierarchy
    n_values, n_columns = hierarchy.shape[1], people.values.shape[1]
    weights, residual = np.zeros((2, n_values, n_columns))
    coefficients = np.zeros(len(hierarchy.coefficient_priors))
    unknown, spread_unknown = set(), set()
    for placed in layout.parameters:
        own = _value_weights(simulation, placed)
        if own is None:
            unknown.add(placed.coded.stem)
            continue
        explained = _explained(simulation, placed, own)
        weights[placed.values], residual[placed.values] = own, own - explained
        means = people.mean[people.group] @ own.T + people.deviations @ explained.T
        design = hierarchy.design[:, placed.values, placed.coefficients]
        fitted = design.any(axis=2)
        solution = np.linalg.lstsq(design[fitted], means[fitted])[0]
        coefficients[placed.coefficients] = solution
        # Differences between groups that the fit ignores pass into its SDs.
        misfit = (means - design @ solution) * fitted
        if np.ptp(misfit, axis=0).max() > 1e-8:
            spread_unknown.add(placed.coded.stem)
    deviations = np.linalg.pinv(hierarchy.coding) @ residual
    for index, term in enumerate(terms.varying):
        if term.stems[0] in unknown | spread_unknown:
            deviations[index] = np.nan
    sd = np.array([_common(np.sqrt(np.abs(w @ people.covariance @ w))) for w in deviations])
    correlations = [correlation(simulation, *deviations[pair])[0] for pair in hierarchy.pairs]
    state = State(
        coefficients[None],
        np.where(sd > _NO_SPREAD, sd, np.nan)[None],
        np.array([correlations]),
        (people.values @ weights.T)[None],
    )
    constant = {
        term.name for term, each in zip(terms.varying, sd, strict=True) if each <= _NO_SPREAD
    }
    known = [
        unknown.isdisjoint(term.stems) and not (term.level == "subject" and term.name in constant)
        for term in terms.all
    ]
    values = np.where(known, terms.values(state)[:, 0].round(12) + 0.0, np.nan)
    return TrueValues(values, dict(zip(layout.varying_names, deviations, strict=True)))


def check_anchors(simulation: Simulation, layout: Layout) -> None:
    """An anchor that differs from the truth would shift the estimates that it anchors."""
    tasks = {task.name: task for task in simulation.experiment.tasks}
    for fitted in (each for each in layout.tasks if each.name in tasks):
        task = tasks[fitted.name]
        true = unit_values(simulation.experiment, task, fitted.data, simulation.people)
        for name, held in held_values(layout.dataset, fitted, anchors_only=True).items():
            if name in true and np.nanmax(np.abs(true[name] - held)) > 1e-9:
                value = LINKS[task.parameters(True)[task.stem(name)].link].inverse(np.nanmax(held))
                raise PlanError(
                    ("truth", task.stem(name)),
                    f"Where the data cannot tell {name} from another parameter, the fit holds it "
                    f"at {value:g}. Give it {{value: {value:g}, sd: 0}} in that condition, or let "
                    "it keep one value across conditions with fit.by.",
                )


def _value_weights(simulation: Simulation, placed: Placed) -> np.ndarray | None:
    """(value, column of People). Conditions that the fit does not tell apart are averaged."""
    experiment, coded = simulation.experiment, placed.coded
    if coded.task in experiment.covariates:
        sd = simulation.dataset.covariates[coded.task].sd
        return true_score(simulation, coded.task)[None] / sd
    task = next(task for task in experiment.tasks if task.name == coded.task)
    if not true_variables(task, coded.stem, experiment.truth):
        return None
    weights = np.zeros((len(coded.values), simulation.people.values.shape[1]))
    for column, variable in enumerate(experiment.truth.variables):
        if variable.stem == coded.stem:
            weights[:, column] = [
                all(variable.cell.get(name, level) == level for name, level in value.items())
                for value in coded.values
            ]
    return weights / weights.sum(axis=1, keepdims=True)


def true_score(simulation: Simulation, covariate: str) -> np.ndarray:
    truth = simulation.experiment.truth
    weights = np.zeros(simulation.people.values.shape[1])
    weights[len(truth.variables) + truth.covariates.index(covariate)] = 1
    return weights


def _explained(simulation: Simulation, placed: Placed, weights: np.ndarray) -> np.ndarray:
    """The part of the values that the fit's predictors account for, as observed, with error."""
    names = placed.coded.role.predictors
    if not names:
        return np.zeros_like(weights)
    true = np.array([true_score(simulation, name) for name in names])
    observed = true + np.roll(true, len(simulation.experiment.covariates), axis=1)
    covariance = simulation.people.covariance[simulation.people.group].mean(axis=0)
    moments = observed @ covariance
    slopes = np.linalg.solve(moments @ observed.T, moments @ weights.mean(axis=0))
    return np.tile(slopes @ observed, (len(weights), 1))


def correlation(
    simulation: Simulation, first: np.ndarray, second: np.ndarray
) -> tuple[float, float]:
    """Of two weighted sums: in the population, and among the simulated people."""
    people, pair = simulation.people, np.array([first, second])
    covariance = pair @ people.covariance @ pair.T
    sd = np.sqrt(np.abs(np.diagonal(covariance, axis1=1, axis2=2)))
    if not (sd > _NO_SPREAD).all():
        return np.nan, np.nan
    generating = _common(covariance[:, 0, 1] / sd.prod(axis=1))
    sample = np.corrcoef(pair @ people.deviations.T)[0, 1] if len(people.group) > 2 else np.nan
    return round(generating, 12) + 0.0, float(sample)


def _common(per_group: np.ndarray) -> float:
    """The fit has one value for all groups, which has no truth where they differ."""
    return float(per_group[0]) if np.ptp(per_group) < 1e-7 else np.nan
