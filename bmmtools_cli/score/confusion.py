"""How often each model is chosen on each model's data, and the inversion of that."""

import polars as pl
from polars import col

from bmmtools_cli.score.monte_carlo import rate_error


def choose(rows: pl.DataFrame, margin: float) -> pl.DataFrame:
    """Per data set, the first candidate within `margin` standard errors of the best elpd.

    `chosen` is null where any fit failed: the others cannot win by default.
    """
    near_best = col("elpd_diff") >= -margin * col("elpd_diff_se").fill_null(0)
    return rows.group_by("condition", "generated", "replication", maintain_order=True).agg(
        chosen=col("fit").filter(near_best).first(),
        converged=col("converged").all(),
        share_high_k=col("share_high_k").max(),
    )


def confusion(choices: pl.DataFrame, conditions: pl.Series, names: list[str]) -> pl.DataFrame:
    """`rate` is P(chosen | generated); `inverted` is P(generated | chosen), all equally likely.

    The rows of the matrix are independent, so the delta method gives the inversion's error.
    """
    row, column = ["condition", "generated"], ["condition", "chosen"]
    decided = choices.drop_nulls("chosen")
    totals = choices.group_by(row).agg(
        n_replications=col("chosen").count(),
        n_converged=(col("converged") & col("chosen").is_not_null()).sum(),
        n_failed=col("chosen").null_count(),
        share_high_k=col("share_high_k").mean(),
    )
    grid = pl.DataFrame({"condition": conditions})
    for name in "generated", "chosen":
        grid = grid.join(pl.DataFrame({name: names}), how="cross", maintain_order="left_right")
    counts = decided.group_by(*row, "chosen").len("n_chosen")
    rate, variance, n = col("rate"), col("rate_mcse") ** 2, col("n_replications")
    total = pl.when(rate.is_not_null().all().over(column)).then(rate.sum().over(column))
    spread = (total - rate) ** 2 * variance + rate**2 * (variance.sum().over(column) - variance)
    return (
        grid.join(counts, on=[*row, "chosen"], how="left", maintain_order="left")
        .join(totals, on=row, how="left", maintain_order="left")
        .with_columns(col("^n_.*$").fill_null(0).cast(pl.Int64))
        .with_columns(rate=pl.when(n > 0).then(col("n_chosen") / n))
        .with_columns(rate_mcse=rate_error(rate, n))
        .with_columns(inverted=rate / total, inverted_mcse=spread.sqrt() / total**2)
        .with_columns(col(pl.Float64).fill_nan(None))
    )
