"""The plan's `effects`: named contrasts of a parameter's condition means."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from bmmtools_cli.design.factors import Cell, Factor, Factors, check_name, level_value
from bmmtools_cli.design.tasks import find_stem
from bmmtools_cli.errors import InputError, PlanError, at_place, suggest

_TRENDS = {"linear": 1, "quadratic": 2}


@dataclass(frozen=True)
class Effect:
    of: str
    weights: dict[str, dict[str, float]]  # per factor and level

    def weight(self, factors: Factors, cell: Cell) -> float:
        """The product of the weights of a cell's levels, where every level is present."""
        return math.prod(
            self.weights[name][level] if name in self.weights else 1 / len(factors[name].levels)
            for name, level in cell.items()
        )

    def over(self, cells: Sequence[Cell]) -> np.ndarray:
        """A weight per fitted cell. Factors that the effect does not name are averaged over."""
        for name in self.weights.keys() - cells[0].keys():
            raise InputError(f"{self.of} is not fitted by {name}. Add it under fit.by.{self.of}.")
        weights = {}
        for name in cells[0]:
            present = dict.fromkeys(cell[name] for cell in cells)
            weights[name] = self.weights.get(name) or dict.fromkeys(present, 1 / len(present))
        needed = ([level for level, weight in each.items() if weight] for each in weights.values())
        for levels in set(product(*needed)) - {tuple(cell.values()) for cell in cells}:
            raise InputError(
                f"{self.of} cannot be estimated at {', '.join(levels)}. Give that a weight of 0."
            )
        return np.array([math.prod(weights[f][level] for f, level in c.items()) for c in cells])


def resolve_effects(
    given: Mapping[str, Mapping[str, Any]], stems: Sequence[str], factors: Factors
) -> dict[str, Effect]:
    effects = {}
    for name, entry in given.items():
        path = ("effects", name)
        check_name(name, path)
        if name in stems:
            raise PlanError(path, f"{name} is a parameter. Give the effect a name of its own.")
        if "of" not in entry or len(entry) < 2:
            example = f"{{of: {stems[-1]}, {next(iter(factors), 'FACTOR')}: [-1, 1]}}"
            raise PlanError(path, f"Name the parameter and weight a factor's levels: {example}.")
        with at_place((*path, "of")):
            stem = find_stem(str(entry["of"]), stems)
        weights = {}
        for key in [key for key in entry if key != "of"]:
            with at_place((*path, key)):
                if key not in factors:
                    raise InputError(f"There is no factor '{key}'. {suggest(key, factors)}")
                weights[key] = _weights(entry[key], factors[key])
        effects[name] = Effect(stem, weights)
    return effects


def _weights(given: Any, factor: Factor) -> dict[str, float]:
    levels = factor.levels
    if isinstance(given, str) and 0 < _TRENDS.get(given, 0) < len(levels):
        values = [level_value(level) for level in levels]
        numeric = all(isinstance(value, float) for value in values)
        x = np.array(values if numeric else range(len(levels)), float)
        given = np.linalg.pinv(np.vander(x - x.mean(), _TRENDS[given] + 1))[0].round(12).tolist()
    if (
        not isinstance(given, list)
        or len(given) != len(levels)
        or not all(type(weight) in (int, float) and abs(weight) < 1e12 for weight in given)
        or not any(given)
    ):
        raise InputError(
            f"Give {len(levels)} weights, not all 0, for the levels {', '.join(levels)}; or the "
            "word linear, or quadratic with three or more levels."
        )
    return dict(zip(levels, map(float, given), strict=True))
