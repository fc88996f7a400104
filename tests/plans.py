"""Plans for tests, given as YAML text."""

from pathlib import Path

from bmmtools_cli.plan.document import parse_document
from bmmtools_cli.stages.schedule import schedule_plan

SMALL = "grid: {n_subjects: 12, n_trials: 20}\nreplications: 1\n"


def schedule(text, folder=Path()):
    document = parse_document(text)
    with document.locating():
        return schedule_plan(document, folder)


def first_work(text, folder=Path()):
    return schedule(text, folder).cells[0].work


def first_layout(text):
    [fitted] = first_work(text).unfitted()[1].main.values()
    return fitted.terms.layout


def truths(text, folder=Path()):
    """The true value of each term above the subject level, by name and level."""
    rows = first_work(text, folder).record_failure("not fitted")
    rows = rows.filter(rows["id"].is_null())
    return {(term, level): x for term, level, x in rows["term", "level", "true_value"].rows()}
