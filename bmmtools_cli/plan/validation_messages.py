"""pydantic's errors as sentences about places in a plan."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from bmmtools_cli.errors import PlanError, PlanPath, suggest

_KINDS = {
    "bool": "true or false",
    "dict": "a mapping ({key: value})",
    "float": "a number",
    "int": "a whole number",
    "list": "a list in square brackets",
    "model": "a mapping ({key: value})",
    "path": "a file name",
    "string": "text",
    "tuple": "a list in square brackets",
}
_WRONG_KIND = re.compile(rf"({'|'.join(_KINDS)})_(type|parsing|from_float|attributes_type)")

Detail = Mapping[str, Any]


def explain(
    error: ValidationError, data: Any, schema: type[BaseModel] | None, at: PlanPath = ()
) -> list[PlanError]:
    """One mistake per place. `data` is what `schema` was given; `at` is its place in the plan."""
    by_place: dict[PlanPath, list[Detail]] = {}
    for detail in error.errors(include_url=False):
        by_place.setdefault(_place(detail, data), []).append(detail)
    mistakes = []
    for place, details in by_place.items():
        # Of a union's branches, the one that got furthest is the one that the author meant.
        # Likewise a misspelt key explains why the right one is missing.
        if not any(len(other) > len(place) and other[: len(place)] == place for other in by_place):
            mistakes.append(PlanError((*at, *place), _sentence(details, schema)))
    return mistakes


def _place(detail: Detail, data: Any) -> PlanPath:
    """pydantic's location less what the plan lacks: a union's branch names and missing keys."""
    place: list[str | int] = []
    for step in detail["loc"]:
        in_list = isinstance(data, list) and isinstance(step, int) and step < len(data)
        if in_list or (isinstance(data, dict) and step in data):
            place.append(step)
            data = data[step]
    return tuple(place)


def _sentence(details: list[Detail], schema: type[BaseModel] | None) -> str:
    specific = [detail for detail in details if not _WRONG_KIND.fullmatch(detail["type"])]
    detail = (specific or details)[0]
    value = detail["input"]
    if not specific:
        kinds = dict.fromkeys(_KINDS[each["type"].partition("_")[0]] for each in details)
        return f"expected {' or '.join(kinds)}, but found {_show(value)}.{_hint(value)}"
    if detail["type"] == "extra_forbidden":
        key, known = str(detail["loc"][-1]), _known_keys(schema, detail["loc"][:-1])
        return f"unknown key '{key}'. {suggest(key, known) if known else 'Remove it.'}"
    if detail["type"] == "missing":
        keys = dict.fromkeys(
            f"'{each['loc'][-1]}'" for each in details if each["type"] == "missing"
        )
        return f"add the missing {'key' if len(keys) == 1 else 'keys'} {', '.join(keys)}."
    if detail["type"] in ("value_error", "assertion_error"):
        return str(detail["ctx"]["error"])
    sentence = re.sub(r"^\w+ should", "should", detail["msg"]).replace(" after validation", "")
    if detail["type"] in ("literal_error", "enum") and isinstance(value, str):
        offer = suggest(value, re.findall(r"'([^']*)'", detail["ctx"]["expected"]))
        return f"{sentence}, but is {_show(value)}.{' ' + offer if offer.endswith('?') else ''}"
    return sentence if detail["type"] == "too_short" else f"{sentence}, but is {_show(value)}."


def _show(value: Any) -> str:
    if value is None:
        return "nothing"
    text = f"'{value}'" if isinstance(value, str) else json.dumps(value, default=str)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _hint(value: Any) -> str:
    if not isinstance(value, str):
        return ""
    if re.fullmatch(r"-?\d+,\d+", value):
        return " Write decimals with a point, and lists in square brackets."
    if "," in value:
        return f" A list goes in square brackets: [{value[:60]}]."
    if re.search(r"[a-z]:\S", value):
        return " Put a space after the colon."
    return ""


def _known_keys(schema: type[BaseModel] | None, location: PlanPath) -> list[str]:
    """The keys of the classes that `schema` allows at a location."""
    classes = [schema] if schema else []
    for step in location:
        named = [each for each in classes if each.__name__ == step]
        annotations = [_fields(each)[step] for each in classes if step in _fields(each)]
        # Any other step is a list's index, a mapping's key or the name of a union's branch.
        classes = [each for kind in annotations for each in _classes_in(kind)] or named or classes
    return [str(key) for each in classes for key in _fields(each)]


def _fields(schema: type[BaseModel]) -> dict[str | int, Any]:
    return {field.alias or name: field.annotation for name, field in schema.model_fields.items()}


def _classes_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if not get_origin(annotation) and isinstance(annotation, type):
        if issubclass(annotation, BaseModel):
            yield annotation
    else:
        for argument in get_args(annotation):
            yield from _classes_in(argument)


def class_named(name: str, parent: type[BaseModel] = BaseModel) -> type[BaseModel] | None:
    """The class behind a ValidationError, which carries only its name."""
    for child in parent.__subclasses__():
        if found := child if child.__name__ == name else class_named(name, child):
            return found
    return None
