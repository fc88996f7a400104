"""Continuous reproduction: errors on a wheel."""

from functools import cache
from typing import Literal

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Model, Parameter, Priors, Rows, refuse_rows

RESPONSE_ERROR = Column("resp_error", "response minus target, in radians", "response")

MU1 = Parameter(
    "mu1",
    "bias of responses to the target, in radians",
    "tan_half",
    Priors("normal(0, 0.5)", "normal(0, 0.25)", "exponential(4)"),
    Priors("normal(0, 0.1)", "normal(0, 0.05)", "normal(0, 0.05)"),
    typical=0,
    typical_sd=0,
    kind="fixed",
    centred=True,
)

KAPPA = Parameter(
    "kappa",
    "precision of memory",
    "log",
    Priors("normal(2, 1)", "normal(0, 1)", "exponential(1)"),
    Priors("normal(2, 0.5)", "normal(0, 0.3)", "normal(0, 0.3)"),
    typical=float(np.log(8)),
    typical_sd=0.3,
)

_RADIANS_PER_UNIT = {
    "radians": 1.0,
    "radians_180": 2.0,
    "degrees": np.pi / 180,
    "degrees_180": np.pi / 90,
}
# Fewer rows than this say too little about a file's unit.
_ROWS_TO_JUDGE = 50


def wrap(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi


@cache
def bessel_series() -> np.ndarray:
    """Coefficients for `log_scaled_bessel` in stan/likelihoods/bessel.stan, lowest power first."""

    def remainder(t: np.ndarray) -> np.ndarray:
        kappa = 4 * (1 + t) / (1 - t)
        return np.log(special.i0e(kappa)) + 0.5 * np.log(kappa + 4)

    return chebyshev.cheb2poly(Chebyshev.interpolate(remainder, 27).coef)


def error_feature(error: np.ndarray, biased: bool) -> np.ndarray:
    """Without a bias the sign does not matter, so more rows merge.

    Rounding undoes the last-digit differences that wrapping leaves.
    """
    return np.round(error if biased else np.abs(error), 12)


def _subjects_with_excess_zeros(size: np.ndarray, subject: np.ndarray) -> list[str]:
    """Compares each subject's errors of exactly 0 with those on the wheel's nearby steps."""
    zero = size < 1e-6
    if zero.all():
        return [str(name) for name in np.unique(subject)]
    step = size[~zero].min()
    n_steps = max(1, round(np.radians(6) / step))
    nearby = ~zero & (size < (n_steps + 0.5) * step)
    # A precise subject hits 0 somewhat more often than any one of its neighbours.
    share_of_zeros = 1.5 / (1.5 + 2 * n_steps)
    names, index = np.unique(subject, return_inverse=True)
    zeros, others = np.bincount(index, zero), np.bincount(index, nearby)
    by_chance = special.betainc(np.maximum(zeros, 1), others + 1, share_of_zeros)
    excess = (by_chance < 1e-3) & (zeros >= np.maximum(3, 0.04 * np.bincount(index)))
    return [str(name) for name in names[excess]]


class CircularModel(Model):
    unit: Literal["radians", "degrees", "radians_180", "degrees_180"] = "radians"
    """The unit of angles in a file. Those ending in _180 suit orientations, and are doubled."""

    def _unit_line(self, unit: str) -> str:
        return f"model: {{name: {self.name}, unit: {unit}}}"

    def read_angles(self, rows: Rows, column: str) -> np.ndarray:
        angles = rows[column] * _RADIANS_PER_UNIT[self.unit]
        wider = "radians" if self.unit == "radians_180" else "degrees"
        remedy = (
            "Perhaps it is a code for a missing value; if so, remove the row."
            if self.unit == "degrees"
            else f"If the angles are in {wider} on a full circle, write {self._unit_line(wider)}."
        )
        refuse_rows(
            np.abs(angles) > 2 * np.pi + 1e-2,
            f"{column} exceeds a full turn in {self.unit}. {remedy}",
        )
        size = np.abs(rows[column][np.isfinite(angles)])
        if self.unit.startswith("degrees") and len(size) >= _ROWS_TO_JUDGE and size.max() < 6.3:
            raise InputError(
                f"No {column} exceeds {size.max():.3g}, so these are not degrees. Write "
                f"{self._unit_line(self.unit.replace('degrees', 'radians'))}."
            )
        return wrap(angles)

    def read(self, rows: Rows) -> Rows:
        return rows | {"resp_error": self.read_angles(rows, "resp_error")}

    def notes(self, rows: Rows, subject: np.ndarray) -> list[str]:
        error = self.read_angles(rows, "resp_error")
        size = np.abs(error)
        notes: list[str] = []
        if len(error) < _ROWS_TO_JUDGE:
            return notes
        if suspects := _subjects_with_excess_zeros(size, subject):
            notes.append(
                "Far more errors are exactly 0 than the wheel's step explains, for subject(s) "
                f"{', '.join(suspects)}. If 0 stands for a missing response, remove those rows: "
                "they inflate kappa."
            )
        half_circle = size.max() < np.pi / 2 + 1e-3 and np.sum(size > 0.4 * np.pi) >= 5
        if half_circle and not self.unit.endswith("_180"):
            notes.append(
                "Errors reach 90 degrees and never pass it. If they are orientations that span "
                f"180 degrees, write {self._unit_line(f'{self.unit}_180')}."
            )
        if np.cos(error).mean() < 0.05:
            notes.append(
                "The errors do not gather around 0. resp_error must be the response minus the "
                "target, not the response itself."
            )
        return notes

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {"share within 15 degrees": (0, 1)}

    def plausible(self) -> dict[str, tuple[float, float]]:
        return {"kappa": (0.1, 100)}  # at 100, remembered responses have an SD of under 6 degrees

    def statistics(self, rows: Rows) -> dict[str, float]:
        error = np.degrees(np.abs(rows["resp_error"]))
        return {
            "mean absolute error (degrees)": float(error.mean()),
            "share within 15 degrees": float(np.mean(error < 15)),
            "share beyond 90 degrees": float(np.mean(error > 90)),
        }
