"""The plan's `data` section."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bmmtools_cli.plan.section import Level, Number, Section, as_list


def _switch_as_factor(given: Any) -> Any:
    return (2 if given else None) if isinstance(given, bool) else given


class Data(Section):
    file: str
    """Relative to the plan."""
    columns: dict[str, Annotated[tuple[Level, ...], BeforeValidator(as_list)]] = {}
    """Our name for a column or factor, then the file's; a list for a wide column."""
    where: dict[str, Any] = {}
    """Keep the rows that have this value, or one of these values, in each named column."""
    loo: bool = True
    """Cross-validate the fit row by row, which `compare` needs."""
    sensitivity: Annotated[
        Annotated[Number, Field(gt=1, le=10)] | None, BeforeValidator(_switch_as_factor)
    ] = None
    """Fit again with priors this many times as wide; true means 2."""
