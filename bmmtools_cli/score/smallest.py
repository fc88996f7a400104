"""The smallest-design rule, as a pure function of a recovery summary."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.score.monte_carlo import Z95, wilson_interval

MET_AT_SMALLEST = "met at the grid's smallest design"
MET = "met"
UNDECIDED = "undecided: too few replications"
NOT_REACHED = "not reached in this grid"

CORRELATIONS = ("r_low", "ccc_low")
RELIABILITIES = ("reliability_true", "reliability_model")


@dataclass(frozen=True)
class Question:
    metric: str
    threshold: float
    direction: str | None = None

    @property
    def is_rate(self) -> bool:
        return self.metric not in CORRELATIONS + RELIABILITIES

    @property
    def column(self) -> str:
        """The summary's column that holds the point estimate."""
        return f"detected_{self.direction}" if self.direction else self.metric.removesuffix("_low")


@dataclass(frozen=True)
class Evidence:
    """One design. `replications_needed` would move the bounds to one side of the threshold."""

    size: float
    point: float | None = None
    low: float | None = None
    high: float | None = None
    n_replications: int = 0
    replications_needed: int | None = None


@dataclass(frozen=True)
class Answer:
    """The design that is needed lies above `above` and is at most `smallest`."""

    question: Question
    keys: dict[str, Any]  # the `by` columns, term, level and estimator
    evidence: list[Evidence]
    status: str
    smallest: float | None
    smallest_point: float | None
    above: float | None
    replications_needed: int | None
    interpolated: float | None
    extrapolated: float | None

    def at(self, size: float) -> Evidence:
        return next(each for each in self.evidence if each.size == size)


def counts_trials(axis: str) -> bool:
    return "n_trials" in axis


def is_size(axis: str) -> bool:
    return axis == "n_subjects" or counts_trials(axis)


def find_smallest(
    summary: pl.DataFrame,
    question: Question,
    along: str,
    by: Sequence[str],
    q: float = Z95,
    keep_empty: bool = False,
) -> list[Answer]:
    """An answer for each group of `by`, term, level and estimator that has the metric.

    A design passes when its lower bound, and that of every larger design, reaches the threshold.
    `q` is the normal quantile of the bounds; those of correlations are always 95%.
    With `keep_empty`, a group without the metric is undecided rather than left out.
    """
    keys = [*by, "term", "level", "estimator"]
    answers = []
    for values, group in summary.group_by(keys, maintain_order=True):
        if group[along].is_duplicated().any():
            raise InputError(
                f"Several designs share one value of {along}. "
                "Name the other axes with --by, or leave --by out."
            )
        if keep_empty or group[question.column].count():
            rows = group.sort(along).iter_rows(named=True)
            evidence = [weigh(row, question, along, q) for row in rows]
            answers.append(_decide(question, dict(zip(keys, values, strict=True)), evidence, along))
    return answers


def weigh(row: Mapping[str, Any], question: Question, along: str, q: float = Z95) -> Evidence:
    """What one row of the summary says about the question."""
    name, threshold = question.column, question.threshold
    point, error, k = row[name], row.get(f"{name}_mcse"), row["n_replications"] or 0
    if point is None:
        return Evidence(row[along], n_replications=k)
    low = high = needed = None
    gap = point - threshold
    if question.metric in CORRELATIONS:
        low, high = row[f"{name}_low"], row[f"{name}_high"]
        if error is not None and gap:
            # Student's t, or Fisher's n - 3, costs about three replications.
            needed = k * (Z95 * error / gap) ** 2 + 3
    elif question.metric in RELIABILITIES:
        if error is not None:
            low, high = point - q * error, point + q * error
            needed = k * (q * error / gap) ** 2 if gap else None
    else:
        n = effective_count(row, point, error)
        low, high = wilson_interval(point, n, q)
        needed = k / n * q**2 * threshold * (1 - threshold) / gap**2 if gap else None
    return Evidence(row[along], point, low, high, k, needed and max(math.ceil(needed), k + 1))


def effective_count(row: Mapping[str, Any], rate: float, error: float | None) -> float:
    """How many independent trials a rate is worth."""
    k = row["n_replications"]
    if row["level"] != "subject":
        return min(row["n"], k)
    return min(rate * (1 - rate) / error**2, row["n"] * k) if 0 < rate < 1 and error else k


def _decide(
    question: Question, keys: dict[str, Any], evidence: list[Evidence], along: str
) -> Answer:
    threshold, largest = question.threshold, evidence[-1]

    def passing(bound: str) -> list[Evidence]:
        """The designs from which on every one has `bound` at the threshold or above."""
        values = [getattr(each, bound) for each in evidence]
        failing = [i for i, value in enumerate(values) if value is None or value < threshold]
        return evidence[max(failing, default=-1) + 1 :]

    certain, likely = passing("low"), passing("point")
    too_small = [each.size for each in evidence if each.high is not None and each.high < threshold]
    needed = None
    if certain:
        status = MET_AT_SMALLEST if len(certain) == len(evidence) else MET
    elif largest.size in too_small:
        status = NOT_REACHED
    else:
        status = UNDECIDED
        # Any answer needs the largest design settled; a smaller one may stay open for ever.
        needed = largest.replications_needed
    interpolated = extrapolated = None
    if likely and len(likely) < len(evidence):
        interpolated = _interpolate(question, evidence[-len(likely) - 1], likely[0])
    if not likely and keys["level"] == "subject" and counts_trials(along):
        extrapolated = _extrapolate(question, largest)
    return Answer(
        question=question,
        keys=keys,
        evidence=evidence,
        status=status,
        smallest=certain[0].size if certain else None,
        smallest_point=likely[0].size if likely else None,
        above=max(too_small, default=None),
        replications_needed=needed,
        interpolated=interpolated,
        extrapolated=extrapolated,
    )


def _log_odds_of_reliability(question: Question, value: float) -> float:
    return float(special.logit(value**2 if question.metric == "r_low" else value))


def _interpolate(question: Question, below: Evidence, above: Evidence) -> float | None:
    """Where the point estimate crosses the threshold, on axes that make its curve a line.

    1/reliability = 1 + a/n is a line in log odds against log n; power is one in probits against √n.
    """
    if below.point is None or above.point is None or min(below.point, below.size) <= 0:
        return None
    if above.point >= 1:
        return None
    values = (below.point, question.threshold, above.point)
    is_rate = question.is_rate
    start, goal, end = (
        float(special.ndtri(value)) if is_rate else _log_odds_of_reliability(question, value)
        for value in values
    )
    share = (goal - start) / (end - start)
    if is_rate:
        return ((1 - share) * math.sqrt(below.size) + share * math.sqrt(above.size)) ** 2
    return below.size * (above.size / below.size) ** share


def _extrapolate(question: Question, largest: Evidence) -> float | None:
    """The trials at which 1/reliability = 1 + a/n, through the largest design, meets the target."""
    if question.metric not in ("r_low", *RELIABILITIES) or not largest.point or largest.point < 0:
        return None
    goal, now = (_log_odds_of_reliability(question, v) for v in (question.threshold, largest.point))
    return largest.size * math.exp(goal - now)


def combine(answers: Sequence[Answer]) -> dict[str, Any]:
    """The joint answer to several questions about the same designs: the most demanding one."""

    def largest(name: str, every: bool, among: Sequence[Answer] = answers) -> Any:
        values = [getattr(answer, name) for answer in among]
        known = [value for value in values if value is not None]
        return None if every and len(known) < len(values) else max(known, default=None)

    statuses = {answer.status for answer in answers}
    status = next(s for s in (NOT_REACHED, UNDECIDED, MET, MET_AT_SMALLEST) if s in statuses)
    open_answers = [each for each in answers if each.status == UNDECIDED == status]
    return {
        "smallest": largest("smallest", every=True),
        "smallest_point": largest("smallest_point", every=True),
        "above": largest("above", every=False),
        "status": status,
        "replications_needed": largest("replications_needed", every=True, among=open_answers),
    }
