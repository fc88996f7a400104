"""A covariate inside a joint fit: one standardised score per person, with a known reliability."""

from collections.abc import Mapping, Set

import numpy as np

from bmmtools_cli.models.base import Column, Model, Parameter, Priors, Rows, StanValue

_PRIORS = Priors("normal(0, 1)", "normal(0, 1)", "normal(0, 1)")
# A score without error would have no density; this much changes a correlation by 1 in 20,000.
_LEAST_ERROR_SD = 0.01


class MeasuredCovariate(Model):
    name = "covariate"
    likelihood = "covariate"

    reliability: float

    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("score", "the true score", "identity", _PRIORS, _PRIORS, 0, 1),)

    def columns(self) -> tuple[Column, ...]:
        return (Column("score", "the observed score, standardised", "response"),)

    @property
    def _error_sd(self) -> float:
        return max((1 - self.reliability) ** 0.5, _LEAST_ERROR_SD)

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        return {"score": rng.normal(eta["score"], self._error_sd)}

    def stan_data(self, features: Rows, unit: object, free: Set[str]) -> dict[str, StanValue]:
        return {"score": features["score"], "error_sd": self._error_sd}
