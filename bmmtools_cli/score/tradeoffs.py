"""Whether two terms err together: the correlation between their estimation errors."""

import polars as pl
from polars import col

from bmmtools_cli.score.agreement import summarize_agreement
from bmmtools_cli.score.rows import GROUP


def summarize_tradeoffs(rows: pl.DataFrame) -> pl.DataFrame:
    """One row per condition, level, estimator and pair of terms. Errors are on the link scale."""
    keys = ["condition", "level", "estimator", "replication", "id"]
    errors = (
        rows.filter(col("level") != "cor")
        .select(*keys, "term", error=(col("estimate") - col("true_value")).fill_nan(None))
        .drop_nulls("error")
    )
    terms = errors["term"].unique(maintain_order=True).to_list()
    parts = []
    # One term against the later ones at a time: all pairs at once can outgrow the memory.
    for index, term in enumerate(terms or [""]):
        first = errors.filter(term=term).select(*keys, e="error")
        later = errors.filter(
            col("term").is_in(pl.Series(terms[index + 1 :], dtype=pl.String).implode())
        )
        pairs = later.rename({"error": "t"}).join(
            first, on=keys, nulls_equal=True, maintain_order="left"
        )
        counts = pairs.group_by(GROUP, maintain_order=True).agg(
            n_replications=col("replication").n_unique().cast(pl.Int64)
        )
        part = counts.join(summarize_agreement(pairs), on=GROUP, maintain_order="left")
        parts.append(part.rename({"term": "other_term"}).with_columns(term=pl.lit(term)))
    return (
        pl.concat(parts)
        .select(
            "condition",
            "term",
            "other_term",
            "level",
            "estimator",
            "n_replications",
            "r",
            "r_mcse",
            "r_low",
            "r_high",
        )
        .with_columns(col(pl.Float64).fill_nan(None))
    )
