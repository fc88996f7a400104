"""The `grid` and `sbc` stages of a plan whose model is a user's whole Stan program."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bmmtools_cli.errors import InputError, PlanError, PlanPath, at_place, suggest
from bmmtools_cli.fit.engine import FitError
from bmmtools_cli.fit.plain import PlainFit, matching
from bmmtools_cli.fit.posterior import REVISION
from bmmtools_cli.models.stan_program import StanProgram
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.plan.grid import Design, list_designs
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.score.calibration import LOG_LIK
from bmmtools_cli.simulate.seeds import digest
from bmmtools_cli.stages import ranking, recovery
from bmmtools_cli.stages.cell import Cell, Work
from bmmtools_cli.stages.program_study import (
    ProgramCalibration,
    ProgramRecovery,
    ProgramStudy,
    Simulated,
)
from bmmtools_cli.stages.setup import Setup, Stage

_FILES = ("stan", "simulator")
_SECTIONS = {
    *["seed", "model", "grid", "replications", "sbc", "sampler", "cluster", "benchmark"],
    *["precision", "targets", "null_values", "validation"],
}
_HIERARCHICAL_ONLY = ("posterior", "levels", "ranked_subjects", "reject")
# One data set may be beyond the sampler by chance; this many in a row mean a mistake.
_TRIES = 3


def is_program(plan: Plan) -> bool:
    return isinstance(plan.model, dict) and not plan.model.keys().isdisjoint(_FILES)


def stages_for(plan: Plan) -> dict[str, Callable[[Setup], Stage]]:
    """By section, in running order. Refuses whatever else the plan would have ignored."""
    assert isinstance(plan.model, dict)
    for key in sorted(plan.model.keys() - set(_FILES)):
        raise PlanError(("model", key), f"unknown key '{key}'. {suggest(key, _FILES)}")
    if not all(isinstance(plan.model.get(key), str) for key in _FILES):
        raise PlanError(("model",), "Name both files: {stan: FILE.stan, simulator: FILE.py}.")
    unused: list[PlanPath] = [(x,) for x in sorted(plan.model_fields_set - _SECTIONS)]
    if plan.sbc:
        unused += [("sbc", x) for x in _HIERARCHICAL_ONLY if x in plan.sbc.model_fields_set]
    for path in unused:
        raise PlanError(
            path,
            "This is for hierarchical models. A whole Stan program has its priors in its own "
            "text, and its truths and any reject(data) in its simulator.",
        )
    return {"sbc": _schedule_sbc, "grid": _schedule_recovery}


def _read(setup: Setup) -> StanProgram:
    files = setup.plan.model
    assert isinstance(files, dict)
    with at_place(("model",)):
        return StanProgram.read(*(setup.base_dir / files[key] for key in _FILES))


@dataclass(frozen=True)
class _Trial:
    """A design tried out before any fit."""

    study: ProgramStudy
    simulated: Simulated
    variables: dict[str, np.ndarray]

    @property
    def without_truth(self) -> list[str]:
        declared = self.study.program.parameters
        return [x for x in declared if x in self.variables and x not in self.simulated.truth]


def _try_design(program: StanProgram, design: Design, seed: str, sampler: Sampler) -> _Trial:
    with at_place(("model",)):
        for number in range(1, _TRIES + 1):
            study = ProgramStudy(program, design, seed, number, "")
            simulated = study.simulate()
            try:
                variables = PlainFit(program, simulated.data, sampler).one_draw(number)
            except FitError as error:
                refusal = error
            else:
                _check_simulator(study, simulated, variables)
                study = replace(study, first_term=simulated.terms()[0].name)
                return _Trial(study, simulated, variables)
        raise InputError(
            f"{program.stan.path} cannot run on the data that simulate returns "
            f"({program.place('simulate')}): {refusal}"
        )


def _check_simulator(
    study: ProgramStudy, simulated: Simulated, variables: dict[str, np.ndarray]
) -> None:
    program, again = study.program, study.simulate()
    matching(program, simulated.truth, variables)
    if LOG_LIK in simulated.quantities(simulated.truth):
        raise InputError(
            f"{program.python.path}: {LOG_LIK} is no truth and no derived quantity. Define the "
            f"function {LOG_LIK}(values, data) instead."
        )
    if digest(simulated.truth, simulated.data) != digest(again.truth, again.data):
        raise InputError(
            f"{program.place('simulate')}: the same seed gave other values, so no result could be "
            "repeated. Take every random number from `rng`."
        )


def _trials(setup: Setup, designs: list[Design], stage: str, sampler: Sampler) -> list[_Trial]:
    program = _read(setup)
    return [_try_design(program, x, digest(setup.plan.seed, stage, x), sampler) for x in designs]


def _stage(
    stage: str,
    trials: list[_Trial],
    numbers: range,
    settings: object,
    work: Callable[[ProgramStudy], Work],
) -> Stage:
    program = trials[0].study.program
    files = [program.stan.checksum, program.python.checksum]
    cells = [
        Cell(stage, digest(x.seed, files, settings, n), x.design, n, work(replace(x, number=n)))
        for n in numbers
        for x in (trial.study for trial in trials)
    ]
    description = [f"Model: {program.stan.path.name}, simulated by {program.python.path.name}."]
    if names := dict.fromkeys(name for trial in trials for name in trial.without_truth):
        description.append(f"Not checked, for want of a truth: {', '.join(names)}.")
    terms = {(term.name, term.level) for trial in trials for term in trial.simulated.terms()}
    return Stage(cells, description, terms if stage == recovery.STAGE else set())


def _schedule_recovery(setup: Setup) -> Stage:
    designs, numbers = recovery.planned_designs(setup)
    sampler = setup.plan.sampler
    trials = _trials(setup, designs, recovery.STAGE, sampler)
    settings = [sampler.fingerprint(), REVISION]
    return _stage(recovery.STAGE, trials, numbers, settings, lambda x: ProgramRecovery(x, sampler))


def _schedule_sbc(setup: Setup) -> Stage:
    rules = ranking.Ranking.of(setup)
    settings = rules.settings
    sizes = settings.model_dump(include={"n_subjects", "n_trials"}, exclude_unset=True)
    if settings.grid is None and not sizes and setup.plan.grid is not None:
        designs = list_designs(setup.plan.grid)
    else:
        designs = [sizes | x for x in list_designs(settings.grid or {}, (ranking.STAGE, "grid"))]
    designs, numbers = recovery.within_limits(setup, designs, settings.simulations, ("sbc",))
    trials = _trials(setup, designs, ranking.STAGE, rules.sampler)
    ranked = settings.log_lik and _has_log_lik(trials)
    return _stage(
        ranking.STAGE,
        trials,
        numbers,
        rules.fingerprint(),
        lambda study: ProgramCalibration(study, rules, ranked),
    )


def _has_log_lik(trials: list[_Trial]) -> bool:
    program = trials[0].study.program
    if program.defines(LOG_LIK):
        return True
    if not any(LOG_LIK in trial.variables for trial in trials):
        return False
    for name in (name for trial in trials for name in trial.without_truth):
        raise PlanError(
            ("model",),
            f"{program.stan.path}, line {program.parameters[name]}: the program's {LOG_LIK} cannot "
            f"be computed at the truth without a true '{name}'. Return one from simulate "
            f"({program.place('simulate')}), or define {LOG_LIK}(values, data) there.",
        )
    return True
