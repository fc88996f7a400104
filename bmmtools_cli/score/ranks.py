"""The rank of a truth among draws, and descriptions of many such ranks."""

from typing import Literal

import numpy as np
from scipy import special

from bmmtools_cli.score.uniformity import binomial_log_cdf

Shape = Literal["too high", "too low", "too narrow", "too wide"]

# Values this close differ by rounding alone, as on the diagonal of a correlation matrix.
_ROUNDING = 1e-12


def same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.isclose(first, second, rtol=_ROUNDING, atol=0)


def evenly_spaced(total: int, count: int) -> np.ndarray:
    return np.linspace(0, total - 1, min(count, total)).round().astype(int)


def rank_among(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`draws` is (quantity, draw). A truth takes a random place among the draws that equal it."""
    tied = same(draws, truth[:, None])
    below = (draws < truth[:, None]) & ~tied
    return below.sum(axis=1) + rng.integers(tied.sum(axis=1) + 1)


def shape_of(ranks: np.ndarray, max_rank: int) -> Shape:
    """How the posterior errs: by the ranks' mean or their variance, whichever is further off."""
    position = (ranks + 0.5) / (max_rank + 1)
    shift = (position.mean() - 1 / 2) * np.sqrt(12)
    spread = (position.var() - 1 / 12) * np.sqrt(180)
    if abs(shift) >= abs(spread):
        return "too low" if shift > 0 else "too high"
    return "too narrow" if spread > 0 else "too wide"


def central_coverage(ranks: np.ndarray, max_rank: int, width: float) -> dict[str, float]:
    """How often the central interval held the truth. `expected` is the width that ranks allow."""
    size = round((max_rank + 1) * width)
    first = round(max_rank / 2 - size / 2)
    covered = np.count_nonzero((ranks >= first) & (ranks < first + size))
    low, high = special.betaincinv(covered + 1, len(ranks) - covered + 1, [0.025, 0.975])
    return {
        "width": width,
        "expected": size / (max_rank + 1),
        "coverage": covered / len(ranks),
        "coverage_low": low,
        "coverage_high": high,
    }


def count_limits(n: int, chance: np.ndarray, inner: float) -> tuple[np.ndarray, np.ndarray]:
    """For bins of these chances, the limits of the inner share of their counts among n ranks."""
    cdf = np.exp(binomial_log_cdf(n, chance))
    return (cdf < (1 - inner) / 2).sum(axis=1), (cdf < (1 + inner) / 2).sum(axis=1)


def outside_inner(ranks: np.ndarray, max_rank: int, inner: float) -> tuple[float, float]:
    """The share of rank values whose count leaves `count_limits`, and its exact expectation."""
    n, chance = len(ranks), np.array([1 / (max_rank + 1)])
    [low], [high] = count_limits(n, chance, inner)
    counts = np.bincount(ranks, minlength=max_rank + 1)
    cdf = np.r_[0, np.exp(binomial_log_cdf(n, chance)[0])]
    return float(np.mean((counts < low) | (counts > high))), float(1 - cdf[high + 1] + cdf[low])
