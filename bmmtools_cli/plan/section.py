"""What all sections of a plan have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
    )


def not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"A number is needed here, not {str(value).lower()}.")
    return value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def level_text(value: Any) -> Any:
    """Levels are text, and 2.0 is the level 2."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, int | float) else value


Number = Annotated[float, BeforeValidator(not_boolean)]
Whole = Annotated[int, BeforeValidator(not_boolean)]
Count = Annotated[Whole, Field(ge=1)]
Level = Annotated[str, BeforeValidator(level_text)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
