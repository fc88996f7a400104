"""Two-choice decisions and their response times: what the diffusion and Wald models share."""

from collections.abc import Mapping, Set
from typing import Literal

import numpy as np
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Model, Parameter, Priors, Rows, refuse_rows
from bmmtools_cli.models.families.first_passage import diffusion_trials

TRIAL_COLUMNS = (
    Column("rt", "response time, in seconds", "response"),
    Column("response", "1 for the upper boundary (or correct), 0 for the lower", "response"),
)

DRIFT = Parameter(
    "drift",
    "evidence gained per second, towards the upper boundary",
    "identity",
    Priors("cauchy(0, 1)", "normal(0, 0.5)", "exponential(1)"),
    Priors("normal(0, 2)", "normal(0, 0.3)", "normal(0, 0.5)"),
    typical=1.5,
    typical_sd=0.3,
    centred=True,
)

BOUND = Parameter(
    "bound",
    "separation of the two boundaries",
    "log",
    Priors("normal(0, 0.5)", "normal(0, 0.5)", "exponential(2)"),
    Priors("normal(0.2, 0.25)", "normal(0, 0.15)", "normal(0, 0.2)"),
    typical=float(np.log(1.2)),
    typical_sd=0.2,
    centred=True,
)

NDT = Parameter(
    "ndt",
    "non-decision time, in seconds",
    "log",
    Priors("normal(-1.5, 0.5)", "normal(0, 0.3)", "exponential(2)"),
    Priors("normal(-1.2, 0.25)", "normal(0, 0.1)", "normal(0, 0.2)"),
    typical=float(np.log(0.3)),
    typical_sd=0.2,
    centred=True,
)

ZR = Parameter(
    "zr",
    "start point, as a share of the way from the lower boundary to the upper",
    "logit",
    Priors("normal(0, 0.5)", "normal(0, 0.3)", "exponential(2)"),
    Priors("normal(0, 0.3)", "normal(0, 0.15)", "normal(0, 0.2)"),
    typical=0,
    typical_sd=0.2,
    centred=True,
)

NOISE = Parameter(
    "s",
    "SD of the noise, which sets the scale of drift and bound",
    "log",
    Priors("normal(0, 1)", "normal(0, 0.3)", "exponential(2)"),
    Priors("normal(0, 0.15)", "normal(0, 0.1)", "normal(0, 0.1)"),
    typical=0,
    typical_sd=0,
    kind="fixed",
    centred=True,
)

_SECONDS_PER_UNIT = {"seconds": 1.0, "milliseconds": 1e-3}
# Real times in milliseconds exceed the first; seconds read as milliseconds stay below the second.
_SLOWEST_SECONDS = 100
_FASTEST_MEDIAN_SECONDS = 0.03
_ANTICIPATION_SECONDS = 0.15


def simulate_diffusion(rng: np.random.Generator, eta: Mapping[str, np.ndarray]) -> Rows:
    """A trial of the diffusion model per row; `s` and `zr` may be absent."""
    zero = np.zeros(len(eta["drift"]))
    noise = np.exp(eta.get("s", zero))
    start = special.expit(eta.get("zr", zero))
    time, upper = diffusion_trials(rng, eta["drift"] / noise, np.exp(eta["bound"]) / noise, start)
    return {"rt": np.exp(eta["ndt"]) + time, "response": upper.astype(int)}


def ez_estimates(n_upper: float, n: float, mean_rt: float, var_rt: float) -> dict[str, float]:
    """The EZ equations (Wagenmakers et al., 2007) for s = 1 and zr = 0.5, on the link scale."""
    if n < 2 or not var_rt > 0:
        return dict.fromkeys(("drift", "bound", "ndt"), np.nan)
    # They fail at none, half or all of the trials, so there the count moves by half a trial.
    share = np.clip(n_upper + 0.5 * (2 * n_upper == n), 0.5, n - 0.5) / n
    odds = special.logit(share)
    drift = np.sign(odds) * (odds * (odds * share * (share - 1) + share - 0.5) / var_rt) ** 0.25
    bound = odds / drift
    ndt = mean_rt - bound * (share - 0.5) / drift
    return {
        "drift": float(drift),
        "bound": float(np.log(bound)),
        "ndt": float(np.log(ndt)) if ndt > 0 else np.nan,
    }


def boundary_index(upper: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Stan's index into a vector of every unit's lower boundary, then every unit's upper."""
    return 1 + unit + (unit[-1] + 1) * upper.astype(int)


class ResponseTimeModel(Model):
    stan_includes = ("positive_part",)

    unit: Literal["seconds", "milliseconds"] = "seconds"
    """The unit of times in a data file. Parameters and results are always in seconds."""

    @property
    def seconds_per_unit(self) -> float:
        return _SECONDS_PER_UNIT[self.unit]

    def columns(self) -> tuple[Column, ...]:
        return TRIAL_COLUMNS

    def read_times(self, rows: Rows, column: str) -> np.ndarray:
        """In seconds; missing values stay NaN."""
        times = rows[column] * self.seconds_per_unit
        refuse_rows(times <= 0, f"{column} must be above 0. Remove trials without a response.")
        remedy = "Remove such trials."
        if self.unit == "seconds":
            remedy = (
                f"If the times are in milliseconds, write model: {{name: {self.name}, unit: "
                "milliseconds}. If it is a lapse or a code for no response, remove the row."
            )
        refuse_rows(times > _SLOWEST_SECONDS, f"{column} is over {_SLOWEST_SECONDS} s. {remedy}")
        known = times[~np.isnan(times)]
        if len(known) and np.median(known) < _FASTEST_MEDIAN_SECONDS:
            raise InputError(
                f"The median {column} is {np.median(known) / self.seconds_per_unit:.3g} "
                f"{self.unit}, too fast for a decision. For times in seconds, write "
                f"model: {{name: {self.name}, unit: seconds}}."
            )
        return times

    def read(self, rows: Rows) -> Rows:
        refuse_rows(
            ~np.isin(rows["response"], (0, 1)),
            "response must be 1 (upper boundary, or correct) or 0 (lower boundary, or error).",
        )
        return rows | {"rt": self.read_times(rows, "rt"), "response": rows["response"].astype(int)}

    def check_free(self, free: Set[str]) -> None:
        if {"drift", "bound", "s"} <= free:
            raise InputError(
                "drift, bound and s cannot all be estimated: scaling the three together changes "
                "no prediction. Fix one of them, usually s at 1."
            )

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {"share of upper responses": (0, 1)}

    def plausible(self) -> dict[str, tuple[float, float]]:
        return {
            f"{centre} rt (s)": (0.15, 5)
            for centre in ("median", "mean", "mean upper", "mean lower")
        }

    def statistics(self, rows: Rows) -> dict[str, float]:
        fast, median, slow = np.quantile(rows["rt"], [0.1, 0.5, 0.9])
        return {
            "share of upper responses": float(rows["response"].mean()),
            "10% quantile of rt (s)": float(fast),
            "median rt (s)": float(median),
            "90% quantile of rt (s)": float(slow),
        }


class TrialTimeModel(ResponseTimeModel):
    """Fitted trial by trial, so ndt lies below the fastest decision."""

    def ends_a_decision(self, rows: Rows) -> np.ndarray:
        return np.ones(len(rows["rt"]), bool)

    def upper_bounds(self, features: Rows) -> Rows:
        return {"ndt": np.where(self.ends_a_decision(features), np.log(features["rt"]), np.inf)}

    def notes(self, rows: Rows, subject: np.ndarray) -> list[str]:
        fast = rows["rt"] * self.seconds_per_unit < _ANTICIPATION_SECONDS
        fast &= self.ends_a_decision(rows)
        if not fast.any():
            return []
        return [
            f"{fast.sum()} trial(s) of {len(np.unique(subject[fast]))} subject(s) are faster than "
            f"{_ANTICIPATION_SECONDS} s. ndt must lie below a subject's fastest response, so one "
            "anticipation distorts all of that subject's estimates. Consider removing them."
        ]
