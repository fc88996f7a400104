"""The plan's `model_recovery` section."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bmmtools_cli.plan.section import Count, Level, Number, Section


class Candidate(Section):
    """The plan's own model inherits the sections that are left out; any other starts empty."""

    model: str | dict[str, Any] | None = None
    truth: dict[str, Any] | None = None
    correlations: dict[str, Any] | None = None
    fit: dict[str, Any] | None = None
    priors: dict[str, Any] | None = None


def _named(given: Any) -> Any:
    if isinstance(given, list):
        if not all(isinstance(name, str) for name in given) or len(set(given)) < len(given):
            raise ValueError("List each model once, or name them: {first: {model: ...}, ...}.")
        return {name.removesuffix(".py"): {"model": name} for name in given}
    if isinstance(given, dict):
        return {k: {"model": x} if isinstance(x, str) else x or {} for k, x in given.items()}
    return given


class ModelRecovery(Section):
    candidates: Annotated[dict[Level, Candidate], BeforeValidator(_named)] = Field(
        min_length=2, max_length=12
    )
    """Each generates data and is fitted to all. List the simplest first."""
    n_subjects: Any = 20
    """A number or a list; lists are crossed."""
    n_trials: Any = None
    """Default: the first candidate's own design, or else 50."""
    replications: Count = Field(default=20, le=100_000)
    """Data sets per design and candidate."""
    margin: Annotated[Number, Field(ge=0, le=10)] = 0
    """Choose the first candidate whose elpd is within so many standard errors of the best."""
    min_recovered: Annotated[Number, Field(gt=0, lt=1)] = 0.8
    """For the verdict: how often each candidate must be chosen on its own data."""
