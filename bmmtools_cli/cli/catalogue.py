"""The commands that describe the library: models and init."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bmmtools_cli.errors import InputError
lazy from bmmtools_cli.models.base import Model
lazy from bmmtools_cli.plan.models import build_model
lazy from bmmtools_cli.plan.yaml_reader import YamlMistake, load_yaml
lazy from bmmtools_cli.report.catalogue import model_list, model_page
lazy from bmmtools_cli.report.starter_plan import full_plan, starter_plan

Options = Annotated[
    list[str] | None,
    typer.Argument(metavar="[OPTION=VALUE]...", help="The model's options, as a plan gives them."),
]


def _parse_options(words: list[str] | None) -> dict[str, Any]:
    options = {}
    for word in words or []:
        key, _, value = word.partition("=")
        if not value or key == "name":
            raise InputError(f"Write an option of the model as OPTION=VALUE, not as '{word}'.")
        try:
            options[key] = load_yaml(value)[0]
        except YamlMistake as mistake:
            raise InputError(f"{key}: {mistake.message}") from None
    return options


def _model(name: str, options: dict[str, Any]) -> Model:
    return build_model({"name": name, **options}, Path(), ())


def models(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Default: list them all.")
    ] = None,
    options: Options = None,
) -> None:
    """List the models, or show one's options, parameters, priors and data columns."""
    if name is None:
        print(model_list(), end="")
    else:
        print(model_page(_model(name, _parse_options(options)), with_variants=not options), end="")


def init(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="`bmmtools models` lists them.")],
    options: Options = None,
    full: Annotated[
        bool, typer.Option("--full", help="A whole validation, for `bmmtools report --check`.")
    ] = False,
) -> None:
    """Print a commented plan that runs as it stands: bmmtools init MODEL > study.yaml"""
    chosen = _parse_options(options)
    write = full_plan if full else starter_plan
    print(write(_model(model, chosen), chosen, model * model.endswith(".py")), end="")
