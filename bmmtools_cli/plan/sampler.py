"""The plan's `sampler` section."""

from typing import Any, Literal

from pydantic import Field

from bmmtools_cli.plan.section import Count, Section


class Sampler(Section):
    engine: Literal["embedded", "cmdstan"] = "embedded"
    """embedded needs no compiler; cmdstan is the reference."""
    chains: Count = Field(default=4, le=64)
    min_ess: Count = Field(default=400, le=100_000)
    """Sampling goes on until every term has this bulk effective sample size."""
    max_rhat: float = Field(default=1.01, gt=1, le=1.05)
    """Sampling also goes on until no R-hat is above this."""
    all_rows: bool = False
    """Never let a weighted subset of the rows stand in for all."""
    method: Literal["fast", "plain"] = "fast"
    """plain is ordinary non-centred NUTS on all rows, for comparison."""
    draws: Count = Field(default=750, ge=50, le=100_000)
    """Per chain, before any extension."""
    warmup: Count | None = Field(default=None, ge=20, le=100_000)
    acceptance: float | None = Field(default=None, gt=0, lt=1)
    """The acceptance target. Default: 0.7 on the fast path, else 0.8."""
    strict: bool = False
    """Count a fit as converged only with R-hat ≤ 1.01, tail ESS ≥ 400 and no divergence."""

    def fingerprint(self) -> dict[str, Any]:
        """For a cell's key. Without defaults, so that a new setting outdates no stored cell."""
        return self.model_dump(exclude_defaults=True)
