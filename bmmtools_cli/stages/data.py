"""The `data` stage fits a user's file; its `sensitivity` stage does so under wider priors."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from bmmtools_cli.design.layout import Layout
from bmmtools_cli.design.priors import prior_keys
from bmmtools_cli.design.real_data import RealData, read_data
from bmmtools_cli.design.wider_priors import with_wider_priors
from bmmtools_cli.errors import at_place
from bmmtools_cli.fit.posterior import REVISION
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.simulate.seeds import digest, generator
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.description import describe_fit, model_label
from bmmtools_cli.stages.estimates import Fits, estimate_rows, fit_all, unfitted
from bmmtools_cli.stages.fit_details import cell_means, draw_columns, priors_in_force
from bmmtools_cli.stages.fitting import fit_layout
from bmmtools_cli.stages.predictions import Predictions
from bmmtools_cli.stages.schema import DETAIL_COLUMNS, SCHEMAS
from bmmtools_cli.stages.setup import Setup, Stage

STAGE = "data"
SENSITIVITY = "sensitivity"
# Raise it when a change alters what a cell stores.
_REVISION = 1


@dataclass(frozen=True)
class DataFit:
    data: RealData
    sampler: Sampler
    seed: str
    loo: bool = False
    widening: float | None = None

    def run(self) -> pl.DataFrame:
        rng, data = generator(self.seed, "sampler"), self.data
        return self._rows(
            fit_all(data.dataset, data.fit, lambda x: fit_layout(self._prior(x), self.sampler, rng))
        )

    def record_failure(self, message: str) -> pl.DataFrame:
        data, failed = self.data, unfitted(message)
        return self._rows(fit_all(data.dataset, data.fit, lambda x: failed(self._prior(x))))

    def _prior(self, layout: Layout) -> Layout:
        return with_wider_priors(layout, self.widening) if self.widening else layout

    def _rows(self, fits: Fits) -> pl.DataFrame:
        rows = estimate_rows(fits, generator(self.seed, "ml"), None)
        [fitted] = fits.main.values()
        terms, posterior = fitted.terms, fitted.posterior
        details: dict[str, Any] = {"priors": priors_in_force(terms)}
        if posterior and not self.widening:
            rows = rows.join(
                draw_columns(terms, posterior.state, posterior.sample.terms),
                on=["term", "level", "id", "estimator"],
                how="left",
                nulls_equal=True,
                maintain_order="left",
            )
            predictions = Predictions(terms, posterior.state, self.data.lines)
            details |= {
                "means": cell_means(terms, posterior.state),
                "fitted": predictions.fitted(generator(self.seed, "fitted")),
                "curve": predictions.curve(),
                "loo": predictions.loo(self.sampler.engine) if self.loo else None,
            }
        rows = rows.with_columns(
            pl.Series(name, [value], DETAIL_COLUMNS[name]).extend_constant(None, rows.height - 1)
            for name, value in details.items()
        )
        empty = pl.DataFrame(schema=SCHEMAS[SENSITIVITY if self.widening else STAGE])
        return pl.concat([empty, rows], how="diagonal")


def schedule(setup: Setup) -> Stage:
    plan = setup.plan
    assert plan.data
    data = read_data(plan, plan.data, setup.base_dir)
    # One fit goes into a paper, so it is held to the strict standard unless the plan says not.
    sampler = plan.sampler
    if "strict" not in sampler.model_fields_set:
        sampler = sampler.model_copy(update={"strict": True})
    seed = digest(plan.seed, STAGE, data.dataset)
    inputs = seed, data.fit.fingerprint(), sampler.fingerprint(), REVISION
    work = DataFit(data, sampler, seed, plan.data.loo)
    cells = [Cell(STAGE, digest(*inputs, _REVISION, work.loo, data.lines), {}, 1, work)]
    if factor := plan.data.sensitivity:
        wider = replace(work, widening=factor)
        cells.append(Cell(SENSITIVITY, digest(*inputs, _REVISION, factor), {}, 1, wider))
    [fitted] = fit_all(data.dataset, data.fit, unfitted("")).main.values()
    layout = fitted.terms.layout
    with at_place(("fit",)):
        fitted.terms.shifted_stems()  # a model refuses a fit that it could not report
    description = [
        f"Data: {plan.data.file}, {len(data.dataset.ids)} subjects, {len(data.lines):,} rows, "
        f"fitted with {model_label(data.fit.models[''])}.",
        *data.notes,
        *describe_fit(data.fit),
    ]
    return Stage(
        cells,
        description,
        {(term.name, term.level) for term in fitted.terms.population + fitted.terms.varying},
        {"cor", *(key for placed in layout.parameters for key in prior_keys(placed.coded))},
    )
