"""`score`: the summary of estimates or draws that another program made."""

from pathlib import Path

import polars as pl

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.report.external_files import read_external
from bmmtools_cli.report.frames import Options, estimate_rows, select_rows
from bmmtools_cli.report.output import Report
from bmmtools_cli.report.registry import TABLES
from bmmtools_cli.report.results import axes_of, with_designs
from bmmtools_cli.report.summary import explain, warn_of_lost_intervals
from bmmtools_cli.score.rows import Scoring, score_rows
from bmmtools_cli.score.summary import summarize_recovery
from bmmtools_cli.score.tradeoffs import summarize_tradeoffs


def _recovery(rows: pl.DataFrame, scale: str) -> pl.DataFrame:
    null_values = dict(
        rows.select("term", "null_value").drop_nulls().unique(maintain_order=True).rows()
    )
    scoring = Scoring(scale, null_values)
    return summarize_recovery(score_rows(rows, scoring), scoring)


_BUILDERS = {
    "recovery": _recovery,
    "estimates": estimate_rows,
    "tradeoffs": lambda rows, scale: summarize_tradeoffs(rows),
}


def score_file(path: Path, truth: Path | None, options: Options, table: str = "recovery") -> Report:
    if table not in _BUILDERS:
        raise InputError(f"--table: score has no table '{table}'. {suggest(table, _BUILDERS)}")
    external = read_external(path, truth, options.scale)
    frame = with_designs(_BUILDERS[table](external.rows, options.scale), external.designs)
    frame = select_rows(frame, options)
    return Report(
        frame=frame,
        view=lambda: TABLES[table].view(frame, axes_of(frame, external.designs)),
        notes=explain(frame, options),
        warnings=external.warnings + warn_of_lost_intervals(frame),
    )
