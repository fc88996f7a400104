"""The diffusion decision model, fitted to single trials."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Literal

import numpy as np

from bmmtools_cli.models.base import Parameter, Rows, StanValue
from bmmtools_cli.models.families.response_times import (
    BOUND,
    DRIFT,
    NDT,
    ZR,
    TrialTimeModel,
    boundary_index,
    ez_estimates,
    simulate_diffusion,
)


class Ddm(TrialTimeModel):
    """Noisy evidence builds up until it reaches one of two boundaries.

    The noise SD is 1, so drift and bound are ten times those of papers that set it to 0.1. No
    parameter varies from trial to trial and there are no contaminant responses: remove
    anticipations and lapses first. ndt always lies below the subject's fastest response. Without
    errors, drift and bound are only weakly separated.
    """

    name = "ddm"
    title = "Diffusion decision model"
    citation = "Ratcliff (1978), Psychological Review 85, 59-108"
    likelihood = "diffusion"
    variants = ({}, {"version": "4par"})

    version: Literal["3par", "4par"] = "3par"
    """3par starts midway between the boundaries; 4par estimates the start point zr."""

    def parameters(self) -> tuple[Parameter, ...]:
        zr = ZR if self.version == "4par" else replace(ZR, kind="fixed", typical_sd=0)
        return DRIFT, BOUND, NDT, zr

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        return simulate_diffusion(rng, eta)

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        return {
            "rt": features["rt"],
            "side": boundary_index(features["response"], unit),
            "biased": int("zr" in free),
        }

    def closed_form(self, rows: Rows) -> dict[str, float]:
        if self.version == "4par":
            return {}
        rt = rows["rt"]
        variance = rt.var(ddof=1) if len(rt) > 1 else np.nan
        return ez_estimates(rows["response"].sum(), len(rt), rt.mean(), variance)


MODEL = Ddm
