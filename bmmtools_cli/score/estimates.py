"""From posterior draws to the point estimate and intervals that everything else scores."""

import numpy as np

CI_LEVEL = 0.95
_QUANTILES = {
    "estimate": 0.5,
    "ci_low": 0.025,
    "ci_high": 0.975,
    "ci_low_50": 0.25,
    "ci_high_50": 0.75,
}
# Sorting and the SD each copy their rows, and a large study's draws fill hundreds of megabytes.
_BATCH_ROWS = 256


def summarize_draws(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Median, equal-tailed intervals, mean and SD of each row of `draws[n_vars, n_draws]`.

    Quantiles are interpolated linearly, as by `numpy.quantile`. A row that holds a NaN is NaN
    throughout, and so is the SD of a single draw.
    """
    parts = [_summarize(part) for part in np.array_split(draws, len(draws) // _BATCH_ROWS + 1)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _summarize(draws: np.ndarray) -> dict[str, np.ndarray]:
    ordered = np.sort(np.asarray(draws, float), axis=1)
    n_vars, n_draws = ordered.shape
    ordered[np.isnan(ordered[:, -1])] = np.nan  # NaN sorts last
    summary = {name: sorted_quantile(ordered, p) for name, p in _QUANTILES.items()}
    return summary | {
        "ci_level": np.full(n_vars, CI_LEVEL),
        "post_mean_link": ordered.mean(axis=1),
        "post_sd_link": ordered.std(axis=1, ddof=1) if n_draws > 1 else np.full(n_vars, np.nan),
    }


def sorted_quantile(ordered: np.ndarray, probability: float) -> np.ndarray:
    """Of each sorted row."""
    last = ordered.shape[1] - 1
    position = probability * last
    below, above = ordered[:, int(position)], ordered[:, min(int(position) + 1, last)]
    return below + (position % 1) * (above - below)
