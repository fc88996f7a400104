"""The `grid` stage: simulate from the truth, fit, and store the estimates beside it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from bmmtools_cli.design.experiment import Experiment, resolve_experiment
from bmmtools_cli.design.priors import prior_keys, priors_in_force
from bmmtools_cli.errors import PlanError, PlanPath
from bmmtools_cli.fit.posterior import REVISION
from bmmtools_cli.plan.grid import Design, list_designs
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.simulate.seeds import digest, generator
from bmmtools_cli.simulate.study import Simulation, data_seed, simulate_study
from bmmtools_cli.simulate.true_values import check_anchors
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.description import describe_experiments
from bmmtools_cli.stages.estimates import Fits, estimate_rows, fit_all, unfitted
from bmmtools_cli.stages.fitting import checked_likelihoods, fit_layout
from bmmtools_cli.stages.setup import Setup, Stage

STAGE = "recovery"
MAX_CELLS = 1_000_000
_SMOKE = 2


@dataclass(frozen=True)
class Recovery:
    experiment: Experiment
    sampler: Sampler
    seed: str
    replication: int

    def simulate(self) -> Simulation:
        return simulate_study(self.experiment, self.seed, self.replication)

    def fit(self, simulation: Simulation) -> Fits:
        rng = generator(self.seed, self.replication, "sampler")
        spec = self.experiment.fit
        return fit_all(simulation.dataset, spec, lambda x: fit_layout(x, self.sampler, rng))

    def rows(self, simulation: Simulation, fits: Fits) -> pl.DataFrame:
        return estimate_rows(fits, generator(self.seed, self.replication, "ml"), simulation)

    def run(self) -> pl.DataFrame:
        simulation = self.simulate()
        return self.rows(simulation, self.fit(simulation))

    def unfitted(self, message: str = "") -> tuple[Simulation, Fits]:
        simulation = self.simulate()
        return simulation, fit_all(simulation.dataset, self.experiment.fit, unfitted(message))

    def record_failure(self, message: str) -> pl.DataFrame:
        return self.rows(*self.unfitted(message))


def recovery_work(setup: Setup, design: Design, replications: Iterable[int]) -> list[Recovery]:
    experiment = resolve_experiment(setup.plan, setup.base_dir, design)
    if setup.point_truth:
        experiment = replace(experiment, truth=experiment.truth.at_medians())
    seed = data_seed(experiment, setup.plan.seed, STAGE)
    return [Recovery(experiment, setup.plan.sampler, seed, number) for number in replications]


def recovery_cells(setup: Setup, design: Design, replications: Iterable[int]) -> list[Cell]:
    """The cells of any design, in the grid or not. Replications count from 1."""
    return _cells(design, recovery_work(setup, design, replications))


def _cells(design: Design, works: list[Recovery]) -> list[Cell]:
    if not works:
        return []
    experiment = works[0].experiment
    settings = digest(
        works[0].seed,
        experiment.generating_values(with_covariates=True),
        [task.model.revision for task in experiment.tasks],
        experiment.fit.fingerprint(),
        works[0].sampler.fingerprint(),
        REVISION,
    )
    return [Cell(STAGE, digest(settings, x.replication), design, x.replication, x) for x in works]


def within_limits(
    setup: Setup, designs: list[Design], count: int, path: PlanPath
) -> tuple[list[Design], range]:
    """The designs to run, and the numbers of their replications."""
    if len(designs) * count > MAX_CELLS:
        raise PlanError(path, f"This is more than {MAX_CELLS:,} cells, the limit.")
    if setup.smoke:
        designs, count = designs[:_SMOKE], min(count, _SMOKE)
    return designs, range(1, count + 1)


def planned_designs(setup: Setup) -> tuple[list[Design], range]:
    plan = setup.plan
    assert plan.grid is not None
    return within_limits(setup, list_designs(plan.grid), plan.replications, ("replications",))


def planned_work(setup: Setup) -> list[tuple[Design, list[Recovery]]]:
    designs, numbers = planned_designs(setup)
    return [(design, recovery_work(setup, design, numbers)) for design in designs]


def schedule(setup: Setup) -> Stage:
    planned = planned_work(setup)
    by_design = [_cells(design, works) for design, works in planned]
    _refuse_twins(by_design)
    terms: set[tuple[str, str]] = set()
    keys = {"cor"}
    priors: dict[str, dict[str, None]] = {}
    # Sizes change no term, so the smallest of the designs that differ only in them stands for all.
    kinds: dict[tuple[object, ...], Recovery] = {}
    for design, works in sorted(planned, key=lambda entry: _size(entry[1][0].experiment)):
        _check_draws(works)
        others = (entry for entry in design.items() if entry[0] not in ("n_subjects", "n_trials"))
        kinds.setdefault(tuple(others), works[0])
    for work in kinds.values():
        simulation, fits = work.unfitted()
        rows = work.rows(simulation, fits)
        if rows.is_empty():
            raise PlanError(("fit",), "The fit estimates no parameter that the truth has.")
        _check_power(setup, rows)
        terms |= set(rows.select("term", "level").iter_rows())
        layouts = [fitted.terms.layout for fitted in fits.main.values()]
        for layout in layouts:
            check_anchors(simulation, layout)
            checked_likelihoods(layout, work.sampler)
            for name, prior in priors_in_force(layout).items():
                priors.setdefault(name, {})[prior] = None
        keys |= {key for x in layouts for each in x.parameters for key in prior_keys(each.coded)}
    description = describe_experiments([works[0].experiment for _, works in planned])
    # Replication 1 of every design runs first, so that an early summary shows them all.
    return Stage(
        [cell for cells in zip(*by_design, strict=True) for cell in cells],
        description,
        terms,
        keys,
        {name: " or ".join(texts) for name, texts in priors.items()},
    )


def _size(experiment: Experiment) -> int:
    n_subjects = experiment.group_sizes.sum()
    # Fewer than three subjects have no sample correlation.
    return n_subjects * sum(task.n_trials or 0 for task in experiment.tasks) + 10**9 * (
        n_subjects < 3
    )


def _refuse_twins(by_design: list[list[Cell]]) -> None:
    seen: dict[str, Design] = {}
    for first, *_ in by_design:
        other = seen.setdefault(first.key, first.design)
        if other is not first.design:
            axes = [axis for axis in first.design if first.design[axis] != other.get(axis)]
            axis = (axes or list(other))[0]
            raise PlanError(
                ("grid", axis),
                "This axis changes nothing: more specific entries override it. Remove it or them.",
            )


def _check_draws(works: list[Recovery]) -> None:
    """Drawn values can contradict each other in one replication only; find that before any fit."""
    truth = works[0].experiment.truth
    if not all(source.constant for source in truth.sources()):
        for work in works[:1000]:
            truth.realise(generator(work.seed, work.replication, "population"))


def _check_power(setup: Setup, rows: pl.DataFrame) -> None:
    for index, target in enumerate(setup.plan.targets):
        estimators = set(rows.filter(term=target.term or "", level="cor")["estimator"])
        if target.power and estimators and "model" not in estimators:
            raise PlanError(
                ("targets", index, "term"),
                "Power needs this correlation inside the model. Add fit: {joint: true} for "
                "components and covariates, or fit: {correlated: all} within one model.",
            )
