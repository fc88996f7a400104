"""The `report` command."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from bmmtools_cli.cli.reports import Folder
from bmmtools_cli.errors import InputError
lazy from bmmtools_cli.report.card import build_card
lazy from bmmtools_cli.report.text_tables import paragraph
lazy from bmmtools_cli.run_folder import open_run


def report(
    folder: Folder = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The HTML file. Default: card.html in the run folder."),
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each figure to a file here.")
    ] = None,
    format: Annotated[Literal["svg", "png", "pdf"], typer.Option(help="Of those files.")] = "svg",
    check: Annotated[
        bool, typer.Option("--check", help="Exit with status 1 unless the model is validated.")
    ] = False,
) -> None:
    """Write a run's card: its verdict, figures and tables in one HTML file."""
    if output is not None and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output: the card is a web page, so end '{output}' with .html.")
    run = open_run(folder)
    card, output = build_card(run), output or run.path / "card.html"
    for warning in card.warnings:
        print(paragraph(f"warning: {warning}", hanging="  "), file=sys.stderr)
    _write(output, card.html.encode(), "--output")
    if figures is not None:
        for plot in card.plots:
            path = figures / f"{plot.name}.{format}"
            _write(path, plot.svg if format == "svg" else plot.render(format), "--figures")
            print(path, paragraph(plot.caption, indent="  "), sep="\n")
    print(f"Card: {output}")
    for finding in card.judgement.findings:
        if finding.required and finding.verdict.status != "passed":
            print(paragraph(str(finding), hanging="  "))
    print(paragraph(str(card.judgement)))
    if check and card.judgement.headline != "validated":
        raise typer.Exit(1)


def _write(path: Path, content: bytes, option: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{option}: cannot write '{path}': {error.strerror}.") from None
