"""Estimates, draws and truths from files that other programs wrote, as rows that can be scored."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.score.estimates import CI_LEVEL, summarize_draws
from bmmtools_cli.score.rows import LEVELS
from bmmtools_cli.score.smallest import is_size
from bmmtools_cli.stages.schema import ESTIMATE_COLUMNS
from bmmtools_cli.tables import Table, read_table

_TEXTS = ["condition", "term", "level", "id", "estimator", "link", "scale", "status", "ci_method"]
_NUMBERS = [
    *(name for name, dtype in ESTIMATE_COLUMNS.items() if dtype == pl.Float64),
    *["replication", "converged", "value", "prior_sd_link", "null_value"],
]
_IGNORED = ["fit", "chain", "draw", "iteration", "bias", "covered", "covered_50", "z"]
_KEYS = ["condition", "replication", "term", "level", "id"]
_FROM_TRUTH = ["true_value", "sample_value", "link"]


@dataclass
class External:
    """`designs` has `condition` and the axes."""

    rows: pl.DataFrame
    designs: pl.DataFrame
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _File:
    table: Table
    rows: pl.DataFrame  # `row` is the position in `table`
    others: list[str]  # the columns that are not ours, which may be axes

    def refuse(self, rows: pl.DataFrame, wrong: pl.Expr, message: str) -> None:
        """`message` is formatted with the first wrong row."""
        for row in rows.filter(wrong).head(1).to_dicts():
            raise InputError(f"{self.table.place(row['row'])}: {message.format(**row)}")


def read_external(path: Path, truth_path: Path | None, scale: str) -> External:
    file = _read(path)
    if not (file.table.has("estimate") or file.table.has("value")):
        raise InputError(
            f"{path} needs a column 'estimate', or 'value' with one row for each posterior draw. "
            f"It has: {', '.join(file.table.columns[:20])}."
        )
    truth = None if truth_path is None else _read(truth_path)
    source = truth or file
    if not source.table.has("true_value"):
        remedy = "" if truth else " Add it, or name the file of truths with --truth."
        raise InputError(f"{source.table.name} has no column 'true_value'.{remedy}")
    source_rows, designs = _find_designs(source)
    rows = source_rows if truth is None else _match_designs(file, designs)
    rows = _with_levels(rows, source_rows)
    if not file.table.has("estimate"):
        rows = _from_draws(file, rows)
    _refuse_repeats(file, rows, [*_KEYS, "estimator"])
    warnings: list[str] = []
    if truth is not None:
        rows, warnings = _attach_truth(file, rows, truth, _with_levels(source_rows, source_rows))
    return External(_complete(file, rows, scale), designs, warnings + _warn_of_gaps(file, rows))


def _warn_of_gaps(file: _File, rows: pl.DataFrame) -> list[str]:
    """A term with no truth at all is the other program's own affair; a gap is likely a slip."""
    has_truth = col("true_value").is_not_null()
    gaps = rows.filter(~has_truth, has_truth.any().over("term", "level"))
    if gaps.is_empty():
        return []
    first = file.table.place(gaps["row"][0])
    return [f"Estimates left out for want of a truth: {gaps.height:,}. The first is at {first}."]


def _read(path: Path) -> _File:
    table = read_table(path)
    table.texts("term")
    columns = [pl.Series("row", np.arange(table.n_rows))]
    for name in _TEXTS:
        texts = table.texts(name, name not in ("condition",)).tolist() if table.has(name) else None
        columns.append(pl.Series(name, texts or [None] * table.n_rows, pl.String).replace("", None))
    for name in _NUMBERS:
        optional = name not in ("replication", "value")
        numbers = (
            table.numbers(name, optional) if table.has(name) else np.full(table.n_rows, np.nan)
        )
        columns.append(pl.Series(name, numbers, nan_to_null=True))
    ours = {*_TEXTS, *_NUMBERS, *_IGNORED, "row"}
    others = [name for name in table.columns if name.lower() not in ours]
    others = [name.lower() if is_size(name.lower()) else name for name in others]
    file = _File(table, pl.DataFrame(columns), others)
    for name, known in (("level", LEVELS), ("link", LINKS), ("status", ("ok", "error"))):
        _refuse_unknown(file, name, known)
    file.refuse(
        file.rows, col("replication") % 1 != 0, "replication is {replication}. Count 1, 2, 3..."
    )
    return file


def _refuse_unknown(file: _File, name: str, known: Collection[str]) -> None:
    for row, value in (
        file.rows.filter(~col(name).is_in(list(known))).select("row", name)[:1].rows()
    ):
        raise InputError(
            f"{file.table.place(row)}: there is no {name} '{value}'. {suggest(value, known)}"
        )


def _axis(table: Table, name: str) -> pl.Series:
    try:
        values = pl.Series(name, table.numbers(name, allow_missing=True), nan_to_null=True)
    except InputError:
        return pl.Series(name, table.texts(name, allow_missing=True).tolist(), pl.String)
    return values.cast(pl.Int64) if ((values % 1 == 0) & (values.abs() < 2**53)).all() else values


def _find_designs(file: _File) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The axes are the other columns that a condition fixes; without conditions, the sizes."""
    if file.table.has("condition"):
        frame = file.rows.select("condition").hstack([_axis(file.table, n) for n in file.others])
        n_conditions = frame["condition"].n_unique()
        axes = [
            name
            for name in file.others
            if frame[name].count() and frame.n_unique(["condition", name]) == n_conditions
        ]
        return file.rows, frame.select("condition", *axes).unique(maintain_order=True)
    sizes = [_axis(file.table, n) for n in file.others if is_size(n)]
    if not sizes:
        return file.rows.with_columns(condition=pl.lit("row-1")), pl.DataFrame(
            {"condition": ["row-1"]}
        )
    designs = pl.DataFrame(sizes).unique(maintain_order=True).with_row_index("condition", 1)
    designs = designs.with_columns(condition=pl.format("row-{}", "condition"))
    return _match_designs(file, designs), designs


def _match_designs(file: _File, designs: pl.DataFrame) -> pl.DataFrame:
    """A file without `condition` names its designs by their axes."""
    if file.table.has("condition"):
        return file.rows
    if designs.height == 1 and not any(map(file.table.has, designs.columns[1:])):
        return file.rows.with_columns(condition=pl.lit(designs["condition"][0]))
    shared = [axis for axis in designs.columns[1:] if file.table.has(axis)]
    if not shared or designs.select(shared).is_duplicated().any():
        raise InputError(
            f"{file.table.name} does not say which design a row is from. Add a column 'condition'."
        )
    given = pl.DataFrame([_axis(file.table, axis) for axis in shared]).cast(pl.String)
    known = designs.select("condition", *shared).cast(pl.String)
    found = given.join(known, on=shared, how="left", nulls_equal=True, maintain_order="left")
    return file.rows.with_columns(found["condition"])


def _with_levels(rows: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """Without a level, a row with an id is a subject's and any other is the term's main value."""
    main = truth.filter(col("level").is_in(["effect", "cor"])).select("term", "level").unique()
    level = col("term").replace_strict(
        dict(main.rows()), default="population", return_dtype=pl.String
    )
    guess = pl.when(col("id").is_not_null()).then(pl.lit("subject")).otherwise(level)
    return rows.with_columns(
        col("level").fill_null(guess),
        col("estimator").fill_null(
            pl.when(col("level").fill_null(guess) == "cor")
            .then(pl.lit("model"))
            .otherwise(pl.lit("bayes"))
        ),
        col("replication").fill_null(1).cast(pl.Int64),
    ).with_columns(id=pl.when(level="subject").then("id"))


def _from_draws(file: _File, rows: pl.DataFrame) -> pl.DataFrame:
    keys = [*_KEYS, "estimator"]
    differs = col("true_value") != col("true_value").first().over(keys)
    file.refuse(
        rows, differs, "the draws of '{term}' have different truths. Add level, id or replication."
    )
    grouped = rows.group_by(keys, maintain_order=True).agg(pl.exclude("value").first(), "value")
    file.refuse(
        grouped,
        col("value").list.len() == 1,
        "'{term}' has a single draw. If `value` holds point estimates, name the column 'estimate'.",
    )
    grouped = grouped.filter(col("value").list.max() > col("value").list.min())  # drops constants
    if grouped.is_empty():
        raise InputError(f"{file.table.name}: no term has draws that vary.")
    parts = []
    for (n_draws,), part in grouped.group_by(
        col("value").list.len().alias("n"), maintain_order=True
    ):
        draws = part["value"].explode().to_numpy().reshape(-1, n_draws)
        parts.append(part.with_columns(**summarize_draws(draws)))
    return pl.concat(parts).sort("row")


def _refuse_repeats(file: _File, rows: pl.DataFrame, keys: list[str]) -> None:
    file.refuse(
        rows.drop_nulls("condition"),
        ~pl.struct(keys).is_first_distinct(),
        "a second row for '{term}' ({level}) in replication {replication}. Tell the rows apart "
        "with condition, replication, level, id or estimator; draws go in a column 'value'.",
    )


def _attach_truth(
    file: _File, rows: pl.DataFrame, truth: _File, truths: pl.DataFrame
) -> tuple[pl.DataFrame, list[str]]:
    _refuse_repeats(truth, truths, _KEYS)
    if not file.table.has("replication") and truths["replication"].n_unique() > 1:
        raise InputError(
            f"{file.table.name} needs a column 'replication' to be matched with its truths."
        )
    truths = truths.select(*_KEYS, *_FROM_TRUTH)
    joined = rows.join(truths, on=_KEYS, nulls_equal=True, suffix="_truth", maintain_order="left")
    if joined.is_empty():
        ours, theirs = (
            ", ".join(f"{k} {v}" for k, v in frame.select(_KEYS).row(0, named=True).items() if v)
            for frame in (rows, truths)
        )
        raise InputError(
            f"No row of {file.table.name} matches a row of {truth.table.name}. "
            f"The first has {ours}; the first truth has {theirs}."
        )
    file.refuse(
        joined,
        (col("link") != col("link_truth")) & (col("level") == "population"),
        "'{term}' has the link {link}, but its truth has {link_truth}. Use that scale.",
    )
    joined = joined.with_columns(
        pl.coalesce(f"{name}_truth", name).alias(name) for name in _FROM_TRUTH
    )
    missing = truths.join(rows, on=_KEYS, nulls_equal=True, how="anti", maintain_order="left")
    if missing.is_empty():
        return joined, []
    names = [
        f"{term} ({level})"
        for term, level in missing.select("term", "level").unique(maintain_order=True).rows()
    ]
    listed = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
    return joined, [
        f"Left out for want of an estimate: {missing.height:,} of {truths.height:,} truths, "
        f"of {listed}."
    ]


def _complete(file: _File, rows: pl.DataFrame, scale: str) -> pl.DataFrame:
    rows = rows.drop_nulls("true_value")
    if rows.is_empty():
        raise InputError(f"{file.table.name}: no row has a true_value to be scored against.")
    linked = col("level").is_in(["population", "subject"])
    if scale == "natural":
        message = "'{term}' has no link. Add a column 'link' or use --scale link."
        file.refuse(rows, linked & col("link").is_null(), message)
    rows = rows.with_columns(col("link").fill_null("identity"))
    checks = {
        "'{term}' is on the natural scale. Give all values on the link scale.": (
            (col("scale") == "natural") & ~col("link").is_in(["identity", "softmax"])
        ),
        "'{term}' has the link {link} here and another above. Give it one link.": (
            linked & (col("link") != col("link").first().over("condition", "term", "level"))
        ),
        "ci_low ({ci_low}) is above ci_high ({ci_high}). Swap them.": col("ci_low")
        > col("ci_high"),
        "ci_low_50 is above ci_high_50. Swap them.": col("ci_low_50") > col("ci_high_50"),
        "ci_level is {ci_level}. Give a share, such as 0.95.": ~col("ci_level").is_between(
            0, 1, "none"
        ),
        "post_sd_link is {post_sd_link}. An SD cannot be negative.": col("post_sd_link") < 0,
        "converged is {converged}. Give TRUE or FALSE.": ~col("converged").is_in([0.0, 1.0]),
    }
    for message, wrong in checks.items():
        file.refuse(rows, wrong, message)
    prior_sd = pl.when(col("prior_sd_link") > 0).then("prior_sd_link")
    return rows.with_columns(
        col("converged").cast(pl.Boolean),
        col("status").fill_null("ok"),
        col("ci_level").fill_null(CI_LEVEL),
        col("contraction").fill_null(1 - (col("post_sd_link") / prior_sd) ** 2),
    )
