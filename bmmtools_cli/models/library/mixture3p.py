"""The three-component mixture model: the target, a swap, or a guess."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bmmtools_cli.models.base import Parameter, Priors, Rows
from bmmtools_cli.models.families.circular import KAPPA, MU1
from bmmtools_cli.models.families.non_targets import NonTargetModel

_PRIORS = Priors("logistic(0, 1)", "normal(0, 2.5)", "exponential(1)")

THETAT = Parameter(
    "thetat",
    "log odds of reporting the target against guessing",
    "softmax",
    _PRIORS,
    Priors("normal(1.5, 0.75)", "normal(0, 0.5)", "normal(0, 0.5)"),
    typical=1.5,
    typical_sd=0.5,
    probability="p_target",
)
THETANT = Parameter(
    "thetant",
    "log odds of reporting any non-target against guessing",
    "softmax",
    _PRIORS,
    Priors("normal(0, 0.75)", "normal(0, 0.5)", "normal(0, 0.5)"),
    typical=-0.3,
    typical_sd=0.5,
    probability="p_swap",
)


class Mixture3p(NonTargetModel):
    """A response reports the target or a non-target (a swap) with von Mises error, or is a guess.

    The three probabilities are the softmax of (thetat, thetant, 0), and the non-targets share
    theirs equally. A plan gives the two as link_value, or as the probabilities p_target and
    p_swap. At set size 1 there is nothing to swap with, and thetant is not estimated. Simulated
    non-targets are uniform on the wheel and new on every trial.
    """

    name = "mixture3p"
    title = "Three-component mixture model, with swap errors"
    citation = "Bays, Catalao & Husain (2009), Journal of Vision 9(10), 7"

    @property
    def weighting(self) -> int:
        return 1

    def parameters(self) -> tuple[Parameter, ...]:
        return MU1, KAPPA, THETAT, THETANT

    def pinned(self, condition: Mapping[str, Any]) -> dict[str, float]:
        return {"thetant": 0.0} if self.is_single_item(condition) else {}

    def log_weights(
        self, eta: Mapping[str, np.ndarray], rows: Rows
    ) -> tuple[np.ndarray, np.ndarray]:
        each = eta["thetant"] - np.log(np.maximum(rows["set_size"] - 1, 1))
        return eta["thetat"], each[:, None]


MODEL = Mixture3p
