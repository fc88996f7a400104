"""Estimate rows for tests, from the few columns that a test cares about."""

import numpy as np
import polars as pl

from bmmtools_cli.score.rows import Scoring, score_rows
from bmmtools_cli.score.summary import summarize_recovery
from bmmtools_cli.stages.schema import ESTIMATE_COLUMNS

SCHEMA = {
    **ESTIMATE_COLUMNS,
    "condition": pl.String,
    "replication": pl.Int64,
    "status": pl.String,
    "converged": pl.Boolean,
}
DEFAULTS = {
    "condition": "row-1",
    "term": "x",
    "level": "subject",
    "estimator": "bayes",
    "link": "identity",
    "ci_level": 0.95,
    "status": "ok",
}


def rows(**columns):
    lists = {k: v for k, v in columns.items() if isinstance(v, list | np.ndarray | pl.Series)}
    frame = pl.DataFrame(lists, strict=False)
    constants = {k: v for k, v in (DEFAULTS | columns).items() if k not in lists}
    if "replication" not in columns:
        frame = frame.with_row_index("replication", 1)
    missing = (name for name in SCHEMA if name not in frame.columns)
    return frame.with_columns(pl.lit(constants.get(n)).alias(n) for n in missing).cast(SCHEMA)


def summary(frame, **scoring):
    scoring = Scoring(**scoring)
    return summarize_recovery(score_rows(frame, scoring), scoring)


def one(frame, **scoring):
    (row,) = summary(frame, **scoring).to_dicts()
    return row
