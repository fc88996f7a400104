"""Forced choice of the signal among m alternatives."""

from collections.abc import Mapping, Set
from functools import cache

import numpy as np
from pydantic import Field
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Parameter, Rows
from bmmtools_cli.models.families.counts import edge_corrected, read_successes, share
from bmmtools_cli.models.families.evidence import DISTRIBUTIONS, SENSITIVITY, DistributionName
from bmmtools_cli.models.families.ranks import RankModel

MAX_M = 100


@cache
def _accuracy_curve(dist: str, m: int) -> tuple[np.ndarray, np.ndarray]:
    """Logit accuracy on a grid of d, where it lies within 1e-9 of neither 0 nor 1."""
    evidence, d = DISTRIBUTIONS[dist], np.linspace(-25, 25, 1001)
    u = np.arange(-30, 30, 0.1)
    noise, weight = evidence.quantile(special.expit(u)), 0.1 / (2 + 2 * np.cosh(u))
    accuracy = evidence.cdf(d[:, None] + noise) ** (m - 1) @ weight
    inside = np.abs(accuracy - 0.5) < 0.5 - 1e-9
    return special.logit(accuracy[inside]), d[inside]


class SdtMafc(RankModel):
    """A person picks the alternative with the strongest evidence, with no bias for a position.

    A file has rows of counts or, without n_trials, a row per trial. A factor or a column named m
    lets the number of alternatives vary. At perfect accuracy only the prior bounds d.
    """

    name = "sdt_mafc"
    title = "Signal detection with m-alternative forced choice"
    citation = "DeCarlo (2012), Journal of Mathematical Psychology 56, 196"
    max_m = MAX_M
    variants = ({}, {"dist": "logistic"}, {"dist": "gumbel_min"}, {"dist": "gumbel_max"})

    dist: DistributionName = "normal"
    """The distribution of evidence, in its standard form: only the normal has an SD of 1."""
    m: int | None = Field(None, ge=2, le=MAX_M)
    """The number of alternatives where no column or factor gives it; simulations assume 4."""

    def parameters(self) -> tuple[Parameter, ...]:
        return (SENSITIVITY,)

    def columns(self) -> tuple[Column, ...]:
        return (
            Column("m", "the number of alternatives", "input", optional=True),
            Column("n_trials", "trials in the row; 1 if left out", "input", optional=True),
            Column("response", "how many of them were correct", "response"),
        )

    def boundaries(self, m: int) -> tuple[int, ...]:
        return (1,)

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        return {"m": self.alternatives(rows), "response": self.draw_ranks(rng, eta, rows)[:, 0]}

    def read(self, rows: Rows) -> Rows:
        if "m" not in rows and self.m is None:
            raise InputError(
                "The data have no column m. State the number of alternatives, as in "
                "model: {name: sdt_mafc, m: 2}."
            )
        return rows | {"m": self.alternatives(rows)} | read_successes(rows, "correct choices")

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        counts = np.column_stack([rows["response"], rows["n_trials"] - rows["response"]])
        return {"m": self.alternatives(rows), "counts": counts}

    def closed_form(self, rows: Rows) -> dict[str, float]:
        """Accuracy inverted for each m, and averaged by the number of trials."""
        features, total = self.features(rows, set()), 0.0
        for m in np.unique(features["m"]):
            counts = features["counts"][features["m"] == m].sum(axis=0)
            correct, wrong = edge_corrected(counts)
            curve = _accuracy_curve(self.dist, int(m))
            total += counts.sum() * np.interp(np.log(correct / wrong), *curve)
        return {"d": share(total, features["counts"].sum())}

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {"accuracy": (0, 1)}

    def statistics(self, rows: Rows) -> dict[str, float]:
        return {"accuracy": share(rows["response"].sum(), rows["n_trials"].sum())}


MODEL = SdtMafc
