"""Answers about the smallest design, in words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from bmmtools_cli.report.blocks import exact
from bmmtools_cli.score.smallest import (
    MET,
    MET_AT_SMALLEST,
    NOT_REACHED,
    Answer,
    Evidence,
    Question,
)

_BEYOND_REACH = 100_000  # replications


def amount(axis: str, value: Any, qualifier: str = "") -> str:
    """ "at most 50 subjects", or "kappa at most 4" for an axis that counts nothing."""
    if axis in ("n_subjects", "n_trials"):
        return " ".join(filter(None, [qualifier, exact(value), axis.removeprefix("n_")]))
    return f"{axis} {qualifier or '='} {exact(value)}"


def name_design(keys: Mapping[str, Any], axes: Sequence[str]) -> str:
    return ", ".join(amount(axis, keys[axis]) for axis in axes if keys[axis] is not None)


def describe_group(keys: Mapping[str, Any], by: Sequence[str]) -> str:
    return f"With {name}:" if (name := name_design(keys, by)) else ""


def name_term(term: str, level: str, estimator: str) -> str:
    return f"{term} ({level}{'' if estimator in ('bayes', 'model') else f', {estimator}'})"


def name_goal(question: Question) -> str:
    direction = f" ({question.direction})" if question.direction else ""
    return f"{question.metric} {exact(question.threshold)}{direction}"


def describe_answer(answer: Answer, converged: Answer | None, along: str) -> str:
    question, keys = answer.question, answer.keys
    subject = name_term(keys["term"], keys["level"], keys["estimator"])
    goal = name_goal(question)
    if answer.smallest is not None:
        text = f"{subject} {_met(answer, answer.smallest, goal, along)}"
    elif answer.status == NOT_REACHED:
        evidence = _at(answer, answer.evidence[-1], along)
        text = f"{subject} does not reach {goal} in this grid: {evidence}."
    else:
        text = f"{subject} is undecided for {goal}: {_undecided(answer, along)}"
    if answer.extrapolated is not None:
        text += f" Extrapolation suggests {amount(along, rough(answer.extrapolated), 'about')}."
    other = converged and converged.smallest
    if other != answer.smallest:
        text += f" Converged fits alone give {amount(along, other) if other else 'no answer'}."
    return text


def _met(answer: Answer, smallest: float, goal: str, along: str) -> str:
    evidence = _at(answer, answer.at(smallest), along)
    if answer.status == MET_AT_SMALLEST:
        return (
            f"reaches {goal} already with {amount(along, smallest)}, the least tried: {evidence}."
        )
    text = f"reaches {goal} with {_bracket(along, answer.above, smallest)}"
    if answer.interpolated is not None:
        text += f" (about {exact(rough(answer.interpolated))} by interpolation)"
    text += f": {evidence}."
    previous = [each for each in answer.evidence if each.size < smallest][-1]
    if previous.size != answer.above:
        doubt = _at(answer, previous, along) + _more(previous)
        text += f" The next smaller design is undecided: {doubt}."
    return text


def _undecided(answer: Answer, along: str) -> str:
    largest = answer.evidence[-1]
    text = f"{_at(answer, largest, along)}{_more(largest)}."
    if answer.smallest_point is not None and answer.smallest_point != largest.size:
        text += f" The estimates alone point to {amount(along, answer.smallest_point)}."
    if answer.above is not None:
        text += f" It takes {amount(along, answer.above, 'more than')}."
    return text


def _bracket(along: str, above: float | None, smallest: float) -> str:
    lower = "" if above is None else f"more than {exact(above)} and "
    return amount(along, smallest, f"{lower}at most")


def _at(answer: Answer, evidence: Evidence, along: str) -> str:
    name, place = answer.question.metric.removesuffix("_low"), amount(along, evidence.size)
    if evidence.point is None:
        return f"at {place} there is no {name} yet"
    text = f"at {place}, {name} is {evidence.point:z.3f}"
    if evidence.low is None:
        return f"{text}, without bounds so far"
    return f"{text} ({evidence.low:z.3f} to {evidence.high:z.3f})"


def _more(evidence: Evidence) -> str:
    needed = evidence.replications_needed
    if evidence.low is None:
        return "; run more replications"
    if needed is None or needed > _BEYOND_REACH:
        return "; that is too close to the target for replications to settle"
    return (
        f"; about {needed:,} replications, not {evidence.n_replications:,}, are needed to settle it"
    )


def rough(value: float) -> float:
    """Two significant digits, rounded up; whole numbers from 10."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / step - 1e-9) * step


def describe_joint(joint: Mapping[str, Any], along: str) -> str:
    if joint["status"] == MET_AT_SMALLEST:
        least = amount(along, joint["smallest"])
        return f"All targets together are met with {least}, the least tried."
    if joint["status"] == MET:
        bracket = _bracket(along, joint["above"], joint["smallest"])
        return f"All targets together are met with {bracket}."
    if joint["status"] == NOT_REACHED:
        return f"All targets together need {amount(along, joint['above'], 'more than')}."
    text = "All targets together are undecided"
    if joint["smallest_point"] is not None:
        text += f"; the estimates alone point to {amount(along, joint['smallest_point'])}"
    return text + "."
