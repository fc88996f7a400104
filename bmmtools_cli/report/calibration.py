"""The tables and the verdict of the `sbc` stage, from its stored ranks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from polars import col

from bmmtools_cli.errors import InputError
from bmmtools_cli.plan.sbc import Sbc
from bmmtools_cli.report.blocks import Block, exact, make_block
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.results import Results, with_designs
from bmmtools_cli.score.calibration import (
    QUANTITY,
    Verdict,
    judge_quantities,
    ranks_by_quantity,
    reach_verdict,
)
from bmmtools_cli.score.ranks import central_coverage, outside_inner
from bmmtools_cli.stages.schema import RANK_COLUMNS

_WIDTHS = (0.5, 0.8, 0.9, 0.95)
_ROWS_SHOWN = 40
_JUDGING = ("rank_draws", "alpha", "max_failed_fits", "max_inert_rows")


@dataclass(frozen=True)
class Judged:
    settings: Sbc
    rows: pl.DataFrame  # the stored ranks
    tests: pl.DataFrame  # one row per design and quantity
    verdict: Verdict


def _read(results: Results) -> tuple[pl.DataFrame, Sbc]:
    settings = Sbc(**{name: results.plan["sbc"][name] for name in _JUDGING})
    return pl.concat(results.batches([*RANK_COLUMNS, "converged", "n_divergent"])), settings


def judge(results: Results) -> Judged:
    """`results` is `Results(folder, "sbc")`. Raises InputError if no cell is done."""
    rows, settings = _read(results)
    tests = judge_quantities(rows, settings)
    n_missing = results.n_cells - results.n_done
    verdict = reach_verdict(rows, tests, settings, n_missing, design_namer(results))
    return Judged(settings, rows, tests, verdict)


def design_namer(results: Results) -> Callable[[str], str]:
    """From a condition to words such as " at n = 0", which are empty for the only design."""
    designs = results.designs
    axes = [axis for axis in designs.columns[1:] if designs[axis].n_unique() > 1]
    names = {
        row["condition"]: ", ".join(f"{axis} = {exact(row[axis])}" for axis in axes)
        for row in designs.iter_rows(named=True)
    }
    return lambda condition: f" at {names[condition]}" if axes else ""


def tests(results: Results, options: Options) -> pl.DataFrame:
    judged = judge(results)
    verdict = {"verdict": pl.lit(judged.verdict.status), "reason": pl.lit(judged.verdict.reason)}
    return with_designs(judged.tests.with_columns(**verdict), results.designs)


def ranks(results: Results, options: Options) -> pl.DataFrame:
    columns = [*QUANTITY[1:], "true_value", "rank", "max_rank", "converged", "n_rejected"]
    frame = _read(results)[0].select("condition", "replication", *columns)
    return with_designs(frame, results.designs)


def _per_quantity(
    results: Results, describe: Callable[[np.ndarray, int], Iterator[dict[str, Any]]]
) -> pl.DataFrame:
    stored, settings = _read(results)
    rows = [
        quantity | {"n_simulations": len(own)} | row
        for quantity, own in ranks_by_quantity(stored)
        if len(own)
        for row in describe(own, settings.rank_draws)
    ]
    if not rows:
        raise InputError("No fit has converged, so there are no ranks. --table fits shows why.")
    return pl.DataFrame(rows, schema_overrides={"id": pl.String})


def coverage(results: Results, options: Options) -> pl.DataFrame:
    frame = _per_quantity(results, lambda x, top: (central_coverage(x, top, w) for w in _WIDTHS))
    return with_designs(frame, results.designs)


def inner_quantiles(results: Results, options: Options) -> pl.DataFrame:
    """Per quantity, then pooled over the quantities of each design."""

    def describe(own: np.ndarray, max_rank: int) -> Iterator[dict[str, Any]]:
        for inner in 0.5, 1 - 1 / max_rank:
            outside, expected = outside_inner(own, max_rank, inner)
            yield {"inner": inner, "outside": outside, "nominal": 1 - inner, "expected": expected}

    frame = _per_quantity(results, describe)
    pooled = frame.group_by("condition", "inner", "nominal", maintain_order=True).agg(
        col("outside", "expected").mean(),
        col("n_simulations").max(),
        term=pl.lit("all"),
        level=pl.lit("pooled"),
    )
    return with_designs(pl.concat([frame, pooled], how="diagonal"), results.designs)


def _keys(frame: pl.DataFrame, axes: list[str]) -> list[str]:
    return [*axes, "term", "level", *["id"] * bool(frame["id"].count())]


def tests_view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = "Calibration: log_gamma_ratio is below 0 where ranks are not uniform"
    if frame.height > _ROWS_SHOWN:
        title += f". The lowest {_ROWS_SHOWN} of {frame.height}; --format csv gives all"
        frame = frame.filter(
            col("log_gamma_ratio").fill_null(-np.inf).rank("ordinal") <= _ROWS_SHOWN
        )
    values = ["n_simulations", "log_gamma_ratio", "passed", "shape"]
    return [make_block(title, frame, _keys(frame, axes), values)]


def ranks_view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    keys = _keys(frame, [*axes, "replication"])
    values = ["true_value", "rank", "max_rank", "converged"]
    return [make_block("The rank of each truth among the draws, link scale", frame, keys, values)]


def coverage_view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = "How often central posterior intervals held the truth, with 95% limits"
    values = ["expected", "coverage", "coverage_low", "coverage_high"]
    return [make_block(title, frame, [*_keys(frame, axes), "width"], values)]


def inner_view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = "The share of rank values whose count lies outside the inner binomial quantiles"
    return [
        make_block(title, frame, _keys(frame, axes), ["inner", "outside", "nominal", "expected"])
    ]
