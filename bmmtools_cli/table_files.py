"""From a file to named columns: delimited text, parquet and workbooks."""

import csv
import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy import duckdb
lazy import fastexcel
lazy import polars as pl

from bmmtools_cli.errors import InputError

MAX_BYTES = 200_000_000
MAX_ROWS = 5_000_000
MISSING = frozenset({"", ".", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"})
NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TOTALS = re.compile(r"(grand )?(totals?|sum|average):?", re.IGNORECASE)
_HEADER_WITHIN = 30
_LINES_SNIFFED = 500

# Line number: the cells on that line.
Rows = dict[int, list[str]]


@dataclass(frozen=True)
class Columns:
    columns: dict[str, Any]
    lines: Sequence[int]
    line_word: str = "row"
    separator: str = ""


def read_columns(path: Path) -> Columns:
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > MAX_BYTES
            content = b"" if too_large else file.read(MAX_BYTES)
    except OSError as error:
        raise InputError(f"cannot read the table {path}: {error.strerror}.") from None
    if too_large:
        raise InputError(
            f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a table. "
            "Save only the columns that the model needs, or save it as parquet."
        )
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(path, content)
    if path.suffix.lower() in _WORKBOOKS:
        return _under_header(path, _workbook_rows(path, content), "row")
    return _read_text(path, content)


def cell_text(value: Any) -> str:
    """A cell as a text file would hold it: 3.0 is "3"."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def _check_length(path: Path, n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(
            f"{path} has more than {MAX_ROWS:,} rows, the limit for a table. Split it."
        )
    if n_rows == 0:
        raise InputError(f"{path} has no data. It needs column names and at least one row.")


def _read_parquet(path: Path, content: bytes) -> Columns:
    try:
        _check_length(path, pl.scan_parquet(content).select(pl.len()).collect().item())
        frame = pl.read_parquet(content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is not a whole parquet file ({error}). Save it again.") from None
    columns = {series.name.strip(): series.to_numpy() for series in frame}
    return Columns(columns, range(1, frame.height + 1))


def _workbook_rows(path: Path, content: bytes) -> Rows:
    try:
        book = fastexcel.read_excel(content)
        texts = book.load_sheet(0, header_row=None, skip_rows=0, dtypes="string").to_polars()
        numbers = book.load_sheet(0, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"cannot read the workbook {path} ({reason}). Save it as CSV.") from None

    def cell(text: str | None, number: float | None) -> str:
        # As text, the library rounds numbers to nine decimals.
        rounded = text and number is not None and NUMBER.fullmatch(text) and number % 1
        return cell_text(number if rounded else text)

    pairs = enumerate(zip(texts.iter_rows(), numbers.iter_rows(), strict=True), start=1)
    return {line: list(map(cell, *pair, strict=True)) for line, pair in pairs}


def _read_text(path: Path, content: bytes) -> Columns:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the table as 'CSV UTF-8', "
            "as .xlsx or as .parquet."
        ) from None
    lines = re.sub(r"\r\n?", "\n", unicodedata.normalize("NFC", text)).split("\n")
    _check_length(path, len(lines) - lines.count(""))
    sample = "\n".join(lines[:_LINES_SNIFFED]) + "\n"
    try:
        return _split(path, lines, _separator(sample))
    except InputError:
        # Where decimal commas outnumber the separators, duckdb takes them for separators.
        separator = _separator(re.sub(r"(?<=[0-9]),(?=[0-9])", ".", sample))
        with suppress(InputError):
            if len((columns := _split(path, lines, separator)).columns) > 1:
                return columns
        raise


def _split(path: Path, lines: list[str], separator: str) -> Columns:
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for line in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    rows: Rows = {}
    line = 1
    try:
        for row in reader:
            if not (len(row) == 1 and row[0].startswith("#")):
                rows[line] = [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check its quotation marks.") from None
    return replace(_under_header(path, rows, "line", lines), separator=separator)


def _separator(sample: str) -> str:
    """duckdb finds the separator. It cannot tell a row's line, so `csv` splits the rows."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    query = """select Delimiter, len(Columns) from sniff_csv(
        ?, header = false, all_varchar = true, quote = '"', null_padding = ?, parallel = false)"""
    # It gets a copy, because it takes a user's file name for a pattern or an address.
    with TemporaryDirectory() as folder, duckdb.connect(config={**offline, "threads": 1}) as db:
        copy = Path(folder, "sample.csv")
        copy.write_text(sample, encoding="utf-8")
        for uneven_rows in (False, True):
            try:
                [(separator, width)] = db.execute(query, [str(copy), uneven_rows]).fetchall()
            except duckdb.Error:
                continue
            if width > 1:
                return str(separator)
    return ","


def _under_header(path: Path, rows: Rows, line_word: str, source: Sequence[str] = ()) -> Columns:
    rows = {line: row for line, row in rows.items() if any(row)}
    _check_length(path, len(rows))
    # A title has fewer words in cells of their own than the header, and so has a row of data.
    start = max(list(rows)[:_HEADER_WITHIN], key=lambda line: _count_words(rows[line]))
    header = rows[start]
    if not _count_words(header):
        raise InputError(f"{path} has no column names. Put them on the first {line_word}.")
    body = {line: row for line, row in rows.items() if line > start}
    _check_length(path, len(body))
    if source and _has_unnamed_row_names(header, body, source):
        header = ["", *header]
    _check_widths(path, header, body, line_word)
    _refuse_totals(path, body, line_word)
    columns: dict[str, Any] = {}
    for name, cells in zip(header, zip_longest(*body.values(), fillvalue=""), strict=False):
        if name in columns and columns[name] != cells:
            raise InputError(
                f"{path}, {line_word} {start}: two columns are called '{name}'. Rename one."
            )
        if name:
            columns[name] = cells
    return Columns(columns, list(body), line_word)


def _refuse_totals(path: Path, body: Rows, line_word: str) -> None:
    """A spreadsheet's row of totals would pass for one more trial or subject."""
    line, last = next(reversed(body.items()))
    words = [cell for cell in last if cell not in MISSING and not NUMBER.fullmatch(cell)]
    if len(words) == 1 and _TOTALS.fullmatch(words[0]):
        column = last.index(words[0])
        if sum(words == row[column : column + 1] for row in body.values()) == 1 < len(body):
            raise InputError(
                f"{path}, {line_word} {line}: '{words[0]}' looks like a summary of the rows above. "
                "Remove this row or, if it is data, call it something else."
            )


def _count_words(row: list[str]) -> int:
    return sum(cell not in MISSING and not NUMBER.fullmatch(cell) for cell in row)


def _has_unnamed_row_names(header: list[str], body: Rows, source: Sequence[str]) -> bool:
    """R's write.table starts each row with a quoted name for which the header has no cell."""
    return (
        all(len(row) == len(header) + 1 for row in body.values())
        and all(source[line - 1].startswith('"') for line in body)
        and len({row[0] for row in body.values()}) == len(body)
        and any(row[-1] for row in body.values())
    )


def _check_widths(path: Path, header: list[str], body: Rows, line_word: str) -> None:
    width = max(index for index, name in enumerate(header, start=1) if name)
    for line, row in body.items():
        if len(row) < width:
            remedy = "Complete the row, with NA for what is missing, or remove it."
        elif any(row[len(header) :]):
            remedy = "Name every column, write decimals with a point, and quote text with commas."
        else:
            continue
        raise InputError(
            f"{path}, {line_word} {line}: the header has {width} columns, but this row has "
            f"{len(row)}, starting with '{row[0][:40]}'. {remedy}"
        )
