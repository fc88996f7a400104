"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari et al., 2017)."""

import math

import numpy as np
from scipy import special
lazy from arviz_stats.base import array_stats


def pointwise_loo(log_lik: np.ndarray) -> dict[str, np.ndarray]:
    """`elpd_loo`, `p_loo` and `pareto_k` of each row of `log_lik[row, draw]`.

    Where a row's largest weights are all equal there is no tail to fit or to smooth: k is NaN.
    """
    log_weights, pareto_k = -log_lik, np.full(len(log_lik), np.nan)
    ordered = np.sort(log_lik, axis=1)
    has_tail = ordered[:, math.isqrt(log_lik.shape[1]) // 2 + 3] - ordered[:, 0] > 1e-12
    if has_tail.any():
        with np.errstate(all="ignore"):
            log_weights[has_tail], pareto_k[has_tail] = array_stats.psislw(log_lik[has_tail])
    # A fit that overflows has met a tail as heavy as can be.
    lost = has_tail & np.isnan(pareto_k + log_weights.max(axis=1))
    log_weights[lost], pareto_k[lost] = -log_lik[lost], np.inf
    elpd = special.logsumexp(log_weights + log_lik, axis=1) - special.logsumexp(log_weights, axis=1)
    in_sample = special.logsumexp(log_lik, axis=1) - math.log(log_lik.shape[1])
    return {"elpd_loo": elpd, "p_loo": in_sample - elpd, "pareto_k": pareto_k}


def total_with_se(pointwise: np.ndarray) -> tuple[float, float]:
    """A sum over rows and its standard error, which is NaN for a single row."""
    variance = np.var(pointwise, ddof=1) if len(pointwise) > 1 else math.nan
    return float(pointwise.sum()), math.sqrt(len(pointwise) * variance)


def pareto_k_limit(n_draws: int) -> float:
    """Above it a row's estimate is unreliable (Vehtari et al., 2024)."""
    return min(1 - 1 / math.log10(n_draws), 0.7)
