"""Metrics that are means over rows: bias, RMSE, coverage, width, power and z."""

import polars as pl
from polars import col

from bmmtools_cli.score.monte_carlo import rate_error, standard_error
from bmmtools_cli.score.rows import GROUP

_excludes_null = col("above_null") | col("below_null")
_has_effect = col("true_sign") != 0
_right_side = pl.when(col("true_sign") > 0).then("above_null").otherwise("below_null")
# The `draws` and `point` correlations ignore the sampling of people, so theirs is not power.
_is_test = ~((col("level") == "cor") & col("estimator").is_in(["draws", "point"]))

_MEANS = {
    "mean_estimate": col("estimate"),
    "bias": col("bias"),
    "mse": col("bias") ** 2,
    "mae": col("bias").abs(),
    "ci_width": col("ci_high") - col("ci_low"),
    "ci_width_50": col("ci_high_50") - col("ci_low_50"),
    "z_mean": col("z"),
    "z_squared": col("z") ** 2,
    "contraction": pl.when((col("level") != "subject") & (col("estimator") != "ml")).then(
        "contraction"
    ),
    "bias_sample": col("bias_sample"),
    "mse_sample": col("bias_sample") ** 2,
}
_RATES = {
    "coverage": col("covered"),
    "coverage_50": col("covered_50"),
    "coverage_sample": col("covered_sample"),
    "precision_met": col("precision_met"),
    "rejection_rate": _excludes_null,
    "false_positive_rate": pl.when(~_has_effect).then(_excludes_null),
    "power": pl.when(_is_test & _has_effect).then(_right_side),
    "wrong_sign": pl.when(_is_test & _has_effect).then(_excludes_null & ~_right_side),
    "detected": pl.when(_is_test).then(
        pl.when(_has_effect).then(_right_side).otherwise(_excludes_null)
    ),
    "detected_positive": pl.when(_is_test).then("above_null"),
    "detected_negative": pl.when(_is_test).then("below_null"),
    "sign_recovery": pl.when(_has_effect).then(col("estimate_sign") == col("true_sign")),
}
_is_subject = col("level").first() == "subject"


def summarize_accuracy(scored: pl.DataFrame) -> pl.DataFrame:
    """Each metric pools the rows that have it; its error comes from the replications' means."""
    metrics = _MEANS | _RATES
    replications = (
        scored.select(*GROUP, "replication", **metrics)
        .group_by(*GROUP, "replication", maintain_order=True)
        .agg(col(*metrics).mean(), col(*metrics).count().name.prefix("n_"))
    )
    summary = replications.group_by(GROUP).agg(
        *(_pooled(name).alias(name) for name in metrics),
        *(standard_error(col(name)).alias(f"{name}_mcse") for name in _MEANS),
        *(_rate_mcse(name).alias(f"{name}_mcse") for name in _RATES),
        *_z_spread(),
    )
    for name in ("mse", "mse_sample"):
        root, error = col(name).sqrt(), col(f"{name}_mcse")
        summary = summary.with_columns(
            root.alias(f"r{name}"),
            pl.when(error == 0).then(0.0).otherwise(error / (2 * root)).alias(f"r{name}_mcse"),
        )
    return summary.drop("^mse.*$", "^z_squared.*$")


def _pooled(name: str) -> pl.Expr:
    return ((col(name) * col(f"n_{name}")).sum() / col(f"n_{name}").sum()).fill_nan(None)


def _rate_mcse(name: str) -> pl.Expr:
    # The subjects of one fit are not independent. At a rate of 0 or 1 their spread says nothing.
    rate = _pooled(name)
    return (
        pl.when(_is_subject & (rate > 0) & (rate < 1))
        .then(standard_error(col(name)))
        .otherwise(rate_error(rate, col(name).count()))
    )


def _z_spread() -> list[pl.Expr]:
    n, mean = col("n_z_mean").sum().cast(pl.Float64), _pooled("z_mean")
    variance = (_pooled("z_squared") - mean**2).clip(0) * n / (n - 1)
    sd = pl.when(n > 1).then(variance.sqrt())
    clustered = standard_error(col("z_squared") - 2 * mean * col("z_mean")) / (2 * sd)
    error = pl.when(_is_subject).then(clustered).otherwise(sd / (2 * (n - 1)).sqrt())
    return [sd.alias("z_sd"), error.alias("z_sd_mcse")]
