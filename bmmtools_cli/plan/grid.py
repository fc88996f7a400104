"""The designs of a grid, and the plan as each design changes it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bmmtools_cli.errors import PlanError, PlanPath, suggest
from bmmtools_cli.plan.config import Fit, Plan
from bmmtools_cli.plan.models import as_mapping, chosen_class
from bmmtools_cli.plan.section import as_list
from bmmtools_cli.plan.truth import MEAN_FIELDS
from bmmtools_cli.plan.validation_messages import explain

MAX_DESIGNS = 10_000
MAX_SUBJECTS = 20_000

Design = dict[str, int | float | str]
Grid = Mapping[str, Any] | list[dict[str, Any]]

_LINE_FIELDS = ("sd", "link_value", "within_r")


def list_designs(grid: Grid, path: PlanPath = ("grid",)) -> list[Design]:
    """Lists are crossed, the first axis slowest; a list of mappings is taken part by part."""
    designs: list[Design] = []
    parts = enumerate(grid) if isinstance(grid, list) else [(None, grid)]
    for index, part in parts:
        at = path if index is None else (*path, index)
        axes = {axis: _axis_values(values, (*at, axis)) for axis, values in part.items()}
        if len(designs) + math.prod(map(len, axes.values())) > MAX_DESIGNS:
            raise PlanError(path, f"This is more than {MAX_DESIGNS:,} designs, the limit.")
        designs += [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    if len({frozenset(design.items()) for design in designs}) < len(designs):
        raise PlanError(path, "A design is listed twice. Remove one.")
    if not designs:
        raise PlanError(path, "List at least one design.")
    return designs


def _axis_values(given: Any, path: PlanPath) -> list[int | float | str]:
    values = [str(value).lower() if isinstance(value, bool) else value for value in as_list(given)]
    if not values or not all(
        isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 1e12)
        for value in values
    ):
        raise PlanError(path, "An axis is a list of numbers or words, such as [20, 50].")
    return [
        int(value) if isinstance(value, float) and value % 1 == 0 else value for value in values
    ]


@dataclass(frozen=True)
class Variant:
    """A plan with one design's values put in."""

    plan: Plan
    n_subjects: int | None
    n_trials: int | None
    # The grid's axis behind each place in the plan that the design has set.
    origins: dict[PlanPath, PlanPath]

    @contextmanager
    def blaming_axes(self) -> Iterator[None]:
        try:
            yield
        except PlanError as error:
            for place, axis in self.origins.items():
                if error.path[: len(place)] == place:
                    raise PlanError(axis, error.message) from None
            raise


def apply_design(
    plan: Plan, design: Mapping[str, Any], path: PlanPath = ("grid",), base_dir: Path = Path()
) -> Variant:
    data = plan.model_dump(exclude_unset=True, exclude={"grid", "cluster"})
    sizes: dict[str, int | None] = {"n_subjects": None, "n_trials": None}
    origins: dict[PlanPath, PlanPath] = {}
    for axis, value in design.items():
        if axis in sizes:
            sizes[axis] = _size(axis, value, (*path, axis))
            continue
        place = _place_of(plan, axis, value, (*path, axis), base_dir)
        origins[place] = (*path, axis)
        if place[0] == "truth" and place[1] not in plan.truth:
            origins[place[:2]] = (*path, axis)
        _put(data, place, value)
    with Variant(plan, None, None, origins).blaming_axes():
        try:
            changed = Plan.model_validate(data)
        except ValidationError as error:
            raise explain(error, data, Plan)[0] from None
    return Variant(changed, sizes["n_subjects"], sizes["n_trials"], origins)


def _size(axis: str, value: Any, path: PlanPath) -> int:
    if not isinstance(value, int) or value < 1:
        hint = " Use no quotes, and square brackets for a list." * isinstance(value, str)
        raise PlanError(path, f"expected a whole number of at least 1, but found {value}.{hint}")
    if axis == "n_subjects" and value > MAX_SUBJECTS:
        raise PlanError(path, f"The limit is {MAX_SUBJECTS:,} subjects.")
    return value


def _place_of(plan: Plan, axis: str, value: Any, path: PlanPath, base_dir: Path) -> PlanPath:
    prefix, _, rest = axis.partition(".")
    if "~" in axis:
        sides = sorted(axis.replace(" ", "").split("~"))
        same = [
            key for key in plan.correlations if sorted(key.replace(" ", "").split("~")) == sides
        ]
        return "correlations", same[0] if same else axis
    if prefix == "fit" and rest:
        if rest not in Fit.model_fields:
            raise PlanError(path, f"`fit` has no key '{rest}'. {suggest(rest, Fit.model_fields)}")
        return "fit", rest
    if prefix == "reliability" and rest in plan.covariates:
        return "covariates", rest, "reliability"
    if prefix in _LINE_FIELDS and rest:
        return "truth", rest, prefix
    if axis == "model" and plan.model is not None:
        return ("model",)
    for name, component in plan.components.items():
        if axis in (f"{name}/n_trials", f"n_trials_{name}"):
            return "components", name, "n_trials"
        option = axis.removeprefix(f"{name}/")
        at = ("components", name, "model")
        if option != axis and option in chosen_class(component.model, base_dir, at).model_fields:
            return *at, option
    if (
        plan.model is not None
        and axis in chosen_class(plan.model, base_dir, ("model",)).model_fields
    ):
        return "model", axis
    if (offer := suggest(axis, ["n_subjects", "n_trials"])).endswith("?"):
        raise PlanError(path, f"unknown axis '{axis}'. {offer}")
    return "truth", axis, "value"


def _put(data: dict[Any, Any], place: PlanPath, value: Any) -> None:
    *parents, last = place
    for step in parents:
        inner = data.get(step, {})
        if isinstance(inner, str) and step != "model":
            raise PlanError(tuple(parents), f"expected a mapping, not '{inner[:60]}'.")
        data[step] = as_mapping(inner) if step == "model" else dict(inner)
        data = data[step]
    if place[0] == "truth" and last in MEAN_FIELDS:
        for field in MEAN_FIELDS:
            data.pop(field, None)
    data[last] = value
