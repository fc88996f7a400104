"""A rising curve through the readings so far, which says where to look next.

With d = log(size / crossing), a transform of the metric is its value at the threshold plus
slope · (exp(bend · d) − 1) / bend. A bend of 0 in log odds is 1/reliability = 1 + a/size, one of
0.5 in probits is the power of a z test, and a negative one levels off. The three unknowns have a
posterior on a grid, so the fit is exact, repeatable and defined from the first reading on.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from bmmtools_cli.score.smallest import Question
from bmmtools_cli.search.readings import Reading

_STEP = 0.025  # between crossings, in log size
_BEYOND = 2.0  # how far outside the range a crossing may lie, in log size
_SLOPES = np.linspace(-3, 2.4, 19)  # log of the ratio to the usual slope
_BENDS = np.array([-1.0, -0.5, 0.0, 0.5, 1.0])
# The share of its distance from the threshold by which a value may miss the curve.
_MISFIT = 0.15
_LAPSE = 0.005


class Curve:
    def __init__(self, question: Question, low: int, high: int) -> None:
        self.question = question
        self._crossings = np.arange(math.log(low) - _BEYOND, math.log(high) + _BEYOND, _STEP)
        if question.is_rate:
            self._goal, usual_bend = float(special.ndtri(question.threshold)), 0.5
            # Interval widths vary little, so the share of narrow ones rises steeply.
            usual = 4.0 if question.metric == "precision_met" else max(self._goal + 1.96, 1) / 2
        else:
            power = 2 if question.metric == "r_low" else 1
            self._goal, usual_bend, usual = float(special.logit(question.threshold**power)), 0.0, 1
        self._slopes = usual * np.exp(_SLOPES)[:, None]
        self._log_prior = _log_t(_SLOPES[:, None] / 0.4, 2) + _log_t((_BENDS - usual_bend) / 0.5, 3)
        self._values: dict[int, np.ndarray] = {}
        self._log_likelihoods: dict[int, tuple[Reading, np.ndarray]] = {}
        self.fit({})

    def fit(self, readings: Mapping[int, Reading]) -> None:
        self.readings = dict(readings)
        total = np.zeros((len(self._crossings), 1, 1)) + self._log_prior
        for size, reading in readings.items():
            if self._log_likelihoods.get(size, (None,))[0] != reading:
                self._log_likelihoods[size] = reading, self._log_likelihood(size, reading)
            total += self._log_likelihoods[size][1]
        weights = np.exp(total - total.max())
        self._weights = weights / weights.sum()

    def crossing(self, probability: float = 0.5) -> float:
        """A quantile of the size at which the metric reaches the threshold."""
        shares = self._weights.sum(axis=(1, 2)).cumsum()
        return math.exp(np.interp(probability, shares, self._crossings + _STEP / 2))

    def replications_to_decide(self, size: int, z: float) -> float:
        """How many replications at `size` are expected to lie `z` errors from the threshold."""
        threshold = self.question.threshold
        gap = float((self._weights * self._value(size)).sum()) - threshold
        readings = self.readings.values()
        variances = [
            each.n_replications
            * (threshold * (1 - threshold) / each.count if self.question.is_rate else each.error**2)
            for each in readings
        ]
        nearness = 1 / (1 + (3 * np.log(np.array(list(self.readings)) / size)) ** 2)
        weights = nearness * [each.n_replications for each in readings]
        return z**2 * float(np.average(variances, weights=weights)) / max(gap**2, 1e-12)

    def _value(self, size: int) -> np.ndarray:
        """The metric at `size`, by crossing, slope and bend."""
        if size not in self._values:
            distance = (math.log(size) - self._crossings)[:, None, None]
            line = self._goal + self._slopes * distance * special.exprel(_BENDS * distance)
            value = special.ndtr(line) if self.question.is_rate else special.expit(line)
            self._values[size] = np.sqrt(value) if self.question.metric == "r_low" else value
        return self._values[size]

    def _log_likelihood(self, size: int, reading: Reading) -> np.ndarray:
        value = self._value(size)
        if self.question.is_rate:
            lapse = min(_LAPSE, self.question.threshold / 10, (1 - self.question.threshold) / 10)
            value = value.clip(lapse, 1 - lapse)
            return reading.count * (
                reading.point * np.log(value) + (1 - reading.point) * np.log1p(-value)
            )
        misfit = _MISFIT * (reading.point - self.question.threshold)
        scale = max(math.hypot(reading.error, misfit), 1e-6)
        return _log_t((reading.point - value) / scale, reading.n_replications - 1)


def _log_t(deviate: np.ndarray, degrees: float) -> np.ndarray:
    return -(degrees + 1) / 2 * np.log1p(deviate**2 / degrees)
