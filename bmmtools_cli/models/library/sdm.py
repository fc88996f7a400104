"""The signal discrimination model: the most active point of the wheel is reported."""

from collections.abc import Mapping, Set
from dataclasses import replace

import numpy as np
from scipy import special

from bmmtools_cli.models.base import Column, Parameter, Priors, Rows, StanValue
from bmmtools_cli.models.families.circular import (
    MU1,
    RESPONSE_ERROR,
    CircularModel,
    error_feature,
    wrap,
)

MU = replace(MU1, name="mu")
C = Parameter(
    "c",
    "strength of memory",
    "log",
    Priors("student_t(5, 2, 0.75)", "normal(0, 1)", "exponential(1)"),
    Priors("normal(1.5, 0.3)", "normal(0, 0.2)", "normal(0, 0.3)"),
    typical=float(np.log(4)),
    typical_sd=0.3,
    centred=True,
    quantity="sdm c",
)
KAPPA = Parameter(
    "kappa",
    "precision of the activation",
    "log",
    Priors("student_t(5, 1.75, 0.75)", "normal(0, 1)", "exponential(1)"),
    Priors("normal(1.2, 0.3)", "normal(0, 0.2)", "normal(0, 0.3)"),
    typical=float(np.log(3)),
    typical_sd=0.3,
    centred=True,
    quantity="sdm kappa",
)

_N_NODES = 12
NODES = np.tan((np.arange(_N_NODES) + 0.5) * np.pi / (2 * _N_NODES)) ** 2


def _draw_orders(rng: np.random.Generator, peak: float, kappa: float, size: int) -> np.ndarray:
    """k in proportion to peak^k / k! I0e(k kappa), over all the terms that a float can see."""
    reach = 10 * np.sqrt(peak) + 30
    # Beyond a peak of four million, neighbouring terms are alike and a stride bounds the memory.
    k = np.arange(np.floor(max(0, peak - reach)), peak + reach, np.ceil(reach / 20_000))
    log_terms = special.xlogy(k, peak) - special.gammaln(k + 1) + np.log(special.i0e(k * kappa))
    terms = np.exp(log_terms - log_terms.max())
    return rng.choice(k, size, p=terms / terms.sum())


class Sdm(CircularModel):
    """Memory activates the wheel around the target, and noise decides which point wins.

    The density of an error y is proportional to exp(A exp(kappa (cos(y - mu) - 1))), where
    A = c sqrt(kappa / (2 pi)). This is the c of the R package bmm; the paper's is this c times
    exp(-kappa) I0(kappa) sqrt(2 pi kappa). c and kappa trade off strongly, above all where
    errors are never large.
    """

    name = "sdm"
    title = "Signal discrimination model"
    citation = "Oberauer (2023), Psychological Review 130, 841"
    likelihood = "sdm"
    stan_includes = ("target_closeness",)

    def parameters(self) -> tuple[Parameter, ...]:
        return MU, C, KAPPA

    def columns(self) -> tuple[Column, ...]:
        return (RESPONSE_ERROR,)

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        """The exponential's series makes the density a mixture of von Mises(mu, k kappa)."""
        kappa = np.exp(eta["kappa"])
        peak = np.exp(eta["c"]) * np.sqrt(kappa / (2 * np.pi))
        starts = np.flatnonzero(np.r_[True, (np.diff(peak) != 0) | (np.diff(kappa) != 0)])
        runs = zip(starts, np.diff(starts, append=len(unit)).tolist(), strict=True)
        order = np.concatenate([_draw_orders(rng, peak[i], kappa[i], size) for i, size in runs])
        return {"resp_error": wrap(rng.vonmises(2 * np.arctan(eta["mu"]), order * kappa))}

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        return {"error": error_feature(rows["resp_error"], "mu" in free)}

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        return {"error": features["error"], "biased": int("mu" in free), "nodes": NODES}


MODEL = Sdm
