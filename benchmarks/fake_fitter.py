"""Stand-ins for simulating and fitting, whose true curves are known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from bmmtools_cli.score.smallest import Question
from bmmtools_cli.search.readings import Reading

POWER, RELIABILITY = Question("power", 0.8), Question("reliability_true", 0.8)


@dataclass(frozen=True)
class Truth:
    question: Question
    value: Callable[[float], float]
    low: int = 10
    high: int = 1000

    @property
    def smallest(self) -> int | None:
        sizes = range(self.low, self.high + 1)
        return next((n for n in sizes if self.value(n) >= self.question.threshold), None)


TRUTHS = {
    # The two that the search expects.
    "power of a z test": Truth(POWER, lambda n: ndtr(0.3 * n**0.5 - 1.96)),
    "reliability, 1 + a/n": Truth(RELIABILITY, lambda n: 1 / (1 + 45 / n)),
    # Those that it does not.
    "power, linear in n": Truth(POWER, lambda n: min(0.05 + n / 400, 0.99)),
    "power, levels off at 0.95": Truth(POWER, lambda n: 0.95 * ndtr(0.45 * n**0.5 - 1.96)),
    "power, a step": Truth(POWER, lambda n: 0.5 if n < 137 else 0.93),
    "power, with a dip": Truth(
        POWER, lambda n: ndtr(0.3 * n**0.5 - 1.96) - 0.3 * np.exp(-(np.log(n / 200) ** 2) / 0.03)
    ),
    "precision, steep": Truth(Question("precision_met", 0.8), lambda n: expit(12 * np.log(n / 60))),
    "reliability, levels off at 0.88": Truth(RELIABILITY, lambda n: 0.88 / (1 + 12 / n)),
    "reliability, exponential": Truth(RELIABILITY, lambda n: 0.97 * (1 - np.exp(-n / 150))),
}


class FakeFitter:
    """A `Measure`. A replication is a coin toss for a rate, else a skewed value below 1."""

    def __init__(self, truth: Truth, seed: int) -> None:
        self.truth, self.seed = truth, seed
        self.done: dict[int, int] = {}

    @property
    def n_fits(self) -> int:
        return sum(self.done.values())

    def __call__(self, size: int, replications: range) -> list[Reading]:
        last, mean = replications[-1], self.truth.value(size)
        self.done[size] = max(self.done.get(size, 0), last)
        rng = np.random.default_rng([self.seed, size])
        if self.truth.question.is_rate:
            values = rng.random(last) < mean
        else:  # about the spread of a squared correlation among 40 subjects
            values = rng.beta(45 * mean, 45 * (1 - mean), last)
        values, k = values[replications.start - 1 :], len(replications)
        return [Reading(float(values.mean()), float(values.std(ddof=1)) / k**0.5, k, k)]
