"""Signal detection: the distributions of evidence, and counts of it between thresholds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from bmmtools_cli.models.base import Parameter, Priors, StanValue
from bmmtools_cli.models.families.counts import count_arguments, log_coefficients

DistributionName = Literal["normal", "logistic", "gumbel_min", "gumbel_max"]
Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Distribution:
    # As in stan/likelihoods/evidence.stan.
    code: int
    cdf: Function
    quantile: Function


def _exp(x: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(x, 700))


DISTRIBUTIONS = {
    "normal": Distribution(1, special.ndtr, special.ndtri),
    "logistic": Distribution(2, special.expit, special.logit),
    "gumbel_min": Distribution(3, lambda x: -np.expm1(-_exp(x)), lambda p: np.log(-np.log1p(-p))),
    "gumbel_max": Distribution(4, lambda x: np.exp(-_exp(-x)), lambda p: -np.log(-np.log(p))),
}

SENSITIVITY = Parameter(
    "d",
    "sensitivity: d', or d_a if sdratio is not 1",
    "identity",
    Priors("normal(1, 1)", "normal(0, 0.5)", "exponential(1)"),
    Priors("normal(1.2, 0.5)", "normal(0, 0.3)", "normal(0, 0.5)"),
    typical=1.5,
    typical_sd=0.6,
    centred=True,
)

SD_RATIO = Parameter(
    "sdratio",
    "scale of signal evidence over that of noise",
    "log",
    Priors("normal(0, 0.3)", "normal(0, 0.3)", "exponential(2)"),
    Priors("normal(0, 0.3)", "normal(0, 0.15)", "normal(0, 0.2)"),
    typical=0,
    typical_sd=0,
    kind="fixed",
)


def signal_location(d: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    return d * np.sqrt((1 + ratio**2) / 2)


def threshold_arguments(dist: str, counts: np.ndarray, edges: np.ndarray) -> dict[str, StanValue]:
    """For `evidence_masses` and `counts_log_density`; only masses with a count are computed.

    Count k of a row lies between `edges[k]` and `edges[k + 1]`, which are places in Stan's vector
    of thresholds, counted from 1. The outer edges, and any after them, are 0.
    """
    low, high = edges[:, :-1], edges[:, 1:]
    kind = np.select([low == 0, high == 0], [0, 1], 2)
    needed = counts > 0
    # Stan takes both tails to be there.
    needed[0] |= (low[0] == 0) != (high[0] == 0)
    masses, place = np.unique(
        np.column_stack([kind[needed], low[needed], high[needed]]), axis=0, return_inverse=True
    )
    slot = np.zeros(counts.shape, int)
    slot[needed] = place.ravel()
    below, above, between = (masses[masses[:, 0] == each] for each in range(3))
    return {
        "dist": DISTRIBUTIONS[dist].code,
        "below": below[:, 2],
        "above": above[:, 1],
        "low": between[:, 1],
        "high": between[:, 2],
        **count_arguments(counts, slot, log_coefficients(counts)),
    }
