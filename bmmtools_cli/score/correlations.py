"""Two-step correlations: between subjects' estimates, after the fit."""

import numpy as np
from scipy import special

from bmmtools_cli.score.estimates import CI_LEVEL, summarize_draws


def _pearson(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (x - x.mean(axis=-1, keepdims=True) for x in (first, second))
    with np.errstate(invalid="ignore", divide="ignore"):
        squares = np.vecdot(first, first) * np.vecdot(second, second)
        return np.vecdot(first, second) / np.sqrt(squares)


def correlate_draws(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """Across subjects within each draw. Both are (draw, subject); a single draw serves all."""
    n_draws = min((len(x) for x in (first, second) if len(x) > 1), default=1)
    summary = summarize_draws(_pearson(first[:n_draws], second[:n_draws])[None])
    return {name: float(value[0]) for name, value in summary.items()}


def correlate_means(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """Of the posterior means, with Fisher's intervals."""
    r, n_subjects = float(_pearson(first.mean(axis=0), second.mean(axis=0))), first.shape[1]
    error = (n_subjects - 3) ** -0.5 if n_subjects > 3 else np.nan
    tails = {"ci_low": (1 - CI_LEVEL) / 2, "ci_high": (1 + CI_LEVEL) / 2}
    tails |= {"ci_low_50": 0.25, "ci_high_50": 0.75}
    z = np.arctanh(np.clip(r, -1 + 1e-15, 1 - 1e-15))
    bounds = {name: float(np.tanh(z + special.ndtri(p) * error)) for name, p in tails.items()}
    return {"estimate": r, "ci_level": CI_LEVEL, **bounds}
