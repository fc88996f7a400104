"""`search`: from a plan's file to the findings, with every cell left in the run folder."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bmmtools_cli.errors import InputError
from bmmtools_cli.plan.document import read_document
from bmmtools_cli.plan.targets import Target
from bmmtools_cli.report.output import Report
from bmmtools_cli.report.questions import resolve_targets
from bmmtools_cli.run.cells import RunOptions, kept_workers
from bmmtools_cli.run.folder import store_search
from bmmtools_cli.run.study import start_study
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.search.answers import Outcome, as_report
from bmmtools_cli.search.course import Course, plan_courses, unfitted_summary
from bmmtools_cli.search.fits import Fitter, readings_of
from bmmtools_cli.search.frontier import find_cheapest
from bmmtools_cli.search.line import BudgetSpentError, LineSearch
from bmmtools_cli.search.readings import Reading
from bmmtools_cli.search.request import SearchRequest
from bmmtools_cli.stages.schedule import read_setup

_TRIAL_FITS = 4


def search(
    plan: Path,
    out: Path | None,
    request: SearchRequest,
    options: RunOptions,
    engine: str | None = None,
) -> tuple[Report, RunFolder, int]:
    """The answers, the folder that holds their cells, and how many of those failed."""
    confidence = request.question.confidence
    if not 0.5 <= confidence <= 0.999:
        raise InputError(f"--confidence is {confidence}. Give 0.5 to 0.999, such as 0.95.")
    if request.budget.fits < _TRIAL_FITS:
        raise InputError(f"--budget: a search takes at least {_TRIAL_FITS} fits; 500 is typical.")
    document = read_document(plan)
    with document.locating(), kept_workers() as workers:
        setup = read_setup(document, plan.absolute().parent, engine=engine)
        targets, courses = plan_courses(setup, request)
        folder = start_study(plan, out, engine=engine, timeout=options.timeout).folder
        fitter = Fitter(folder, request.budget, options, workers, request.question.scale)
        outcomes = [
            each for course in courses for each in _follow(course, targets, request, fitter)
        ]
    report = as_report(outcomes, request, fitter)
    record = {
        "confidence": confidence,
        "costs": request.costs and asdict(request.costs),
        "answers": report.frame.to_dicts(),
        "keys": list(fitter.rows),
    }
    failed = sum((rows["status"] == "error").any() for rows in fitter.rows.values())
    return report, store_search(fitter.folder, record), failed


def _follow(
    course: Course, targets: Sequence[Target], request: SearchRequest, fitter: Fitter
) -> list[Outcome]:
    before, alpha = len(fitter.rows), 1 - request.question.confidence
    start = min(course.sizes, key=lambda size: abs(size - course.start))
    first = course.design(start, max(course.held, default=None))
    # The first few fits show which terms have the metric. Exploring starts with the same ones.
    try:
        summary = fitter.summary(course.setup, first, range(1, _TRIAL_FITS + 1))
    except BudgetSpentError:
        summary = unfitted_summary(course.setup, first)
    try:
        asked = [each for each in resolve_targets(targets, summary) if each.joint]
    except InputError:
        if course.truth == "point":  # such as power, where the effect's median is 0
            return []
        raise

    def measure(held: int | None, size: int, replications: range) -> list[Reading | None]:
        design = course.design(size, held)
        return readings_of(fitter.summary(course.setup, design, replications), asked)

    def line(held: int | None) -> LineSearch:
        return LineSearch(partial(measure, held), [a.question for a in asked], course.sizes, start)

    if request.costs is None:
        findings = line(None).solve(alpha)
        return [Outcome(course, asked, findings, len(fitter.rows) - before)]
    lines = {held: line(held) for held in course.held}
    frontier = find_cheapest(lines, partial(course.cost, request.costs), alpha)
    n_fits = len(fitter.rows) - before
    return [
        Outcome(course, asked, findings, n_fits, held, held == frontier.chosen)
        for held, findings in frontier.findings.items()
    ]
