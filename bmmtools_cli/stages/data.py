"""The `data` stage: fit a user's file and keep the draws."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bmmtools_cli.design.priors import prior_keys
from bmmtools_cli.design.real_data import RealData, read_data
from bmmtools_cli.fit.posterior import REVISION
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.simulate.seeds import digest, generator
from bmmtools_cli.stages.cell import Cell
from bmmtools_cli.stages.description import describe_fit, model_label
from bmmtools_cli.stages.estimates import Fits, estimate_rows, fit_all, unfitted
from bmmtools_cli.stages.fitting import fit_layout
from bmmtools_cli.stages.schema import SCHEMAS
from bmmtools_cli.stages.setup import Setup, Stage

STAGE = "data"


@dataclass(frozen=True)
class DataFit:
    data: RealData
    sampler: Sampler
    seed: str

    def run(self) -> pl.DataFrame:
        rng = generator(self.seed, "sampler")
        data = self.data
        return self._rows(
            fit_all(data.dataset, data.fit, lambda x: fit_layout(x, self.sampler, rng))
        )

    def record_failure(self, message: str) -> pl.DataFrame:
        return self._rows(fit_all(self.data.dataset, self.data.fit, unfitted(message)))

    def _rows(self, fits: Fits) -> pl.DataFrame:
        rows = estimate_rows(fits, generator(self.seed, "ml"), None)
        [fitted] = fits.main.values()
        sampled = fitted.posterior.sample.terms if fitted.posterior else np.empty(0)
        draws = {
            (x.name, x.level, x.id): row for x, row in zip(fitted.terms.all, sampled, strict=False)
        }
        keys = rows.select("term", "level", "id", "estimator").iter_rows()
        column = [draws.get(key[:3]) if key[3] in ("bayes", "model") else None for key in keys]
        return rows.with_columns(pl.Series("draws", column, SCHEMAS[STAGE]["draws"]))


def schedule(setup: Setup) -> Stage:
    plan = setup.plan
    assert plan.data
    data = read_data(plan, plan.data, setup.base_dir)
    seed = digest(plan.seed, STAGE, data.dataset)
    work = DataFit(data, plan.sampler, seed)
    key = digest(
        seed, data.fit.fingerprint(), plan.sampler.model_dump(exclude_defaults=True), REVISION
    )
    [fitted] = fit_all(data.dataset, data.fit, unfitted("")).main.values()
    layout = fitted.terms.layout
    description = [
        f"Data: {plan.data.file}, {len(data.dataset.ids)} subjects, {len(data.lines):,} rows, "
        f"fitted with {model_label(data.fit.models[''])}.",
        *data.notes,
        *describe_fit(data.fit),
    ]
    return Stage(
        [Cell(STAGE, key, {}, 1, work)],
        description,
        {(term.name, term.level) for term in fitted.terms.population + fitted.terms.varying},
        {"cor", *(key for placed in layout.parameters for key in prior_keys(placed.coded))},
    )
