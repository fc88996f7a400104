"""The `compare` command."""

from pathlib import Path
from typing import Annotated

import typer

from bmmtools_cli.cli.reports import Format, Output
from bmmtools_cli.errors import InputError


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR DIR...", help="The run folders.")],
    format: Format = None,
    output: Output = None,
) -> None:
    """Compare fits to the same data by cross-validation."""
    from bmmtools_cli.report.fit_comparison import compare_fits
    from bmmtools_cli.report.output import choose_destination, write_report
    from bmmtools_cli.run_folder import open_run

    if len(folders) < 2:
        raise InputError("Name two or more run folders: bmmtools compare DIR DIR.")
    destination = choose_destination(format, output)
    write_report(compare_fits([open_run(folder) for folder in folders]), destination)
