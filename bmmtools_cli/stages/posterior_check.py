"""The `posterior_check` stage: does a fit reproduce the statistics of its own data?"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from bmmtools_cli.design.dataset import Dataset
from bmmtools_cli.design.experiment import Experiment
from bmmtools_cli.design.factors import term_name
from bmmtools_cli.design.fit_spec import FitSpec
from bmmtools_cli.design.layout import FittedTask, Layout, lay_out
from bmmtools_cli.design.priors import prior_keys
from bmmtools_cli.design.real_data import RealData, read_data
from bmmtools_cli.errors import InputError, PlanError, at_place
from bmmtools_cli.fit.posterior import REVISION
from bmmtools_cli.models.base import Model
from bmmtools_cli.plan.config import Fit
from bmmtools_cli.plan.models import build_model
from bmmtools_cli.plan.predictive import PosteriorCheck
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.score.predictive import compare_with_replicates
from bmmtools_cli.simulate.from_state import simulate_from
from bmmtools_cli.simulate.seeds import digest, generator
from bmmtools_cli.simulate.study import data_seed, simulate_study
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.description import describe_experiments
from bmmtools_cli.stages.fitting import Fitted, failure_facts, fit_layout, frame
from bmmtools_cli.stages.schema import SCHEMAS
from bmmtools_cli.stages.setup import Setup, Stage
from bmmtools_cli.stages.statistics import (
    DEFAULT_SUBJECTS,
    Source,
    conditions_of,
    describe_size,
    fingerprints,
    own_statistics,
    sized_experiment,
    unit_statistics,
)

STAGE = "posterior_check"
_REVISION = 1
_SMOKE = 2

Columns = dict[str, Any]


@dataclass(frozen=True)
class Check:
    data: Dataset | Experiment
    spec: FitSpec
    # Per task, whose statistics are checked beside those of the fitted model.
    sources: dict[str, tuple[Source, ...]]
    sampler: Sampler
    n_draws: int
    seed: str
    replication: int

    def layouts(self) -> list[Layout]:
        dataset = self.data
        if isinstance(dataset, Experiment):
            dataset = simulate_study(dataset, self.seed, self.replication).dataset
        tasks: list[str | None] = [None] if self.spec.options.joint else [*self.spec.models]
        return [lay_out(dataset, self.spec, task) for task in tasks]

    def statistics(self, layout: Layout) -> dict[tuple[str, str], np.ndarray]:
        """By task and name, each unit's value."""
        return {
            (task.name, name): values
            for task in layout.tasks
            if not task.is_covariate
            for name, values in unit_statistics(
                [*self.sources[task.name], task.model], task.data
            ).items()
        }

    def run(self) -> pl.DataFrame:
        rng = generator(self.seed, self.replication, "sampler")
        labels: list[Columns] = []
        series = []
        for layout in self.layouts():
            fitted = fit_layout(layout, self.sampler, rng)
            facts = fitted.facts | {"fit": layout.tasks[0].name * (len(layout.tasks) == 1)}
            if fitted.posterior is None:
                return frame(SCHEMAS[STAGE], facts | {"term": [""]})
            for label, values in self._series(fitted, rng):
                labels.append(label | facts)
                series.append(values)
        table = np.column_stack(series)
        rows = frame(SCHEMAS[STAGE], {name: [x[name] for x in labels] for name in labels[0]})
        of_subjects = (rows["level"] == "subject").to_numpy()
        return pl.concat(
            rows.filter(family).with_columns(
                pl.Series(name, values, nan_to_null=True)
                for name, values in compare_with_replicates(
                    table[0, family], table[1:, family]
                ).items()
            )
            for family in (~of_subjects, of_subjects)
        )

    def record_failure(self, message: str) -> pl.DataFrame:
        return frame(SCHEMAS[STAGE], failure_facts(message) | {"term": [""], "fit": ""})

    def _series(
        self, fitted: Fitted, rng: np.random.Generator
    ) -> Iterator[tuple[Columns, np.ndarray]]:
        """Each quantity's observed value, followed by its replicates."""
        assert fitted.posterior
        terms, state = fitted.terms, fitted.posterior.state
        draws = np.linspace(0, len(state.subject) - 1, self.n_draws).astype(int)
        found = [self.statistics(terms.layout)]
        found += [self.statistics(simulate_from(terms, state[i : i + 1], rng)) for i in draws]
        tasks = {task.name: task for task in terms.layout.tasks}
        for (task, name), observed in found[0].items():
            values = np.array([each.get((task, name), np.nan * observed) for each in found])
            yield from _by_condition(terms.layout.dataset, tasks[task], name, values)


def _by_condition(
    dataset: Dataset, task: FittedTask, name: str, values: np.ndarray
) -> Iterator[tuple[Columns, np.ndarray]]:
    for cell, units in conditions_of(dataset.factors, task.data):
        label = {
            "term": term_name(task.stem(name), dataset.factors, cell),
            "statistic": task.stem(name),
            "cell": ", ".join(f"{factor} {level}" for factor, level in cell.items()),
            "id": None,
        }
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # nobody may have a value
            mean, sd = np.nanmean(values[:, units], 1), np.nanstd(values[:, units], 1, ddof=1)
        yield label | {"level": "population"}, mean
        if len(units) > 2:
            yield label | {"level": "sd"}, sd
        for unit in units:
            person = dataset.ids[task.data.unit_subject[unit]]
            yield label | {"level": "subject", "id": person}, values[:, unit]


def _responses(model: Model) -> set[str]:
    return {column.name for column in model.columns() if column.role == "response"}


def schedule(setup: Setup) -> Stage:
    plan, section = setup.plan, setup.plan.posterior_check
    assert section
    if (section.draws + 1) * section.alpha < 2:
        needed = int(np.ceil(2 / section.alpha))
        raise PlanError((STAGE, "alpha"), f"So small an alpha needs draws: {needed} or more.")
    own = own_statistics(setup, section.statistics, (STAGE,))
    real = plan.data is not None and section.n_subjects is None
    work, description = (_of_real_data if real else _of_simulated_data)(setup, section)
    work = replace(work, sources={task: (*x, *own) for task, x in work.sources.items()})
    layouts = work.layouts()
    with at_place((STAGE, "statistics")):
        if not all(work.statistics(layout) for layout in layouts):
            raise InputError("The model defines no statistics. Name a Python file that does.")
    settings = digest(
        [work.seed, work.n_draws, _REVISION, REVISION, work.spec.fingerprint()],
        layouts[0].dataset,
        [] if isinstance(work.data, Dataset) else [x.model.revision for x in work.data.tasks],
        [fingerprints(sources) for sources in work.sources.values()],
        plan.sampler.fingerprint(),
    )
    count = min(section.replications, _SMOKE) if setup.smoke else section.replications
    cells = [
        Cell(STAGE, digest(settings, number), {}, number, replace(work, replication=number))
        for number in range(1, count + 1)
    ]
    keys = {key for x in layouts for each in x.parameters for key in prior_keys(each.coded)}
    return Stage(cells, description, prior_keys=keys | {"cor"})


def _of_simulated_data(setup: Setup, section: PosteriorCheck) -> tuple[Check, list[str]]:
    if section.statistics_of or section.columns:
        raise PlanError(
            (STAGE, "statistics_of" if section.statistics_of else "columns"),
            "This is for a data file. Simulated data bring the statistics of their own model.",
        )
    n_subjects = section.n_subjects or DEFAULT_SUBJECTS
    experiment, design = sized_experiment(setup, n_subjects, section.n_trials, (STAGE,))
    sources: dict[str, tuple[Source, ...]] = {
        # A response that the fit does not replicate would make a statistic pass by default.
        x.name: (x.model,) * (x.model != x.fitted and _responses(x.model) <= _responses(x.fitted))
        for x in experiment.tasks
    }
    seed = data_seed(experiment, setup.plan.seed, STAGE)
    work = Check(experiment, experiment.fit, sources, setup.plan.sampler, section.draws, seed, 1)
    text = f"Posterior check on simulated data of {describe_size(design)}."
    return work, [*describe_experiments([experiment]), text]


def _of_real_data(setup: Setup, section: PosteriorCheck) -> tuple[Check, list[str]]:
    plan = setup.plan
    assert plan.data
    if section.n_trials or section.replications > 1:
        raise PlanError(
            (STAGE, "n_trials" if section.n_trials else "replications"),
            "This is for simulated data. Add n_subjects to simulate, or remove it to check `data`.",
        )
    if section.columns and not section.statistics_of:
        raise PlanError((STAGE, "columns"), "Add statistics_of: the model that reads them.")
    data = read_data(plan, plan.data, setup.base_dir)
    seed = digest(plan.seed, STAGE, data.dataset)
    dataset, rivals = _with_rival(setup, section, data)
    work = Check(dataset, data.fit, {"": rivals}, plan.sampler, section.draws, seed, 1)
    return work, [f"Posterior check on {plan.data.file}."]


def _with_rival(
    setup: Setup, section: PosteriorCheck, data: RealData
) -> tuple[Dataset, tuple[Source, ...]]:
    """The data with the further inputs that the statistics of a rival model need."""
    plan, choice, path = setup.plan, section.statistics_of, (STAGE, "statistics_of")
    if choice is None:
        return data.dataset, ()
    assert plan.data
    rival, task = build_model(choice, setup.base_dir, path), data.dataset.tasks[""]
    if _responses(rival) != _responses(data.fit.models[""]):
        raise PlanError(path, f"{rival.name} is a model of other responses than the fitted one.")
    file = plan.data.model_copy(update={"columns": plan.data.columns | section.columns})
    plain = {"model": choice, "fit": Fit(), "effects": {}, "trials": {}}
    try:
        theirs = read_data(plan.model_copy(update=plain), file, setup.base_dir)
    except PlanError as error:
        raise PlanError(path, error.message.replace("under `data`", f"under `{STAGE}`")) from None
    order = np.argsort(theirs.lines)[np.argsort(np.argsort(data.lines))]
    rows = {name: values[order] for name, values in theirs.dataset.tasks[""].rows.items()}
    for name in _responses(rival) & rows.keys():
        if digest(rows[name]) != digest(task.rows[name]):
            message = f"{rival.name} reads {name} differently. Give it the same options."
            raise PlanError(path, message)
    return replace(data.dataset, tasks={"": replace(task, rows=rows | task.rows)}), (rival,)
