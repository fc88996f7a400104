"""Ranking one target among lures."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Parameter, Rows, refuse_rows
from bmmtools_cli.models.families.counts import (
    TOTAL,
    edge_corrected,
    read_counts,
    read_total,
    share,
    single_trials,
    whole_numbers,
)
from bmmtools_cli.models.families.evidence import SD_RATIO, SENSITIVITY
from bmmtools_cli.models.families.ranks import RankModel

MAX_M = 12


class SdtRanking(RankModel):
    """A person orders m items by their evidence; the data are the rank of the one target.

    Rank 1 is the strongest. A file has rows of counts, in which ranks beyond m are 0 or empty, or
    a row per trial with its rank. A factor or a column named m lets the number of items vary.
    With normal evidence and at least 3 items, sdratio can be freed.
    """

    name = "sdt_ranking"
    title = "Signal detection with ranked alternatives"
    citation = "Meyer-Grant et al. (2026), Psychological Review, doi:10.1037/rev0000615"
    max_m = MAX_M
    variants = ({}, {"dist": "normal"})

    dist: Literal["gumbel_min", "normal"] = "gumbel_min"
    """The distribution of evidence, in its standard form: only the normal has an SD of 1."""
    m: int | None = Field(None, ge=2, le=MAX_M)
    """The number of items where no column or factor gives it. Left out, it is the number of a
    row's counts, and simulations assume 4."""

    def parameters(self) -> tuple[Parameter, ...]:
        d = replace(SENSITIVITY, typical=1.0, typical_sd=0.3, centred=False)
        return (d, SD_RATIO) if self.dist == "normal" else (d,)

    def columns(self) -> tuple[Column, ...]:
        return (
            Column("m", "the number of items that are ranked", "input", optional=True),
            TOTAL,
            Column(
                "counts",
                "a column per rank of the target, from 1 up",
                "response",
                wide=True,
                missing_allowed=True,
                optional=True,
            ),
            Column("rank", "in place of counts: the rank on one trial", "response", optional=True),
        )

    def boundaries(self, m: int) -> tuple[int, ...]:
        return tuple(range(1, m))

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        return {"m": self.alternatives(rows), "counts": self.draw_ranks(rng, eta, rows)}

    def read(self, rows: Rows) -> Rows:
        is_stated = "m" in rows or self.m is not None
        if "counts" in rows:
            values = rows["counts"]
            m = self.alternatives(rows if is_stated else {"m": np.isfinite(values).sum(axis=1)})
            refuse_rows(m > values.shape[1], f"m exceeds the {values.shape[1]} columns of counts.")
            beyond = np.arange(values.shape[1]) >= m[:, None]
            counts = read_counts(np.where(beyond & np.isnan(values), 0, values), "a count")
            refuse_rows(beyond & (counts > 0), "a rank beyond m has a count.")
        elif "rank" in rows and is_stated:
            m, rank = self.alternatives(rows), whole_numbers(rows["rank"], "rank", low=1)
            refuse_rows(rank > m, "rank exceeds m.")
            counts = single_trials(rows, rank - 1, int(m.max()))
        else:
            raise InputError(
                "The data need counts, as in data: {columns: {counts: [rank1, rank2, ...]}}, or a "
                "column rank and the number of items, as in model: {name: sdt_ranking, m: 4}."
            )
        design = {name: x for name, x in rows.items() if name != "rank"}
        return design | {"m": m, "counts": counts, "n_trials": read_total(rows, counts)}

    def cautions(self, by: Mapping[str, tuple[str, ...]]) -> list[str]:
        if "sdratio" in by and (self.m == 2 or "m" in by["sdratio"]):
            return ["With 2 items sdratio has no effect, and the fit returns its prior there."]
        return []

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        return {"m": self.alternatives(rows), "counts": self.counts_of(rows, "counts")}

    def _lures_below_and_above(self, rows: Rows) -> np.ndarray:
        above = np.arange(rows["counts"].shape[1]) / (self.alternatives(rows)[:, None] - 1)
        return np.array([(rows["counts"] * part).sum() for part in (1 - above, above)])

    def closed_form(self, rows: Rows) -> dict[str, float]:
        below, above = edge_corrected(self._lures_below_and_above(rows))
        if self.dist == "normal":
            return {"d": float(np.sqrt(2) * special.ndtri(below / (below + above)))}
        return {"d": float(np.log(below / above))}

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {"share ranked first": (0, 1)}

    def statistics(self, rows: Rows) -> dict[str, float]:
        total = rows["counts"].sum()
        return {
            "share ranked first": share(rows["counts"][:, 0].sum(), total),
            "share of lures ranked below": share(self._lures_below_and_above(rows)[0], total),
        }


MODEL = SdtRanking
