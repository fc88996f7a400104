"""A few weighted rows that stand in for all of a unit's rows near the posterior, and its checks."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import nnls

from bmmtools_cli.fit.laplace import Approximation
from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.subjects import Subjects, times

MIN_ROWS = 12
MAX_SD = 0.03
MAX_EXTREME = 1.0
_WIDENING = 1.8
_POINTS_PER_PARAMETER = 35
_DRAWS_CHECKED = 40
# With more of the rows than this a subset does not repay its checks.
_WORTHWHILE_SHARE = 0.7
# Thinning ends right at its tolerance, and fits the points closer than it fits the posterior.
_THINNED_SHARE = 0.7
_RIDGE = 0.01


@dataclass(frozen=True)
class SubsetError:
    """How the full log-likelihood less the subset's varies over a fit's draws."""

    sd: float
    extreme: float

    @property
    def acceptable(self) -> bool:
        return self.sd <= MAX_SD and self.extreme <= MAX_EXTREME

    @property
    def only_coarse(self) -> bool:
        """Too large, but small everywhere: no sign of a false mode or a lost tail."""
        return self.sd <= 3 * MAX_SD and self.extreme <= MAX_EXTREME


def choose_weights(
    subjects: Subjects, approximation: Approximation, rng: np.random.Generator, finer: bool = False
) -> np.ndarray | None:
    """A weight per row, mostly 0; None if too few rows can be spared."""
    probe = subjects.probe
    sizes = np.bincount(probe.unit)
    sequential = np.concatenate(
        [np.full(each.eta_shape[0], each.model.sequential) for each in probe.likelihoods]
    )
    if np.where(sequential, sizes, np.minimum(sizes, MIN_ROWS)).sum() > _worthwhile(sizes):
        return None
    n_points = _POINTS_PER_PARAMETER * max(2, *(len(each.free) for each in probe.likelihoods))
    points = _spread_points(subjects, approximation, n_points, rng)
    densities = np.concatenate(list(subjects.row_densities(points)))
    densities -= densities.mean(axis=0)
    # Errors add up over units, and are smaller in the posterior than at the points.
    tolerance = (0.15 if finer else 0.8) * MAX_SD / np.sqrt(len(sizes))
    weight, ends = probe.weight.copy(), np.cumsum(sizes)
    for unit in np.flatnonzero((sizes > MIN_ROWS) & ~sequential):
        rows = np.arange(ends[unit] - sizes[unit], ends[unit])
        rows = rows[~subjects.row_sets_bound[rows]]
        weight[rows] = _reweight(densities[:, rows], weight[rows], tolerance)
    return weight if np.count_nonzero(weight) <= _worthwhile(sizes) else None


def _worthwhile(sizes: np.ndarray) -> float:
    return _WORTHWHILE_SHARE * sizes.sum()


def _spread_points(
    subjects: Subjects, approximation: Approximation, count: int, rng: np.random.Generator
) -> np.ndarray:
    sizes, directions = np.linalg.eigh(approximation.subject_covariance)
    root = _WIDENING * directions * np.sqrt(np.maximum(sizes, 0))[:, None, :]
    centre = subjects.inside(approximation.subject_mean, approximation.expansion.point)
    return subjects.inside(
        centre + times(root, rng.standard_normal((count, *centre.shape))), centre
    )


def _reweight(densities: np.ndarray, counts: np.ndarray, tolerance: float) -> np.ndarray:
    """Match the weighted sum along ever more leading singular vectors until it is close enough."""
    if not np.isfinite(densities).all():
        return counts
    # The points' Gram matrix is small, whatever the number of rows.
    squares, left = np.linalg.eigh(densities @ densities.T)
    usable = np.flatnonzero(squares > 1e-15 * squares[-1])[::-1]
    vectors = (left[:, usable] / np.sqrt(squares[usable])).T @ densities
    size = MIN_ROWS
    while len(vectors) and size < min(len(counts), 0.7 * len(densities)):
        try:
            weight, _ = nnls(vectors[:size], vectors[:size] @ counts)
        except RuntimeError:
            break
        if np.std(densities @ (weight - counts)) <= tolerance and weight.any():
            return _thin(densities, counts, weight, _THINNED_SHARE * tolerance)
        size += max(3, size // 4)
    if len(counts) > 0.7 * len(densities):
        return counts
    return _thin(densities, counts, counts, _THINNED_SHARE * tolerance)


def _thin(
    densities: np.ndarray, counts: np.ndarray, weight: np.ndarray, tolerance: float
) -> np.ndarray:
    """Drop the row that the others replace best, for as long as the sum stays close enough."""
    kept, goal = np.flatnonzero(weight), densities @ counts
    if len(kept) <= MIN_ROWS:
        return weight
    gram = densities[:, kept].T @ densities[:, kept]
    inverse = np.linalg.inv(gram + _RIDGE * tolerance**2 * np.eye(len(kept)))
    best = weight[kept] + inverse @ (densities[:, kept].T @ (goal - densities @ weight))
    while len(kept) > MIN_ROWS:
        # Row i of `without` is the least-squares solution with weight i held at 0.
        pivots = np.diag(inverse)
        without = best - (best / pivots)[:, None] * inverse
        np.fill_diagonal(without, 0)
        row = np.where((without >= 0).all(axis=1), best**2 / pivots, np.inf).argmin()
        thinner = np.zeros(len(counts))
        thinner[kept] = without[row]
        if not (thinner.min() >= 0 and np.std(densities @ thinner - goal) <= tolerance):
            break
        others = np.arange(len(kept)) != row
        inverse = (inverse - np.outer(inverse[row], inverse[row]) / pivots[row])[others][:, others]
        weight, kept, best = thinner, kept[others], without[row, others]
    return weight


def reweighted(subjects: Subjects, weight: np.ndarray) -> list[Likelihood]:
    likelihoods = subjects.probe.likelihoods
    parts = np.split(weight, np.cumsum([len(each.weight) for each in likelihoods])[:-1])
    return [each.reweighted(part) for each, part in zip(likelihoods, parts, strict=True)]


def measure_error(subjects: Subjects, weight: np.ndarray, draws: np.ndarray) -> SubsetError:
    """`draws` is (draw, subject, value)."""
    spaced = draws[np.linspace(0, len(draws) - 1, _DRAWS_CHECKED).astype(int)]
    ends = np.concatenate([draws.argmin(axis=0).T, draws.argmax(axis=0).T])
    extremes = draws[ends, np.arange(draws.shape[1])]
    points = np.concatenate([spaced, np.median(spaced, axis=0)[None], extremes])
    left_out = subjects.probe.weight - weight
    gap = np.concatenate(
        [subjects.sum_rows(batch, left_out) for batch in subjects.row_densities(points)]
    )
    return SubsetError(
        float(np.std(gap[:_DRAWS_CHECKED].sum(axis=1), ddof=1)),
        float(np.abs(gap[_DRAWS_CHECKED + 1 :] - gap[_DRAWS_CHECKED]).max()),
    )
