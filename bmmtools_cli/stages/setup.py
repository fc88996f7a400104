"""What every stage starts from, and what it gives back."""

from dataclasses import dataclass, field
from pathlib import Path

from bmmtools_cli.plan.config import Plan
from bmmtools_cli.stages.cell import Cell


@dataclass(frozen=True)
class Setup:
    plan: Plan
    base_dir: Path
    # A quick trial: few designs and replications.
    smoke: bool = False
    # Whatever the truth would draw is held at its median.
    point_truth: bool = False


@dataclass(frozen=True)
class Stage:
    cells: list[Cell]
    description: list[str]
    # The (term, level) pairs that targets may name, and the keys that `priors` may have.
    terms: set[tuple[str, str]] = field(default_factory=set)
    prior_keys: set[str] = field(default_factory=set)
    # The priors in force, by the key that would set each.
    priors: dict[str, str] = field(default_factory=dict)
