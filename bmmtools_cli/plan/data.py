"""The plan's `data` section."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from bmmtools_cli.plan.section import Level, Section, as_list


class Data(Section):
    file: str
    """Relative to the plan."""
    columns: dict[str, Annotated[tuple[Level, ...], BeforeValidator(as_list)]] = {}
    """Our name for a column or factor, then the file's; a list for a wide column."""
    where: dict[str, Any] = {}
    """Keep the rows that have this value, or one of these values, in each named column."""
