"""Choices between a smaller reward now and a larger one later."""

import math
from collections.abc import Mapping, Set
from typing import ClassVar, Literal

import numpy as np
from scipy import special

from bmmtools_cli.models.base import Column, Curve, Parameter, Priors, Rows, StanValue, refuse_rows
from bmmtools_cli.models.families.discounting import (
    EQUATIONS,
    SD_PRIOR,
    DiscountingModel,
    discount,
)

GAMMA = Parameter(
    "gamma",
    "sensitivity of choices to the relative value of the later reward",
    "log",
    Priors("normal(1, 1)", "normal(0, 1)", SD_PRIOR),
    Priors("normal(1.3, 0.3)", "normal(0, 0.3)", "normal(0, 0.3)"),
    typical=math.log(4),
    typical_sd=0,
    kind="shared",
)


class DdChoice(DiscountingModel):
    """The later reward is discounted by D(delay) and compared with the immediate one:

    logit P(choice = 1) = b0 + gamma * (ll_amount / ss_amount * D(delay) - 1).

    The default design has ten items with delays of 4 to 160 days. Give your own as
    `trials: {file: items.csv}` with the columns ss_amount, ll_amount and delay.
    """

    name = "dd_choice"
    title = "Delay discounting from choices"
    likelihood = "dd_choice"
    delay_column = "delay"
    default_design: ClassVar = {
        "ss_amount": (40, 55, 31, 14, 47, 25, 78, 40, 11, 67),
        "ll_amount": (65, 75, 85, 25, 60, 30, 80, 65, 30, 75),
        "delay": (25, 61, 14, 19, 160, 7, 4, 62, 7, 119),
    }
    variants = (
        {},
        {"bias": True},
        {"equation": "exponential"},
        {"equation": "exponential", "bias": True},
    )

    equation: Literal["mazur", "exponential"] = "mazur"
    """D(x) is 1 / (1 + kx) for mazur and exp(-kx) for exponential."""
    bias: bool = False
    """Estimate b0, one value for all subjects."""

    def parameters(self) -> tuple[Parameter, ...]:
        b0 = Parameter(
            "b0",
            "bias towards the later reward, in log odds",
            "identity",
            Priors("normal(0, 1.5)", "normal(0, 1)", SD_PRIOR),
            Priors("normal(0, 0.5)", "normal(0, 0.3)", "normal(0, 0.3)"),
            typical=0,
            typical_sd=0,
            kind="shared" if self.bias else "fixed",
        )
        return self.rate(0.02, 0.5), GAMMA, b0

    def columns(self) -> tuple[Column, ...]:
        return (
            Column("ss_amount", "the smaller reward, available now", "input"),
            Column("ll_amount", "the larger reward", "input"),
            Column("delay", "the wait for the larger reward, in any one unit", "input"),
            Column("choice", "1 for the larger, later reward and 0 for the other", "response"),
        )

    def check_design(self, rows: Rows) -> None:
        super().check_design(rows)
        for name in ("ss_amount", "ll_amount"):
            refuse_rows(rows[name] <= 0, f"{name} must be above 0.")
        smaller = rows["ll_amount"] < rows["ss_amount"]
        # A few such items are catch trials.
        if smaller.mean() > 0.5:
            refuse_rows(smaller, "ll_amount is below ss_amount. Are the two columns swapped?")

    def read(self, rows: Rows) -> Rows:
        self.check_design(rows)
        refuse_rows(
            ~np.isin(rows["choice"], (0, 1)),
            "choice must be 1 for the larger, later reward and 0 for the immediate one.",
        )
        return rows

    def expected(self, eta: Mapping[str, np.ndarray], rows: Rows) -> Rows:
        worth = rows["ll_amount"] * discount(self.equation, eta, rows["delay"])
        advantage = worth / rows["ss_amount"] - 1
        return {"choice": special.expit(eta["b0"] + np.exp(eta["gamma"]) * advantage)}

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        later = rng.random(len(unit)) < self.expected(eta, rows)["choice"]
        return {"choice": later.astype(float)}

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        return {
            "delay": rows["delay"].astype(float),
            "ratio": rows["ll_amount"] / rows["ss_amount"],
            "side": 2.0 * rows["choice"] - 1,
        }

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        return {"equation": EQUATIONS[self.equation], **features}

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {"share of later choices": (0, 1)}

    def statistics(self, rows: Rows) -> dict[str, float]:
        return {"share of later choices": float(rows["choice"].mean())}

    def curve(self, rows: Rows) -> Curve:
        return Curve(
            "delay",
            "value, as a share of the later reward",
            rows["delay"],
            rows["ss_amount"] / rows["ll_amount"],
            lambda eta, delay: discount(self.equation, eta, delay),
            shade=("share of choices to wait", rows["choice"]),
        )


MODEL = DdChoice
