"""The tables and the verdicts of the cross-check."""

import math

import polars as pl
from polars import col

from bmmtools_cli.plan.validation import CLOSED_FORM, REFITS, CrossCheck
from bmmtools_cli.report.blocks import Block, make_block
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.results import Results, with_designs
from bmmtools_cli.score.calibration import Verdict
from bmmtools_cli.score.cross_check import MAX_WIDTH_RATIO, summarize_differences, with_differences
from bmmtools_cli.stages.schema import REFERENCE_COLUMNS

_CRITERION = "distance in posterior SDs"
# Two fits with an ESS of 400 have medians 0.09 SD apart, on average.
_REFIT_DISTANCE, _OTHER_DISTANCE = 0.3, 1.0


def differences(results: Results, options: Options) -> pl.DataFrame:
    rows = pl.concat(results.batches([*REFERENCE_COLUMNS, "converged"])).drop("replication", "fit")
    return with_designs(with_differences(rows.drop_nulls("level")), results.designs)


def table(results: Results, options: Options) -> pl.DataFrame:
    rows, parts = differences(results, options), []
    for condition, name in results.designs.rows():
        summary, verdict = _judge(results, name, rows.filter(condition=condition))
        labels = {"condition": condition, "verdict": verdict.status, "reason": verdict.reason}
        parts.append(summary.with_columns(**{key: pl.lit(x) for key, x in labels.items()}))
    return with_designs(pl.concat(parts), results.designs)


def verdicts(results: Results) -> dict[str, Verdict]:
    """By reference. `results` is `Results(folder, "cross_check")`."""
    rows = differences(results, Options())
    return {x: _judge(results, x, rows.filter(against=x))[1] for x in results.designs["against"]}


def _judge(results: Results, name: str, rows: pl.DataFrame) -> tuple[pl.DataFrame, Verdict]:
    stated = CrossCheck.model_validate(results.plan["cross_check"]).max_difference
    limit = stated or (_REFIT_DISTANCE if name in REFITS else _OTHER_DISTANCE)
    summary = summarize_differences(rows, noisy=name == CLOSED_FORM)
    unlike = (col("width_ratio").log().abs() > math.log(MAX_WIDTH_RATIO)) & (name in REFITS)
    summary = summary.with_columns(passed=(col("distance") <= limit) & ~unlike.fill_null(False))
    if rows.is_empty() or not rows["converged"].all():
        reason = "A fit failed, did not converge or has not run yet (see --table fits)."
        return summary, Verdict("inconclusive", _CRITERION, math.nan, limit, reason)
    ordered = summary.sort("distance", col("difference").abs(), descending=True, nulls_last=True)
    worst = ordered.row(0, named=True)
    if not summary["passed"].all():
        return summary, _failure(ordered.filter(~col("passed")).row(0, named=True), name, limit)
    if lacking := summary.filter(col("distance").is_null())["term"].to_list():
        reason = (
            f"Too few subjects have a reference value of {', '.join(lacking[:5])}. "
            "Check more subjects, or more trials."
        )
        return summary, Verdict("inconclusive", _CRITERION, math.nan, limit, reason)
    reason = f"The fit agrees with {name}. At worst, {_distance(worst, name)}."
    return summary, Verdict("passed", _CRITERION, worst["distance"], limit, reason)


def _failure(row: dict, name: str, limit: float) -> Verdict:
    if row["distance"] > limit:
        reason = f"The fit disagrees with {name}: {_distance(row, name)}."
        return Verdict("failed", _CRITERION, row["distance"], limit, reason)
    ratio = row["width_ratio"]
    reason = f"The intervals of {row['term']} ({row['level']}) are {ratio:.2f} times {name}'s."
    return Verdict("failed", "ratio of widths", max(ratio, 1 / ratio), MAX_WIDTH_RATIO, reason)


def _distance(row: dict, name: str) -> str:
    if name != CLOSED_FORM:
        return f"{row['term']} ({row['level']}) is {row['distance']:.2f} posterior SDs away"
    return (
        f"the median subject's {row['term']} is {row['difference']:z.2f} posterior SDs away "
        f"(bounds {row['difference_low']:z.2f} to {row['difference_high']:z.2f}; the distance is "
        "the least that they allow)"
    )


def notes(frame: pl.DataFrame) -> list[str]:
    found = frame.select("against", "verdict", "reason").unique(maintain_order=True).rows()
    return [f"Cross-check against {name}: {status}. {reason}" for name, status, reason in found]


def view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = "The fit less the reference, in posterior SDs: the median, and the distance judged"
    values = ["n", "difference", "distance", "width_ratio", "coverage", "r", "passed"]
    return [make_block(title, frame, [*axes, "term", "level"], values)]


def differences_view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = "The fit beside the reference, link scale; the difference is in posterior SDs"
    values = ["estimate", "ci_low", "ci_high", "reference", "difference", "covered", "overlap"]
    return [make_block(title, frame, [*axes, "term", "level", "id"], values)]
