"""From a plan's `model` entry to the model."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bmmtools_cli.errors import PlanError, PlanPath, at_place
from bmmtools_cli.models.base import Model
from bmmtools_cli.models.own import own_model_class
from bmmtools_cli.models.registry import model_class
from bmmtools_cli.plan.config import ModelChoice
from bmmtools_cli.plan.validation_messages import explain


def as_mapping(choice: ModelChoice) -> dict[str, Any]:
    return {"name": choice} if isinstance(choice, str) else dict(choice)


def chosen_class(choice: ModelChoice, base_dir: Path, path: PlanPath) -> type[Model]:
    name = as_mapping(choice).get("name")
    if "stan" in as_mapping(choice):
        message = "A whole Stan program can only be the plan's `model`, in `grid` and `sbc`."
        raise PlanError(path, message)
    if not isinstance(name, str):
        raise PlanError(path, "Name the model, as in {name: MODEL, option: value}.")
    with at_place(path):
        return own_model_class(base_dir / name) if name.endswith(".py") else model_class(name)


def build_model(choice: ModelChoice, base_dir: Path, path: PlanPath) -> Model:
    kind = chosen_class(choice, base_dir, path)
    options = {key: value for key, value in as_mapping(choice).items() if key != "name"}
    with at_place(path):
        try:
            return kind.model_validate(options, context={"base_dir": base_dir})
        except ValidationError as error:
            raise explain(error, options, kind, path)[0] from None
