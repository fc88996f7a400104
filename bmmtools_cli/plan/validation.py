"""The plan's `validation` and `cross_check` sections."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from bmmtools_cli.plan.section import Count, Level, Number, Section, as_list

CLOSED_FORM = "closed_form"
# References that sample the same posterior in another way, with the settings that they change.
REFITS = {
    "plain": {"method": "plain"},
    "cmdstan": {"engine": "cmdstan"},
    "embedded": {"engine": "embedded"},
}

Share = Annotated[Number, Field(ge=0, le=1)]


class Validation(Section):
    owner: Level = ""
    """Who answers for the model and for this plan."""
    version: Level = ""
    reasons: dict[str, Level] = {}
    """Per prior, under its key in `priors`, why it was chosen."""
    alpha: Annotated[Number, Field(ge=1e-6, le=0.5)] = 0.005
    """The false-alarm rate of the coverage test, and that of the bias test, over all terms."""
    min_converged: Share = 0.9
    """The share of the grid's fits that must converge."""
    min_coverage: Annotated[Number, Field(gt=0, le=0.95)] = 0.93
    """Of 95% intervals. At a fixed truth, even a correct posterior does not give exactly 0.95."""
    min_subject_coverage: Annotated[Number, Field(gt=0, le=0.95)] = 0.9
    """Lower, since a correct posterior shrinks too far whenever weak data understate the SD."""
    max_bias: Annotated[Number, Field(ge=0)] = 0.5
    """Of population values and effects at the largest design, in posterior SDs."""
    min_contraction: Share | None = 0.5
    """The share of the prior variance that the largest design removes; null does without."""
    min_narrowing: Share | None = 0.3
    """How fast intervals narrow with subjects: 1 is as 1/√n, 0 not at all; null does without."""
    require_targets: bool = False
    """Whether the headline also needs a design that meets the targets."""


class CrossCheck(Section):
    against: Annotated[tuple[str, ...], BeforeValidator(as_list)] = Field(
        default=(CLOSED_FORM,), min_length=1, max_length=8
    )
    """closed_form, plain, cmdstan, embedded, or a file of estimates for the plan's `data`."""
    n_subjects: Count | None = None
    """Simulate the data from `truth`. Default: the plan's `data` if it has any, or else 20."""
    n_trials: Count | None = None
    scale: Literal["natural", "link"] = "natural"
    """Of a file's population and subject values. Effects and SDs are on the link scale."""
    max_difference: Annotated[Number, Field(gt=0)] | None = None
    """In posterior SDs. Default: 0.3 from another fit of the same posterior, or else 1."""
