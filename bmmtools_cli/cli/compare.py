"""The `compare` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bmmtools_cli.cli.reports import Format, Output, Scale
from bmmtools_cli.errors import InputError
lazy from bmmtools_cli.report.fit_comparison import compare_fits
lazy from bmmtools_cli.report.output import choose_destination, write_report
lazy from bmmtools_cli.report.results import stages_of
lazy from bmmtools_cli.report.run_comparison import compare_runs
lazy from bmmtools_cli.run_folder import open_run


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR DIR...", help="The run folders.")],
    stage: Annotated[
        Literal["data", "recovery"] | None,
        typer.Option(help="What to compare. Default: data if every run has it, else recovery."),
    ] = None,
    scale: Scale = "natural",
    fdr: Annotated[float, typer.Option(help="The false discovery rate, for recovery.")] = 0.05,
    format: Format = None,
    output: Output = None,
) -> None:
    """Show what moved between two recovery studies, or rank fits to the same data."""
    if len(folders) < 2:
        raise InputError("Name two or more run folders: bmmtools compare DIR DIR.")
    destination, runs = choose_destination(format, output), [open_run(x) for x in folders]
    if stage == "data" or (stage is None and all("data" in stages_of(run) for run in runs)):
        report = compare_fits(runs)
    elif len(runs) == 2:
        report = compare_runs(runs[0], runs[1], scale, fdr)
    else:
        raise InputError("Name two runs, the older first. Only fits to `data` can be more.")
    write_report(report, destination)
