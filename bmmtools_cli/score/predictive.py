"""Where observed statistics fall among their replications."""

import warnings

import numpy as np


def compare_with_replicates(observed: np.ndarray, replicated: np.ndarray) -> dict[str, np.ndarray]:
    """For a family of statistics, from `observed[statistic]` and `replicated[draw, statistic]`.

    `p` is two-sided. `p_adjusted` is the share of data sets whose largest |z| in the family is as
    large (Westfall and Young's max-T), so it can be small however many statistics there are.
    """
    everything = np.vstack([observed, replicated])
    everything[~np.isfinite(everything)] = np.nan
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a statistic may be undefined throughout
        low, middle, high = np.nanquantile(everything[1:], [0.025, 0.5, 0.975], axis=0)
        # The observed set is standardised among the others, which keeps them exchangeable.
        centre, sd = np.nanmean(everything, axis=0), np.nanstd(everything, axis=0)
        varies = sd > 1e-12 * np.abs(centre)
        z = np.where(varies, (everything - centre) / sd, 0 * everything)
        tails = np.minimum((z >= z[0] - 1e-9).sum(axis=0), (z <= z[0] + 1e-9).sum(axis=0))
        p = np.minimum(1, 2 * tails / np.isfinite(z).sum(axis=0))
    largest = np.nan_to_num(np.abs(z)).max(axis=1)
    adjusted = (largest[:, None] >= np.abs(z[0]) - 1e-9).mean(axis=0)
    undefined = 0 * z[0]
    return {
        "observed": everything[0],
        "predicted": middle,
        "predicted_low": low,
        "predicted_high": high,
        "p": p + undefined,
        "p_adjusted": adjusted + undefined,
    }
