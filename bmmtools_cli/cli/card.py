"""The `report` command."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from bmmtools_cli.cli.reports import Folder


def report(
    figures: Annotated[Path, typer.Option(metavar="DIR", help="Write the figures here.")],
    folder: Folder = None,
    format: Annotated[Literal["svg", "png", "pdf"], typer.Option(help="Of the figures.")] = "svg",
) -> None:
    """Draw the figures of a run."""
    from bmmtools_cli.report.figures.registry import write_figures
    from bmmtools_cli.report.text_tables import paragraph
    from bmmtools_cli.run_folder import open_run

    captions, warnings = write_figures(open_run(folder), figures, format)
    for warning in warnings:
        print(paragraph(f"warning: {warning}", hanging="  "), file=sys.stderr)
    for path, caption in captions.items():
        print(path, paragraph(caption, indent="  "), sep="\n")
