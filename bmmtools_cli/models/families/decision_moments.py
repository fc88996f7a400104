"""The diffusion model's choice probability and decision-time cumulants, for unit noise."""

from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

_ORDERS = np.arange(1, 5)


def upper_probability(drift: np.ndarray, bound: np.ndarray, start: np.ndarray) -> np.ndarray:
    # Written for the boundary that the drift favours, where nothing overflows.
    share = np.where(drift < 0, 1 - start, start)
    exponent = -2 * np.abs(drift) * bound
    favoured = share * special.exprel(exponent * share) / special.exprel(exponent)
    return np.clip(np.where(drift < 0, 1 - favoured, favoured), 0, 1)


def _sums_near_zero(y_squared: np.ndarray) -> np.ndarray:
    """`_sums` as a power series, exact up to y = 1."""
    j, m = np.arange(25)[:, None], _ORDERS
    coefficients = special.comb(m + j - 1, j) * special.zeta(2 * (m + j)) / np.pi ** (2 * m)
    return np.polynomial.polynomial.polyval(-y_squared / np.pi**2, coefficients)


def _sums(y: np.ndarray) -> np.ndarray:
    """The sums over j >= 1 of (y² + (jπ)²)^-m, with a row for each m from 1 to 4."""
    far = np.maximum(y, 1)
    a = far / np.tanh(far)
    b = (2 * far * np.exp(-far) / np.expm1(-2 * far)) ** 2
    closed = [
        (a - 1) / (2 * far**2),
        (a + b - 2) / (4 * far**4),
        (3 * (a + b) + 2 * a * b - 8) / (16 * far**6),
        (15 * (a + b) + 12 * a * b + 2 * b * (2 * a**2 + b) - 48) / (96 * far**8),
    ]
    return np.where(y < 1, _sums_near_zero(np.minimum(y, 1) ** 2), closed)


def cumulants(drift: np.ndarray, bound: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """The first four, as rows, given the start's distance from the boundary that is not reached."""
    m = _ORDERS[:, None]
    whole, part = (x ** (2 * m) * _sums(np.abs(drift) * x) for x in (bound, behind))
    return 2**m * special.factorial(m - 1) * (whole - part)


@cache
def series_below_one() -> np.ndarray:
    """For `ez_sums` in stan/likelihoods/ez.stan: powers 1 to 7 of y² - 1, by its five columns."""

    def change(d: np.ndarray, column: int) -> np.ndarray:
        y = np.sqrt(np.append(1 + d, 1))
        values = np.vstack([np.log(np.sinh(y) / y), _sums_near_zero(y**2)])[column]
        return (values[:-1] - values[-1]) / d

    fits = [Chebyshev.interpolate(change, 6, [-1, 0], (column,)) for column in range(5)]
    return np.column_stack([fit.convert(kind=Polynomial).coef for fit in fits])
