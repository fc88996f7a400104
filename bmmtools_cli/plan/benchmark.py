"""The plan's `benchmark` section."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from bmmtools_cli.plan.section import Count, Section

Changes = Annotated[
    dict[Literal["sampler", "fit", "priors", "model"], Any], BeforeValidator(lambda x: x or {})
]


class Benchmark(Section):
    rounds: Count = Field(default=5, ge=2, le=1000)
    """Timed rounds, after one that is discarded."""
    implementations: dict[str, Changes] = Field(
        default={"plain": {"sampler": {"method": "plain"}}, "fast": {}}, min_length=2
    )
    """What each changes in the plan. The first is the reference."""
