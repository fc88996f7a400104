"""The commands `check` and `simulate`, which read a plan and fit nothing into a run."""

from pathlib import Path
from typing import Annotated
lazy import json

import typer

from bmmtools_cli.cli.running import PlanFile, interruptible
lazy from bmmtools_cli.plan.document import read_document
lazy from bmmtools_cli.plan.schema import plan_schema
lazy from bmmtools_cli.report.data_export import export_studies
lazy from bmmtools_cli.report.plan_overview import overview
lazy from bmmtools_cli.report.text_tables import paragraph
lazy from bmmtools_cli.run.cost import describe_cost, estimate_cost
lazy from bmmtools_cli.stages.schedule import schedule_plan


def check(
    plan: PlanFile,
    cost: Annotated[
        bool, typer.Option(help="Time a few fits, to estimate the run's time and disk.")
    ] = True,
) -> None:
    """Find a plan's mistakes, and show its truths, effects, group sizes and cost."""
    document = read_document(plan)  # before the slow imports, so that bad YAML is refused at once
    with document.locating():
        schedule = schedule_plan(document, plan.absolute().parent)
        print(overview(plan, schedule), flush=True)
        if cost:
            with interruptible("--no-cost skips the timing."):
                print("\n" + paragraph(describe_cost(estimate_cost(schedule.cells))))


def simulate(
    plan: PlanFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a grid's data sets and truths, for another program to fit."""
    document = read_document(plan)  # before the slow imports, so that bad YAML is refused at once
    with document.locating():
        n_files = export_studies(schedule_plan(document, plan.absolute().parent), out)
    print(f"Wrote {n_files} data sets to {out / 'data'} and their truths to {out / 'truth.csv'}.")


def schema() -> None:
    """Print the JSON Schema of plans, for an editor's completion and checks."""
    print(json.dumps(plan_schema(), indent=1))
