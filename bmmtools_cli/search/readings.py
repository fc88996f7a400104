"""What some replications of one design say about a target, and the test that confirms it."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from bmmtools_cli.score.smallest import CORRELATIONS, Question

N_LOOKS = 4


@dataclass(frozen=True)
class Reading:
    """`count` is the number of independent trials that a rate is worth, else the replications."""

    point: float
    error: float
    n_replications: int
    count: float


def z_score(question: Question, reading: Reading) -> float:
    """How far the reading lies above the threshold, as a standard normal deviate."""
    threshold, point = question.threshold, reading.point
    if question.is_rate:  # the test that Wilson's interval inverts
        return (point - threshold) * math.sqrt(reading.count / (threshold * (1 - threshold)))
    gap = point - threshold
    if question.metric in CORRELATIONS and abs(point) < 1:
        gap = (math.atanh(point) - math.atanh(threshold)) * (1 - point**2)
    tail = special.stdtr(reading.n_replications - 1, -abs(gap) / max(reading.error, 1e-12))
    return math.copysign(float(special.ndtri(tail)), gap)


@cache
def critical_z(alpha: float) -> float:
    """Pocock's boundary: a null z passes it at any of N_LOOKS even looks with chance `alpha`."""
    low, high = 0.0, 8.0
    while high - low > 1e-3:
        middle = (low + high) / 2
        low, high = (middle, high) if _chance_of_crossing(middle) > alpha else (low, middle)
    return high


def _chance_of_crossing(z: float) -> float:
    """Follows the distribution of a random walk that has not yet crossed, look by look."""
    positions, masses, chance = np.zeros(1), np.ones(1), 0.0
    for look in range(1, N_LOOKS + 1):
        boundary = z * math.sqrt(look)
        chance += float(masses @ special.ndtr(positions - boundary))
        edges = np.linspace(-12, boundary, 201)
        masses = masses @ np.diff(special.ndtr(edges - positions[:, None]))
        positions = (edges[1:] + edges[:-1]) / 2
    return chance
