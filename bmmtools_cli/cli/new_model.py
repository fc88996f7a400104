"""The `new-model` command."""

from pathlib import Path
from typing import Annotated

import typer

from bmmtools_cli.errors import InputError
from bmmtools_cli.resources import PLANS_DIR
lazy from bmmtools_cli.models.own import check_model_name
lazy from bmmtools_cli.models.registry import model_names


def new_model(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Letters, digits and _.")],
    sequential: Annotated[
        bool, typer.Option("--sequential", help="Start from a model that learns across trials.")
    ] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Default: this folder.")] = Path(),
) -> None:
    """Write a working model to make your own: NAME.stan, NAME.py and NAME.yaml."""
    check_model_name(name)
    if name.lower() in model_names():
        raise InputError(f"The library has a model named {name}. Choose another name.")
    example = "bandit" if sequential else "latency"
    paths = [out / f"{name}{suffix}" for suffix in (".stan", ".py", ".yaml")]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists already. Choose another name, or remove it.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        for path in paths:
            text = (PLANS_DIR / f"{example}{path.suffix}").read_text("utf-8")
            for ending in ".stan", ".py", "_log_lik":
                text = text.replace(example + ending, name + ending)
            path.write_text(text.replace(example.title(), "MyModel"), "utf-8")
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}.") from None
    stan, python, plan = paths
    print(f"Wrote {stan} (the density), {python} (parameters, priors, simulator) and {plan}.")
    print(f"It runs as it stands: bmmtools run {plan} --smoke")
