"""The recovery summary: one row per condition, term, level and estimator."""

import polars as pl
from polars import col

from bmmtools_cli.score.accuracy import summarize_accuracy
from bmmtools_cli.score.agreement import summarize_agreement, varies
from bmmtools_cli.score.monte_carlo import standard_error
from bmmtools_cli.score.reliability import summarize_reliability, summarize_retest
from bmmtools_cli.score.rows import GROUP, Scoring


def _with_errors(names: str) -> list[str]:
    return [name + suffix for name in names.split() for suffix in ("", "_mcse")]


_COLUMNS = [
    *GROUP,
    *["scale", "link", "n", "n_replications", "n_converged", "n_errors", "true_value"],
    *_with_errors("mean_estimate bias rmse mae coverage coverage_50 ci_width ci_width_50"),
    *["ci_level", "null_value"],
    *_with_errors("power detected detected_positive detected_negative wrong_sign"),
    *_with_errors("rejection_rate false_positive_rate sign_recovery z_mean z_sd contraction"),
    *["precision_target", *_with_errors("precision_met")],
    *["r", "r_mcse", "r_low", "r_high", *_with_errors("rank_r ccc"), "ccc_low", "ccc_high"],
    *_with_errors("ccc_accuracy ccc_scale_shift ccc_location_shift"),
    *_with_errors("calibration_slope calibration_intercept truth_sd"),
    *_with_errors("reliability_true reliability_model reliability_gap"),
    *_with_errors("sample_sd bias_sample rmse_sample coverage_sample attenuation"),
]
_CONVERGED = _with_errors("bias rmse coverage power r")
_COMMON = ["n", *_with_errors("bias rmse coverage r")]
_RETEST = ["subjects", *_with_errors("retest_r")]


def _suffixed(name: str, suffix: str) -> str:
    base = name.removesuffix("_mcse")
    return f"{base}_{suffix}{name[len(base) :]}"


# Every name that a summary can hold.
SUMMARY_COLUMNS = [
    *_COLUMNS,
    *(_suffixed(name, "converged") for name in _CONVERGED),
    *(_suffixed(name, "common") for name in _COMMON),
    *_RETEST,
]


def summarize_recovery(scored: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """Every metric over all fits, with the main ones again for the converged fits alone.

    `scored` comes from `score_rows` and has `condition`, `replication`, `status` and
    `converged`. Columns that compare estimators or retest people appear only where they apply.
    """
    summary = summarize_scored(scored)
    converged = summarize_converged(scored, summary)
    summary = _beside(summary, converged, _CONVERGED, "converged")
    subjects = scored.filter(level="subject")
    if subjects["estimator"].n_unique() > 1:
        summary = _beside(summary, summarize_scored(_common_people(subjects)), _COMMON, "common")
    if scoring.fixed_subjects:
        summary = _join(summary.with_columns(subjects=pl.lit("fixed")), summarize_retest(subjects))
    return summary.with_columns(col(pl.Float64).fill_nan(None))


def summarize_scored(scored: pl.DataFrame) -> pl.DataFrame:
    """The metrics of rows that `score_rows` has scored; null where a metric lacks its inputs."""
    is_cor = col("level") == "cor"
    # A fitted correlation can only follow that of the people who were drawn.
    truth = pl.when(is_cor).then("sample_value").otherwise("true_value")
    summary = _join(
        _describe(scored),
        summarize_accuracy(scored),
        summarize_agreement(scored.with_columns(e="estimate", t=truth)),
        summarize_reliability(scored.filter(level="subject")),
    )
    divisor = pl.when(is_cor & (col("true_value") != 0)).then("true_value")
    one_mass = col("ci_level").is_not_null()
    return (
        summary.with_columns(
            pl.when(one_mass).then(col("precision_met", "precision_met_mcse")),
            attenuation=col("mean_estimate") / divisor,
            attenuation_mcse=col("mean_estimate_mcse") / divisor.abs(),
            truth_sd=pl.when(is_cor).then("generating_sd").otherwise("truth_sd"),
            truth_sd_mcse=pl.when(is_cor).then("generating_sd_mcse").otherwise("truth_sd_mcse"),
        )
        .select(_COLUMNS)
        .with_columns(col(pl.Float64).fill_nan(None))
    )


def summarize_converged(scored: pl.DataFrame, summary: pl.DataFrame) -> pl.DataFrame:
    """`summary` as it would be with the converged fits alone."""
    passed = scored["converged"].fill_null(False)
    if passed.all():
        return summary
    affected = scored["condition"].filter(~passed).unique().implode()
    again = summarize_scored(scored.filter(col("condition").is_in(affected), "converged"))
    return pl.concat([summary.filter(~col("condition").is_in(affected)), again])


def _describe(scored: pl.DataFrame) -> pl.DataFrame:
    ok, complete = col("status") == "ok", col("bias").count()

    def replications(chosen: pl.Expr) -> pl.Expr:
        return col("replication").filter(chosen).n_unique().cast(pl.Int64)

    def constant(name: str) -> pl.Expr:
        return pl.when(~varies(name)).then(col(name).max()).alias(name)

    def spread(name: str, source: str, ddof: int) -> list[pl.Expr]:
        sd = pl.when(~varies(source)).then(0.0).otherwise(col(source).std(ddof))
        error = standard_error((col(source) - col(source).mean()) ** 2) / (2 * sd)
        return [sd.alias(name), pl.when(sd == 0).then(0.0).otherwise(error).alias(f"{name}_mcse")]

    is_subject = col("level").first() == "subject"
    return scored.group_by(GROUP, maintain_order=True).agg(
        col("scale", "link", "null_value", "precision_target").first(),
        constant("true_value"),
        constant("ci_level"),
        *spread("sample_sd", "sample_value", 1),
        *spread("generating_sd", "true_value", 0),
        n=pl.when(is_subject).then(complete / replications(ok).clip(1)).otherwise(complete),
        n_replications=replications(ok),
        n_converged=pl.when(col("converged").count() > 0).then(replications(ok & col("converged"))),
        n_errors=replications(~ok),
    )


def _common_people(subjects: pl.DataFrame) -> pl.DataFrame:
    """The rows of the people for whom each of a term's estimators gave an estimate."""
    estimators = col("estimator").n_unique().over("condition", "term")
    succeeded = col("estimate").count().over("condition", "term", "replication", "id")
    return subjects.filter(estimators > 1, succeeded == estimators)


def _beside(
    summary: pl.DataFrame, other: pl.DataFrame, names: list[str], suffix: str
) -> pl.DataFrame:
    return _join(summary, other.select(*GROUP, **{_suffixed(n, suffix): n for n in names}))


def _join(summary: pl.DataFrame, *parts: pl.DataFrame) -> pl.DataFrame:
    for part in parts:
        summary = summary.join(part, on=GROUP, how="left", maintain_order="left")
    return summary
