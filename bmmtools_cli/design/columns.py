"""A model's columns, taken from a user's table."""

import re
from collections.abc import Sequence

import numpy as np

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column
from bmmtools_cli.tables import Table


def wide_sources(table: Table, name: str) -> list[str]:
    """The columns name1, name2, ... or name_1, name_2, ... in order."""
    pattern = re.compile(rf"{re.escape(name)}[_.]?(\d+)", re.IGNORECASE)
    numbered = [(int(hit[1]), each) for each in table.columns if (hit := pattern.fullmatch(each))]
    return [each for _, each in sorted(numbered)]


def read_column(table: Table, column: Column, sources: Sequence[str] = ()) -> np.ndarray:
    """`sources` are the table's names for the column, where they differ from ours."""
    read = table.texts if column.text else table.numbers
    if column.wide:
        names = sources or wide_sources(table, column.name) or [column.name]
        return np.column_stack([read(name, column.missing_allowed) for name in names])
    if len(sources) > 1:
        raise InputError(f"'{column.name}' is one column, not a list of {len(sources)}.")
    return read(sources[0] if sources else column.name, column.missing_allowed)
