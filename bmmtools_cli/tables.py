"""A user's table. Columns are parsed when asked for, so that a message can name line and value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.table_files import MISSING, NUMBER, cell_text, read_columns

# 1,234 and 1.234 each mean two things, depending on the country.
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_WHOLE = re.compile(r"^(-?[0-9]+)[.,]0$")
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True, eq=False)
class Table:
    """Column names match regardless of letter case. Rows are counted from 0."""

    name: str
    # Each column holds either numbers or text (dtype object).
    cells: dict[str, NDArray[Any]]
    lines: NDArray[np.int64]
    line_word: str = "row"
    decimal_comma: bool = False

    @classmethod
    def from_columns(cls, name: str, columns: Mapping[str, ArrayLike]) -> Table:
        cells = {column: _as_cells(values) for column, values in columns.items()}
        lengths = {column: len(values) for column, values in cells.items()}
        if len(set(lengths.values())) > 1:
            found = ", ".join(f"'{column}' has {length}" for column, length in lengths.items())
            raise InputError(f"{name}: all columns need the same number of values, but {found}.")
        return cls(name, cells, np.arange(1, max(lengths.values(), default=0) + 1))

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    @property
    def n_rows(self) -> int:
        return len(self.lines)

    def has(self, column: str) -> bool:
        return bool(self._matches(column))

    def place(self, row: int) -> str:
        """A row as a message names it: "recall.csv, line 12"."""
        return f"{self.name}, {self.line_word} {self.lines[row]}"

    def numbers(self, column: str, allow_missing: bool = False) -> NDArray[np.float64]:
        """Finite numbers, and NaN where a value is missing. TRUE and FALSE count as 1 and 0."""
        cells = self._cells(column)
        if cells.dtype == object:
            parsed = {text: self._parse(text) for text in set(cells)}
            values = np.array([parsed[text] for text in cells], dtype=float)
        else:
            values = cells.astype(float)
        for row in np.flatnonzero(np.isinf(values))[:1].tolist():
            text = cell_text(cells[row])
            raise InputError(f"{self.place(row)}: '{column}' is '{text[:60]}', {self._why(text)}")
        if not allow_missing:
            self._refuse_missing(column, np.isnan(values))
        return values

    def texts(self, column: str, allow_missing: bool = False) -> NDArray[Any]:
        """An array of `str`, with "" where a value is missing. A level saved as 2.0 is "2"."""
        texts = (_WHOLE.sub(r"\1", cell_text(cell)) for cell in self._cells(column).tolist())
        values = np.array(["" if text in MISSING else text for text in texts], dtype=object)
        if not allow_missing:
            self._refuse_missing(column, values == "")
        return values

    def filter(self, mask: ArrayLike) -> Table:
        """The rows that a mask or an index array selects. They keep their line numbers."""
        rows = np.asarray(mask)
        cells = {column: values[rows] for column, values in self.cells.items()}
        return replace(self, cells=cells, lines=self.lines[rows])

    def where(self, conditions: Mapping[str, Any]) -> Table:
        """The rows that have, in each given column, its value or one of its list of values."""
        keep = np.ones(self.n_rows, dtype=bool)
        for column, wanted in conditions.items():
            values = wanted if isinstance(wanted, list | tuple) else [wanted]
            keep &= np.any([self._equals(column, value) for value in values], axis=0)
        if conditions and not keep.any():
            wanted = " and ".join(f"{column} = {value}" for column, value in conditions.items())
            raise InputError(f"{self.name}: no row has {wanted}. Loosen the selection.")
        return self.filter(keep)

    def _equals(self, column: str, value: Any) -> NDArray[np.bool_]:
        texts = self.texts(column, allow_missing=True)
        present = list(dict.fromkeys(texts))
        if isinstance(value, str):
            equal = {text for text in present if text.casefold() == value.casefold()}
            if len(equal) > 1:
                spellings = " and ".join(f"'{text}'" for text in sorted(equal))
                raise InputError(
                    f"{self.name}: '{column}' has both {spellings}. "
                    "Spell them alike if they are the same, or else rename one."
                )
        else:
            equal = {text for text in present if self._parse(text) == value}
        mask = np.array([text in equal for text in texts], dtype=bool)
        if not mask.any():
            choices = f"Its values are {', '.join(present[:30])}{', ...' * (len(present) > 30)}."
            remedy = suggest(value, present) if isinstance(value, str) else choices
            raise InputError(f"{self.name}: '{column}' is {value} in no row. {remedy}")
        return mask

    def _parse(self, text: str) -> float:
        """NaN for a missing value, and infinity for anything else that is no finite number."""
        if text in MISSING:
            return np.nan
        text = text.replace("\N{MINUS SIGN}", "-")
        foreign_mark = "." if self.decimal_comma else ","
        if not NUMBER.fullmatch(text) or (foreign_mark in text and _GROUPED.fullmatch(text)):
            return _TRUTH_VALUES.get(text.lower(), np.inf)
        return float(text.replace(",", "."))

    def _why(self, text: str) -> str:
        if _GROUPED.fullmatch(text):
            return (
                "which could be a decimal or a number of thousands. "
                "Save the file with decimal points and no thousands separator."
            )
        return "which is not a finite number. Give a plain number, or NA if it is missing."

    def _refuse_missing(self, column: str, missing: NDArray[np.bool_]) -> None:
        if missing.any():
            others = int(missing.sum()) - 1
            more = f" (nor in {others} more {'row' if others == 1 else 'rows'})" if others else ""
            raise InputError(
                f"{self.place(int(missing.argmax()))}: '{column}' has no value{more}. "
                "Fill it in or remove the row."
            )

    def _matches(self, column: str) -> list[str]:
        if column in self.cells:
            return [column]
        return [name for name in self.cells if name.casefold() == column.casefold()]

    def _cells(self, column: str) -> NDArray[Any]:
        matches = self._matches(column)
        if not matches:
            raise InputError(f"{self.name} has no column '{column}'. {suggest(column, self.cells)}")
        if len(matches) > 1:
            raise InputError(
                f"{self.name}: '{column}' could be {' or '.join(matches)}. Rename one."
            )
        return self.cells[matches[0]]


def read_table(path: Path | str) -> Table:
    """Read delimited text, parquet or the first sheet of a workbook."""
    file = read_columns(Path(path))
    cells = {column: _as_cells(values) for column, values in file.columns.items()}
    decimal_comma = _has_decimal_commas(cells, file.separator)
    return Table(str(path), cells, np.array(file.lines), file.line_word, decimal_comma)


def _has_decimal_commas(cells: dict[str, NDArray[Any]], separator: str) -> bool:
    """Whether some number has a comma that cannot be a thousands separator."""
    # Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
    return any(
        "," in text
        and NUMBER.fullmatch(text)
        and (separator == ";" or not _GROUPED.fullmatch(text))
        for column in cells.values()
        if column.dtype == object
        for text in column
    )


def _as_cells(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        return values
    return np.array([cell_text(value) for value in values], dtype=object)
