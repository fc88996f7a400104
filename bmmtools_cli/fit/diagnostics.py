"""Rank-normalised split R-hat and ESS (Vehtari et al., 2021) for many terms at once.

ArviZ goes term by term, which would take a third of a fit. The tests compare the two.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft, special

from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.score.estimates import sorted_quantile

TARGET_RHAT = 1.01
_BATCH_NUMBERS = 100_000


@dataclass(frozen=True)
class Diagnostics:
    """Per term. All three are NaN for a term that never moves."""

    rhat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray

    def failed_checks(self, n_divergent: int, sampler: Sampler) -> list[str]:
        """A missing diagnostic fails: a term that the sampler never moved is stuck."""
        passed = {
            "rhat": self.rhat.max() <= (TARGET_RHAT if sampler.strict else 1.05),
            "ess_bulk": self.ess_bulk.min() >= sampler.min_ess,
            "ess_tail": not sampler.strict or self.ess_tail.min() >= 400,
            "divergent": n_divergent <= (0 if sampler.strict else 10),
        }
        return [name for name, holds in passed.items() if not holds]

    def shortfall(self, sampler: Sampler) -> float:
        """By what factor the run must grow; at most 1 if it is long enough."""
        ess = sampler.min_ess / self.ess_bulk.min()
        tail = 400 / self.ess_tail.min() if sampler.strict else 0
        rhat = (self.rhat.max() - 1) / (sampler.max_rhat - 1)
        worst = np.max([ess, tail, rhat])
        return float(worst) if np.isfinite(worst) else math.inf


def diagnose(*draws: np.ndarray) -> Diagnostics:
    """Each array is (term, chain, draw)."""
    size = max(1, _BATCH_NUMBERS // draws[-1][0].size)
    parts = [_diagnose(x[start : start + size]) for x in draws for start in range(0, len(x), size)]
    return Diagnostics(*np.concatenate(parts, axis=1))


def _diagnose(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[2] // 2
    split = np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)
    ordered = np.sort(draws.reshape(len(draws), -1), axis=1)
    low, high = (sorted_quantile(ordered, p)[:, None, None] for p in (0.05, 0.95))
    middle = (ordered.shape[1] - 1) // 2
    median = ordered[:, [middle, -1 - middle]].mean(axis=1)[:, None, None]
    bulk, folded = _normal_scores(split), _normal_scores(np.abs(split - median))
    with np.errstate(all="ignore"):
        rhat = np.maximum(_rhat(bulk), _rhat(folded))
        result = np.array([rhat, _ess(bulk), np.minimum(_ess(split <= low), _ess(split <= high))])
    return np.where(ordered[:, 0] < ordered[:, -1], result, np.nan)


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    flat = draws.reshape(len(draws), -1)
    n = flat.shape[1]
    order = (np.argsort(flat, axis=1) + n * np.arange(len(flat))[:, None]).ravel()
    ordered = flat.ravel()[order]
    # Ties share their mean rank, which is a whole or a half number.
    twice_rank = np.tile(np.arange(0, 2 * n, 2), len(flat))
    tied = np.flatnonzero(ordered[1:] == ordered[:-1])
    tied = tied[tied % n != n - 1]
    first, last = tied[np.diff(tied, prepend=-2) > 1], tied[np.diff(tied, append=flat.size) > 1] + 1
    twice_rank[last] = first % n + last % n
    twice_rank[tied] = np.repeat(twice_rank[last], last - first)
    scores = np.empty(flat.size, np.float32)
    scores[order] = _scores_by_twice_rank(n)[twice_rank]
    return scores.reshape(draws.shape)


@lru_cache(maxsize=4)
def _scores_by_twice_rank(n: int) -> np.ndarray:
    return special.ndtri((np.arange(2 * n - 1) / 2 + 0.625) / (n + 0.25)).astype(np.float32)


def _rhat(chains: np.ndarray) -> np.ndarray:
    n = chains.shape[2]
    inside = chains.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt((n - 1) / n + chains.mean(axis=2).var(axis=1, ddof=1) / inside)


def _ess(chains: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence of autocorrelations."""
    chains = chains.astype(np.float32, copy=False)
    n, total = chains.shape[2], chains[0].size
    means = chains.mean(axis=2)
    length = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(chains - means[:, :, None], length)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :n] / n
    variance = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    rho = 1 - (covariance[:, :1] * n / (n - 1) - covariance) / variance
    rho[:, 0] = 1
    n_pairs = max((n - 4) // 2, 0) + 1
    even, pairs = rho[:, : 2 * n_pairs : 2], rho[:, : 2 * n_pairs].reshape(-1, n_pairs, 2).sum(2)
    counted = np.logical_and.accumulate(pairs > 0, axis=1)
    counted[:, -1] = False
    end = np.arange(len(rho)), counted.sum(axis=1)
    last = np.where(pairs[end] >= 0, even[end], np.maximum(even[end], 0))
    time = 2 * np.sum(np.minimum.accumulate(pairs, axis=1) * counted, axis=1) - 1 + last
    return np.where(variance[:, 0] > 0, total / np.maximum(time, 1 / np.log10(total)), np.nan)
