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

    `rows` is in the form that `Model.read` returns; a density passes if it is within
    `tolerance * max(1, |expected|)`.
    """

    label: str
    model: Model
    eta: np.ndarray
    rows: Rows
    expected: np.ndarray
    tolerance: float


def reference_values():
    return json.loads((_HERE.parent / "reference" / "log-densities.json").read_text("utf-8"))


def _modules():
    names = sorted(path.stem for path in _HERE.glob("reference_*.py"))
    return [import_module(f"tests.models.{name}") for name in names]


def all_cases() -> list[ReferenceCase]:
    return [case for module in _modules() for case in module.cases()]


def informative_values(label: str) -> dict[str, float]:
    """Link-scale values at which to test a variant's simulator, in place of the typical ones.

    A module lists them in INFORMATIVE_VALUES, by the variant's label, where the typical values
    would need millions of trials to show an error of 10%.
    """
    tables = [getattr(module, "INFORMATIVE_VALUES", {}) for module in _modules()]
    return next((table[label] for table in tables if label in table), {})
