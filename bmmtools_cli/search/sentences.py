"""A search's findings in words."""

from bmmtools_cli.report.questions import Asked
from bmmtools_cli.report.sentences import amount, name_goal, name_term
from bmmtools_cli.search import line
from bmmtools_cli.search.course import Course
from bmmtools_cli.search.line import Finding


def describe_finding(finding: Finding, asked: Asked, course: Course) -> str:
    subject, goal = name_term(asked.term, asked.level, asked.estimator), name_goal(asked.question)
    along, status = course.along, finding.status
    evidence, place = _evidence(finding, asked, along), _whereabouts(finding, course)
    if status == line.MET_AT_LOWEST:
        least = amount(along, finding.smallest)
        return f"{subject} reaches {goal} already with {least}, the least in the range: {evidence}."
    if status == line.MET:
        return (
            f"{subject} reaches {goal} with {amount(along, finding.smallest)}: {evidence}. {place}"
        )
    if status == line.NOT_REACHED:
        return f"{subject} does not reach {goal} in this range: {evidence}. {_why(asked, course)}"
    if status == line.NO_READING:
        return f"{subject} is undecided for {goal}: too few fits gave a value."
    if status == line.UNDECIDED:
        return (
            f"{subject} is undecided for {goal}: {evidence}, which is too close to the target. "
            f"{place} {_why(asked, course)}"
        )
    if status == line.OUT_OF_BUDGET:
        advice = "The same command with a larger --budget continues."
        text = f"{subject} is undecided for {goal}: the budget ran out."
        return " ".join(filter(None, [text, place, advice]))
    return f"{subject} was not confirmed for {goal}. {place}".strip()


def describe_joint(joint: Finding, along: str) -> str:
    if joint.smallest is not None:
        return f"All targets together are met with {amount(along, joint.smallest)}."
    if joint.status == line.NOT_REACHED:
        return f"All targets together need {amount(along, joint.low, 'more than')}."
    return "All targets together are undecided."


def _evidence(finding: Finding, asked: Asked, along: str) -> str:
    if finding.test is None:
        return ""
    reading, name = finding.test.reading, asked.question.metric.removesuffix("_low")
    place = amount(along, finding.test.size)
    return (
        f"in {reading.n_replications:,} fresh replications with {place}, "
        f"{name} was {reading.point:z.3f} (Monte Carlo error {reading.error:.3f})"
    )


def _whereabouts(finding: Finding, course: Course) -> str:
    low = finding.low or f"{course.sizes[0]} or fewer"
    high = finding.high or f"more than {course.sizes[-1]}"
    if finding.estimate is not None:
        return f"The least that would do is about {finding.estimate:.0f} ({low} to {high})."
    if finding.low or finding.high:
        return f"The least that would do lies between {low} and {high}."
    return ""


def _why(asked: Asked, course: Course) -> str:
    """What holds the metric down, besides the range."""
    if asked.level == "subject" and course.along == "n_subjects":
        return (
            "More subjects add little here: how well each one is measured is capped by their "
            "trials. Search --along n_trials."
        )
    if asked.level != "subject" and course.along != "n_subjects":
        return (
            "More trials cannot remove the differences between people, so the number of subjects "
            "caps it. Search --along n_subjects."
        )
    if course.truth == "drawn":
        return "Unfavourable draws of the truth can cap it at any size. If not, widen --range."
    other = " or give each subject more trials" if course.along == "n_subjects" else ""
    return f"Widen --range{other}."
