"""A model's likelihood on a set of rows, ready for Stan."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bmmtools_cli.models.base import Model, Rows, StanValue


@dataclass(frozen=True)
class Likelihood:
    """Rows are sorted by unit. `weight` counts how many data rows each stands for."""

    model: Model
    free: frozenset[str]
    features: Rows
    unit: np.ndarray
    weight: np.ndarray
    # For each row of the data, the row here that stands for it.
    row_of_data: np.ndarray

    @classmethod
    def of(cls, model: Model, rows: Rows, unit: np.ndarray, free: Set[str]) -> Self:
        """`unit` counts from 0 and leaves no unit out. Equal rows of a unit are merged."""
        rows, unit = model.pooled(rows, unit)
        features = model.features(rows, free)
        if model.sequential:
            keys = np.column_stack([unit, np.arange(len(unit))])
        else:
            # Padding must compare equal to itself.
            keys = np.nan_to_num(np.column_stack([unit, *features.values()]), nan=-np.inf)
        order = np.lexsort(keys.T[::-1])
        is_new = np.r_[True, (keys[order][1:] != keys[order][:-1]).any(axis=1)]
        row_of_data = np.empty(len(unit), int)
        row_of_data[order] = np.cumsum(is_new) - 1
        kept = order[is_new]
        return cls(
            model,
            frozenset(free),
            {name: values[kept] for name, values in features.items()},
            unit[kept],
            np.bincount(row_of_data).astype(float),
            row_of_data,
        )

    @property
    def eta_shape(self) -> tuple[int, int]:
        return int(self.unit[-1]) + 1, len(self.model.parameters())

    def reweighted(self, weight: np.ndarray) -> Likelihood:
        """Only the rows that keep a weight."""
        kept = weight > 0
        features = {name: values[kept] for name, values in self.features.items()}
        return replace(self, features=features, unit=self.unit[kept], weight=weight[kept])

    def stan_arguments(self) -> dict[str, StanValue]:
        return {"unit": self.unit + 1, **self.model.stan_data(self.features, self.unit, self.free)}

    def upper_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's bound on each parameter (inf for none), and which rows set one."""
        bounds, sets_bound = np.full(self.eta_shape, np.inf), np.zeros(len(self.unit), bool)
        names = [parameter.name for parameter in self.model.parameters()]
        for name, limit in self.model.upper_bounds(self.features).items():
            column = bounds[:, names.index(name)]
            np.minimum.at(column, self.unit, limit)
            sets_bound |= np.isfinite(limit) & (limit == column[self.unit])
        return bounds, sets_bound
