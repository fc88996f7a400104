"""Independently computed log densities; each `reference_<family>.py` turns some into cases."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from bmmtools_cli.models.base import Model, Rows

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class ReferenceCase:
    """Each row is its own unit: `eta` is rows by parameters, on the link scale.

    `rows` is in the form that `Model.read` returns; `tolerance` is absolute.
    """

    label: str
    model: Model
    eta: np.ndarray
    rows: Rows
    expected: np.ndarray
    tolerance: float


def reference_values():
    return json.loads((_HERE.parent / "reference" / "log-densities.json").read_text("utf-8"))


def all_cases() -> list[ReferenceCase]:
    modules = sorted(path.stem for path in _HERE.glob("reference_*.py"))
    return [case for name in modules for case in import_module(f"tests.models.{name}").cases()]
