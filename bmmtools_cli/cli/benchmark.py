"""The command `benchmark`."""

import sys
from typing import Annotated

import typer

from bmmtools_cli.cli.reports import Format, Output
from bmmtools_cli.cli.running import PlanFile, interruptible
lazy from bmmtools_cli.plan.document import read_document
lazy from bmmtools_cli.report.benchmark import benchmark_report
lazy from bmmtools_cli.report.output import choose_destination, write_report
lazy from bmmtools_cli.run.benchmark import time_rounds


def benchmark(
    plan: PlanFile,
    rounds: Annotated[
        bool, typer.Option("--rounds", help="Show every round in place of the summary.")
    ] = False,
    format: Format = None,
    output: Output = None,
) -> None:
    """Time engines, settings or implementations in turn, on the same data."""
    destination = choose_destination(format, output, inputs=[plan])
    document = read_document(plan)
    with interruptible("A benchmark stores nothing; start it again."), document.locating():
        base_dir = plan.absolute().parent
        timed = list(time_rounds(document, base_dir, lambda line: print(line, file=sys.stderr)))
    write_report(benchmark_report(timed, rounds), destination)
