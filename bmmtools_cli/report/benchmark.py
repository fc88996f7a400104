"""A benchmark's rounds as medians and paired ratios."""

from typing import Any

import numpy as np
import polars as pl
from scipy import special

from bmmtools_cli.report.blocks import make_block
from bmmtools_cli.report.output import Report
from bmmtools_cli.report.results import axes_of, design_frame, with_designs
from bmmtools_cli.stages.cell import Cell

_SHOWN = {
    "ess_bulk_per_second": "Smallest bulk ESS per CPU second",
    "ess_tail_per_second": "Smallest tail ESS per CPU second",
    "cpu_seconds": "CPU seconds per fit",
}
_METRICS = [*_SHOWN, "wall_seconds", "sampler_seconds", "overhead_seconds", "leapfrog_sampling"]


def paired_ratio(values: np.ndarray, reference: np.ndarray) -> tuple[float, float, float]:
    """The geometric mean of the ratios, with a 95% t interval on their logs."""
    logs = np.log(values / reference)
    half = special.stdtrit(len(logs) - 1, 0.975) * logs.std(ddof=1) / np.sqrt(len(logs))
    ratio, low, high = np.exp(logs.mean() + np.array([0, -half, half])).tolist()
    return ratio, low, high


def benchmark_report(timed: list[tuple[Cell, dict[str, Any]]], each_round: bool) -> Report:
    designs = {tuple(cell.design.items()): cell.design for cell, _ in timed}
    conditions = {key: f"row-{number}" for number, key in enumerate(designs, start=1)}
    axes = design_frame(list(conditions.values()), list(designs.values()))
    runs = pl.DataFrame([{"condition": conditions[tuple(c.design.items())]} | x for c, x in timed])
    frame = with_designs(runs if each_round else _summary(runs.filter(pl.col("round") > 0)), axes)
    keys = [*axes_of(frame, axes), "implementation"]
    if each_round:
        return Report(
            frame, lambda: [make_block("", frame, [*keys, "round"], [*_SHOWN, "converged"])]
        )
    values = ["median", "mad", "ratio", "ratio_low", "ratio_high", "n_converged"]
    return Report(
        frame,
        lambda: [make_block(_SHOWN[x], frame.filter(metric=x), keys, values) for x in _SHOWN],
        notes=[
            f"Ratios are to {frame['implementation'][0]}, paired over {runs['round'].max()!s} "
            "rounds, with 95% intervals. Fits that did not converge stay in."
        ],
    )


def _summary(runs: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for (condition,), design in runs.group_by("condition", maintain_order=True):
        by_name = design.partition_by("implementation", maintain_order=True)
        for metric in _METRICS:
            for own in by_name:
                values = own[metric].to_numpy().astype(float)
                ratios = paired_ratio(values, by_name[0][metric].to_numpy())
                rows.append(
                    {"condition": condition, "implementation": own["implementation"][0]}
                    | {"metric": metric, "median": np.median(values)}
                    | {"mad": 1.4826 * np.median(np.abs(values - np.median(values)))}
                    | {"min": values.min(), "max": values.max()}
                    | dict(zip(["ratio", "ratio_low", "ratio_high"], ratios, strict=True))
                    | {"n_converged": own["converged"].sum()}
                )
    return pl.DataFrame(rows)
