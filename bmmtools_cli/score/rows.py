"""One row per fit, term and subject: the estimate beside its truth, on the scale asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from polars import col

from bmmtools_cli.models.links import LINKS

GROUP = ["condition", "term", "level", "estimator"]
LEVELS = ["population", "effect", "sd", "cor", "subject"]
# Links under which 0 is an ordinary value on both scales, so that it can be tested.
LINKS_KEEPING_ZERO = ["identity", "softmax", "tan_half", "log1p"]

_INTERVALS = [("ci_low", "ci_high"), ("ci_low_50", "ci_high_50")]


@dataclass(frozen=True)
class Scoring:
    """`widths` maps (term, level) to a precision target and the scale on which it is stated."""

    scale: str = "natural"
    null_values: Mapping[str, float] = field(default_factory=dict)
    widths: Mapping[tuple[str, str], tuple[float, str]] = field(default_factory=dict)
    fixed_subjects: bool = False


def score_rows(rows: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """Rows on the link scale, moved to their scoring scale, with each row's verdicts added."""
    rows = rows.with_columns(col(pl.Float64).fill_nan(None))
    rows = _test_against_null(_judge_precision(rows, scoring), scoring)
    rows = rows.with_columns(
        true_link="true_value",
        z=pl.when(col("post_sd_link") > 0).then(
            (col("post_mean_link") - col("true_value")) / col("post_sd_link")
        ),
    )
    return to_scale(rows, scoring.scale).with_columns(
        bias=col("estimate") - col("true_value"),
        bias_sample=col("estimate") - col("sample_value"),
        covered=_covers("true_value", *_INTERVALS[0]),
        covered_50=_covers("true_value", *_INTERVALS[1]),
        covered_sample=_covers("sample_value", *_INTERVALS[0]),
    )


def to_scale(rows: pl.DataFrame, scale: str) -> pl.DataFrame:
    """Apply the inverse link to estimates, truths and bounds; `scale` says which rows took it."""
    natural = _has_natural_scale(rows) & pl.lit(scale == "natural")
    rows = rows.with_columns(
        scale=pl.when(natural).then(pl.lit("natural")).otherwise(pl.lit("link"))
    )
    names = ["estimate", "true_value", *_INTERVALS[0], *_INTERVALS[1]]
    values = {name: rows[name].to_numpy(writable=True) for name in names}
    moving = rows.select(pl.when(col("scale") == "natural").then("link")).to_series()
    for link in set(moving.drop_nulls().unique()) - {"identity"}:
        chosen = (moving == link).fill_null(False).to_numpy()
        with np.errstate(all="ignore"):
            for name in names[:2]:
                values[name][chosen] = LINKS[link].inverse(values[name][chosen])
            for low, high in _INTERVALS:
                bounds = _invert_interval(link, values[low][chosen], values[high][chosen])
                values[low][chosen], values[high][chosen] = bounds
    return rows.with_columns(pl.Series(name, values[name], nan_to_null=True) for name in names)


def _has_natural_scale(rows: pl.DataFrame) -> pl.Expr:
    # A person's value of a contrast is a difference on the link scale, like the contrast itself.
    terms = rows.select("term", "level").filter(col("level") != "subject").unique()
    effects = set(terms.filter(level="effect")["term"]) - set(
        terms.filter(level="population")["term"]
    )
    return (
        col("level").is_in(["population", "subject"])
        & (col("link") != "softmax")
        & ~col("term").is_in(pl.Series(list(effects), dtype=pl.String).implode())
    )


def _invert_interval(link: str, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ends = LINKS[link].inverse(low), LINKS[link].inverse(high)
    new_low, new_high = np.minimum(*ends), np.maximum(*ends)
    spans_zero = (low < 0) & (high > 0)
    if link == "sqrt":
        new_low[spans_zero] = 0
    if link == "inverse":  # the image is two half-lines, not an interval
        new_low[spans_zero] = new_high[spans_zero] = np.nan
    return new_low, new_high


def _covers(value: str, low: str, high: str) -> pl.Expr:
    whole = col(low).is_not_null() & col(high).is_not_null()
    return pl.when(whole).then((col(low) <= col(value)) & (col(value) <= col(high)))


def _judge_precision(rows: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """A width is judged on the scale on which it was stated, whichever scale is shown."""
    target, met = pl.lit(None, pl.Float64), pl.lit(None, pl.Boolean)
    scales = {scale: to_scale(rows, scale) for scale in {s for _, s in scoring.widths.values()}}
    for (term, level), (width, scale) in scoring.widths.items():
        low, high = pl.lit(scales[scale]["ci_low"]), pl.lit(scales[scale]["ci_high"])
        rounding = 4 * np.finfo(float).eps * pl.max_horizontal(low.abs(), high.abs(), width)
        narrow = (high - low).is_finite() & (high - low <= width + rounding)
        applies = (col("term") == term) & (col("level") == level)
        target = pl.when(applies).then(width).otherwise(target)
        met = pl.when(applies).then(narrow).otherwise(met)
    return rows.with_columns(precision_target=target, precision_met=met)


def _test_against_null(rows: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    zero_matters = col("link").is_in(LINKS_KEEPING_ZERO) | pl.lit(scoring.scale == "link")
    tested = col("level").is_in(["effect", "cor"]) | ((col("level") == "population") & zero_matters)
    null = col("term").replace_strict(
        dict(scoring.null_values), default=0.0, return_dtype=pl.Float64
    )
    rows = rows.with_columns(null_value=pl.when(tested).then(null))
    null = col("null_value")
    whole = col("ci_low").is_not_null() & col("ci_high").is_not_null()
    # A contrast of equal truths is 0 only up to rounding.
    gap = col("true_value") - null
    return rows.with_columns(
        above_null=pl.when(whole).then(col("ci_low") > null),
        below_null=pl.when(whole).then(col("ci_high") < null),
        true_sign=pl.when(gap.abs() < 1e-12).then(0.0).otherwise(gap.sign()),
        estimate_sign=(col("estimate") - null).sign(),
    )
