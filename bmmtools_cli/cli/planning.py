"""The commands `check` and `simulate`, which read a plan and fit nothing into a run."""

from pathlib import Path
from typing import Annotated

import typer

PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A YAML plan.")]


def check(plan: PlanFile) -> None:
    """Find a plan's mistakes, and show its truths, effects and group sizes."""
    from bmmtools_cli.plan.document import read_document
    from bmmtools_cli.report.plan_overview import overview
    from bmmtools_cli.stages.schedule import schedule_plan

    document = read_document(plan)
    with document.locating():
        schedule = schedule_plan(document, plan.absolute().parent)
        print(overview(plan, schedule))


def simulate(
    plan: PlanFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a grid's data sets and truths, for another program to fit."""
    from bmmtools_cli.plan.document import read_document
    from bmmtools_cli.report.data_export import export_studies
    from bmmtools_cli.stages.schedule import schedule_plan

    document = read_document(plan)
    with document.locating():
        n_files = export_studies(schedule_plan(document, plan.absolute().parent), out)
    print(f"Wrote {n_files} data sets to {out / 'data'} and their truths to {out / 'truth.csv'}.")
