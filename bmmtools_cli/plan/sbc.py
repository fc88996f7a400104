"""The plan's `sbc` section."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from bmmtools_cli.plan.section import Count, Number, Section, as_list

RankedLevel = Literal["population", "effect", "sd", "cor", "subject"]
Share = Annotated[Number, Field(ge=0, le=1)]


class Rejection(Section):
    below: Number | None = None
    above: Number | None = None
    of: Literal["mean", "any"] = "mean"
    """Judge the mean over subjects and conditions, or each of them."""

    @model_validator(mode="after")
    def _leaves_a_range(self) -> Rejection:
        if self.below is None and self.above is None:
            raise ValueError("Give `below`, `above` or both.")
        if self.below is not None and self.above is not None and self.below >= self.above:
            raise ValueError("This rejects everything: `below` must be less than `above`.")
        return self


class Sbc(Section):
    simulations: Count = Field(default=200, le=10_000)
    """Per design."""
    n_subjects: Count = 20
    n_trials: Count | None = None
    """Default: the length of the model's own design, or 50."""
    grid: dict[str, Any] | list[dict[str, Any]] | None = None
    """A family of designs, written like the plan's `grid`."""
    posterior: bool = False
    """Draw from the posterior given the plan's `data`, in place of the prior."""
    levels: Annotated[tuple[RankedLevel, ...], BeforeValidator(as_list)] = Field(
        default=("population", "effect", "sd", "cor", "subject"), min_length=1
    )
    ranked_subjects: Count = 3
    """How many subjects' values are ranked, evenly spaced from the first to the last."""
    log_lik: bool = True
    """Rank the joint log-likelihood too."""
    rank_draws: Count = Field(default=99, ge=3, le=999)
    """Ranks run from 0 to this."""
    reject: dict[str, Rejection] = {}
    """Per statistic of the model, the data sets to draw again."""
    alpha: Annotated[Number, Field(ge=1e-6, le=0.5)] = 0.05
    """The chance that a correct model fails, over all designs and quantities."""
    max_failed_fits: Share = 0.05
    """Above this share of failed or unconverged fits there is no pass."""
    max_inert_rows: Share | None = None
    """The share of data rows whose density may be the same whatever the parameters."""

    @model_validator(mode="after")
    def _one_source_of_designs(self) -> Sbc:
        sized = {"n_subjects", "n_trials"} & self.model_fields_set
        if self.posterior and (sized or self.grid is not None):
            raise ValueError("With posterior: true the data file is the design. Give no other.")
        return self
