"""The `bmmtools` command."""

import sys

import typer

from bmmtools_cli.errors import InputError

app = typer.Typer(
    help="Does a Bayesian measurement model work, and how much data does a study need?",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Plain help does not import rich, which would double the time that --help takes.
    rich_markup_mode=None,
)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
