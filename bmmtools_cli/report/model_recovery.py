"""The tables and the verdict of model recovery."""

import math
from dataclasses import replace

import polars as pl
from polars import col

from bmmtools_cli.plan.model_recovery import ModelRecovery
from bmmtools_cli.report.blocks import Block, Column, make_block, rounded
from bmmtools_cli.report.calibration import design_namer
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.results import Results, with_designs
from bmmtools_cli.score.calibration import Verdict
from bmmtools_cli.score.confusion import choose, confusion
from bmmtools_cli.score.monte_carlo import Z95, wilson_interval

_SCORES = ["elpd_loo", "p_loo", "elpd_diff", "elpd_diff_se", "share_high_k"]
_MAX_FAILED = 0.1
_NOTABLE_HIGH_K = 0.05


def _settings(results: Results) -> ModelRecovery:
    return ModelRecovery.model_validate(results.plan["model_recovery"])


def _fits(results: Results) -> pl.DataFrame:
    rows = pl.concat(results.batches(["term", "fit", *_SCORES, "status", "converged"]))
    return rows.rename({"term": "generated"})


def matrix(results: Results, converged_only: bool = False) -> pl.DataFrame:
    """A row per design, generating model and chosen model."""
    settings = _settings(results)
    choices = choose(_fits(results), settings.margin)
    choices = choices.filter("converged") if converged_only else choices
    frame = confusion(choices, results.designs["condition"], list(settings.candidates))
    return with_designs(frame, results.designs)


def verdict(results: Results) -> Verdict:
    """Of the largest design. `results` is `Results(folder, "model_recovery")`."""
    return _judge(results, matrix(results))


def _judge(results: Results, frame: pl.DataFrame) -> Verdict:
    designs, least = results.designs, _settings(results).min_recovered
    largest = max(designs.rows(), key=lambda design: (math.prod(design[1:]), design[1]))[0]
    own = frame.filter(col("generated") == col("chosen"), condition=largest)
    where = design_namer(results)(largest)
    failed = sum(own["n_failed"]) / max(1, sum(own["n_failed"] + own["n_replications"]))
    if failed > _MAX_FAILED:
        reason = f"A fit failed on {failed:.0%} of the data sets{where}."
        return Verdict("inconclusive", "share of failed data sets", failed, _MAX_FAILED, reason)
    criterion = "lowest rate at which a model is chosen on its own data"
    if own["rate"].null_count():
        reason = f"Some candidate has no finished data set{where}."
        return Verdict("inconclusive", criterion, math.nan, least, reason)
    rows = [
        (*wilson_interval(rate, n, Z95), rate, n, name)
        for rate, n, name in own.select("rate", "n_replications", "generated").rows()
    ]
    short = [row for row in rows if row[1] < least]
    low, high, rate, n, name = min(short or rows)
    reason = (
        f"At worst, {name} is chosen on {rate:.0%} of its own {n} data sets{where} "
        f"(95% bounds {low:.0%} to {high:.0%}); {least:.0%} is asked for."
    )
    judged = Verdict("failed" if short else "passed", criterion, rate, least, reason)
    if not short and low < least:
        judged = replace(judged, status="inconclusive", reason=f"{reason} Add replications.")
    if (high_k := max(own["share_high_k"])) > _NOTABLE_HIGH_K:
        note = (
            f"{high_k:.0%} of rows have a high Pareto k: the rates hold for this way of choosing, "
            "but exact cross-validation might choose otherwise."
        )
        judged = replace(judged, reason=f"{judged.reason} {note}")
    return judged


def table(results: Results, options: Options) -> pl.DataFrame:
    frame = matrix(results)
    judged = _judge(results, frame)
    return frame.with_columns(verdict=pl.lit(judged.status), reason=pl.lit(judged.reason))


def view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    chosen = "How often LOO chooses each model (columns), with Monte Carlo errors"
    inverted = "The inversion: which model (columns) generated the data, if all are equally likely"
    counts = ["n_replications", *["n_failed"] * bool(frame["n_failed"].sum())]
    counts += ["n_converged"] * bool((frame["n_converged"] < frame["n_replications"]).any())
    return [
        _as_matrix(chosen, frame, [*axes, "generated"], "chosen", "rate", counts),
        _as_matrix(inverted, frame, [*axes, "chosen"], "generated", "inverted", []),
    ]


def _as_matrix(
    title: str, frame: pl.DataFrame, keys: list[str], across: str, value: str, counts: list[str]
) -> Block:
    parts = frame.partition_by(across)
    block = make_block(title, parts[0], keys, counts)
    shares = [
        Column(
            part[across][0],
            [rounded("power", *pair) for pair in part.select(value, f"{value}_mcse").rows()],
            True,
        )
        for part in parts
    ]
    columns = [*block.columns[: len(keys)], *shares, *block.columns[len(keys) :]]
    return replace(block, columns=columns)


def choices(results: Results, options: Options) -> pl.DataFrame:
    fits, keys = _fits(results), ["condition", "generated", "replication"]
    chosen = choose(fits, _settings(results).margin).select(*keys, "chosen")
    rows = fits.join(chosen, on=keys, maintain_order="left")
    return with_designs(rows.with_columns(chosen=col("chosen") == col("fit")), results.designs)


def choices_view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    keys = [*axes, "generated", "replication", "fit"]
    return [make_block("Each fit's cross-validation", frame, keys, ["chosen", *_SCORES])]


def recovered(results: Results, converged_only: bool) -> pl.DataFrame:
    """The diagonal, in the form of a recovery summary, for `smallest-design`."""
    return (
        matrix(results, converged_only)
        .filter(col("generated") == col("chosen"))
        .rename({"generated": "term", "rate": "recovered", "rate_mcse": "recovered_mcse"})
        .with_columns(
            level=pl.lit("model"),
            estimator=pl.lit("bayes"),
            n=col("n_replications"),
            precision_target=pl.lit(None, pl.Float64),
        )
    )
