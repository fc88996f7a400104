"""One simulated study: a population, its people, and their data."""

from dataclasses import dataclass

import numpy as np

from bmmtools_cli.design.dataset import Dataset, Scores, TaskData
from bmmtools_cli.design.experiment import Experiment
from bmmtools_cli.design.tasks import Task
from bmmtools_cli.design.truth import Population
from bmmtools_cli.simulate.seeds import digest, generator
from bmmtools_cli.simulate.trials import empty_task, respond, subject_groups


@dataclass(frozen=True)
class People:
    """Columns: the truth's variables, the covariates' true scores, and the errors of those."""

    mean: np.ndarray  # (group, column)
    covariance: np.ndarray  # (group, column, column)
    group: np.ndarray  # per subject
    values: np.ndarray  # (subject, column)

    @property
    def deviations(self) -> np.ndarray:
        return self.values - self.mean[self.group]


@dataclass(frozen=True)
class Simulation:
    experiment: Experiment
    people: People
    dataset: Dataset


def data_seed(experiment: Experiment, seed: int, stage: str) -> str:
    """Covariates are left out, so that adding one changes no other simulated value."""
    return digest(seed, stage, experiment.generating_values(with_covariates=False))


def simulate_study(experiment: Experiment, seed: str, replication: int) -> Simulation:
    sample = 1 if experiment.fixed_subjects else replication
    population = experiment.truth.realise(generator(seed, sample, "population"))
    people = _draw_people(experiment, population, generator(seed, sample, "people"))
    n_variables, n_covariates = len(experiment.truth.variables), len(experiment.covariates)
    # The same people give new errors each time.
    errors = generator(seed, replication, "errors").standard_normal(
        (n_covariates, len(people.group))
    )
    covariates = {}
    for index, (name, covariate) in enumerate(experiment.covariates.items()):
        true, error = n_variables + index, n_variables + n_covariates + index
        people.values[:, error] = errors[index] * np.sqrt(people.covariance[0, error, error])
        mean, observed = covariate.mean or 0.0, people.values[:, [true, error]].sum(axis=1)
        covariates[name] = Scores(mean + observed, mean, covariate.sd or 1.0, covariate.reliability)
    tasks = {}
    for task in experiment.tasks:
        data = empty_task(experiment, task)
        eta = unit_values(experiment, task, data, people)
        tasks[task.name] = respond(generator(seed, replication, task.name), task, data, eta)
    ids = [str(number) for number in range(1, len(people.group) + 1)]
    dataset = Dataset(ids, experiment.factors, subject_groups(experiment), covariates, tasks)
    return Simulation(experiment, people, dataset)


def people_moments(experiment: Experiment, population: Population) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean and covariance over the columns of `People`."""
    covariates = experiment.covariates.values()
    variance = np.array([(each.sd or 1) ** 2 for each in covariates])
    reliability = np.array([each.reliability for each in covariates])
    further = np.sqrt(np.concatenate([variance * reliability, variance * (1 - reliability)]))
    sd = np.hstack([population.sd, np.tile(further, (len(population.sd), 1))])
    correlation, size = np.eye(sd.shape[1]), len(population.correlation)
    correlation[:size, :size] = population.correlation
    mean = np.pad(population.mean, ((0, 0), (0, len(further))))
    return mean, sd[:, :, None] * correlation * sd[:, None, :]


def _draw_people(
    experiment: Experiment, population: Population, rng: np.random.Generator
) -> People:
    mean, covariance = people_moments(experiment, population)
    group = np.repeat(np.arange(len(mean)), experiment.group_sizes)
    size = len(population.correlation)
    # A triangular root leaves earlier columns as they are when later ones are added.
    root = np.linalg.cholesky(population.correlation + 1e-14 * np.eye(size))
    standard = np.zeros((len(group), mean.shape[1]))
    standard[:, :size] = (root @ rng.standard_normal((size, len(group)))).T
    sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    return People(mean, covariance, group, mean[group] + sd[group] * standard)


def unit_values(
    experiment: Experiment, task: Task, data: TaskData, people: People
) -> dict[str, np.ndarray]:
    eta = {each.name: np.empty(len(data.unit_subject)) for each in task.model.parameters()}
    for column, variable in enumerate(experiment.truth.variables):
        if variable.task == task.name:
            units = np.ones(len(data.unit_subject), bool)
            for name, level in variable.cell.items():
                units &= data.unit_levels[name] == experiment.factors[name].levels.index(level)
            eta[variable.parameter.name][units] = people.values[data.unit_subject[units], column]
    return eta
