"""The pooled coverage check: do a term's intervals miss the truth more often than they should?"""

import polars as pl
from polars import col
from scipy import special


def check_coverage(summary: pl.DataFrame, alpha: float = 0.05) -> pl.DataFrame:
    """A one-sided binomial test per term, over all designs of `summary`, at `alpha` / terms.

    Give it rows whose fits are independent: any level but subject.
    """
    pooled = (
        summary.drop_nulls(["coverage", "ci_level"])
        .group_by("term", "level", "estimator", "ci_level", maintain_order=True)
        .agg(
            n_covered=(col("coverage") * col("n")).sum().round().cast(pl.Int64),
            n=col("n").sum().round().cast(pl.Int64),
        )
    )
    p_value = special.bdtr(*(pooled[name].to_numpy() for name in ("n_covered", "n", "ci_level")))
    return pooled.with_columns(p_value=pl.Series(p_value)).with_columns(
        passed=col("p_value") >= alpha / max(pooled.height, 1)
    )
