"""The two-component mixture model: a response comes from memory or is a guess."""

from collections.abc import Mapping, Set
from functools import cache

import numpy as np
from scipy import special

from bmmtools_cli.models.base import Column, Parameter, Priors, Rows, StanValue
from bmmtools_cli.models.families.circular import (
    KAPPA,
    MU1,
    RESPONSE_ERROR,
    CircularModel,
    bessel_series,
    error_feature,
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


@cache
def _second_to_first_moment() -> tuple[np.ndarray, np.ndarray]:
    """A table of I_2(kappa) / I_1(kappa), which rises from 0 to 1, and of log kappa."""
    log_kappa = np.linspace(-7, 12, 4000)
    return special.ive(2, np.exp(log_kappa)) / special.i1e(np.exp(log_kappa)), log_kappa


class Mixture2p(CircularModel):
    """A remembered feature is reported with von Mises error; otherwise the response is uniform.

    The SD of remembered responses is about 57.3 / sqrt(kappa) degrees. As kappa nears 0,
    remembering and guessing become indistinguishable. Where nobody guesses, as is common at set
    size 1, only the prior bounds thetat from above.
    """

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
        return {"error": error_feature(rows["resp_error"], "mu1" in free)}

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        return {"error": features["error"], "biased": int("mu1" in free), "series": bessel_series()}

    def closed_form(self, rows: Rows) -> dict[str, float]:
        """From the moments: mean cos(k y) = thetat I_k(kappa) / I_0(kappa) for k = 1, 2."""
        first, second = (np.cos(k * rows["resp_error"]).mean() for k in (1, 2))
        if not 0 < second < first:
            return {"kappa": np.nan, "thetat": np.nan}
        log_kappa = np.interp(second / first, *_second_to_first_moment(), np.nan, np.nan)
        thetat = first * special.i0e(np.exp(log_kappa)) / special.i1e(np.exp(log_kappa))
        return {"kappa": float(log_kappa), "thetat": float(special.logit(thetat))}


MODEL = Mixture2p
