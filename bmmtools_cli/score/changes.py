"""Whether a metric differs between two recovery studies by more than Monte Carlo error."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl
from polars import col
from scipy import special

from bmmtools_cli.score.rows import GROUP

_r = pl.corr("estimate", "true_value").fill_nan(None).clip(-1 + 1e-12, 1 - 1e-12)
_n = col("bias").count()
_of_subjects = (col("level").first() == "subject") & (col("true_value").std() > 1e-12) & (_n > 3)
_found = pl.when(col("true_sign") > 0).then("above_null").otherwise("below_null")
_tested = col("level").is_in(["effect", "cor"]) & col("estimator").is_in(["bayes", "model"])

# Each metric is a function of a mean over replications: one replication's value, and the function.
_METRICS: dict[str, tuple[pl.Expr, Callable[[float], float]]] = {
    "bias": (col("bias").mean(), float),
    "rmse": ((col("bias") ** 2).mean(), math.sqrt),
    "coverage": (col("covered").mean(), float),
    "ci_width": ((col("ci_high") - col("ci_low")).mean(), float),
    "power": (_found.filter(_tested & (col("true_sign") != 0)).mean(), float),
    "false_positive_rate": (
        (col("above_null") | col("below_null")).filter(_tested & (col("true_sign") == 0)).mean(),
        float,
    ),
    "r": (pl.when(_of_subjects).then(_r.arctanh() - _r / (2 * (_n - 1))), math.tanh),
}
_RATES = ("coverage", "power", "false_positive_rate")
RESULT = {
    **dict.fromkeys(["old", "new", "difference", "difference_mcse", "p_value"], pl.Float64),
    **dict.fromkeys(["n_old", "n_new"], pl.Int64),
}


def per_replication(scored: pl.DataFrame) -> pl.DataFrame:
    """A row per group, replication and `metric`. `truth` tells whether two saw the same people."""
    keys = [*GROUP, "replication"]
    wide = scored.group_by(keys, maintain_order=True).agg(
        truth=col("true_link").sum().round(9),
        **{name: value.cast(pl.Float64) for name, (value, _) in _METRICS.items()},
    )
    long = wide.unpivot(list(_METRICS), index=[*keys, "truth"], variable_name="metric")
    return long.filter(col("value").is_finite())


def measure_change(
    metric: str, level: str, old: np.ndarray, new: np.ndarray, paired: bool
) -> dict[str, float | None]:
    """The columns of RESULT. Paired values are in the same order."""
    shown, first, second = _METRICS[metric][1], old.mean(), new.mean()
    result = {"old": shown(first), "new": shown(second), "n_old": len(old), "n_new": len(new)}
    result["difference"] = result["new"] - result["old"]
    if min(len(old), len(new)) < 2:
        return dict(result)
    error, p_value = _paired_t(new - old) if paired else _two_sample_t(old, new)
    if metric in _RATES and level != "subject":
        p_value = _sign_test(new - old) if paired else _fisher_test(old, new)
    slope = result["difference"] / (second - first) if abs(second - first) > 1e-9 else 1.0
    return {**result, "difference_mcse": slope * error, "p_value": p_value}


def _paired_t(differences: np.ndarray) -> tuple[float, float]:
    differences = differences.round(12)
    if not np.ptp(differences):
        return 0.0, _sign_test(differences)
    error = differences.std(ddof=1) / len(differences) ** 0.5
    return error, 2 * special.stdtr(len(differences) - 1, -abs(differences.mean()) / error)


def _two_sample_t(old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """Welch's test, or the pooled one where that is less sure.

    A few skewed values, such as squared errors, often vary too little, and Welch's trusts them.
    """
    counts = np.array([len(old), len(new)])
    variances, gap = np.array([old.var(ddof=1), new.var(ddof=1)]), abs(new.mean() - old.mean())
    parts = variances / counts
    if not (error := math.sqrt(parts.sum())):
        return 0.0, min(1.0, 2 / math.comb(counts.sum(), len(old))) if gap else 1.0
    welch = special.stdtr(error**4 / (parts**2 / (counts - 1)).sum(), -gap / error)
    degrees = counts.sum() - 2
    pooled = math.sqrt(variances @ (counts - 1) / degrees * (1 / counts).sum())
    return error, 2 * max(welch, special.stdtr(degrees, -gap / pooled))


def _sign_test(differences: np.ndarray) -> float:
    up, down = int((differences > 0).sum()), int((differences < 0).sum())
    return min(1.0, 2 * special.bdtr(min(up, down), up + down, 0.5)) if up + down else 1.0


def _fisher_test(old: np.ndarray, new: np.ndarray) -> float:
    """Twice the smaller tail of the hypergeometric distribution."""
    seen, total = round(old.sum()), round(old.sum() + new.sum())
    k = np.arange(max(0, total - len(new)), min(total, len(old)) + 1)
    ways = (k, len(old) - k, total - k, len(new) - total + k)
    chance = special.softmax(-sum(special.gammaln(count + 1) for count in ways))
    return min(1.0, 2 * min(chance[k <= seen].sum(), chance[k >= seen].sum()))


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's: the lowest false discovery rate that flags each. NaN stays NaN."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted
