"""The `bmmtools` command."""

import io
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from bmmtools_cli.cli import (
    benchmark,
    card,
    catalogue,
    compare,
    new_model,
    planning,
    reports,
    running,
    searching,
)
from bmmtools_cli.errors import InputError

app = typer.Typer(
    help="Does a Bayesian measurement model work, and how much data does a study need?",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Plain help does not import rich, which would double the time that --help takes.
    rich_markup_mode=None,
)

# One line per command, in the order that --help lists them: app.command("name")(module.function)
app.command("models")(catalogue.models)
app.command("init")(catalogue.init)
app.command("new-model")(new_model.new_model)
app.command("run")(running.run)
app.command("resume")(running.resume)
app.command("status")(running.status)
app.command("replay")(running.replay)
app.command("summarize")(reports.summarize)
app.command("smallest-design")(reports.smallest_design)
app.command("search")(searching.search)
app.command("methods")(searching.methods)
app.command("report")(card.report)
app.command("compare")(compare.compare)
app.command("check")(planning.check)
app.command("schema")(planning.schema)
app.command("simulate")(planning.simulate)
app.command("benchmark")(benchmark.benchmark)
app.command("score")(reports.score)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bmmtools {version('bmmtools')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    # A pipe on Windows or an ASCII locale cannot take signs such as ≥.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
