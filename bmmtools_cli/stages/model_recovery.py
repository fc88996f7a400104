"""The `model_recovery` stage: simulate under each candidate, fit them all, and cross-validate."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from bmmtools_cli.design.experiment import Experiment, resolve_experiment
from bmmtools_cli.design.layout import Layout, lay_out
from bmmtools_cli.design.priors import check_prior_keys, prior_keys
from bmmtools_cli.errors import InputError, PlanError
from bmmtools_cli.fit.cross_validation import cross_validate
from bmmtools_cli.fit.posterior import REVISION
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.plan.grid import Design, list_designs
from bmmtools_cli.plan.model_recovery import Candidate
from bmmtools_cli.plan.models import as_mapping
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.plan.validation_messages import explain
from bmmtools_cli.score.loo import pareto_k_limit, total_with_se
from bmmtools_cli.simulate.seeds import digest, generator
from bmmtools_cli.simulate.study import data_seed, simulate_study
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.description import describe_experiments
from bmmtools_cli.stages.fitting import (
    Fitted,
    checked_likelihoods,
    failure_facts,
    fit_layout,
    frame,
    likelihoods_of,
)
from bmmtools_cli.stages.recovery import MAX_CELLS
from bmmtools_cli.stages.schema import SCHEMAS
from bmmtools_cli.stages.setup import Setup, Stage
from bmmtools_cli.stages.statistics import DEFAULT_TRIALS, default_trials

STAGE = "model_recovery"
_REVISION = 1
_SMOKE = 2
_LOO_DRAWS = 1000
_SHARED = ("seed", "conditions", "covariates", "subjects")
_OF_THE_PLANS_MODEL = ("truth", "correlations", "loadings", "fit", "priors", "effects")


@dataclass(frozen=True)
class Contest:
    """One data set of one candidate, and every candidate's fit to it."""

    candidates: dict[str, Experiment]
    generated: str
    sampler: Sampler
    seed: str
    replication: int

    def layout(self, name: str) -> Layout:
        """The responses are the same for all; inputs that only `name` has are added to them."""
        source, spec = self.candidates[self.generated], self.candidates[name].fit
        source = replace(source, tasks=(replace(source.tasks[0], fitted=spec.models[""]),))
        dataset = simulate_study(source, self.seed, self.replication).dataset
        if name != self.generated:
            spec = replace(spec, well_specified=frozenset())
        return lay_out(dataset, spec, "")

    def layouts(self) -> dict[str, Layout]:
        layouts = {name: self.layout(name) for name in self.candidates}
        first, *others = layouts
        for name in others:
            if _observations(layouts[name]) != _observations(layouts[first]):
                raise PlanError(
                    (STAGE, "candidates"),
                    f"{first} and {name} give densities to different observations, so LOO cannot "
                    "compare them. They need the same responses, summarised and censored alike.",
                )
        return layouts

    def run(self) -> pl.DataFrame:
        rows = {}
        pointwise: dict[str, np.ndarray] = {}
        for name, layout in self.layouts().items():
            rng = generator(self.seed, self.replication, name)
            fitted = fit_layout(layout, self.sampler, rng)
            rows[name] = fitted.facts
            if fitted.posterior:
                elpd, rows[name] = self._cross_validated(fitted)
                pointwise |= {name: elpd} if rows[name]["status"] == "ok" else {}
        if len(pointwise) == len(rows):
            best = max(pointwise.values(), key=np.sum)
            for name, elpd in pointwise.items():
                rows[name]["elpd_diff"], rows[name]["elpd_diff_se"] = total_with_se(elpd - best)
        return self._frame(rows)

    def _cross_validated(self, fitted: Fitted) -> tuple[np.ndarray, dict[str, Any]]:
        assert fitted.posterior
        layout, subject = fitted.terms.layout, fitted.posterior.state.subject
        [likelihood] = likelihoods_of(layout)
        eta = layout.hierarchy.eta(subject[:: max(1, len(subject) // _LOO_DRAWS)])
        eta = eta.reshape(len(eta), *likelihood.eta_shape[::-1])
        loo = cross_validate(likelihood, eta, self.sampler.engine)
        if not np.isfinite(loo["elpd_loo"]).all():
            return loo["elpd_loo"], fitted.facts | failure_facts("Some row's elpd is not finite.")
        return loo["elpd_loo"], fitted.facts | {
            "elpd_loo": loo["elpd_loo"].sum(),
            "p_loo": loo["p_loo"].sum(),
            "share_high_k": np.mean(loo["pareto_k"] > pareto_k_limit(len(eta))),
        }

    def record_failure(self, message: str) -> pl.DataFrame:
        return self._frame(dict.fromkeys(self.candidates, failure_facts(message)))

    def _frame(self, rows: dict[str, dict[str, Any]]) -> pl.DataFrame:
        return pl.concat(
            frame(SCHEMAS[STAGE], row | {"term": [self.generated], "fit": name})
            for name, row in rows.items()
        )


def _observations(layout: Layout) -> Any:
    [task] = layout.tasks
    model, rows = task.model, task.data.rows
    names = {each.name for each in model.columns() if each.role == "response"}
    pooled = model.pooled(rows, task.data.unit)[1]
    return names, len(pooled), np.flatnonzero(model.point_masses(rows)).tolist()


@contextmanager
def _blaming(name: str, candidate: Candidate) -> Iterator[None]:
    """Move a mistake in a section that the candidate gives from the plan's top to its own line."""
    try:
        yield
    except PlanError as error:
        if error.path and getattr(candidate, str(error.path[0]), None) is not None:
            raise PlanError((STAGE, "candidates", name, *error.path), error.message) from None
        raise


def _plan_of(plan: Plan, candidate: Candidate) -> Plan:
    assert plan.model
    own = candidate.model is None or as_mapping(candidate.model) == as_mapping(plan.model)
    kept = {"model", "trials", *_SHARED, *_OF_THE_PLANS_MODEL * own}
    data = plan.model_dump(exclude_unset=True, include=kept)
    data |= candidate.model_dump(exclude_none=True)
    try:
        result = Plan.model_validate(data)
    except ValidationError as error:
        raise explain(error, data, Plan)[0] from None
    if result.fit.model or result.fit.joint:
        message = "A candidate is fitted alone, with its own model. Remove `model` and `joint`."
        raise PlanError(("fit",), message)
    return result


def schedule(setup: Setup) -> Stage:
    plan, section = setup.plan, setup.plan.model_recovery
    assert section
    if plan.model is None:
        raise PlanError((STAGE,), "Models are compared on one task. Replace `components`.")
    plans, lengths = {}, []
    for name, candidate in section.candidates.items():
        with _blaming(name, candidate):
            plans[name] = _plan_of(plan, candidate)
            lengths.append(default_trials(plans[name], setup))
    trials = section.n_trials or (DEFAULT_TRIALS if any(lengths) else None)
    axes = {"n_subjects": section.n_subjects} | ({"n_trials": trials} if trials else {})
    designs, count = list_designs(axes, (STAGE,)), section.replications
    if len(designs) * len(plans) * count > MAX_CELLS:
        raise PlanError((STAGE, "replications"), f"The limit is {MAX_CELLS:,} cells.")
    if setup.smoke:
        designs, count = designs[:_SMOKE], min(count, _SMOKE)
    contests = [(design, x) for design in designs for x in _contests(setup, plans, design)]
    keys = _check_candidates(setup, [contest for _, contest in contests[: len(plans)]])
    settings = [_settings(contest) for _, contest in contests]
    cells = [
        Cell(STAGE, digest(key, number), design, number, replace(contest, replication=number))
        for number in range(1, count + 1)
        for (design, contest), key in zip(contests, settings, strict=True)
    ]
    description = [
        f"Candidate {name}. {' '.join(describe_experiments([experiment]))}"
        for name, experiment in contests[0][1].candidates.items()
    ]
    return Stage(cells, description, {(name, "model") for name in plans}, keys)


def _contests(setup: Setup, plans: dict[str, Plan], design: Design) -> list[Contest]:
    assert setup.plan.model_recovery
    experiments = {}
    for name, candidate in setup.plan.model_recovery.candidates.items():
        with _blaming(name, candidate):
            experiments[name] = resolve_experiment(plans[name], setup.base_dir, design, (STAGE,))
    return [
        Contest(experiments, name, setup.plan.sampler, data_seed(x, setup.plan.seed, STAGE), 1)
        for name, x in experiments.items()
    ]


def _settings(contest: Contest) -> str:
    return digest(
        [contest.seed, contest.generated, _REVISION, REVISION],
        contest.candidates[contest.generated].generating_values(with_covariates=True),
        [[name, each.fit.fingerprint()] for name, each in contest.candidates.items()],
        contest.sampler.fingerprint(),
    )


def _check_candidates(setup: Setup, contests: list[Contest]) -> set[str]:
    """Returns the keys that the priors of the plan's own model may have."""
    assert setup.plan.model_recovery
    inherited: set[str] = set()
    seen: dict[str, str] = {}
    for contest in contests:
        name = contest.generated
        candidate = setup.plan.model_recovery.candidates[name]
        with _blaming(name, candidate):
            layout = contest.layout(name)
            keys = {"cor", *(key for x in layout.parameters for key in prior_keys(x.coded))}
            check_prior_keys(candidate.priors or {}, sorted(keys))
        checked_likelihoods(layout, contest.sampler)
        inherited |= keys if layout.spec.priors == setup.plan.priors else set()
        fit = replace(layout.spec, well_specified=frozenset(), effects={}).fingerprint()
        if (twin := seen.setdefault(digest(fit), name)) != name:
            message = f"This is fitted just as {twin} is. Give it another model, fit or priors."
            raise PlanError((STAGE, "candidates", name), message)
        if (twin := seen.setdefault(contest.seed, name)) != name:
            message = f"This generates the same data as {twin}. Give it another model or truth."
            raise PlanError((STAGE, "candidates", name), message)
    for contest in contests:
        try:
            contest.layouts()
        except InputError as error:
            raise PlanError((STAGE, "candidates"), getattr(error, "message", str(error))) from None
    return inherited
