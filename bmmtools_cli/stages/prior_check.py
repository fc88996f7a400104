"""The `prior_check` stage: what data do the priors expect? They are drawn, so nothing is fitted."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from bmmtools_cli.design.experiment import Experiment
from bmmtools_cli.design.factors import term_name
from bmmtools_cli.design.hierarchy import State
from bmmtools_cli.design.layout import FittedTask, Layout, lay_out
from bmmtools_cli.design.priors import check_prior_keys, coefficient_names, prior_keys
from bmmtools_cli.design.terms import Terms
from bmmtools_cli.errors import InputError, PlanError, at_place, suggest
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.plan.predictive import PriorCheck
from bmmtools_cli.simulate.from_state import design_dataset, draw_prior, simulate_from, unit_values
from bmmtools_cli.simulate.seeds import digest, generator
from bmmtools_cli.simulate.study import simulate_study
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.description import model_label
from bmmtools_cli.stages.fitting import frame
from bmmtools_cli.stages.schema import SCHEMAS
from bmmtools_cli.stages.setup import Setup, Stage
from bmmtools_cli.stages.statistics import (
    OwnStatistics,
    conditions_of,
    describe_size,
    fingerprints,
    own_statistics,
    sized_experiment,
    unit_statistics,
)

STAGE = "prior_check"
_REVISION = 1
_DRAWS_PER_CELL, _SMOKE_DRAWS = 500, 100
# People are exchangeable, so a few of each draw show their distribution.
_SUBJECTS_KEPT = 20
# A prior counts as flat if its quartiles lie this many times as far apart as the default's.
FLAT_RATIO = 10
# No quantity of an experiment is exp(30) times its unit, and a simulator might never return.
_LARGEST_LOG = 30

Ranges = Mapping[str, tuple[float, float]]
Columns = dict[str, Any]


@dataclass(frozen=True)
class PriorDraws:
    experiment: Experiment
    own: tuple[OwnStatistics, ...]
    plausible: Ranges
    extremes: Ranges
    seed: str
    first_draw: int
    n_draws: int

    def layouts(self) -> list[Layout]:
        spec = self.experiment.fit
        dataset = design_dataset(self.experiment, generator(self.seed, "design"))
        tasks: list[str | None] = [None] if spec.options.joint else [*spec.models]
        return [lay_out(dataset, spec, task) for task in tasks]

    def run(self) -> pl.DataFrame:
        # Wild priors are the very thing to be checked, so overflows and empty means are expected.
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            parts = [part for x in enumerate(self.layouts()) for part in self._columns(*x)]
        return pl.concat(frame(SCHEMAS[STAGE], part | {"status": "ok"}) for part in parts)

    def record_failure(self, message: str) -> pl.DataFrame:
        return frame(SCHEMAS[STAGE], {"term": [""], "status": "error", "error": message})

    def _columns(self, number: int, layout: Layout) -> Iterator[Columns]:
        terms, rng = Terms(layout), generator(self.seed, self.first_draw, number)
        state = draw_prior(layout.hierarchy, rng, self.n_draws)
        values = unit_values(terms, state)
        tasks = [task for task in layout.tasks if not task.is_covariate]
        refused = _beyond_any_scale(tasks, values)
        found: dict[str, dict[str, np.ndarray]] = {task.name: {} for task in tasks}
        for draw in range(self.n_draws):
            simulated = refused.get(draw) or _simulate(terms, state[draw : draw + 1], rng)
            if isinstance(simulated, str):
                refused[draw] = simulated
                continue
            for task in simulated.tasks[: len(tasks)]:
                own = found[task.name]
                for name, units in unit_statistics([task.model, *self.own], task.data).items():
                    if name not in own:
                        own[name] = np.full((self.n_draws, len(units)), np.nan)
                    own[name][draw] = units
        for task in tasks:
            natural = {
                each.name: LINKS[each.link].inverse(values[task.name][each.name])
                for each in task.model.parameters()
                if task.roles[each.name].kind != "fixed"
            }
            yield from self._spreads(layout, task, "statistic", found[task.name])
            yield from self._spreads(layout, task, "parameter", natural)
            yield from self._rates(task, found[task.name])
        draws = [self.first_draw + draw for draw in refused]
        yield {"kind": "impossible", "term": list(refused.values()), "draw": draws}
        flat = flat_priors(layout)
        yield {"kind": "flat", "term": list(flat), "value": list(flat.values())}

    def _per_draw(self, kind: str, term: str, value: np.ndarray) -> Columns:
        draws = self.first_draw + np.arange(self.n_draws)
        return {"kind": kind, "term": [term] * self.n_draws, "draw": draws, "value": value}

    def _spreads(
        self, layout: Layout, task: FittedTask, kind: str, values: Mapping[str, np.ndarray]
    ) -> Iterator[Columns]:
        factors, limits = layout.dataset.factors, _ranges(task, task.model.plausible())
        limits |= self.plausible
        for name, units in values.items():
            low, high = limits.get(task.stem(name), (None, None))
            for cell, own in conditions_of(factors, task.data):
                term = term_name(task.stem(name), factors, cell)
                yield self._per_draw(kind, term, np.nanmedian(units[:, own], axis=1)) | {
                    "subjects": units[:, own[:_SUBJECTS_KEPT]].tolist(),
                    "plausible_low": low,
                    "plausible_high": high,
                }

    def _rates(self, task: FittedTask, values: Mapping[str, np.ndarray]) -> Iterator[Columns]:
        """Pooled over people, conditions and the statistics that have a floor and a ceiling."""
        limits = _ranges(task, task.model.extremes()) | dict(self.extremes)
        bounded = [(x, limits[task.stem(k)]) for k, x in values.items() if task.stem(k) in limits]
        if bounded:
            n = sum(np.isfinite(units).sum(axis=1) for units, _ in bounded)
            floor = sum((units <= low).sum(axis=1) for units, (low, _) in bounded)
            ceiling = sum((units >= high).sum(axis=1) for units, (_, high) in bounded)
            yield self._per_draw("rate", task.stem("floor_rate"), np.divide(floor, n))
            yield self._per_draw("rate", task.stem("ceiling_rate"), np.divide(ceiling, n))


def _ranges(task: FittedTask, ranges: Ranges) -> dict[str, tuple[float, float]]:
    return {task.stem(name): ends for name, ends in ranges.items()}


def _beyond_any_scale(
    tasks: list[FittedTask], values: Mapping[str, Mapping[str, np.ndarray]]
) -> dict[int, str]:
    return {
        int(draw): f"someone's {task.stem(each.name)} is beyond exp(±{_LARGEST_LOG})"
        for task in tasks
        for each in task.model.parameters()
        if each.link == "log"
        for draw in np.flatnonzero(np.abs(values[task.name][each.name]).max(axis=1) > _LARGEST_LOG)
    }


def _simulate(terms: Terms, state: State, rng: np.random.Generator) -> Layout | str:
    """The data, or why there are none. At the plan's truth the simulator is known to work."""
    try:
        layout = simulate_from(terms, state, rng)
    except (InputError, ValueError, ArithmeticError) as error:
        return f"the simulator failed: {getattr(error, 'message', error)}"
    for task in layout.tasks:
        for column in task.model.columns():
            numeric = column.name in task.data.rows and not (column.text or column.missing_allowed)
            if numeric and not np.isfinite(task.data.rows[column.name]).all():
                return f"some {task.stem(column.name)} is not finite"
    return layout


def flat_priors(layout: Layout) -> dict[str, float]:
    """By key, how many times as wide as the model's default each flat prior is."""
    spec = replace(layout.spec, priors={}, calibration=False)
    joint = layout.spec.options.joint
    default = lay_out(layout.dataset, spec, None if joint else layout.tasks[0].name).hierarchy
    keys = [name for x in layout.parameters for name, _ in coefficient_names(x.coded)]
    keys += [f"sd.{name}" for name in layout.varying_names]
    priors = (x.coefficient_priors + x.sd_priors for x in (layout.hierarchy, default))
    with np.errstate(all="ignore"):
        ratios = {key: new.iqr / old.iqr for key, new, old in zip(keys, *priors, strict=True)}
    # Quartiles that overflow leave no ratio, and are as flat as can be.
    return {key: x if x > 0 else np.inf for key, x in ratios.items() if not x < FLAT_RATIO}


def schedule(setup: Setup) -> Stage:
    section = setup.plan.prior_check
    assert section
    experiment, design = sized_experiment(setup, section.n_subjects, section.n_trials, (STAGE,))
    own = own_statistics(setup, section.statistics, (STAGE,))
    _check_names(section, experiment, own)
    n_draws = min(section.draws, _SMOKE_DRAWS) if setup.smoke else section.draws
    # All sets get the same random numbers, so that they differ by their priors alone.
    seed = digest(setup.plan.seed, STAGE, design)
    base = PriorDraws(experiment, own, section.plausible, section.extremes, seed, 1, 0)
    keys = {"cor"} | {k for x in base.layouts() for p in x.parameters for k in prior_keys(p.coded)}
    cells = []
    for name, lines in section.sets.items():
        work = _with_priors(base, name, lines, keys)
        settings = digest(
            [seed, name, _REVISION, section.plausible, section.extremes, fingerprints(own)],
            experiment.generating_values(with_covariates=True),
            work.experiment.fit.fingerprint(),
        )
        for number, start in enumerate(range(0, n_draws, _DRAWS_PER_CELL), 1):
            size = min(_DRAWS_PER_CELL, n_draws - start)
            part = replace(work, first_draw=start + 1, n_draws=size)
            cells.append(Cell(STAGE, digest(settings, start, size), {"prior": name}, number, part))
    models = ", ".join(model_label(task.fitted) for task in experiment.tasks)
    text = f"Prior check of {models}: {n_draws:,} draws of {describe_size(design)}."
    return Stage(cells, [text], prior_keys=keys)


def _with_priors(
    base: PriorDraws, name: str, lines: Mapping[str, str] | str, keys: set[str]
) -> PriorDraws:
    spec = base.experiment.fit
    if isinstance(lines, str):
        spec = replace(spec, calibration=True)
    else:
        spec = replace(spec, priors=spec.priors | dict(lines))
    work = replace(base, experiment=replace(base.experiment, fit=spec))
    try:
        check_prior_keys({} if isinstance(lines, str) else lines, sorted(keys))
        work.layouts()
    except PlanError as error:
        raise PlanError((STAGE, "sets", name, *error.path[1:]), error.message) from None
    return work


def _check_names(
    section: PriorCheck, experiment: Experiment, own: tuple[OwnStatistics, ...]
) -> None:
    """A trial at the plan's truth, which also meets any bug that is no fault of the priors."""
    dataset = simulate_study(experiment, STAGE, 1).dataset
    statistics: list[str] = []
    parameters: list[str] = []
    for task in experiment.tasks:
        with at_place((STAGE, "statistics") if own else ("model",)):
            found = unit_statistics([task.fitted, *own], dataset.tasks[task.name])
        statistics += map(task.stem, found)
        parameters += task.parameters(fitted=True)
    for key, known in ("plausible", statistics + parameters), ("extremes", statistics):
        for name in getattr(section, key).keys() - set(known):
            raise PlanError((STAGE, key, name), f"There is no '{name}'. {suggest(name, known)}")
