"""The gamma test of uniform ranks and its exact simultaneous band (Säilynoja et al., 2022)."""

from bisect import bisect_right
from functools import lru_cache

import numpy as np
from scipy import special


def counts_below(ranks: np.ndarray, max_rank: int) -> np.ndarray:
    """How many ranks lie below 0, 1, ..., max_rank + 1."""
    return np.r_[0, np.cumsum(np.bincount(ranks, minlength=max_rank + 1))]


def binomial_log_cdf(n: int, chance: np.ndarray) -> np.ndarray:
    """(chance, count from 0 to n)"""
    k, p = np.arange(n + 1), chance[:, None]
    ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
    return np.logaddexp.accumulate(ways + special.xlogy(k, p) + special.xlog1py(n - k, -p), axis=1)


@lru_cache(maxsize=4)
def _log_tails(n: int, max_rank: int) -> np.ndarray:
    """(j, count): log of twice the smaller tail chance that `count` of n ranks lie below j."""
    lower = binomial_log_cdf(n, np.linspace(0, 1, max_rank + 2))
    return np.log(2) + np.minimum(lower, lower[::-1, ::-1])


def log_gamma(ranks: np.ndarray, max_rank: int) -> float:
    counts = counts_below(ranks, max_rank)
    return float(_log_tails(len(ranks), max_rank)[np.arange(len(counts)), counts].min())


def band(n: int, max_rank: int, log_threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The inclusive limits that `counts_below` keeps to if gamma reaches the threshold."""
    inside = _log_tails(n, max_rank) >= log_threshold
    return inside.argmax(axis=1), n - inside[:, ::-1].argmax(axis=1)


def band_coverage(n: int, max_rank: int, log_threshold: float) -> float:
    """The exact chance that uniform ranks stay inside the band."""
    # Uniform counts are independent Poisson counts given their total, so a step is a convolution.
    k, rate = np.arange(n + 1), n / (max_rank + 1)
    step = np.trim_zeros(np.exp(special.xlogy(k, rate) - rate - special.gammaln(k + 1)), "b")
    mass = (k == 0).astype(float)
    for inside in _log_tails(n, max_rank)[1:] >= log_threshold:
        mass = np.convolve(mass, step)[: n + 1] * inside
    return float(mass[n] / np.exp(special.xlogy(n, n) - n - special.gammaln(n + 1)))


@lru_cache(maxsize=256)
def log_threshold(n: int, max_rank: int, alpha: float) -> float:
    """The highest value that uniform ranks fall short of with a chance of at most alpha."""
    values = np.unique(_log_tails(n, max_rank))
    first_too_high = bisect_right(values, alpha, key=lambda x: 1 - band_coverage(n, max_rank, x))
    return float(values[first_too_high - 1])


def p_value(ranks: np.ndarray, max_rank: int) -> float:
    """The chance of so low a gamma under uniform ranks, to about ten decimals."""
    just_above = np.nextafter(log_gamma(ranks, max_rank), np.inf)
    return max(round(1 - band_coverage(len(ranks), max_rank, just_above), 10), 0.0)
