"""The two-component mixture model: a response comes from memory or is a guess."""

from collections.abc import Mapping, Set

import numpy as np
from scipy import special

from bmmtools_cli.models.base import Column, Parameter, Priors, Rows, StanValue
from bmmtools_cli.models.families.circular import (
    KAPPA,
    MU1,
    RESPONSE_ERROR,
    CircularModel,
    bessel_series,
    wrap,
)

THETAT = Parameter(
    "thetat",
    "probability that a response comes from memory",
    "logit",
    Priors("logistic(0, 1)", "normal(0, 2.5)", "exponential(1)"),
    Priors("logistic(0, 1)", "normal(0, 0.5)", "normal(0, 0.5)"),
    typical=float(special.logit(0.75)),
    typical_sd=0.5,
)


class Mixture2p(CircularModel):
    """A remembered feature is reported with von Mises error; otherwise the response is uniform."""

    name = "mixture2p"
    title = "Two-component mixture model of continuous reproduction"
    citation = "Zhang & Luck (2008), Nature 453, 233-235"
    likelihood = "mixture"
    stan_includes = ("bessel",)

    def parameters(self) -> tuple[Parameter, ...]:
        return MU1, KAPPA, THETAT

    def columns(self) -> tuple[Column, ...]:
        return (RESPONSE_ERROR,)

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        remembered = rng.random(len(unit)) < special.expit(eta["thetat"])
        recalled = rng.vonmises(2 * np.arctan(eta["mu1"]), np.exp(eta["kappa"]))
        guessed = rng.uniform(-np.pi, np.pi, len(unit))
        return {"resp_error": wrap(np.where(remembered, recalled, guessed))}

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        # Without a bias the sign does not matter, so more rows merge; rounding undoes the
        # last-digit differences that wrapping leaves.
        error = rows["resp_error"]
        return {"error": np.round(error if "mu1" in free else np.abs(error), 12)}

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        return {"error": features["error"], "biased": int("mu1" in free), "series": bessel_series()}


MODEL = Mixture2p
