"""What calibration does alike for hierarchical models and for users' Stan programs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bmmtools_cli.design.terms import Term
from bmmtools_cli.errors import PlanError
from bmmtools_cli.fit.posterior import REVISION
from bmmtools_cli.fit.sampling import Sample
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.plan.sbc import Sbc
from bmmtools_cli.score.ranks import rank_among, same
from bmmtools_cli.simulate.seeds import digest
from bmmtools_cli.stages.fitting import Facts, frame, sample_facts
from bmmtools_cli.stages.schema import SCHEMAS
from bmmtools_cli.stages.setup import Setup

STAGE = "sbc"
_MOST_REJECTIONS = 1000


@dataclass(frozen=True)
class Ranking:
    """The settings that all simulations of a plan share."""

    settings: Sbc
    sampler: Sampler

    @classmethod
    def of(cls, setup: Setup) -> Ranking:
        """Ranks need fewer draws than estimates do. What the plan itself sets stays."""
        settings, sampler = setup.plan.sbc, setup.plan.sampler
        assert settings
        wanted = max(2 * settings.rank_draws, 200)
        lighter = {"draws": max(4 * wanted // sampler.chains, 100), "max_rhat": 1.05}
        stated = sampler.model_dump(exclude_unset=True)
        chosen = ({} if sampler.strict else lighter) | stated
        chosen["min_ess"] = max(wanted, stated.get("min_ess", 0))
        chosen["draws"] = max(chosen.get("draws", sampler.draws), wanted // sampler.chains)
        return cls(settings, sampler.model_copy(update=chosen))

    def fingerprint(self) -> str:
        """Settings that only judge stored ranks are left out."""
        kept = {"levels", "ranked_subjects", "log_lik", "rank_draws"}
        sampler = self.sampler.fingerprint()
        return digest(self.settings.model_dump(include=kept), sampler, REVISION)

    def facts(self, sample: Sample) -> Facts:
        """A fit still counts where its effective draws are half as many as are ranked."""
        enough = self.sampler.model_copy(update={"min_ess": self.settings.rank_draws / 2})
        return sample_facts(sample, enough)


def draw_accepted[Drawn](
    draw: Callable[[], Drawn], rejected: Callable[[Drawn], bool]
) -> tuple[Drawn, int]:
    """Truth and data are drawn again together. Also gives the number of rejections."""
    for n_rejected in range(_MOST_REJECTIONS):
        if not rejected(drawn := draw()):
            return drawn, n_rejected
    raise PlanError(
        (STAGE, "reject"),
        f"{_MOST_REJECTIONS:,} data sets in a row were rejected. Loosen the rule, or choose "
        "priors that give such data.",
    )


def inert_rows(densities: np.ndarray) -> np.ndarray:
    """Which rows of (point, row) have one density at all points where it can be evaluated."""
    return (same(densities, densities[-1]) | np.isnan(densities)).all(axis=0)


def row_counts(
    densities: np.ndarray, weight: np.ndarray, censored: np.ndarray | bool = False
) -> Facts:
    """A log density that is always 0 marks an ignored row, unless the row is censored."""
    inert = inert_rows(densities)
    return {
        "n_rows": int(weight.sum()),
        "n_rows_constant": int(weight[inert].sum()),
        "n_rows_zero": int(weight[inert & (densities[-1] == 0) & np.logical_not(censored)].sum()),
    }


def rank_rows(
    terms: Sequence[Term], values: np.ndarray | None, facts: Facts, rng: np.random.Generator
) -> pl.DataFrame:
    """`values` is (term, 1 + draw) with the truth first, or None where the fit failed."""
    columns = {
        "term": [term.name for term in terms],
        "level": [term.level for term in terms],
        "id": [term.id for term in terms],
        "fit": "",
    }
    if values is not None:
        # A truth that the likelihood cannot evaluate is one that it holds impossible.
        truth = np.where(np.isnan(values[:, 0]), -np.inf, values[:, 0])
        ranks = rank_among(truth, values[:, 1:], rng)
        columns |= {"true_value": truth, "rank": ranks, "max_rank": values.shape[1] - 1}
    return frame(SCHEMAS[STAGE], columns | facts)
