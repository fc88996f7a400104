"""Continuous reproduction: errors on a wheel."""

from functools import cache
from typing import Literal

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy import special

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

_RADIANS_PER_UNIT = {"radians": 1.0, "degrees": np.pi / 180, "degrees_180": np.pi / 90}


def wrap(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi


@cache
def bessel_series() -> np.ndarray:
    """Coefficients for `log_scaled_bessel` in stan/likelihoods/bessel.stan, lowest power first."""

    def remainder(t: np.ndarray) -> np.ndarray:
        kappa = 4 * (1 + t) / (1 - t)
        return np.log(special.i0e(kappa)) + 0.5 * np.log(kappa + 4)

    return chebyshev.cheb2poly(Chebyshev.interpolate(remainder, 27).coef)


class CircularModel(Model):
    unit: Literal["radians", "degrees", "degrees_180"] = "radians"
    """The unit of angles in a data file; degrees_180 is for orientations that span 180°."""

    def read_angles(self, rows: Rows, column: str) -> np.ndarray:
        angles = rows[column] * _RADIANS_PER_UNIT[self.unit]
        refuse_rows(
            np.abs(angles) > 2 * np.pi + 1e-3,
            f"{column} exceeds a full turn in {self.unit}. If the angles are in degrees, write "
            f"model: {{name: {self.name}, unit: degrees}}.",
        )
        return wrap(angles)

    def read(self, rows: Rows) -> Rows:
        return rows | {"resp_error": self.read_angles(rows, "resp_error")}

    def statistics(self, rows: Rows) -> dict[str, float]:
        error = np.degrees(np.abs(rows["resp_error"]))
        return {
            "mean absolute error (degrees)": float(error.mean()),
            "share within 15 degrees": float(np.mean(error < 15)),
            "share beyond 90 degrees": float(np.mean(error > 90)),
        }
