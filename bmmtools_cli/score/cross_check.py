"""How far a fit lies from a reference on the same data, in its own posterior SDs."""

import numpy as np
import polars as pl
from polars import col
from scipy import special

# For all terms together, the chance that an interval misses the median difference.
_ALPHA = 0.01
# Between two fits of one posterior. At an ESS of 400, a width has an error of about 7%.
MAX_WIDTH_RATIO = 1.3


def with_differences(rows: pl.DataFrame) -> pl.DataFrame:
    """Of stored rows, which are on the link scale."""
    return rows.with_columns(
        bias=col("estimate") - col("reference"),
        difference=(col("estimate") - col("reference")) / col("post_sd_link"),
        covered=col("reference").is_between("ci_low", "ci_high"),
        overlap=(col("ref_low") <= col("ci_high")) & (col("ci_low") <= col("ref_high")),
        width_ratio=(col("ci_high") - col("ci_low")) / (col("ref_high") - col("ref_low")),
    )


def summarize_differences(rows: pl.DataFrame, noisy: bool) -> pl.DataFrame:
    """One row per term and level; `distance` is what gets judged.

    It is the root mean square of the differences. A `noisy` reference, such as a moment estimator,
    scatters around any correct fit, so there it is the least that their median can be.
    """
    varied = (col("reference").std() > 0) & (col("reference").count() >= 3)
    summary = rows.group_by("term", "level", maintain_order=True).agg(
        n=col("difference").count(),
        n_missing=col("difference").null_count(),
        bias=col("bias").mean(),
        rmse=(col("bias") ** 2).mean().sqrt(),
        difference=col("difference").median(),
        distance=(col("difference") ** 2).mean().sqrt(),
        width_ratio=col("width_ratio").log().mean().exp(),
        coverage=col("covered").mean(),
        share_overlap=col("overlap").mean(),
        r=pl.when(varied).then(pl.corr("estimate", "reference")),
        each=col("difference").drop_nulls(),
    )
    alpha = _ALPHA / max(summary.height, 1)
    bounds = [_median_bounds(each.to_numpy(), alpha) for each in summary["each"]]
    low, high = (pl.Series([each[end] for each in bounds], dtype=pl.Float64) for end in (0, 1))
    summary = summary.drop("each").with_columns(difference_low=low, difference_high=high)
    least = pl.max_horizontal("difference_low", -col("difference_high"), 0)
    least = pl.when(col("difference_low").is_not_null()).then(least)
    return summary.with_columns(distance=least) if noisy else summary


def _median_bounds(values: np.ndarray, alpha: float) -> tuple[float | None, float | None]:
    """The order statistics that a sign test does not reject; none if there are too few values."""
    n, ordered = len(values), np.sort(values)
    outside = int((2 * special.bdtr(np.arange(n), n, 0.5) <= alpha).sum())
    return (ordered[outside - 1], ordered[n - outside]) if outside else (None, None)
