"""Each subject's log-likelihood as a function of that subject's values, and steps up it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from bmmtools_cli.design.hierarchy import Hierarchy
from bmmtools_cli.fit.engine import EngineName
from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.probe import Probe

_DIFFERENCE = 1e-6
# A step goes at most this share of the way to a bound.
_TOWARDS_BOUND = 0.7


@dataclass(frozen=True)
class Expansion:
    """Per subject: a point, and the log-likelihood's height, slope and negative Hessian there."""

    point: np.ndarray
    height: np.ndarray
    slope: np.ndarray
    information: np.ndarray

    @property
    def finite(self) -> np.ndarray:
        return np.isfinite(self.height + self.slope.sum(1) + self.information.sum((1, 2)))

    @property
    def score(self) -> np.ndarray:
        """The quadratic's slope at 0."""
        return times(self.information, self.point) + self.slope

    def replaced(self, subjects: np.ndarray, other: Expansion) -> Expansion:
        parts = [getattr(self, field.name).copy() for field in fields(self)]
        for part, field in zip(parts, fields(self), strict=True):
            part[subjects] = getattr(other, field.name)[subjects]
        return Expansion(*parts)

    def concave(self) -> Expansion:
        """Curvature of the wrong sign is turned round, which keeps Newton steps short there."""
        sizes, directions = np.linalg.eigh(self.information)
        information = (directions * np.abs(sizes)[:, None, :]) @ directions.mT
        return Expansion(self.point, self.height, self.slope, information)


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


class Subjects:
    def __init__(
        self, engine: EngineName, likelihoods: Sequence[Likelihood], hierarchy: Hierarchy
    ) -> None:
        self.probe = Probe(engine, likelihoods)
        self.hierarchy = hierarchy
        bounds, setters = zip(*(each.upper_bounds() for each in likelihoods), strict=True)
        flat = np.concatenate([bound.ravel(order="F") for bound in bounds])
        self.bound = hierarchy.gather(flat, np.minimum, np.inf)
        self.row_sets_bound = np.concatenate(setters)

    def row_densities(self, points: np.ndarray) -> Iterator[np.ndarray]:
        """Batches of (point, row), at points given as (point, subject, value)."""
        return (densities for densities, _ in self.probe.batches(self.hierarchy.eta(points)))

    def sum_rows(self, densities: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """(point, subject), from (point, row)."""
        subject, n_subjects = self.hierarchy.unit_subject, self.hierarchy.shape[0]
        units = self.probe.sum_units(densities * weight)
        return np.array([np.bincount(subject, row, n_subjects) for row in units])

    def evaluate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Heights (point, subject) and slopes (point, subject, value)."""
        heights, slopes = [], []
        for densities, slope in self.probe.batches(self.hierarchy.eta(points)):
            heights.append(self.sum_rows(densities, self.probe.weight))
            slopes += [self.hierarchy.gather(row) for row in slope]
        return np.concatenate(heights), np.array(slopes)

    def expand(self, point: np.ndarray) -> Expansion:
        """Subjects are independent, so one gradient per value gives everyone's Hessian."""
        n_values = point.shape[1]
        shifts = np.vstack([np.zeros(n_values), -_DIFFERENCE * np.eye(n_values)])
        heights, slopes = self.evaluate(point + shifts[:, None, :])
        information = ((slopes[1:] - slopes[0]) / _DIFFERENCE).transpose(1, 0, 2)
        return Expansion(point, heights[0], slopes[0], (information + information.mT) / 2)

    def inside(self, points: np.ndarray, centre: np.ndarray) -> np.ndarray:
        return np.minimum(points, centre + _TOWARDS_BOUND * (self.bound - centre))

    def first_expansion(self, point: np.ndarray) -> Expansion:
        return self.expand(np.minimum(point, self.bound - 0.3))

    def step(
        self, at: Expansion, goal: np.ndarray, radius: np.ndarray
    ) -> tuple[Expansion, np.ndarray]:
        """Move towards `goal` where the quadratic holds that far. Returns the new radius too."""
        move = goal - at.point
        length = np.abs(move).max(axis=1)
        move *= (radius / np.maximum(length, radius))[:, None]
        move = self.inside(at.point + move, at.point) - at.point
        predicted = np.sum(move * (at.slope - times(at.concave().information, move) / 2), axis=1)
        there = self.expand(at.point + move)
        shortfall = predicted - (there.height - at.height)
        holds = there.finite & (shortfall <= np.maximum(0.6 * np.abs(predicted), 0.1))
        shorter = np.maximum(np.minimum(length, radius) / 3, 1e-9)
        return at.replaced(holds, there), np.where(holds, np.minimum(2 * radius, 2), shorter)
