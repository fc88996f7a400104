"""The search along one axis: explore near the curve's crossing, then confirm on fresh fits.

It is a pure function of the readings that it asks for, so it repeats itself when it is resumed.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bmmtools_cli.score.smallest import Question
from bmmtools_cli.search.curve import Curve
from bmmtools_cli.search.readings import N_LOOKS, Reading, critical_z, z_score

MET = "met"
MET_AT_LOWEST = "met at the range's smallest design"
NOT_REACHED = "not reached in this range"
UNDECIDED = "undecided: too close to the target"
OUT_OF_BUDGET = "undecided: the budget ran out"
UNCONFIRMED = "estimated, not confirmed"
NO_READING = "undecided: the fits give no value"

# Takes a size and replication numbers; gives a reading, or None, for each of the questions.
Measure = Callable[[int, range], Sequence[Reading | None]]

# A candidate lies nearer than the usual margin if a cheap test can confirm it there, and further
# if even a dear one cannot. The costs are in replications.
_LEAST_MARGIN = 1.05
_CHEAP, _DEAR = 50, 600
_FEWEST, _MOST = 12, 110  # replications at a look; with fewer, its z is far from normal
_ATTEMPTS = 5
_ROUNDS = 16
_LONGEST_STEP = 3.0  # large designs are slow, so they are approached


@dataclass(frozen=True)
class _Pace:
    batch: int  # replications in a round of exploring
    doubt: float  # the SD of the log crossing at which exploring stops
    margin: float  # the usual ratio of a candidate to the crossing


# A fit tells less about a rate, to which it adds a yes or a no, than about a mean.
_RATE_PACE, _MEAN_PACE = _Pace(14, 0.11, 1.18), _Pace(4, 0.05, 1.13)


class BudgetSpentError(Exception):
    """Raised by a `Measure` instead of running more fits."""


@dataclass(frozen=True)
class Test:
    """A confirmation: `reading` comes from `replications` alone, which nothing had seen."""

    size: int
    replications: range
    reading: Reading


@dataclass(frozen=True)
class Finding:
    """`smallest` was confirmed. The true smallest design lies between `low` and `high`.

    Either is None where it lies outside the range. `estimate` and `low` rest on the curve.
    """

    status: str
    smallest: int | None = None
    low: int | None = None
    high: int | None = None
    estimate: float | None = None
    test: Test | None = None


def ladder(low: int, high: int, step: int = 1) -> list[int]:
    """The sizes to choose from: both ends, and round numbers moved to multiples of `step`."""
    digits = [*range(100, 200, 5), *range(200, 1000, 10)]
    rounded = [*range(1, 100), *(d * 10**power for power in range(len(str(high))) for d in digits)]
    sizes = {round(size / step) * step for size in rounded}
    return sorted({low, high} | {size for size in sizes if low < size < high})


class LineSearch:
    """All questions learn from every fit; each is confirmed at a size of its own."""

    def __init__(
        self, measure: Measure, questions: Sequence[Question], sizes: Sequence[int], start: float
    ) -> None:
        self.measure, self.sizes, self.start = measure, sizes, start
        self.curves = [Curve(question, sizes[0], sizes[-1]) for question in questions]
        self.replications: Counter[int] = Counter()
        self._turns: Counter[Curve] = Counter()

    def solve(self, alpha: float) -> list[Finding]:
        """A design that misses its target is confirmed with a chance of at most `alpha`."""
        return [self._solve(curve, alpha) for curve in self.curves]

    def explore(self, roughness: float = 1.0) -> float:
        """About the size that all questions need, or infinity if the range does not hold it."""
        for curve in self.curves:
            self._explore(curve, roughness)
        needed = max(curve.crossing() if curve.readings else math.inf for curve in self.curves)
        return max(needed, self.sizes[0]) if needed <= self.sizes[-1] else math.inf

    def unconfirmed(self, status: str, alpha: float) -> list[Finding]:
        return [self._finding(curve, status, alpha) for curve in self.curves]

    def _solve(self, curve: Curve, alpha: float) -> Finding:
        test, top = None, self.sizes[-1]
        try:
            self._explore(curve)
            for attempt in range(_ATTEMPTS if curve.readings else 0):
                # The attempts' shares of alpha add up to less than one.
                z = critical_z(alpha * 0.75 * 0.25**attempt)
                size = self._candidate(curve, z, test.size * 1.08**attempt if test else 0)
                if (test := self._confirm(curve, size, z)) is None:
                    break
                score = z_score(curve.question, test.reading)
                if score >= z:
                    status = MET_AT_LOWEST if size == self.sizes[0] else MET
                    return self._finding(curve, status, alpha, test)
                if size == top:
                    status = NOT_REACHED if score <= -z else UNDECIDED
                    return self._finding(curve, status, alpha, test)
        except BudgetSpentError:
            return self._finding(curve, OUT_OF_BUDGET, alpha)
        return self._finding(curve, UNDECIDED if test else NO_READING, alpha, test)

    def _explore(self, curve: Curve, roughness: float = 1.0) -> None:
        pace = _pace(curve)
        lowest, top = self.sizes[0], self.sizes[-1]
        while (turn := self._turns[curve]) < _ROUNDS / roughness**2:
            if not curve.readings:
                if turn >= 2:
                    return
                # Fits that fail on little data may work on more.
                self._extend(self.nearest(self.start * _LONGEST_STEP**turn), pace.batch)
                self._turns[curve] += 1
                continue
            if top in curve.readings and curve.crossing(0.05) > top:
                return
            if lowest in curve.readings and curve.crossing(0.95) < lowest:
                return
            doubt = math.log(curve.crossing(0.84) / curve.crossing(0.16)) / 2
            if turn >= 3 and doubt < pace.doubt * roughness:
                return
            # Going from side to side of the crossing also shows the slope.
            wanted = curve.crossing(0.7 if turn % 2 else 0.3)
            least, most = min(curve.readings) / _LONGEST_STEP, max(curve.readings) * _LONGEST_STEP
            self._extend(self.nearest(min(max(wanted, least), most)), pace.batch)
            self._turns[curve] += 1

    def _candidate(self, curve: Curve, z: float, at_least: float) -> int:
        crossing = curve.crossing()
        first = max(crossing * _LEAST_MARGIN, at_least)
        usual = self.nearest(crossing * _pace(curve).margin)
        for size in self.sizes:
            allowed = _DEAR if size >= usual else _CHEAP
            if size >= first and curve.replications_to_decide(size, z) <= allowed:
                return size
        return self.sizes[-1]

    def _confirm(self, curve: Curve, size: int, z: float) -> Test | None:
        """Looks at fresh replications until they decide, or are unlikely ever to pass."""
        batch = min(max(math.ceil(curve.replications_to_decide(size, z) / 2.5), _FEWEST), _MOST)
        first = self.replications[size] + 1
        for look in range(1, N_LOOKS + 1):
            self._extend(size, batch)
            fresh = range(first, self.replications[size] + 1)
            reading = self.measure(size, fresh)[self.curves.index(curve)]
            if reading is None or reading.n_replications < len(fresh) / 2:
                return None
            score = z_score(curve.question, reading)
            futile = size < self.sizes[-1] and score < z * (look - 1.3) / (N_LOOKS - 1)
            test = Test(size, fresh, reading)
            if abs(score) >= z or futile:
                break
        return test

    def _extend(self, size: int, more: int) -> None:
        readings = self.measure(size, range(1, self.replications[size] + more + 1))
        self.replications[size] += more
        for curve, reading in zip(self.curves, readings, strict=True):
            if reading is not None:
                curve.fit(curve.readings | {size: reading})

    def nearest(self, wanted: float) -> int:
        return min(self.sizes, key=lambda size: abs(math.log(size / wanted)))

    def _finding(
        self, curve: Curve, status: str, alpha: float, test: Test | None = None
    ) -> Finding:
        if not curve.readings:
            return Finding(status if status == OUT_OF_BUDGET else NO_READING)
        lowest, top = self.sizes[0], self.sizes[-1]
        if status == NOT_REACHED:
            return Finding(status, low=top, test=test)
        low, estimate, high = (curve.crossing(p) for p in (alpha / 2, 0.5, 1 - alpha / 2))
        smallest = test.size if test and status in (MET, MET_AT_LOWEST) else None
        cap = smallest or top
        return Finding(
            status,
            smallest,
            low=min(math.floor(low), cap) if low >= lowest and cap > lowest else None,
            high=smallest or (max(math.ceil(high), lowest) if high <= top else None),
            estimate=min(estimate, cap) if lowest <= estimate <= top else None,
            test=test,
        )


def _pace(curve: Curve) -> _Pace:
    return _RATE_PACE if curve.question.is_rate else _MEAN_PACE


def join_findings(findings: Sequence[Finding]) -> Finding:
    """The most demanding of several findings about the same designs."""
    statuses = {each.status for each in findings}
    order = (NOT_REACHED, OUT_OF_BUDGET, NO_READING, UNDECIDED, UNCONFIRMED, MET, MET_AT_LOWEST)

    def largest(name: str) -> Any:
        return max(filter(None, (getattr(each, name) for each in findings)), default=None)

    # A finding with neither an estimate nor an upper end lies beyond the range.
    within = all(each.estimate or each.high for each in findings)
    return Finding(
        status=next(status for status in order if status in statuses),
        smallest=largest("smallest") if all(each.smallest for each in findings) else None,
        low=largest("low"),
        high=largest("high") if all(each.high for each in findings) else None,
        estimate=largest("estimate") if within else None,
    )
