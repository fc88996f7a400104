"""The JSON Schema of plans, for editors. It knows keys and types; `check` finds the rest."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from bmmtools_cli.models.registry import model_class, model_names
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.plan.section import not_boolean

Schema = dict[str, Any]

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def _or_shorthand(schema: Schema) -> Schema:
    """What is not of the long form's type is left for `check` to judge."""
    kind = "object" if "$ref" in schema else schema.get("type")
    for entries in ("items", "additionalProperties"):
        if isinstance(schema.get(entries), dict) and "$ref" in schema[entries]:
            schema[entries] = _or_shorthand(schema[entries])
    return {"anyOf": [schema, {"not": {"type": kind}}]} if kind else {}


class _Generator(GenerateJsonSchema):
    """A validator that runs before a field's own admits a shorthand, such as `a` for `[a]`."""

    def function_before_schema(self, schema: Any) -> Schema:
        long_form = super().function_before_schema(schema)
        whole_section = schema["schema"]["type"] == "model-fields"
        if whole_section or schema["function"]["function"] is not_boolean:
            return long_form
        return _or_shorthand(long_form)

    def generate_inner(self, schema: Any) -> Schema:
        generated = super().generate_inner(schema)
        for bound in _BOUNDS.keys() & generated.keys():  # those that follow a validator
            generated[_BOUNDS[bound]] = generated.pop(bound)
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def plan_schema() -> Schema:
    classes = {name: model_class(name) for name in model_names()}
    kinds: list[type[BaseModel]] = [Plan, *classes.values()]
    _, whole = models_json_schema([(x, "validation") for x in kinds], schema_generator=_Generator)
    sections = whole["$defs"]
    plan = sections.pop(Plan.__name__)
    for name, kind in classes.items():
        sections[kind.__name__]["properties"]["name"] = {"const": name}
    # Any other text or mapping may name a user's own files.
    sections["Model"] = {
        "anyOf": [{"enum": list(classes)}, {"type": ["string", "object", "null"]}],
        "properties": {"name": {"anyOf": [{"enum": list(classes)}, {"type": "string"}]}},
        "allOf": [
            {
                "if": {
                    "type": "object",
                    "required": ["name"],
                    "properties": {"name": {"const": x}},
                },
                "then": {"$ref": f"#/$defs/{kind.__name__}"},
            }
            for x, kind in classes.items()
        ],
    }
    for section in (plan, sections["Component"], sections["Fit"]):
        for key in section["properties"].keys() & {"model", "fit_model"}:
            section["properties"][key] = {"$ref": "#/$defs/Model"}
    line = sections["TruthLine"]
    line |= {"type": ["object", "number"], "patternProperties": {"^p_": line["properties"]["sd"]}}
    for key, section in plan["properties"].items():  # a heading with nothing below it
        about = {word: section.pop(word) for word in ("description", "default") if word in section}
        plan["properties"][key] = about | {"anyOf": [section, {"type": "null"}]}
    dialect = GenerateJsonSchema.schema_dialect
    return {"$schema": dialect, **plan, "title": "A bmmtools plan", "$defs": sections}
