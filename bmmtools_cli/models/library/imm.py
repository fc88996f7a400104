"""The interference measurement model: items compete for the response by their activation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from bmmtools_cli.models.base import Column, Parameter, Priors, Rows
from bmmtools_cli.models.families.circular import KAPPA, MU1
from bmmtools_cli.models.families.non_targets import MAX_SET_SIZE, NT_DISTANCES, NonTargetModel


def _activation(name: str, meaning: str, typical: float, calibration: str) -> Parameter:
    return Parameter(
        name,
        meaning,
        "log",
        Priors("normal(0, 1)", "normal(0, 1)", "exponential(1)"),
        Priors(calibration, "normal(0, 0.3)", "normal(0, 0.3)"),
        typical=float(np.log(typical)),
        typical_sd=0.3,
        quantity=f"imm {name}",
    )


C = _activation("c", "activation that the cue gives", 4, "normal(1.4, 0.5)")
A = _activation("a", "activation that every item of the display has", 0.5, "normal(-0.7, 0.5)")
S = _activation("s", "how steeply the cue's effect falls with distance", 5, "normal(1, 0.5)")
_KAPPA = replace(KAPPA, typical=float(np.log(10)))


def _split_by_set_size(by: Mapping[str, tuple[str, ...]]) -> bool:
    return all("set_size" in by.get(name, ()) for name in ("a", "c"))


class Imm(NonTargetModel):
    """Each item is reported in proportion to its activation, with von Mises error.

    An item at distance D from the target has activation c exp(-s D) + a; the target has c + a
    and guessing has 1. Version bsc has no a. In version abc the cue reaches the target alone, so
    it has no s and needs no distances; at a single set size it is mixture3p in other terms.

    s is per unit of nt_distances. It recovers poorly, and not at all once s times the smallest
    distance is large, since the cue then reaches no non-target. At set size 1, s has no
    effect and only c + a shows: if both differ by set size, a is held at 1 there. Simulated
    non-targets are uniform on the wheel, at distances uniform from 0.1 to pi, and new on every
    trial.
    """

    name = "imm"
    title = "Interference measurement model"
    citation = "Oberauer & Lin (2017), Psychological Review 124, 21-59"
    variants = ({}, {"version": "bsc"}, {"version": "abc"})

    version: Literal["full", "bsc", "abc"] = "full"
    """full has c, a and s; bsc has c and s; abc has c and a."""
    set_size: int = Field(5, ge=1, le=MAX_SET_SIZE)
    """Items in a simulated display. A factor named set_size overrides it, and so does a file."""

    @property
    def weighting(self) -> int:
        return {"abc": 2, "full": 3, "bsc": 4}[self.version]

    def parameters(self) -> tuple[Parameter, ...]:
        return MU1, _KAPPA, C, *{"full": (A, S), "bsc": (S,), "abc": (A,)}[self.version]

    def columns(self) -> tuple[Column, ...]:
        return super().columns() + (() if self.version == "abc" else (NT_DISTANCES,))

    def pinned(self, condition: Mapping[str, Any]) -> dict[str, float]:
        return {"s": 0.0} if self.version != "abc" and self.is_single_item(condition) else {}

    def anchors(
        self, condition: Mapping[str, Any], by: Mapping[str, tuple[str, ...]]
    ) -> dict[str, float]:
        if not self.is_single_item(condition) or not {"a", "c"} <= by.keys():
            return {}
        # If either has the same value in larger displays, those tell the two apart.
        return {"a": 0.0} if "set_size" not in condition or _split_by_set_size(by) else {}

    def cautions(self, by: Mapping[str, tuple[str, ...]]) -> list[str]:
        if not (_split_by_set_size(by) or (self.set_size == 1 and {"a", "c"} <= by.keys())):
            return []
        return ["Set size 1 shows only c + a, so a is held at 1 there and c stands for c + a - 1."]

    def log_weights(
        self, eta: Mapping[str, np.ndarray], rows: Rows
    ) -> tuple[np.ndarray, np.ndarray]:
        general = eta.get("a", np.full_like(eta["c"], -np.inf))
        others = general[:, None]
        if "s" in eta:
            fall = np.exp(eta["s"])[:, None] * np.nan_to_num(rows["nt_distances"])
            others = np.logaddexp(eta["c"][:, None] - fall, others)
        return np.logaddexp(eta["c"], general), others


MODEL = Imm
