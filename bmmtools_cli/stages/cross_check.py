"""The `cross_check` stage: one fit beside an independent estimate from the same data."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bmmtools_cli.design.dataset import Dataset
from bmmtools_cli.design.factors import term_name
from bmmtools_cli.design.fit_spec import FitSpec
from bmmtools_cli.design.layout import Layout, lay_out
from bmmtools_cli.design.priors import prior_keys
from bmmtools_cli.design.real_data import read_data
from bmmtools_cli.design.reference_file import read_reference
from bmmtools_cli.design.terms import Terms
from bmmtools_cli.errors import InputError, PlanError, at_place, suggest
from bmmtools_cli.fit.posterior import REVISION
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.plan.validation import CLOSED_FORM, REFITS, CrossCheck
from bmmtools_cli.score.estimates import summarize_draws
from bmmtools_cli.simulate.from_state import unit_values
from bmmtools_cli.simulate.seeds import digest, generator
from bmmtools_cli.simulate.study import data_seed, simulate_study
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.fitting import Fitted, estimate_columns, failure_facts, fit_layout, frame
from bmmtools_cli.stages.schema import SCHEMAS
from bmmtools_cli.stages.setup import Setup, Stage
from bmmtools_cli.stages.statistics import (
    DEFAULT_SUBJECTS,
    conditions_of,
    describe_size,
    per_unit,
    sized_experiment,
)
from bmmtools_cli.stages.two_step import merged_facts

STAGE = "cross_check"
_REVISION = 1
_SCHEMA = SCHEMAS[STAGE]
_KEYS = ["term", "level", "id"]
_REFERENCE = {"estimate": "reference", "ci_low": "ref_low", "ci_high": "ref_high"}


@dataclass(frozen=True)
class Comparison:
    """`reference` is a second way of sampling, a file's rows or, with None, the closed form."""

    dataset: Dataset
    spec: FitSpec
    sampler: Sampler
    seed: str
    reference: Sampler | pl.DataFrame | None = None

    def layouts(self) -> list[Layout]:
        tasks: list[str | None] = [None] if self.spec.options.joint else [*self.spec.models]
        return [lay_out(self.dataset, self.spec, task) for task in tasks]

    def run(self) -> pl.DataFrame:
        return pl.concat(self._compare(layout) for layout in self.layouts())

    def record_failure(self, message: str) -> pl.DataFrame:
        return frame(_SCHEMA, failure_facts(message) | {"term": [""], "fit": ""})

    def _compare(self, layout: Layout) -> pl.DataFrame:
        fits = [fit_layout(layout, self.sampler, generator(self.seed, "sampler"))]
        if isinstance(self.reference, Sampler):
            fits.append(fit_layout(layout, self.reference, generator(self.seed, "reference")))
        for fitted in fits:
            if fitted.posterior is None:
                return self.record_failure(fitted.facts["error"])
        if self.reference is None:
            rows = _beside_closed_form(fits[0])
        else:
            theirs = self.reference
            if isinstance(theirs, Sampler):
                theirs = _estimates(fits[1]).select(*_KEYS, **{x: k for k, x in _REFERENCE.items()})
            ours = _estimates(fits[0]).drop(_REFERENCE.values())
            rows = ours.join(theirs, _KEYS, nulls_equal=True, maintain_order="left")
        facts = merged_facts(fits) | {"fit": layout.tasks[0].name * (len(layout.tasks) == 1)}
        return frame(_SCHEMA, rows.to_dict(as_series=False) | facts)


def _estimates(fitted: Fitted) -> pl.DataFrame:
    assert fitted.posterior
    return frame(_SCHEMA, estimate_columns(fitted.terms.all, fitted.posterior.sample))


def _beside_closed_form(fitted: Fitted) -> pl.DataFrame:
    """A formula sees one subject in one condition, so that is what is compared."""
    assert fitted.posterior
    dataset, parts = fitted.terms.layout.dataset, [pl.DataFrame(schema=_SCHEMA)]
    draws = unit_values(fitted.terms, fitted.posterior.state)
    for task in fitted.terms.layout.tasks:
        links = {each.name: each.link for each in task.model.parameters()}
        for name, values in per_unit(task.model.closed_form, task.data).items():
            for cell, units in conditions_of(dataset.factors, task.data):
                columns = {
                    "term": [term_name(task.stem(name), dataset.factors, cell)] * len(units),
                    "id": [dataset.ids[subject] for subject in task.data.unit_subject[units]],
                    "level": "subject",
                    "link": links[name],
                    "reference": np.where(np.isfinite(values[units]), values[units], np.nan),
                }
                own = summarize_draws(draws[task.name][name][:, units].T)
                parts.append(frame(_SCHEMA, columns | own))
    # What the fit holds fixed is no estimate.
    return pl.concat(parts).filter(pl.col("ci_high") > pl.col("ci_low"))


def schedule(setup: Setup) -> Stage:
    plan, section = setup.plan, setup.plan.cross_check
    assert section
    real = plan.data is not None and section.n_subjects is None
    base, source = _of_real_data(setup, section) if real else _of_simulated_data(setup, section)
    layouts, cells = base.layouts(), []
    revisions = [model.revision for model in base.spec.models.values()]
    inputs = [base.seed, base.dataset, base.spec.fingerprint(), revisions, _REVISION, REVISION]
    for name in dict.fromkeys(section.against):
        with at_place((STAGE, "against")):
            reference = _reference(setup, name, layouts, real)
        values = reference.rows() if isinstance(reference, pl.DataFrame) else None
        key = digest(inputs, base.sampler.fingerprint(), name, values)
        cells.append(Cell(STAGE, key, {"against": name}, 1, replace(base, reference=reference)))
    keys = {key for x in layouts for each in x.parameters for key in prior_keys(each.coded)}
    text = f"Cross-check on {source}, against {', '.join(section.against)}."
    return Stage(cells, [text], prior_keys=keys | {"cor"})


def _of_real_data(setup: Setup, section: CrossCheck) -> tuple[Comparison, str]:
    plan = setup.plan
    assert plan.data
    if section.n_trials:
        raise PlanError(
            (STAGE, "n_trials"),
            "This is for simulated data. Add n_subjects to simulate, or remove it to check `data`.",
        )
    data = read_data(plan, plan.data, setup.base_dir)
    seed = digest(plan.seed, STAGE, data.dataset)
    return Comparison(data.dataset, data.fit, plan.sampler, seed), plan.data.file


def _of_simulated_data(setup: Setup, section: CrossCheck) -> tuple[Comparison, str]:
    n_subjects = section.n_subjects or DEFAULT_SUBJECTS
    experiment, design = sized_experiment(setup, n_subjects, section.n_trials, (STAGE,))
    seed = data_seed(experiment, setup.plan.seed, STAGE)
    dataset = simulate_study(experiment, seed, 1).dataset
    work = Comparison(dataset, experiment.fit, setup.plan.sampler, seed)
    return work, f"simulated data of {describe_size(design)}"


def _reference(
    setup: Setup, name: str, layouts: list[Layout], real: bool
) -> Sampler | pl.DataFrame | None:
    sampler, section = setup.plan.sampler, setup.plan.cross_check
    assert section
    if name == CLOSED_FORM:
        if not any(
            task.roles[parameter].kind != "fixed"
            for layout in layouts
            for task in layout.tasks
            for parameter in per_unit(task.model.closed_form, task.data)
        ):
            raise InputError("The model has no closed-form estimator. Check against plain.")
        return None
    if name in REFITS:
        if (other := sampler.model_copy(update=REFITS[name])).model_dump() == sampler.model_dump():
            raise InputError(f"The fit itself is {name}, so that would check nothing.")
        return other
    if "." not in name:
        raise InputError(f"'{name}' is no reference. {suggest(name, [CLOSED_FORM, *REFITS])}")
    if not real:
        raise InputError(
            f"The estimates in {name} need the data that they came from. Name those under `data`, "
            "and leave out n_subjects here."
        )
    terms = [term for layout in layouts for term in Terms(layout).all]
    return read_reference(setup.base_dir / name, terms, section.scale)
