"""Delay discounting: the curves, and the rate whose prior is anchored on the design."""

import math
from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np
from pydantic import Field
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Model, Parameter, Priors, Rows, refuse_rows

# Their numbers in stan/likelihoods/discount_curve.stan.
EQUATIONS = {"mazur": 1, "exponential": 2, "green-myerson": 3, "rachlin": 4}
SD_PRIOR = "student_t(3, 0, 1)"
_UNANCHORED_CENTRE = -4.5


def discount(equation: str, eta: Mapping[str, np.ndarray], delay: np.ndarray) -> np.ndarray:
    """The share of its value that a reward keeps after a delay."""
    k = np.exp(eta["k"])
    if equation == "mazur":
        return 1 / (1 + k * delay)
    if equation == "exponential":
        return np.exp(-k * delay)
    s = np.exp(eta["s"])
    if equation == "green-myerson":
        return (1 + k * delay) ** -s
    return special.expit(-eta["k"] - special.xlogy(s, delay))


class DiscountingModel(Model):
    citation = "Mazur (1987); priors and conventions of Kaplan's R package beezdiscounting"
    stan_includes = ("discount_curve",)
    correlation_prior = "lkj(2)"
    delay_column: ClassVar[str]
    default_design: ClassVar[dict[str, tuple[int, ...]]]

    anchored: bool = True
    """Centre the prior of k on 1 / median_delay, so that the unit of delay changes nothing.
    If false, log k is centred on -4.5."""
    median_delay: float | None = Field(None, gt=0)
    """The prior's anchor. Default: the median of the delays above 0, over all rows."""

    def rate_centre(self) -> float:
        if not self.anchored:
            return _UNANCHORED_CENTRE
        return -math.log(self.median_delay or np.median(self.default_design[self.delay_column]))

    def rate(self, typical: float, typical_sd: float) -> Parameter:
        centre = self.rate_centre() + 0.0
        return Parameter(
            "k",
            "discount rate, per unit of delay",
            "log",
            Priors(f"normal({centre:.12g}, 2.5)", "normal(0, 1)", SD_PRIOR),
            Priors(f"normal({centre:.12g}, 0.8)", "normal(0, 0.5)", "normal(0, 0.6)"),
            typical=math.log(typical),
            typical_sd=typical_sd,
        )

    def default_n_trials(self) -> int:
        return len(self.default_design[self.delay_column])

    def trials(self, n_trials: int, given: Rows) -> Rows:
        missing = [name for name in self.default_design if name not in given]
        if missing and len(missing) < len(self.default_design):
            raise InputError(f"The trials of {self.name} also need {' and '.join(missing)}.")
        defaults = {name: np.array(self.default_design[name], float) for name in missing}
        design = super().trials(n_trials, defaults | given)
        self.check_design(design)
        return design

    def check_design(self, rows: Rows) -> None:
        refuse_rows(rows[self.delay_column] < 0, f"the delay {self.delay_column} is negative.")

    def anchor(self, rows: Rows) -> float:
        delays = rows[self.delay_column]
        if not (delays > 0).any():
            raise InputError(
                f"Every delay ({self.delay_column}) is 0, which says nothing about discounting."
            )
        return self.median_delay or float(np.median(delays[delays > 0]))

    def for_data(self, rows: Rows) -> Self:
        anchor = self.anchor(rows)
        return self.model_copy(update={"median_delay": anchor}) if self.anchored else self

    def notes(self, rows: Rows, subject: np.ndarray) -> list[str]:
        if not self.anchored:
            return []
        return [f"The default prior of k is anchored on a delay of {self.anchor(rows):.6g}."]
