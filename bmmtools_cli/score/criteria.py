"""The criteria that a recovery study must meet, as functions of its link-scale summary."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from polars import col
from scipy import special

from bmmtools_cli.plan.validation import Validation
from bmmtools_cli.score.calibration import Verdict
from bmmtools_cli.score.coverage import check_coverage
from bmmtools_cli.score.monte_carlo import Z95
from bmmtools_cli.score.smallest import is_size

FEWEST_FITS = 20
_FEWEST_REPLICATIONS = 5
_TERM = ["term", "level"]
# Maximum likelihood and two-step correlations are there to be compared with, and promise nothing.
_OURS = col("estimator").is_in(["bayes", "model"])
_MEANS = col("level").is_in(["population", "effect"]) & _OURS

Row = dict[str, Any]
Namer = Callable[[str], str]


def _sizes(designs: pl.DataFrame) -> dict[str, tuple[float, float]]:
    """By condition: the trials in all, and then the subjects."""
    axes = [name for name in designs.columns[1:] if is_size(name)]
    return {
        row["condition"]: (math.prod(row[x] or 1 for x in axes), row.get("n_subjects") or 0)
        for row in designs.iter_rows(named=True)
    }


def by_size(designs: pl.DataFrame) -> list[str]:
    sizes = _sizes(designs)
    return sorted(sizes, key=sizes.__getitem__)


def largest_designs(designs: pl.DataFrame) -> list[str]:
    """Several, where an axis is no size."""
    sizes = _sizes(designs)
    most = max(sizes.values())
    return [condition for condition, size in sizes.items() if size == most]


def judge_convergence(fits: pl.DataFrame, settings: Validation) -> Verdict:
    """A fit that failed has not converged."""
    n, good = fits.height, int(fits["converged"].sum())
    share, least = good / n, settings.min_converged
    reason = f"{good:,} of {n:,} fits converged."
    if share >= least:
        return Verdict("passed", "share of converged fits", share, least, reason)
    clear = special.bdtr(good, n, least) < settings.alpha
    reason += " --table fits shows why." if clear else " That may be chance: add replications."
    return Verdict(
        "failed" if clear else "inconclusive", "share of converged fits", share, least, reason
    )


def judge_coverage(summary: pl.DataFrame, settings: Validation) -> Verdict:
    """Per term, pooled over designs, a one-sided test against the least that the plan accepts."""
    least, criterion = settings.min_coverage, "coverage of 95% intervals, adjusted p"
    # No interval of an SD holds 0.
    held = ~((col("level") == "sd") & col("true_value").eq_missing(0))
    rows = summary.filter(_OURS, held).drop_nulls("coverage").with_columns(ci_level=least)
    means = check_coverage(rows.filter(col("level") != "subject"))
    means = means.select(
        *_TERM, "p_value", k="n", least="ci_level", coverage=col("n_covered") / col("n")
    )
    people = _subject_coverage(rows, settings.min_subject_coverage)
    tests = pl.concat([means, people], how="diagonal_relaxed")
    if tests.is_empty():
        return Verdict("inconclusive", criterion, math.nan, settings.alpha, "No fit has intervals.")
    worst = tests.sort("p_value", "coverage", nulls_last=True).row(0, named=True)
    p = min(1.0, (1 if worst["p_value"] is None else worst["p_value"]) * tests.height)
    detail = f"{_name(worst)} in {worst['coverage']:.1%} of cases, over {worst['k']:,} fits"
    if p < settings.alpha:
        reason = f"Intervals held the truth of {detail}: below {worst['least']:.0%} beyond chance."
        return Verdict("failed", criterion, p, settings.alpha, reason)
    if (fewest := min(tests["k"])) < FEWEST_FITS:
        reason = f"{fewest} fits say little about coverage. Run {FEWEST_FITS} or more."
        return Verdict("inconclusive", "number of fits", fewest, FEWEST_FITS, reason)
    reason = (
        f"None of {tests.height} terms is too low beyond chance. At worst, intervals held the "
        f"truth of {detail}, where {worst['least']:.0%} is asked for."
    )
    return Verdict("passed", criterion, p, settings.alpha, reason)


def _subject_coverage(rows: pl.DataFrame, least: float) -> pl.DataFrame:
    """The subjects of one fit miss together, so this is a t test over fits."""
    k = col("n_replications")
    pooled = (
        rows.filter(level="subject")
        .group_by(_TERM, maintain_order=True)
        .agg(
            k=k.sum(),
            coverage=(k * col("coverage")).sum() / k.sum(),
            error=((k * col("coverage_mcse")) ** 2).sum().sqrt() / k.sum(),
            degrees=(k - 1).sum().cast(pl.Float64),
        )
    )
    t = pooled.select((col("coverage") - least) / col("error")).to_series().to_numpy()
    p_value = pl.Series(special.stdtr(pooled["degrees"].to_numpy(), t), nan_to_null=True)
    return pooled.select(*_TERM, "k", "coverage", least=least, p_value=p_value)


def judge_bias(largest: pl.DataFrame, settings: Validation, name_design: Namer) -> Verdict:
    """Per term, a t test of whether the mean error exceeds `max_bias` posterior SDs."""
    criterion, rows = "bias at the largest design, adjusted p", largest.filter(_MEANS)
    if lacking := _too_few(rows, "z_mean_mcse", criterion, settings.alpha):
        return lacking
    excess = rows.select((col("z_mean").abs() - settings.max_bias) / col("z_mean_mcse"))
    tail = special.stdtr(rows["n_replications"].to_numpy() - 1, -excess.to_series().to_numpy())
    worst = rows.row(int(np.argmin(tail)), named=True)
    p = min(1.0, 2 * rows.height * float(tail.min()))
    detail = (
        f"{_name(worst)}{name_design(worst['condition'])} is off by {worst['z_mean']:z.2f} "
        f"posterior SDs on average (Monte Carlo error {worst['z_mean_mcse']:.2f})."
    )
    if p < settings.alpha:
        reason = f"A bias exceeds {settings.max_bias:g} beyond chance: {detail}"
        return Verdict("failed", criterion, p, settings.alpha, reason)
    reason = f"No bias exceeds {settings.max_bias:g} beyond chance. At worst, {detail}"
    return Verdict("passed", criterion, p, settings.alpha, reason)


def judge_contraction(largest: pl.DataFrame, least: float, name_design: Namer) -> Verdict:
    criterion, rows = "lowest contraction at the largest design", largest.filter(_MEANS)
    if rows["z_mean"].count() and not rows["contraction"].count():
        reason = (
            "The prior variances are not known. Set validation.min_contraction: null to do without."
        )
        return Verdict("inconclusive", criterion, math.nan, least, reason)
    rows = rows.drop_nulls("contraction")
    worst = _weakest(rows, "contraction", least)
    if worst is None or not _clearly_below(worst, "contraction", least):
        if lacking := _too_few(rows, "contraction", criterion, least):
            return lacking
        assert worst
    reason = (
        f"The data remove {worst['contraction']:z.1%} of the prior variance of {_name(worst)}"
        f"{name_design(worst['condition'])}"
    )
    return _at_least(worst, "contraction", least, criterion, reason)


def judge_narrowing(summary: pl.DataFrame, axes: Sequence[str], least: float) -> Verdict | None:
    """The exponent of n in an interval's squared width, which is 1 if subjects keep informing it.

    Contraction alone can pass a ridge: fixing two sums of three parameters removes two thirds of
    each one's variance. None unless the largest trial count has subjects that differ twofold.
    """
    if "n_subjects" not in axes:
        return None
    others, n = [axis for axis in axes if axis != "n_subjects"], col("n_subjects")
    rows = summary.filter(_MEANS, col("n_replications") >= _FEWEST_REPLICATIONS)
    for axis in filter(is_size, others):
        rows = rows.filter(col(axis).eq_missing(summary[axis].max()))
    width, error = col("ci_width"), col("ci_width_mcse") / col("ci_width")
    span = (n.last() / n.first()).log()
    rows = (
        rows.drop_nulls(["ci_width", "n_subjects"])
        .sort("n_subjects", maintain_order=True)
        .group_by(*_TERM, *others, maintain_order=True)
        .agg(
            fewest=n.first(),
            most=n.last(),
            ratio=width.last() / width.first(),
            narrowing=2 * (width.first() / width.last()).log() / span,
            narrowing_mcse=2 * (error.first() ** 2 + error.last() ** 2).sqrt() / span,
        )
        .filter(col("most") >= 2 * col("fewest"))
    )
    if (worst := _weakest(rows, "narrowing", least)) is None:
        return None
    reason = (
        f"From {worst['fewest']} to {worst['most']} subjects, the intervals of {_name(worst)} go "
        f"to {worst['ratio']:.0%} of their width, where 1/√n gives "
        f"{(worst['fewest'] / worst['most']) ** 0.5:.0%}"
    )
    return _at_least(worst, "narrowing", least, "slowest narrowing with subjects", reason)


def _name(row: Row) -> str:
    return f"{row['term']} ({row['level']})"


def _clearly_below(row: Row, name: str, least: float) -> bool:
    error = row[f"{name}_mcse"]
    return error is not None and row[name] + Z95 * error < least


def _weakest(rows: pl.DataFrame, name: str, least: float) -> Row | None:
    return min(
        rows.to_dicts(), key=lambda x: (not _clearly_below(x, name, least), x[name]), default=None
    )


def _at_least(row: Row, name: str, least: float, criterion: str, reason: str) -> Verdict:
    if row[name] >= least:
        return Verdict("passed", criterion, row[name], least, f"{reason}; no term does worse.")
    if _clearly_below(row, name, least):
        reason += ": this design does not identify it."
        return Verdict("failed", criterion, row[name], least, reason)
    reason += ". That is too close to the threshold to tell: add replications."
    return Verdict("inconclusive", criterion, row[name], least, reason)


def _too_few(rows: pl.DataFrame, name: str, criterion: str, threshold: float) -> Verdict | None:
    fewest = min(rows["n_replications"], default=0)
    if fewest >= _FEWEST_REPLICATIONS and not rows[name].has_nulls():
        return None
    reason = f"The largest design needs {_FEWEST_REPLICATIONS} or more fits with estimates."
    return Verdict("inconclusive", criterion, math.nan, threshold, reason)
