"""What a stage hands to the runner."""

from dataclasses import dataclass, field
from typing import Any, Protocol

lazy import polars as pl

AxisValue = int | float | str


class Work(Protocol):
    """A pure, picklable computation. Both methods return the stage's schema, less `key`."""

    def run(self) -> pl.DataFrame:
        """The cell's rows. A fit that fails is a row with status "error", not an exception."""

    def record_failure(self, message: str) -> pl.DataFrame:
        """The rows to store when the worker itself was lost."""


@dataclass(frozen=True)
class Cell:
    stage: str
    key: str
    design: dict[str, AxisValue]
    replication: int
    work: Work


@dataclass(frozen=True)
class Schedule:
    """A plan's cells in running order, with what reports need to know about them."""

    cells: list[Cell]
    resolved_plan: dict[str, Any]
    # Sentences that say what was simulated and fitted; summaries print them as their heading.
    description: list[str]
    # Per stage, the priors in force.
    priors: dict[str, dict[str, str]] = field(default_factory=dict)
