"""The censored shifted Wald model: one boundary that errors censor, or a race of two."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field
from scipy import special

from bmmtools_cli.models.base import Parameter, Priors, Rows, StanValue
from bmmtools_cli.models.families.first_passage import wald_times
from bmmtools_cli.models.families.response_times import (
    BOUND,
    DRIFT,
    NDT,
    NOISE,
    ZR,
    TrialTimeModel,
    boundary_index,
    simulate_diffusion,
)

_BOUND_PRIORS = Priors("normal(0, 0.3)", "normal(0, 0.3)", "exponential(2)")
# The prior is bmm's. It is so low that the typical 0.3 s lies in its upper 0.4%.
_NDT = replace(NDT, priors=Priors("normal(-2, 0.3)", "normal(0, 0.3)", "exponential(2)"))

_SIMPLE = (
    replace(
        DRIFT,
        meaning="evidence gained per second",
        link="log",
        priors=Priors("normal(0, 1)", "normal(0, 0.3)", "exponential(2)"),
        calibration=Priors("normal(0.7, 0.3)", "normal(0, 0.15)", "normal(0, 0.2)"),
        typical=float(np.log(2)),
        typical_sd=0.2,
    ),
    replace(
        BOUND,
        meaning="distance from the start to the boundary: half the ddm's bound",
        priors=_BOUND_PRIORS,
        calibration=replace(BOUND.calibration, main="normal(-0.2, 0.25)"),
        typical=float(np.log(0.75)),
        quantity="distance to the boundary",
    ),
    _NDT,
    replace(NOISE, priors=Priors("normal(0, 0.3)", "normal(0, 0.2)", "exponential(2)")),
)

_CRISK = (
    replace(
        DRIFT,
        priors=replace(DRIFT.priors, main="normal(0, 1)"),
        # Near drift 0 both racers can take minutes.
        calibration=Priors("normal(2, 0.5)", "normal(0, 0.3)", "normal(0, 0.3)"),
        typical=2,
        typical_sd=0.2,
    ),
    replace(BOUND, priors=_BOUND_PRIORS, typical=float(np.log(1.5))),
    _NDT,
    replace(NOISE, priors=Priors("normal(0, 0.5)", "normal(0, 0.2)", "exponential(2)")),
    replace(
        ZR,
        priors=Priors("normal(0, 0.3)", "normal(0, 0.2)", "exponential(2)"),
        kind="fixed",
        typical_sd=0,
    ),
)

_CENSORING_LOG_SD = 0.7
_MAX_ERROR_SHARE = 0.2


class Cswald(TrialTimeModel):
    """An approximation of the diffusion model that is built from one-boundary (Wald) processes.

    In the simple version a correct response ends the process, and an error says only that it had
    not yet ended. It suits tasks with under about 20% errors, and its bound is half the ddm's. In
    crisk (competing risks) two processes with opposite drifts race, and bound is the whole
    separation. ndt always lies below the subject's fastest response (simple: fastest correct one).

    The default prior on ndt is bmm's and has 95% of its mass between 0.075 and 0.24 s. With few
    subjects it pulls a slower ndt down; `ndt: normal(-1.5, 0.5)` under `priors` is the ddm's.
    """

    name = "cswald"
    title = "Censored shifted Wald model"
    citation = "Miller et al. (2018), Applied Psychological Measurement 42, 116-135"
    likelihood = "wald"
    variants = ({}, {"version": "crisk"})

    version: Literal["simple", "crisk"] = "simple"
    """simple treats errors as censored correct responses; crisk gives them a racer of their own."""
    generator: Literal["exact", "ddm"] = "exact"
    """exact simulates the model itself. ddm simulates the diffusion model, as bmm does, so that
    recovery includes the error of the approximation; such data cannot be used for calibration."""
    censoring_median: float = Field(2.0, ge=0.01, le=1000)
    """The simple version does not say when errors occur. Its exact generator draws a lognormal time
    with this median, in seconds (log SD 0.7), and records an error then if no response came first.
    The default gives about 8% errors at the typical values."""

    def parameters(self) -> tuple[Parameter, ...]:
        return _SIMPLE if self.version == "simple" else _CRISK

    def simulates_its_likelihood(self) -> bool:
        return self.generator == "exact"

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        if self.version == "simple":
            eta = {**eta, "drift": np.exp(eta["drift"]), "bound": eta["bound"] + np.log(2)}
        if self.generator == "ddm":
            return simulate_diffusion(rng, eta)
        drift, bound = eta["drift"] / np.exp(eta["s"]), np.exp(eta["bound"] - eta["s"])
        ndt, start = np.exp(eta["ndt"]), eta.get("zr", 0.0)
        upper = ndt + wald_times(rng, drift, bound * special.expit(-start))
        if self.version == "simple":
            lower = rng.lognormal(np.log(self.censoring_median), _CENSORING_LOG_SD, len(unit))
        else:
            lower = ndt + wald_times(rng, -drift, bound * special.expit(start))
        return {"rt": np.minimum(upper, lower), "response": (upper < lower).astype(int)}

    def ends_a_decision(self, rows: Rows) -> np.ndarray:
        return (rows["response"] == 1) | (self.version == "crisk")

    def censored(self, features: Rows) -> np.ndarray:
        return ~self.ends_a_decision(features)

    def point_masses(self, rows: Rows) -> np.ndarray:
        return self.censored(rows)

    def notes(self, rows: Rows, subject: np.ndarray) -> list[str]:
        notes = super().notes(rows, subject)
        _, index = np.unique(subject, return_inverse=True)
        errors = np.bincount(index, rows["response"] == 0) / np.bincount(index)
        if self.version == "simple" and (count := np.sum(errors > _MAX_ERROR_SHARE)):
            notes.append(
                f"{count} of {len(errors)} subjects make over {_MAX_ERROR_SHARE:.0%} errors, too "
                "many for the simple version. Use version: crisk, or ddm."
            )
        return notes

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        rt, upper = features["rt"], features["response"] == 1
        if self.version == "crisk":
            return {
                "rt": rt,
                "winner": boundary_index(upper, unit),
                "loser": boundary_index(~upper, unit),
            }
        return {
            "correct_rt": rt[upper],
            "correct_unit": unit[upper] + 1,
            "error_rt": rt[~upper],
            "error_unit": unit[~upper] + 1,
            "position": np.where(upper, np.cumsum(upper), upper.sum() + np.cumsum(~upper)),
        }


MODEL = Cswald
