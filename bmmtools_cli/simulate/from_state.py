"""Draws of a fit's own priors, and the data that one draw of its unknowns produces.

States are on the scale that is sampled, as `Posterior.state` is; `Terms.reported` converts them.
"""

from dataclasses import replace

import numpy as np

from bmmtools_cli.design.dataset import Dataset, Scores
from bmmtools_cli.design.experiment import Experiment
from bmmtools_cli.design.hierarchy import Hierarchy, State
from bmmtools_cli.design.layout import Layout
from bmmtools_cli.design.tasks import Task
from bmmtools_cli.design.terms import Terms
from bmmtools_cli.models.priors import Prior
from bmmtools_cli.simulate.trials import empty_task, respond, subject_groups


def design_dataset(experiment: Experiment, rng: np.random.Generator) -> Dataset:
    """The fitted models' rows without responses, ready for `lay_out`. Covariates are drawn."""
    n_subjects = int(experiment.group_sizes.sum())
    covariates = {}
    for name, each in experiment.covariates.items():
        mean, sd = each.mean or 0.0, each.sd or 1.0
        covariates[name] = Scores(rng.normal(mean, sd, n_subjects), mean, sd, each.reliability)
    return Dataset(
        [str(number) for number in range(1, n_subjects + 1)],
        experiment.factors,
        subject_groups(experiment),
        covariates,
        {x.name: empty_task(experiment, replace(x, model=x.fitted)) for x in experiment.tasks},
    )


def draw_prior(hierarchy: Hierarchy, rng: np.random.Generator, n_draws: int = 1) -> State:
    coefficients = _draw_each(hierarchy.coefficient_priors, rng, n_draws)
    sd = _draw_each(hierarchy.sd_priors, rng, n_draws)
    root = np.tile(np.eye(sd.shape[1]), (n_draws, 1, 1))
    for block in hierarchy.blocks:
        rows, columns = np.ix_(block, block)
        root[:, rows, columns] = _lkj_root(len(block), hierarchy.lkj_shape, rng, n_draws)
    standard = rng.standard_normal((n_draws, hierarchy.shape[0], sd.shape[1]))
    deviations = standard @ root.mT * sd[:, None, :]
    means = np.tensordot(coefficients, hierarchy.design, (1, 2))
    first, second = hierarchy.pairs.T
    correlation = (root @ root.mT)[:, first, second]
    return State(coefficients, sd, correlation, means + deviations @ hierarchy.coding.T)


def _draw_each(priors: tuple[Prior, ...], rng: np.random.Generator, n_draws: int) -> np.ndarray:
    return np.array([prior.draw(rng, n_draws) for prior in priors]).reshape(-1, n_draws).T


def _lkj_root(size: int, shape: float, rng: np.random.Generator, n_draws: int) -> np.ndarray:
    """A Wishart matrix with 2 shape + size - 1 degrees of freedom has LKJ correlations.

    The Stan program goes through partial correlations, so calibration tests each by the other.
    """
    root = np.tril(rng.standard_normal((n_draws, size, size)), -1)
    index = np.arange(size)
    root[:, index, index] = np.sqrt(rng.chisquare(2 * shape + size - 1 - index, (n_draws, size)))
    return root / np.linalg.norm(root, axis=2, keepdims=True)


def unit_values(terms: Terms, state: State) -> dict[str, dict[str, np.ndarray]]:
    """Per task and parameter, (draw, unit) link-scale values as a model's `simulate` takes them."""
    layout = terms.layout
    flat = layout.hierarchy.eta(terms.reported_subjects(state.subject))
    values, start = {}, 0
    for task in layout.tasks:
        names = [parameter.name for parameter in task.model.parameters()]
        stop = start + len(names) * len(task.data.unit_subject)
        values[task.name] = dict(
            zip(names, np.hsplit(flat[:, start:stop], len(names)), strict=True)
        )
        start = stop
    return values


def simulate_from(terms: Terms, state: State, rng: np.random.Generator) -> Layout:
    """The layout of `terms` with new responses, from a state of one draw.

    Inputs that its rows have stay as they are; those that they lack are drawn anew.
    """
    layout, values = terms.layout, unit_values(terms, state)
    data, covariates = dict(layout.dataset.tasks), dict(layout.dataset.covariates)
    tasks = []
    for each in layout.tasks:
        eta = {name: value for name, [value] in values[each.name].items()}
        new = respond(rng, Task(each.name, each.model, each.model, (), {}, None), each.data, eta)
        tasks.append(replace(each, data=new))
        if each.is_covariate:
            scores = covariates[each.name]
            observed = scores.mean + scores.sd * new.rows["score"]
            covariates[each.name] = replace(scores, values=observed)
        else:
            data[each.name] = new
    dataset = replace(layout.dataset, tasks=data, covariates=covariates)
    return replace(layout, dataset=dataset, tasks=tuple(tasks))
