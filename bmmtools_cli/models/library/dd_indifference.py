"""Indifference points: the immediate share of a delayed reward that is worth as much."""

import math
from collections.abc import Mapping, Set
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Curve, Parameter, Priors, Rows, StanValue, refuse_rows
from bmmtools_cli.models.families.discounting import (
    EQUATIONS,
    SD_PRIOR,
    DiscountingModel,
    discount,
)

# Keeps the beta's mean off 0 and 1; also in the Stan likelihood.
MEAN_MARGIN = 1e-6
# Where the curve nears 0 or 1, most beta draws are closer to it than a float can hold. The
# simulator stops them at this distance, and the likelihood treats them as censored there.
EDGE = 1e-12
_OVERSHOOT = 0.5
_NEAR = 0.01


def _shared(
    name: str, meaning: str, link: str, main: str, calibration: str, typical: float
) -> Parameter:
    return Parameter(
        name,
        meaning,
        link,
        Priors(main, "normal(0, 1)", SD_PRIOR),
        Priors(calibration, "normal(0, 0.2)", "normal(0, 0.2)"),
        typical=math.log(typical / (1 - typical) if link == "logit" else typical),
        typical_sd=0,
        kind="shared",
    )


S = _shared("s", "shape of the curve", "log", "normal(0, 0.5)", "normal(0, 0.2)", 1)
PHI = _shared("phi", "precision of responses", "log", "gamma(2, 0.1)", "normal(2.5, 0.4)", 10)
SIGMA = _shared(
    "sigma", "SD of responses", "log", "half_student_t(3, 0.25)", "normal(-2.3, 0.3)", 0.1
)
ZOI = _shared("zoi", "probability of exactly 0 or 1", "logit", "beta(1, 1)", "beta(2, 12)", 0.1)
COI = _shared("coi", "share of 1s among those", "logit", "beta(1, 1)", "beta(3, 3)", 0.5)
SUBJECT_PHI = Parameter(
    PHI.name,
    PHI.meaning,
    "log",
    Priors(f"student_t(3, {math.log(20):.12g}, 1)", "normal(0, 1)", SD_PRIOR),
    Priors(PHI.calibration.main, "normal(0, 0.3)", "normal(0, 0.5)"),
    typical=PHI.typical,
    typical_sd=0.5,
)


class DdIndifference(DiscountingModel):
    """Indifference points y scatter around a discount curve D of the delay x:

    mazur 1 / (1 + kx); exponential exp(-kx); green-myerson (1 + kx)^-s; rachlin 1 / (1 + kx^s).

    k and s trade off, so check a two-parameter fit against wider priors. Rachlin's curve is
    sampled on x / median_delay, where the prior of k applies; k is reported in the data's unit.
    Clamping and squeezing apply to data files; simulated responses need neither.
    """

    name = "dd_indifference"
    title = "Delay discounting from indifference points"
    likelihood = "dd_indifference"
    delay_column = "x"
    default_design: ClassVar = {"x": (7, 30, 180, 365, 730, 1460, 2920)}
    variants = (
        {},
        {"equation": "exponential"},
        {"equation": "green-myerson"},
        {"equation": "rachlin"},
        {"family": "gaussian", "clamp": False},
        {"family": "gaussian", "clamp": False, "equation": "exponential"},
        {"family": "gaussian", "clamp": False, "equation": "green-myerson"},
        {"family": "gaussian", "clamp": False, "equation": "rachlin"},
        {"boundary": "zoib"},
        {"subject_precision": "correlated"},
        {"subject_precision": "independent"},
    )

    equation: Literal["mazur", "exponential", "green-myerson", "rachlin"] = "mazur"
    """The discount curve."""
    family: Literal["beta", "gaussian"] = "beta"
    """The distribution of y around the curve."""
    boundary: Literal["error", "squeeze", "zoib"] = "error"
    """What the beta family does with a y of exactly 0 or 1: refuse it, squeeze every y to
    (y (N - 1) + 0.5) / N over the N rows, or give 0 and 1 probabilities of their own."""
    subject_precision: Literal["none", "correlated", "independent"] = "none"
    """Give each subject a phi of their own, correlated with their k or not."""
    unit: Literal["proportion", "percent", "amount"] = "proportion"
    """The unit of y in a data file; amount needs delayed_reward."""
    delayed_reward: float | None = Field(None, gt=0)
    """The amount that y is a part of."""
    clamp: bool = True
    """Move a file's proportions below 0 or above 1 to that end. The beta family needs it."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.family == "gaussian" and self.boundary != "error":
            raise ValueError("The gaussian family takes 0 and 1 as they are. Remove boundary.")
        if self.family == "gaussian" and self.subject_precision != "none":
            raise ValueError("subject_precision needs family: beta.")
        if self.family == "beta" and not self.clamp:
            raise ValueError("clamp: false needs family: gaussian.")
        if (self.unit == "amount") != (self.delayed_reward is not None):
            raise ValueError("unit: amount and delayed_reward go together. Give both or neither.")
        return self

    def parameters(self) -> tuple[Parameter, ...]:
        shape = (S,) if self.equation in ("green-myerson", "rachlin") else ()
        phi = PHI if self.subject_precision == "none" else SUBJECT_PHI
        noise = SIGMA if self.family == "gaussian" else phi
        return self.rate(0.01, 0.6), *shape, noise, *((ZOI, COI) if self.boundary == "zoib" else ())

    def columns(self) -> tuple[Column, ...]:
        return (
            Column("x", "the delay, in any one unit", "input"),
            Column("y", "the indifference point, as a share of the delayed reward", "response"),
        )

    def correlated(self) -> tuple[str, ...]:
        return ("k", "phi") if self.subject_precision == "correlated" else ()

    @property
    def _delay_scale(self) -> float:
        """The likelihood measures delays in this many of the data's units."""
        normalised = self.equation == "rachlin" and self.anchored
        return self.median_delay if normalised and self.median_delay else 1.0

    def rate_centre(self) -> float:
        return super().rate_centre() + math.log(self._delay_scale)

    def check_free(self, free: Set[str]) -> None:
        if self.equation == "rachlin" and self.anchored and "k" not in free:
            raise InputError("To fix k in Rachlin's curve, add anchored: false to the model.")

    def reporting_offsets(self, common: Mapping[str, np.ndarray]) -> Rows:
        if self._delay_scale == 1:
            return {}
        if "s" not in common:
            raise InputError(
                "Rachlin's k has the unit 1 / delay^s, so values of k are comparable only under "
                "one s. Keep s the same for everyone, with fit: {by: {s: []}}, or add "
                "anchored: false to the model."
            )
        return {"k": -np.exp(common["s"]) * math.log(self._delay_scale)}

    def _mean(self, eta: Mapping[str, np.ndarray], delay: np.ndarray) -> np.ndarray:
        kept = discount(self.equation, eta, delay)
        return kept if self.family == "gaussian" else MEAN_MARGIN + (1 - 2 * MEAN_MARGIN) * kept

    def expected(self, eta: Mapping[str, np.ndarray], rows: Rows) -> Rows:
        mean = self._mean(eta, rows["x"])
        if self.boundary == "zoib":
            mean = mean + special.expit(eta["zoi"]) * (special.expit(eta["coi"]) - mean)
        return {"y": mean}

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        mean = self._mean(eta, rows["x"])
        if self.family == "gaussian":
            return {"y": rng.normal(mean, np.exp(eta["sigma"]))}
        phi = np.exp(eta["phi"])
        y = np.clip(rng.beta(mean * phi, (1 - mean) * phi), EDGE, 1 - EDGE)
        if self.boundary == "zoib":
            at_end, at_one = (rng.random(len(y)) < special.expit(eta[p]) for p in ("zoi", "coi"))
            y = np.where(at_end, at_one, y)
        return {"y": y}

    def _proportions(self, rows: Rows) -> np.ndarray:
        return rows["y"] / (self.delayed_reward or (100 if self.unit == "percent" else 1))

    def read(self, rows: Rows) -> Rows:
        self.check_design(rows)
        y = self._proportions(rows)
        remedy = (
            f"State its unit: model: {{name: {self.name}, unit: percent}}, or unit: amount with "
            "delayed_reward, or unit: proportion."
        )
        refuse_rows(y > 1 + _OVERSHOOT, f"y is over 1.5 times the delayed reward. {remedy}")
        refuse_rows(y < -_OVERSHOOT, "y is far below 0. Remove rows that code a missing answer.")
        if self.unit != "proportion" and rows["y"].max() <= 1 + _OVERSHOOT and y.max() < 0.2:
            raise InputError(f"No y is above 1.5, so it looks like a proportion. {remedy}")
        if self.clamp:
            y = np.clip(y, 0, 1)
        if self.boundary == "squeeze":
            y = (y * (len(y) - 1) + 0.5) / len(y)
        n_ends = np.isin(y, (0, 1)).sum()
        if self.family == "beta" and self.boundary == "error" and n_ends:
            raise InputError(
                f"{n_ends} of {len(y)} values of y are at or beyond 0 or 1, where a beta has no "
                "density. Add one of these to the model: boundary: squeeze (move every y slightly "
                "inwards), boundary: zoib (give 0 and 1 probabilities of their own), or "
                "family: gaussian."
            )
        return rows | {"y": y}

    def notes(self, rows: Rows, subject: np.ndarray) -> list[str]:
        y = self._proportions(rows)

        def count(marked: np.ndarray) -> str:
            return f"{marked.sum()} ({marked.mean():.1%})"

        near = (np.minimum(y, 1 - y) > 0) & (np.minimum(y, 1 - y) <= _NEAR)
        notes = [
            f"Of {len(y)} values of y, {count(y == 0)} are exactly 0, {count(y == 1)} exactly 1, "
            f"and another {count(near)} within {_NEAR} of either."
        ]
        if self.clamp and ((y < 0) | (y > 1)).any():
            notes.append(f"Clamped to 0 or 1: {count(y < 0)} below and {count(y > 1)} above.")
        if self.boundary == "squeeze":
            notes.append(f"Squeezed: every y lies at least {0.5 / len(y):.3g} from 0 and 1.")
        if self.boundary == "zoib":
            notes.append("k describes only the responses between 0 and 1.")
        return notes + super().notes(rows, subject)

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        return {"x": rows["x"] / self._delay_scale, "y": rows["y"].astype(float)}

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        y, beta = features["y"], self.family == "beta"
        below, above = beta & (y <= EDGE), beta & (y >= 1 - EDGE)
        keys = np.column_stack([unit, features["x"], below, above])
        points, point = np.unique(keys, axis=0, return_inverse=True)
        delay = points[:, 1]
        return {
            "family": 1 + beta + (self.boundary == "zoib"),
            "equation": EQUATIONS[self.equation],
            "noise_column": 2 + (S in self.parameters()),
            "point": point + 1,
            "point_unit": points[:, 0].astype(int) + 1,
            "delay": delay,
            "log_delay": np.log(np.where(delay > 0, delay, 1)),
            "delayed": (delay > 0).astype(float),
            "below": points[:, 2],
            "above": points[:, 3],
            "y": y,
            "log_y": np.log(np.maximum(y, EDGE)),
            "log1m_y": np.log(np.where(y >= 1 - EDGE, EDGE, 1 - y)),
            "log_edge": (below | above) * math.log(EDGE),
            "zero": (y == 0).astype(float),
            "one": (y == 1).astype(float),
        }

    def point_masses(self, rows: Rows) -> np.ndarray:
        return (self.family == "beta") & ((rows["y"] <= EDGE) | (rows["y"] >= 1 - EDGE))

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {"mean indifference point": (0.02, 0.98)}

    def statistics(self, rows: Rows) -> dict[str, float]:
        x, y = rows["x"], rows["y"]
        return {
            "mean indifference point": float(y.mean()),
            "indifference point at the shortest delay": float(y[x == x.min()].mean()),
            "indifference point at the longest delay": float(y[x == x.max()].mean()),
        }

    def curve(self, rows: Rows) -> Curve:
        return Curve(
            "delay",
            "indifference point",
            rows["x"],
            rows["y"],
            lambda eta, delay: self.expected(eta, {"x": delay})["y"],
        )


MODEL = DdIndifference
