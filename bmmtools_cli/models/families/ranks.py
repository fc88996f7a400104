"""Signal detection without a criterion: a forced choice is a ranking that keeps only rank 1."""

from collections.abc import Mapping, Set
from typing import ClassVar

import numpy as np

from bmmtools_cli.models.base import Rows, StanValue
from bmmtools_cli.models.families.counts import CountModel, whole_numbers
from bmmtools_cli.models.families.evidence import (
    DISTRIBUTIONS,
    signal_location,
    threshold_arguments,
)
from bmmtools_cli.models.families.rank_thresholds import rank_arguments

DEFAULT_M = 4


class RankModel(CountModel):
    """`features` gives m and counts, the best rank first."""

    likelihood = "ranks"
    stan_includes = ("counts", "positive_part", "evidence")
    max_m: ClassVar[int]

    # Each subclass describes these options, with its own limits and defaults.
    dist: str
    m: int | None

    def boundaries(self, m: int) -> tuple[int, ...]:
        """The ranks that end a category of the counts."""
        raise NotImplementedError

    def alternatives(self, rows: Rows) -> np.ndarray:
        stated = np.full(len(next(iter(rows.values()))), self.m or DEFAULT_M)
        return whole_numbers(rows.get("m", stated), "m", 2, self.max_m)

    def draw_ranks(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows
    ) -> np.ndarray:
        """Counts of each rank, from each trial's evidence and the number of lures above it."""
        evidence, m = DISTRIBUTIONS[self.dist], self.alternatives(rows)
        row = np.repeat(np.arange(len(m)), rows["n_trials"].astype(int))
        ratio = np.exp(eta.get("sdratio", np.zeros(len(m))))
        noise = evidence.quantile(rng.random(len(row)))
        target = signal_location(eta["d"], ratio)[row] + ratio[row] * noise
        stronger = rng.binomial(m[row] - 1, 1 - evidence.cdf(target))
        counts = np.bincount(row * m.max() + stronger, minlength=len(m) * m.max())
        return counts.reshape(len(m), -1)

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        ranks_by_m = {int(m): self.boundaries(int(m)) for m in np.unique(features["m"])}
        arguments, dist = rank_arguments(self.dist, ranks_by_m, "sdratio" in free)
        # A threshold falls as its rank rises, so the categories run from the worst rank up.
        counts = np.zeros_like(features["counts"])
        edges = np.zeros((len(unit), counts.shape[1] + 1), int)
        n_units, first = int(unit[-1]) + 1, 0
        for m, ranks in ranks_by_m.items():
            own, n = features["m"] == m, len(ranks)
            counts[own, : n + 1] = features["counts"][own, n::-1]
            edges[own, 1 : n + 1] = (first + np.arange(n)[::-1]) * n_units + unit[own, None] + 1
            first += n
        return arguments | threshold_arguments(dist, counts, edges)
