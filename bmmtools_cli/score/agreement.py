"""How closely estimates follow truths that vary: correlation, concordance and calibration.

The input has the group's keys, `replication`, and the pair: `e` (estimate) and `t` (truth).
"""

import polars as pl
from polars import col

from bmmtools_cli.score.monte_carlo import Z95, jackknife_error, standard_error, t95
from bmmtools_cli.score.rows import GROUP

_SHAPE = ["ccc_accuracy", "ccc_scale_shift", "ccc_location_shift"]
_LINE = ["calibration_slope", "calibration_intercept"]
_n = col("n")


def varies(name: str) -> pl.Expr:
    return col(name).max() > col(name).min()


def summarize_agreement(pairs: pl.DataFrame) -> pl.DataFrame:
    """Subjects are compared within each replication; all else across the replications."""
    pairs = pairs.select(*GROUP, "replication", "e", "t").drop_nulls()
    is_subject = col("level") == "subject"
    parts = [_across(pairs.filter(~is_subject)), _within(pairs.filter(is_subject))]
    return pl.concat(parts, how="diagonal")


def _moments(pairs: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Variances divide by n. `defined` asks for three pairs and spread on both sides."""
    e, t = col("e"), col("t")
    return pairs.group_by(keys, maintain_order=True).agg(
        n=pl.len().cast(pl.Float64),
        mean_e=e.mean(),
        mean_t=t.mean(),
        var_e=e.var(ddof=0),
        var_t=pl.when(varies("t")).then(t.var(ddof=0)).otherwise(0.0),
        cov=((e - e.mean()) * (t - t.mean())).mean(),
        rank_r=pl.corr(e.rank(), t.rank()),
        defined=(pl.len() >= 3) & varies("e") & varies("t"),
    )


def _from_moments(moments: pl.DataFrame) -> pl.DataFrame:
    """Lin's concordance and its parts; `ccc_variance` is that of atanh(ccc) (Lin 1989, 2000)."""
    var_e, var_t, cov = col("var_e"), col("var_t"), col("cov")
    gap = col("mean_e") - col("mean_t")
    v, d = (var_e / var_t).sqrt(), gap / (var_e * var_t) ** 0.25
    metrics = {
        "r": (cov / (var_e * var_t).sqrt()).clip(-1, 1),
        "rank_r": col("rank_r").clip(-1, 1),
        "ccc": (2 * cov / (var_e + var_t + gap**2)).clip(-1, 1),
        "ccc_scale_shift": v,
        "ccc_location_shift": d,
        "ccc_accuracy": 2 / (v + 1 / v + d**2),
        "calibration_slope": cov / var_e,
        "calibration_intercept": col("mean_t") - cov / var_e * col("mean_e"),
    }
    r, c, d = col("r"), col("ccc"), col("ccc_location_shift")
    variance = (
        (1 - r**2) * c**2 / ((1 - c**2) * r**2)
        + 2 * c**3 * (1 - c) * d**2 / (r * (1 - c**2) ** 2)
        - c**4 * d**4 / (2 * r**2 * (1 - c**2) ** 2)
    ) / (_n - 2)
    return moments.with_columns(
        **{name: pl.when("defined").then(value.fill_nan(None)) for name, value in metrics.items()},
        truth_sd=var_t.clip(0).sqrt(),
    ).with_columns(
        r_variance=pl.when((_n > 3) & (r.abs() < 1)).then(1 / (_n - 3)),
        ccc_variance=pl.when((_n > 3) & variance.is_finite() & (variance > 0)).then(variance),
    )


def _interval(name: str, centre: pl.Expr, error: pl.Expr, quantile: pl.Expr) -> list[pl.Expr]:
    """A correlation, its 95% bounds and its error, from a centre and an error on Fisher's scale."""
    error = pl.when(error.is_finite() & centre.is_finite()).then(error)
    return [
        centre.tanh().alias(name),
        (centre - quantile * error).tanh().alias(f"{name}_low"),
        (centre + quantile * error).tanh().alias(f"{name}_high"),
        ((1 - centre.tanh() ** 2) * error).alias(f"{name}_mcse"),
    ]


def _across(pairs: pl.DataFrame) -> pl.DataFrame:
    moments = _moments(pairs, GROUP)
    plain = [*_SHAPE, *_LINE, "truth_sd"]
    from_e, from_t = col("e") - col("mean_e"), col("t") - col("mean_t")

    def without(moment: str, product: pl.Expr) -> pl.Expr:
        return (col(moment) - product / (_n - 1)) * _n / (_n - 1)

    leave_one_out = pairs.join(moments, on=GROUP, maintain_order="left").with_columns(
        mean_e=col("mean_e") - from_e / (_n - 1),
        mean_t=col("mean_t") - from_t / (_n - 1),
        var_e=without("var_e", from_e**2),
        var_t=pl.when(col("var_t") > 0).then(without("var_t", from_t**2)).otherwise(0.0),
        cov=without("cov", from_e * from_t),
    )
    errors = (
        _from_moments(leave_one_out)
        .group_by(GROUP)
        .agg(jackknife_error(col(name)).alias(f"{name}_mcse") for name in plain)
    )
    summary = _from_moments(moments).select(
        *GROUP,
        *_interval("r", col("r").arctanh(), col("r_variance").sqrt(), pl.lit(Z95)),
        *_interval("ccc", col("ccc").arctanh(), col("ccc_variance").sqrt(), pl.lit(Z95)),
        "rank_r",
        *plain,
        # Fieller, Hartley and Pearson's variance of a rank correlation on Fisher's scale.
        rank_r_mcse=pl.when(_n > 3).then((1 - col("rank_r") ** 2) * (1.06 / (_n - 3)).sqrt()),
    )
    return summary.join(errors, on=GROUP)


def _within(pairs: pl.DataFrame) -> pl.DataFrame:
    each = _from_moments(_moments(pairs, [*GROUP, "replication"]))
    # Fisher's z is biased upwards by r/(2(n - 1)), which more replications do not average away.
    r = _pool(each, "r", col("r").arctanh() - col("r") / (2 * (_n - 1)), (_n - 3).clip(0))
    # Equal weights: 1/variance would favour the fits that collapsed.
    ccc = _pool(each, "ccc", col("ccc").arctanh(), pl.lit(1.0))
    means = ["rank_r", "ccc_accuracy", "ccc_location_shift"]
    log_shift, truth_sd = col("ccc_scale_shift").log(), col("var_t").mean().sqrt()
    summary = each.group_by(GROUP).agg(
        col(*means).mean(),
        standard_error(col(*means)).name.suffix("_mcse"),
        ccc_scale_shift=log_shift.mean().exp(),
        ccc_scale_shift_mcse=log_shift.mean().exp() * standard_error(log_shift),
        truth_sd=truth_sd,
        truth_sd_mcse=standard_error(col("var_t")) / (2 * truth_sd),
    )
    for part in (r, ccc, _calibration_line(each)):
        summary = summary.join(part, on=GROUP, how="left")
    return summary


def _pool(each: pl.DataFrame, name: str, z: pl.Expr, weight: pl.Expr) -> pl.DataFrame:
    """A weighted mean on Fisher's scale, with a t interval over the replications.

    A single replication has its own large-sample interval. Weights that are all 0 give the plain
    mean and no interval.
    """
    each = each.with_columns(z=z, w=weight).drop_nulls("z")
    each = each.with_columns(weightless=col("w").sum().over(GROUP) == 0)
    each = each.with_columns(w=col("w") + col("weightless")).filter(col("w") > 0)
    z, w = col("z"), col("w")
    centre = (w * z).sum() / w.sum()
    pooled = each.group_by(GROUP).agg(
        col("weightless").first(),
        k=pl.len().cast(pl.Float64),
        centre=centre,
        spread=(w * (z - centre) ** 2).sum() / w.sum(),
        single=col(f"{name}_variance").first(),
    )
    k = col("k")
    variance = pl.when(k > 1).then(col("spread") / (k - 1)).otherwise("single")
    error = pl.when(~col("weightless")).then(variance.sqrt())
    pooled = pooled.with_columns(quantile=t95(pooled["k"] - 1).fill_null(Z95))
    return pooled.select(*GROUP, *_interval(name, col("centre"), error, col("quantile")))


def _calibration_line(each: pl.DataFrame) -> pl.DataFrame:
    """One regression of truth on estimate, centred within replications."""
    totals = [_n, *(_n * col(name) for name in ("cov", "var_e", "mean_e", "mean_t"))]

    def line(sums: list[pl.Expr]) -> dict[str, pl.Expr]:
        n, cov, var_e, sum_e, sum_t = sums
        return dict(zip(_LINE, [cov / var_e, (sum_t - cov / var_e * sum_e) / n], strict=True))

    leave_one_out = line([total.sum() - total for total in totals])
    return (
        each.filter("defined")
        .group_by(GROUP)
        .agg(
            **line([total.sum() for total in totals]),
            **{f"{name}_mcse": jackknife_error(value) for name, value in leave_one_out.items()},
        )
    )
