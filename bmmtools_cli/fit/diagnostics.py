"""Rank-normalised split R-hat and ESS (Vehtari et al., 2021) for many terms at once."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bmmtools_cli.fit import mixing
from bmmtools_cli.plan.sampler import Sampler

TARGET_RHAT = 1.01
_BATCH_NUMBERS = 500_000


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


def diagnose(draws: np.ndarray) -> Diagnostics:
    """`draws` is (term, chain, draw)."""
    size = max(1, _BATCH_NUMBERS // draws[0].size)
    parts = [_diagnose(draws[start : start + size]) for start in range(0, len(draws), size)]
    return Diagnostics(*np.concatenate(parts, axis=1))


def _diagnose(draws: np.ndarray) -> np.ndarray:
    # ArviZ ranks term by term, five times for these three figures, and would take most of a fit.
    low, median, high = np.quantile(draws, [0.05, 0.5, 0.95], axis=(1, 2), keepdims=True)
    half = draws.shape[2] // 2
    split = np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)
    bulk, folded = _normal_scores(split), _normal_scores(np.abs(split - median))
    with np.errstate(all="ignore"):
        rhat = mixing.rhat(np.stack([bulk, folded]))
        ess = mixing.ess(np.stack([bulk, split <= low, split <= high]))
    result = np.array([rhat.max(axis=0), ess[0], ess[1:].min(axis=0)])
    return np.where(np.ptp(draws, axis=(1, 2)) > 0, result, np.nan)


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    flat = draws.reshape(len(draws), -1)
    n = flat.shape[1]
    order = np.argsort(flat, axis=1) + n * np.arange(len(flat))[:, None]
    ordered = flat.ravel()[order]
    # Ties share their mean rank, which is a whole or a half number.
    starts = np.flatnonzero(np.diff(ordered, axis=1, prepend=-np.inf))
    lengths = np.diff(starts, append=flat.size)
    by_half_rank = special.ndtri((np.arange(2 * n - 1) / 2 + 0.625) / (n + 0.25))
    scores = np.empty(flat.size)
    scores[order.ravel()] = np.repeat(by_half_rank[2 * (starts % n) + lengths - 1], lengths)
    return scores.reshape(draws.shape)
