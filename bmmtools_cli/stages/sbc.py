"""The `sbc` stage: draw from the fitted priors, simulate, fit, and rank the truth."""

from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from bmmtools_cli.design.dataset import Dataset, TaskData
from bmmtools_cli.design.experiment import resolve_experiment
from bmmtools_cli.design.fit_spec import FitSpec
from bmmtools_cli.design.hierarchy import State
from bmmtools_cli.design.layout import Layout, lay_out
from bmmtools_cli.design.priors import prior_keys, priors_in_force
from bmmtools_cli.design.real_data import read_data
from bmmtools_cli.design.terms import Term, Terms
from bmmtools_cli.errors import PlanError, suggest
from bmmtools_cli.fit.subjects import Subjects
from bmmtools_cli.plan.grid import Design, apply_design, list_designs
from bmmtools_cli.score.calibration import JOINT, LOG_LIK
from bmmtools_cli.score.ranks import evenly_spaced
from bmmtools_cli.simulate.from_state import design_dataset, draw_prior, simulate_from, unit_values
from bmmtools_cli.simulate.seeds import digest, generator
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.description import describe_fit, model_label
from bmmtools_cli.stages.fitting import (
    Facts,
    checked_likelihoods,
    cpu_seconds,
    failure_facts,
    fit_layout,
)
from bmmtools_cli.stages.ranking import (
    STAGE,
    Ranking,
    draw_accepted,
    inert_rows,
    rank_rows,
    row_counts,
)
from bmmtools_cli.stages.recovery import within_limits
from bmmtools_cli.stages.setup import Setup, Stage
from bmmtools_cli.stages.statistics import default_trials, unit_statistics

_DISTANT_POINTS = 20


@dataclass(frozen=True)
class Calibration:
    """One simulation of each of a plan's fits, by label."""

    layouts: dict[str, Layout]
    ranking: Ranking
    seed: str
    number: int

    def run(self) -> pl.DataFrame:
        parts = []
        for label, layout in self.layouts.items():
            start, terms = cpu_seconds(), Terms(layout)
            values, facts = self._calibrate(terms, label)
            parts.append(self._rows(terms, label, values, facts, cpu_seconds() - start))
        return pl.concat(parts)

    def record_failure(self, message: str) -> pl.DataFrame:
        facts = failure_facts(message)
        return pl.concat(self._rows(Terms(x), k, None, facts) for k, x in self.layouts.items())

    def simulate(self, terms: Terms, label: str, source: State | None) -> tuple[State, Layout, int]:
        """The truth, its data and the number of rejections. Without a source, the prior is it."""
        rng = generator(self.seed, self.number, label, "data")

        def draw() -> tuple[State, Layout]:
            if source is None:
                truth = draw_prior(terms.layout.hierarchy, rng)
            else:
                truth = source[rng.integers(len(source.subject), size=1)]
            return truth, simulate_from(terms, truth, rng)

        (truth, layout), n_rejected = draw_accepted(draw, lambda drawn: self._rejects(drawn[1]))
        return truth, layout, n_rejected

    def _rejects(self, layout: Layout) -> bool:
        rules = self.ranking.settings.reject
        for name, values in _statistics(layout).items() if rules else ():
            if (rule := rules.get(name)) and len(values := values[~np.isnan(values)]):
                judged = values if rule.of == "any" else values.mean()
                if rule.below is not None and np.any(judged < rule.below):
                    return True
                if rule.above is not None and np.any(judged > rule.above):
                    return True
        return False

    def _calibrate(self, terms: Terms, label: str) -> tuple[np.ndarray | None, Facts]:
        ranking, settings = self.ranking, self.ranking.settings
        rng = generator(self.seed, self.number, label, "sampler")
        source = None
        if settings.posterior:
            # Each simulation has a fit of its own, so that their truths are independent.
            first = fit_layout(terms.layout, ranking.sampler, rng)
            if first.posterior is None:
                return None, first.facts
            if not (facts := ranking.facts(first.posterior.sample))["converged"]:
                return None, first.facts | facts
            source = first.posterior.state
        truth, layout, n_rejected = self.simulate(terms, label, source)
        if settings.posterior:
            layout = _with_both(terms.layout, layout, label)
        fitted = fit_layout(layout, ranking.sampler, rng)
        facts = fitted.facts | {"n_rejected": n_rejected}
        if (posterior := fitted.posterior) is None:
            return None, facts
        thinned = posterior.state[evenly_spaced(len(posterior.state.subject), settings.rank_draws)]
        states = _joined(truth, thinned)
        values = terms.values(terms.reported(states))[self.ranked(terms)]
        densities = np.concatenate(list(posterior.subjects.row_densities(states.subject)))
        if settings.log_lik:
            stan = densities @ posterior.subjects.probe.weight
            own = _python_log_lik(fitted.terms, states)
            values = np.vstack([values, stan if own is None else own])
        counts = _count_inert(posterior.subjects, densities, rng)
        return values, facts | ranking.facts(posterior.sample) | counts

    def ranked(self, terms: Terms) -> list[int]:
        """Places in `Terms.all`. Subjects are alike, so more of them would only dilute the test."""
        settings, ids = self.ranking.settings, terms.layout.dataset.ids
        chosen = {None, *(ids[i] for i in evenly_spaced(len(ids), settings.ranked_subjects))}
        return [i for i, x in enumerate(terms.all) if x.level in settings.levels and x.id in chosen]

    def _rows(
        self,
        terms: Terms,
        label: str,
        values: np.ndarray | None,
        facts: Facts,
        seconds: float | None = None,
    ) -> pl.DataFrame:
        every = terms.all
        ranked = [every[index] for index in self.ranked(terms)]
        if self.ranking.settings.log_lik:
            name = f"{label}/{LOG_LIK}" if len(self.layouts) > 1 else LOG_LIK
            ranked.append(Term(name, JOINT, ()))
        facts = facts | {"fit": label, "cpu_seconds": seconds}
        return rank_rows(ranked, values, facts, generator(self.seed, self.number, label, "ties"))


def _joined(*states: State) -> State:
    return State(*(np.concatenate([getattr(x, f.name) for x in states]) for f in fields(State)))


def _python_log_lik(terms: Terms, states: State) -> np.ndarray | None:
    """None unless every model has one."""
    total, values = np.zeros(len(states.subject)), unit_values(terms, states)
    for task in terms.layout.tasks:
        for draw in range(len(total)):
            eta = {name: x[draw, task.data.unit] for name, x in values[task.name].items()}
            densities = task.model.log_lik(eta, task.data.rows, task.data.unit)
            if densities is None:
                return None
            total[draw] += densities.sum()
    return total


def _count_inert(subjects: Subjects, densities: np.ndarray, rng: np.random.Generator) -> Facts:
    """A response can be certain all over the posterior, so such rows are tried over the prior."""
    if inert_rows(densities).any():
        distant = draw_prior(subjects.hierarchy, rng, _DISTANT_POINTS).subject
        densities = np.concatenate([*subjects.row_densities(distant), densities])
    censored = [
        np.broadcast_to(each.model.censored(each.features), len(each.unit))
        for each in subjects.probe.likelihoods
    ]
    return row_counts(densities, subjects.probe.weight, np.concatenate(censored))


def _statistics(layout: Layout) -> dict[str, np.ndarray]:
    """Each of the models' statistics, for every subject and condition."""
    return {
        task.stem(name): values
        for task in layout.tasks
        for name, values in unit_statistics([task.model], task.data).items()
    }


def _with_both(real: Layout, new: Layout, label: str) -> Layout:
    """The new rows are further units of the same people, so that a sequential task starts anew."""
    tasks = {}
    for name, first in real.dataset.tasks.items():
        second = new.dataset.tasks[name]
        tasks[name] = TaskData(
            {key: np.concatenate([x, second.rows[key]]) for key, x in first.rows.items()},
            np.concatenate([first.unit, second.unit + len(first.unit_subject)]),
            np.tile(first.unit_subject, 2),
            {key: np.tile(levels, 2) for key, levels in first.unit_levels.items()},
        )
    task = None if real.spec.options.joint else label
    return lay_out(replace(real.dataset, tasks=tasks), real.spec, task)


def _layouts(dataset: Dataset, spec: FitSpec) -> dict[str, Layout]:
    for model in spec.models.values():
        if not model.simulates_its_likelihood():
            raise PlanError(
                (STAGE,),
                f"{model_label(model)} draws its data from another process than the one it fits, "
                "so it cannot be calibrated. Use the model's default way of simulating.",
            )
    if spec.options.joint:
        return {"joint": lay_out(dataset, spec, None)}
    return {task: lay_out(dataset, spec, task) for task in spec.models}


def _prior_layouts(setup: Setup, design: Design) -> dict[str, Layout]:
    assert setup.plan.sbc
    path = (STAGE,) if setup.plan.sbc.grid is None else (STAGE, "grid")
    experiment = resolve_experiment(setup.plan, setup.base_dir, design, path)
    spec = experiment.fit
    spec = replace(spec, calibration=True, well_specified=frozenset(spec.models))
    return _layouts(design_dataset(experiment, generator(setup.plan.seed, STAGE, "design")), spec)


def _posterior_layouts(setup: Setup) -> dict[str, Layout]:
    if setup.plan.data is None:
        raise PlanError((STAGE, "posterior"), "Add a `data` section: the file to condition on.")
    data = read_data(setup.plan, setup.plan.data, setup.base_dir)
    return _layouts(data.dataset, data.fit)


def _designs(setup: Setup) -> list[Design]:
    settings, path = setup.plan.sbc, (STAGE, "grid")
    assert settings
    if settings.posterior:
        return [{}]
    designs: list[Design] = []
    for design in list_designs(settings.grid or {}, path):
        variant = apply_design(setup.plan, design, path, setup.base_dir)
        with variant.blaming_axes():
            default = default_trials(variant.plan, setup)
        trials = {"n_trials": settings.n_trials} if settings.n_trials else default
        designs.append({"n_subjects": settings.n_subjects, **trials, **design})
    return designs


def _check(work: Calibration) -> None:
    """Simulates once, so that a mistake in a rule or in a user's model shows before any fit."""
    settings = work.ranking.settings
    known: list[str] = []
    for layout in work.layouts.values():
        terms, rng = Terms(layout), generator(work.seed)
        if not work.ranked(terms):
            raise PlanError((STAGE, "levels"), "The fit has no term at any of these levels.")
        if not settings.posterior:
            layout = simulate_from(terms, draw_prior(layout.hierarchy, rng), rng)
        checked_likelihoods(layout, work.ranking.sampler)
        if settings.reject:
            known += _statistics(layout)
    for name in settings.reject.keys() - set(known):
        message = f"The model has no statistic '{name}'. {suggest(name, known)}"
        raise PlanError((STAGE, "reject", name), message)


def schedule(setup: Setup) -> Stage:
    ranking = Ranking.of(setup)
    settings = ranking.settings
    designs, numbers = within_limits(setup, _designs(setup), settings.simulations, (STAGE,))
    rules = {name: rule.model_dump() for name, rule in settings.reject.items()}
    planned: dict[str, tuple[Design, Calibration]] = {}
    for design in designs:
        layouts = _posterior_layouts(setup) if settings.posterior else _prior_layouts(setup, design)
        generating = [
            [x.dataset, x.hierarchy, [task.model.fingerprint() for task in x.tasks]]
            for x in layouts.values()
        ]
        work = Calibration(layouts, ranking, digest(setup.plan.seed, STAGE, generating, rules), 1)
        _check(work)
        fits = [layout.spec.fingerprint() for layout in layouts.values()]
        key = digest(work.seed, fits, ranking.fingerprint())
        if planned.setdefault(key, (design, work))[0] is not design:
            raise PlanError(
                (STAGE, "grid"),
                "Two of these designs are the same to calibration, which takes its truths from "
                "the priors. Remove any axis that sets a true value.",
            )
    cells = [
        Cell(STAGE, digest(key, number), design, number, replace(work, number=number))
        for number in numbers
        for key, (design, work) in planned.items()
    ]
    every = [layout for _, work in planned.values() for layout in work.layouts.values()]
    keys = {key for x in every for each in x.parameters for key in prior_keys(each.coded)}
    priors = {name: text for x in reversed(every) for name, text in priors_in_force(x).items()}
    return Stage(cells, _describe(setup, every), set(), {"cor", *keys}, priors)


def _describe(setup: Setup, layouts: list[Layout]) -> list[str]:
    plan = setup.plan
    assert plan.sbc
    models = dict.fromkeys(model_label(x) for each in layouts for x in each.spec.models.values())
    if plan.sbc.posterior and plan.data:
        source = f"the posterior given {plan.data.file}"
    else:
        priors = dict.fromkeys(" ".join(x) for y in layouts for x in priors_in_force(y).items())
        source = f"the priors: {'; '.join(list(priors)[:12])}{'; ...' * (len(priors) > 12)}"
    notes = dict.fromkeys(note for layout in layouts for note in describe_fit(layout.spec))
    return [f"Calibration of {', '.join(list(models)[:4])}, with truths from {source}.", *notes]
