"""`compare` for two recovery studies: what moved beyond Monte Carlo error."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from polars import col

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import frames
from bmmtools_cli.report.blocks import Block, make_block
from bmmtools_cli.report.output import Report
from bmmtools_cli.report.results import Results, axes_of, stages_of, with_designs
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.score.changes import RESULT, measure_change, per_replication, q_values

_KEYS = ["term", "level", "estimator", "metric"]
_MOST_LISTED = 8
_SCHEMA = {
    **dict.fromkeys(["condition", *_KEYS, "scale"], pl.String),
    **RESULT,
    "paired": pl.Boolean,
}


def compare_runs(old: RunFolder, new: RunFolder, scale: str, rate: float) -> Report:
    """`rate` is the false discovery rate."""
    if not 0 < rate < 1:
        raise InputError(f"--fdr is {rate}. Give a share, such as 0.05.")
    for folder in old, new:
        if "recovery" not in stages_of(folder):
            raise InputError(
                f"{folder.path} has no grid. Compare two plans with `grid`, or plans with `data`."
            )
    results = Results(old, "recovery"), Results(new, "recovery")
    first, second = (_replications(each, scale) for each in results)
    both = first.join(second, ["design", *_KEYS, "scale"], suffix="_new", maintain_order="left")
    if both.is_empty():
        raise InputError(
            f"{old.path} and {new.path} have no design and term in common. Both grids need the "
            "same axes, and some of the same values."
        )
    same_seed = results[0].plan.get("seed") == results[1].plan.get("seed")
    frame = pl.DataFrame([_compare(row, same_seed) for row in both.iter_rows(named=True)], _SCHEMA)
    q_value = pl.Series(q_values(frame["p_value"].to_numpy()), nan_to_null=True)
    frame = frame.with_columns(q_value=q_value, moved=q_value <= rate)
    frame = with_designs(frame, results[0].designs)
    return Report(
        frame,
        lambda: _view(frame, axes_of(frame, results[0].designs)),
        heading=[
            *(
                f"{x}: {y.folder.path}, {y.progress()}"
                for x, y in zip(("old", "new"), results, strict=True)
            ),
            _describe_edits(old.manifest, new.manifest),
        ],
        notes=_notes(frame, rate, first.height + second.height - 2 * both.height),
        warnings=[f"{x.folder.path}: {text}" for x in results for text in x.warnings()],
    )


def _replications(results: Results, scale: str) -> pl.DataFrame:
    """A row per design, term and metric, with lists over the replications."""
    names = {
        row.pop("condition"): repr(sorted((k, _plain(x)) for k, x in row.items() if x is not None))
        for row in results.designs.to_dicts()
    }
    parts = [
        per_replication(scored)
        .group_by("condition", *_KEYS)
        .agg("replication", "truth", "value")
        .join(
            scored.select("condition", *_KEYS[:3], "scale").unique(maintain_order=True),
            ["condition", *_KEYS[:3]],
        )
        .sort("condition", "level", "term", "estimator", "metric")
        for scored, _ in frames.scored_batches(results, frames.Options(scale))
    ]
    design = col("condition").replace_strict(names, return_dtype=pl.String)
    return pl.concat(parts).with_columns(design=design)


def _plain(value: Any) -> Any:
    return value if isinstance(value, str) else float(value)


def _compare(row: dict[str, Any], same_seed: bool) -> dict[str, Any]:
    old, new = np.array(row["value"]), np.array(row["value_new"])
    _, ours, theirs = np.intersect1d(
        row["replication"], row["replication_new"], return_indices=True
    )
    same_truth = np.array_equal(np.array(row["truth"])[ours], np.array(row["truth_new"])[theirs])
    if paired := same_seed and same_truth and len(ours) > 1:
        old, new = old[ours], new[theirs]
    return row | measure_change(row["metric"], row["level"], old, new, paired) | {"paired": paired}


def _view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    moved = frame.filter("moved").sort("term", "level", "metric", maintain_order=True)
    keys = ["term", "level", *["estimator"] * (not moved["estimator"].eq("bayes").all()), "metric"]
    title = "What moved, with the Monte Carlo error of each difference"
    values = ["old", "new", "difference±", "q_value"]
    return [make_block(title, moved, [*keys, *axes], values)] * bool(moved.height)


def _notes(frame: pl.DataFrame, rate: float, n_unmatched: int) -> list[str]:
    n_tested, n_paired = frame["moved"].count(), frame["paired"].sum()
    notes = [
        f"{frame['moved'].sum():,} of {n_tested:,} numbers moved, at a false discovery rate of "
        f"{rate:g}. --format csv gives all."
    ]
    if n_paired:
        notes.append(
            f"{n_paired:,} were paired over the replications that share their seed and truth. That "
            "shows even tiny changes: judge each by its size."
        )
    else:
        notes.append("The runs have different data. Sharing seed and truth shows smaller changes.")
    if n_untested := frame.height - n_tested:
        notes.append(f"Not tested, for want of two replications in each run: {n_untested:,}.")
    if n_unmatched:
        notes.append(f"Left out, since only one run has their design or term: {n_unmatched:,}.")
    return notes


def _describe_edits(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    edits = [x for key in ("plan", "versions") for x in _edits(old.get(key), new.get(key), "")]
    listed = "; ".join(edits[:_MOST_LISTED]) + "; ..." * (len(edits) > _MOST_LISTED)
    return f"Changed: {listed}." if edits else "Plans and versions are the same."


def _edits(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _edits(old.get(key), new.get(key), f"{path}.{key}".removeprefix("."))
    elif old != new:
        shown = ("unset" if x is None else "set" if isinstance(x, dict) else x for x in (old, new))
        yield "{} from {} to {}".format(path, *shown)
