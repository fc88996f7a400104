"""From a plan to the cells of all its stages. Every mistake is found here, before any fit."""

from collections.abc import Callable
from pathlib import Path
from typing import get_args

from bmmtools_cli.design.factors import pair_name
from bmmtools_cli.design.priors import check_prior_keys
from bmmtools_cli.errors import InputError, PlanError, suggest
from bmmtools_cli.fit.engine import EngineName
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.plan.document import Document
from bmmtools_cli.plan.targets import check_targets
from bmmtools_cli.stages import (
    cross_check,
    data,
    model_recovery,
    posterior_check,
    prior_check,
    programs,
    recovery,
    sbc,
)
from bmmtools_cli.stages.cell import Schedule
from bmmtools_cli.stages.setup import Setup, Stage

# The plan's section for each stage, in running order.
STAGES: dict[str, Callable[[Setup], Stage]] = {
    "prior_check": prior_check.schedule,
    "data": data.schedule,
    "posterior_check": posterior_check.schedule,
    "cross_check": cross_check.schedule,
    "sbc": sbc.schedule,
    "grid": recovery.schedule,
    "model_recovery": model_recovery.schedule,
}


def read_setup(
    document: Document, base_dir: Path, *, engine: str | None = None, smoke: bool = False
) -> Setup:
    plan = document.validate(Plan)
    if engine is not None:
        if engine not in get_args(EngineName):
            raise InputError(f"Unknown engine '{engine}'. {suggest(engine, get_args(EngineName))}")
        plan = plan.model_copy(
            update={"sampler": plan.sampler.model_copy(update={"engine": engine})}
        )
    return Setup(_with_pairs_in_order(plan), base_dir, smoke)


def _with_pairs_in_order(plan: Plan) -> Plan:
    """`b ~ a` names the term `a ~ b`."""

    def ordered(term: str) -> str:
        return pair_name(*map(str.strip, term.split("~"))) if term.count("~") == 1 else term

    targets = tuple(x.model_copy(update={"term": x.term and ordered(x.term)}) for x in plan.targets)
    keyed = {
        name: {ordered(term): value for term, value in getattr(plan, name).items()}
        for name in ("precision", "null_values")
    }
    return plan.model_copy(update={"targets": targets, **keyed})


def schedule_plan(
    document: Document, base_dir: Path, *, engine: str | None = None, smoke: bool = False
) -> Schedule:
    setup = read_setup(document, base_dir, engine=engine, smoke=smoke)
    plan = setup.plan
    builders = programs.stages_for(plan) if programs.is_program(plan) else STAGES
    try:
        stages = [build(setup) for key, build in builders.items() if getattr(plan, key) is not None]
    except MemoryError:
        raise PlanError((), "A data set does not fit in memory. Use a smaller design.") from None
    if not stages:
        raise PlanError(
            (),
            f"There is nothing to run. Add one of {', '.join(STAGES)}; for a recovery study, "
            "grid: {n_subjects: [20, 50], n_trials: [30, 100]}.",
        )
    terms = {term for stage in stages for term in stage.terms}
    if not smoke:  # which leaves out designs that may have further terms
        prior_keys = sorted(key for stage in stages for key in stage.prior_keys)
        check_prior_keys(plan.priors, prior_keys)
        if plan.validation and not programs.is_program(plan):
            check_prior_keys(plan.validation.reasons, prior_keys, ("validation", "reasons"))
        check_targets(plan.targets, plan.precision, terms)
        _check_null_values(plan, terms)
    return Schedule(
        [cell for stage in stages for cell in stage.cells],
        plan.model_dump(mode="json"),
        list(dict.fromkeys(line for stage in stages for line in stage.description)),
        {stage.cells[0].stage: stage.priors for stage in stages if stage.priors},
    )


def _check_null_values(plan: Plan, terms: set[tuple[str, str]]) -> None:
    tested = sorted(name for name, level in terms if level in ("population", "effect", "cor"))
    for name in plan.null_values.keys() - set(tested):
        raise PlanError(
            ("null_values", name), f"There is no term '{name}'. {suggest(name, tested)}"
        )
