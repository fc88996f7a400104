"""Writing a report: results to standard output, warnings to standard error."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from polars import col

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.report import text_tables
from bmmtools_cli.report.blocks import Block, make_block

FORMATS = {
    "table": ".txt",
    "csv": ".csv",
    "json": ".json",
    "markdown": ".md",
    "latex": ".tex",
    "parquet": ".parquet",
}
# What a spreadsheet would run as a formula: a sign is harmless only before a plain number.
_FORMULA = r"^[\t\r]|^\s*[=+@-]"
_NUMBER = r"^[+-][0-9]+(\.[0-9]+)?$"


@dataclass(frozen=True)
class Report:
    """`frame` has every column at full precision; `view` makes the tables that people read."""

    frame: pl.DataFrame
    view: Callable[[], list[Block]]
    heading: Sequence[str] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    prose: str | None = None  # shown on a terminal in place of the tables


@dataclass(frozen=True)
class Destination:
    format: str = "table"
    path: Path | None = None
    columns: Sequence[str] = ()


def choose_destination(
    format: str | None,
    path: Path | None,
    columns: Sequence[str] = (),
    inputs: Sequence[Path | None] = (),
) -> Destination:
    """Checked before any work is done. Without a format, the file's ending decides."""
    if path is not None and path.resolve() in [each.resolve() for each in inputs if each]:
        raise InputError(f"--output: '{path}' is the file being read. Choose another name.")
    if format is None and path is not None:
        format = next((name for name, end in FORMATS.items() if end == path.suffix.lower()), None)
        if format is None:
            endings = ", ".join(FORMATS.values())
            raise InputError(f"--output: end '{path}' with one of {endings}, or give --format.")
    format = format or "table"
    if format not in FORMATS:
        raise InputError(f"--format: there is no format '{format}'. {suggest(format, FORMATS)}")
    if format == "parquet" and path is None:
        raise InputError("--format parquet needs a file. Add --output FILE.parquet.")
    return Destination(format, path, columns)


def write_report(report: Report, destination: Destination) -> None:
    for warning in report.warnings:
        print(text_tables.paragraph(f"warning: {warning}", hanging="  "), file=sys.stderr)
    if destination.columns:
        report = _with_columns(report, destination.columns)
    path = destination.path
    if path is None:
        sys.stdout.write(render(report, destination.format))
        sys.stdout.flush()
        return
    try:
        with path.open("wb") as file:
            if destination.format == "parquet":
                report.frame.write_parquet(file)
            else:
                file.write(render(report, destination.format).encode())
    except OSError as error:
        raise InputError(f"--output: cannot write '{path}': {error.strerror or error}.") from None


def render(report: Report, format: str) -> str:
    if format == "csv":
        return as_csv(report.frame)
    if format == "json":
        return report.frame.write_json() + "\n"
    if format == "table":
        body = [report.prose] if report.prose else map(text_tables.as_terminal, report.view())
        heading, notes = (
            "\n".join(map(text_tables.paragraph, lines)) for lines in (report.heading, report.notes)
        )
        parts = [heading, *body, notes]
    elif format == "markdown":
        notes = " ".join(report.notes).replace("`", "")
        parts = [*map(text_tables.as_markdown, report.view()), text_tables.markdown_text(notes)]
    else:
        notes = "\n".join(f"% {text_tables.latex_text(note)}" for note in report.notes)
        parts = [*map(text_tables.as_latex, report.view()), notes]
    return "\n\n".join(filter(None, parts)) + "\n"


def _with_columns(report: Report, names: Sequence[str]) -> Report:
    for name in names:
        if name not in report.frame.columns:
            raise InputError(
                f"--columns: there is no column '{name}'. {suggest(name, report.frame.columns)}"
            )
    frame = report.frame.select(list(dict.fromkeys(names)))
    keys = [name for name in frame.columns if frame[name].dtype != pl.Float64]
    values = [name for name in frame.columns if name not in keys]
    return Report(frame, lambda: [make_block("", frame, keys, values)], report.heading)


def as_csv(frame: pl.DataFrame) -> str:
    def defused(text: pl.Expr) -> pl.Expr:
        runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
        return pl.when(runs).then("'" + text).otherwise(text)

    names = pl.DataFrame({"name": frame.columns}).select(defused(col("name"))).to_series()
    texts = [i for i, dtype in enumerate(frame.dtypes) if dtype == pl.String]
    frame = frame.with_columns(defused(pl.nth(i)).alias(frame.columns[i]) for i in texts)
    return frame.rename(dict(zip(frame.columns, names, strict=True))).write_csv()
