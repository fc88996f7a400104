"""One line of a plan's `truth`, and the numbers in it that may be drawn anew per replication."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.priors import Prior, make_distribution, parse_distribution
from bmmtools_cli.plan.section import Section, as_list


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e12


def parse_amount(given: Any) -> float | Prior:
    """A number, `{uniform: [1, 2]}` or `uniform(1, 2)`."""
    try:
        if isinstance(given, str) and "(" in given:
            return parse_distribution(given)
        if isinstance(given, str):  # in quotes, as other numbers of a plan may be
            with suppress(ValueError):
                given = float(given)
        if _is_number(given):
            return float(given)
        if isinstance(given, Mapping) and len(given) == 1:
            [(name, arguments)] = given.items()
            if all(map(_is_number, as_list(arguments))):
                return make_distribution(str(name), tuple(map(float, as_list(arguments))))
    except InputError as error:
        raise ValueError(str(error)) from None
    raise ValueError(
        f"expected a number such as 0.5, or a distribution such as {{uniform: [1, 2]}}, "
        f"but found {str(given)[:60]}. Several values to try belong in `grid`."
    )


def _dump_amount(amount: float | Prior) -> Any:
    return {amount.family: list(amount.arguments)} if isinstance(amount, Prior) else amount


Amount = Annotated[
    float | Prior,
    PlainValidator(parse_amount),
    PlainSerializer(_dump_amount),
    WithJsonSchema({"type": ["number", "string", "object"]}),
]

MEAN_FIELDS = ("value", "link_value", "probability")


class TruthLine(Section):
    value: Amount | None = None
    """The population value on the natural scale."""
    link_value: Amount | None = None
    """The population value on the link scale."""
    probability: dict[str, Amount] | None = None
    """Holds a key such as p_target, for a softmax parameter."""
    sd: Amount | None = None
    """Between subjects, on the link scale."""
    within_r: Amount | None = None
    """How a person's values correlate across their conditions."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if _is_number(given):
            return {"value": given}
        if isinstance(given, Mapping):
            shares = {key: x for key, x in given.items() if str(key).startswith("p_")}
            rest = {key: x for key, x in given.items() if key not in shares}
            return rest | {"probability": shares} if shares else given
        return given

    @model_validator(mode="after")
    def _one_mean(self) -> TruthLine:
        if sum(getattr(self, name) is not None for name in MEAN_FIELDS) > 1:
            raise ValueError("Give the population value once: value, link_value or a probability.")
        return self
