"""How well subjects are told apart. Input: scored subject rows."""

import polars as pl
from polars import col

from bmmtools_cli.score.agreement import summarize_agreement, varies
from bmmtools_cli.score.monte_carlo import standard_error
from bmmtools_cli.score.rows import GROUP


def summarize_reliability(subjects: pl.DataFrame) -> pl.DataFrame:
    """From posterior means and SDs on the link scale, per replication and then averaged."""
    keys = [*GROUP, "replication"]
    rows = subjects.select(*keys, m="post_mean_link", s="post_sd_link", t="true_link")
    enough = (pl.len() >= 3) & varies("m")
    true = (
        rows.drop_nulls(["m", "t"])
        .group_by(keys, maintain_order=True)
        .agg(reliability_true=pl.when(enough & varies("t")).then(pl.corr("m", "t") ** 2))
    )
    signal, noise = col("m").var(), (col("s") ** 2).mean()
    # Unpooled estimates hold the noise in their spread; shrunken ones have had it removed.
    unpooled = col("estimator").first() == "ml"
    share = pl.when(unpooled).then(1 - noise / signal).otherwise(signal / (signal + noise))
    model = (
        rows.drop_nulls(["m", "s"])
        .group_by(keys, maintain_order=True)
        .agg(reliability_model=pl.when(enough).then(share))
    )
    each = true.join(model, on=keys, how="left", maintain_order="left").with_columns(
        reliability_gap=col("reliability_model") - col("reliability_true")
    )
    metrics = col("^reliability_.*$")
    names = each.select(metrics).columns
    return each.group_by(GROUP).agg(
        metrics.mean(), *(standard_error(col(name)).alias(f"{name}_mcse") for name in names)
    )


def summarize_retest(subjects: pl.DataFrame) -> pl.DataFrame:
    """Correlates the same people's estimates in replications 1 and 2, 3 and 4..."""
    order = col("replication").rank("dense").over(GROUP) - 1
    rows = subjects.drop_nulls("estimate").select(
        *GROUP, "id", "estimate", replication=order // 2, second=order % 2 == 1
    )
    pairs = rows.filter(~col("second")).join(
        rows.filter("second"), on=[*GROUP, "replication", "id"], maintain_order="left"
    )
    agreement = summarize_agreement(pairs.rename({"estimate": "e", "estimate_right": "t"}))
    return agreement.select(*GROUP, retest_r="r", retest_r_mcse="r_mcse")
