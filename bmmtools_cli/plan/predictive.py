"""The plan's `prior_check` and `posterior_check` sections."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from bmmtools_cli.plan.section import Count, Level, Number, Section, as_list


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("Give the lower end first, as in [0, 1].")
    return ends


def _lines_or_calibration(given: Any) -> Any:
    if isinstance(given, str) and given != "calibration":
        raise ValueError("Give lines of priors, {} for the plan's own, or the word calibration.")
    return {} if given is None else given


Range = Annotated[tuple[Number, Number], AfterValidator(_ascending)]
Share = Annotated[Number, Field(ge=0, le=1)]
PriorSet = Annotated[
    dict[str, str] | Literal["calibration"], BeforeValidator(_lines_or_calibration)
]


class PriorCheck(Section):
    draws: Count = Field(default=1000, ge=20, le=100_000)
    n_subjects: Count = 20
    n_trials: Count | None = None
    """Default: the model's own design, or else 50."""
    sets: dict[Level, PriorSet] = Field(default={"plan": {}}, min_length=1, max_length=8)
    """Named sets of priors, each laid over the plan's; calibration means the narrower defaults."""
    statistics: str | None = None
    """A Python file that defines statistics(rows)."""
    plausible: dict[str, Range] = {}
    """Per statistic or parameter, the range of a real study's median subject."""
    extremes: dict[str, Range] = {}
    """Per statistic, its floor and its ceiling."""
    max_implausible: Share = 0.1
    """The largest acceptable share of draws that no experiment could produce."""
    max_extreme: Share = 0.1
    """The largest acceptable floor or ceiling rate."""


class PosteriorCheck(Section):
    draws: Count = Field(default=500, ge=100, le=10_000)
    """Data sets replicated from each fit."""
    n_subjects: Count | None = None
    """Simulate the data from `truth`. Default: the plan's `data` if it has any, or else 20."""
    n_trials: Count | None = None
    replications: Count = Field(default=1, le=10_000)
    """Simulated data sets, each with a fit and a check of its own."""
    statistics: str | None = None
    """A Python file that defines statistics(rows)."""
    statistics_of: str | dict[str, Any] | None = None
    """A rival model of the same responses, whose statistics are checked too."""
    columns: dict[str, Annotated[tuple[Level, ...], BeforeValidator(as_list)]] = {}
    """The columns of the data file that only `statistics_of` reads."""
    alpha: Annotated[Number, Field(ge=0.001, le=0.5)] = 0.05
    """At most about this share of a sound model's data sets is flagged."""
