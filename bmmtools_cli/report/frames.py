"""The tables that `summarize` builds from estimate rows, with every column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import polars as pl
from polars import col
from pydantic import TypeAdapter

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.plan.targets import Precision, resolve_precision
from bmmtools_cli.report.results import Results, with_designs
from bmmtools_cli.score.rows import Scoring, score_rows
from bmmtools_cli.score.summary import summarize_recovery
from bmmtools_cli.score.tradeoffs import summarize_tradeoffs
from bmmtools_cli.stages.schema import ESTIMATE_COLUMNS, FIT_COLUMNS

_DIAGNOSTICS = ["max_rhat", "min_ess_tail", "n_divergent"]
_STRICT = (
    (col("max_rhat") <= 1.01)
    & (col("min_ess_tail") >= 400)
    & (col("n_divergent").fill_null(0) == 0)
)
SCORED_COLUMNS = [
    name for name in ESTIMATE_COLUMNS if name not in ("fit", "rhat", "ess_bulk", "ess_tail")
]
_POSTERIOR = [
    *["term", "level", "id", "estimator", "scale", "link", "estimate", "ci_low", "ci_high"],
    *["ci_level", "ci_method", "ci_low_50", "ci_high_50", "rhat", "ess_bulk", "ess_tail"],
    *["post_mean_link", "post_sd_link", "contraction", "status", "converged"],
]
_AGAINST_TRUTH = [
    *["true_value", "bias", "covered", "covered_50", "z"],
    *["sample_value", "bias_sample", "covered_sample", "excludes_zero"],
]


@dataclass(frozen=True)
class Options:
    scale: str = "natural"
    strict: bool = False
    level: str | None = None
    term: str | None = None
    # For marginal means and contrasts: factors, a level to compare with, covariates' values.
    by: Sequence[str] = ()
    within: Sequence[str] = ()
    reference: str | None = None
    at: Mapping[str, float] = field(default_factory=dict)


def read_estimates(
    results: Results, options: Options, columns: list[str]
) -> Iterator[pl.DataFrame]:
    """Batches of estimate rows, with `status` and `converged` under the check asked for."""
    extra = _DIAGNOSTICS if options.strict else []
    for rows in results.batches([*columns, "status", "converged", *extra]):
        yield _judge_convergence(rows, options).drop(extra)


def _judge_convergence(rows: pl.DataFrame, options: Options) -> pl.DataFrame:
    if not options.strict:
        return rows
    return rows.with_columns(converged=col("converged") & _STRICT.fill_null(False))


def plan_scoring(plan: dict[str, Any], rows: pl.DataFrame, scale: str) -> Scoring:
    available = set(rows.select("term", "level").unique().rows())
    terms = {term for term, _ in available}
    # A model option on a grid axis can leave some designs without a term.
    stated = {term: width for term, width in (plan.get("precision") or {}).items() if term in terms}
    widths = resolve_precision(TypeAdapter(Precision).validate_python(stated), available)
    return Scoring(
        scale=scale,
        null_values=plan.get("null_values") or {},
        widths={pair: (each.width, each.scale) for pair, each in widths.items()},
        fixed_subjects=plan.get("subjects") == "fixed",
    )


def scored_batches(results: Results, options: Options) -> Iterator[tuple[pl.DataFrame, Scoring]]:
    for rows in read_estimates(results, options, SCORED_COLUMNS):
        scoring = plan_scoring(results.plan, rows, options.scale)
        yield score_rows(rows, scoring), scoring


def recovery(results: Results, options: Options) -> pl.DataFrame:
    parts = [summarize_recovery(*batch) for batch in scored_batches(results, options)]
    return with_designs(pl.concat(parts, how="diagonal"), results.designs)


@lru_cache(maxsize=2)
def link_summary(results: Results) -> pl.DataFrame:
    """Kept, since the verdicts and several figures read it."""
    return recovery(results, Options("link"))


def estimate_rows(rows: pl.DataFrame, scale: str) -> pl.DataFrame:
    methods = {"ml": "wald", "point": "fisher_z"}
    method = col("estimator").replace_strict(methods, default="eti")
    return (
        score_rows(rows, Scoring(scale))
        .with_columns(
            ci_method=col("ci_method").fill_null(method) if "ci_method" in rows.columns else method,
            excludes_zero=pl.when(level="cor").then(col("above_null") | col("below_null")),
        )
        .select("condition", "replication", *_POSTERIOR, *_AGAINST_TRUTH)
    )


def estimates(results: Results, options: Options) -> pl.DataFrame:
    batches = read_estimates(results, options, list(ESTIMATE_COLUMNS))
    parts = [with_designs(estimate_rows(rows, options.scale), results.designs) for rows in batches]
    return pl.concat(parts)


def posterior(results: Results, options: Options) -> pl.DataFrame:
    return estimates(results, options).select(_POSTERIOR)


def tradeoffs(results: Results, options: Options) -> pl.DataFrame:
    columns = ["term", "level", "id", "estimator", "estimate", "true_value"]
    frame = pl.concat(map(summarize_tradeoffs, results.batches(columns)))
    return with_designs(frame, results.designs)


def fits(results: Results, options: Options) -> pl.DataFrame:
    keys = ["condition", "replication", "fit"]
    batches = results.batches(["fit", *FIT_COLUMNS])
    frame = pl.concat(rows.unique(keys, keep="first", maintain_order=True) for rows in batches)
    frame = _judge_convergence(frame.with_columns(col(pl.Float64).fill_nan(None)), options)
    return with_designs(frame if (frame["fit"] != "").any() else frame.drop("fit"), results.designs)


def select_rows(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    """`--level` and `--term`. A bare name that is no term selects its conditions: kappa[2], ..."""
    for name, wanted in (("level", options.level), ("term", options.term)):
        if wanted is None:
            continue
        if name not in frame.columns:
            raise InputError(f"This table has no {name}s. Leave out --{name}.")
        sources = [each for each in (name, f"other_{name}") if each in frame.columns]
        known = pl.concat(frame[each] for each in sources).unique(maintain_order=True).to_list()
        family = [each for each in known if each.startswith(f"{wanted}[")]
        chosen = [wanted] if wanted in known else family
        if not chosen:
            raise InputError(
                f"--{name}: no row has the {name} '{wanted}'. {suggest(wanted, known)}"
            )
        frame = frame.filter(pl.any_horizontal(col(*sources).is_in(chosen)))
    return frame
