"""Monte Carlo errors and intervals. The replication is the independent unit throughout."""

import math

import polars as pl
from scipy import special

Z95 = float(special.ndtri(0.975))


def standard_error(values: pl.Expr) -> pl.Expr:
    """Of the mean over replications; null below two."""
    return values.std() / values.count().sqrt()


def jackknife_error(leave_one_out: pl.Expr) -> pl.Expr:
    whole = (leave_one_out.null_count() == 0) & (pl.len() > 1)
    return pl.when(whole).then(leave_one_out.std(ddof=0) * (pl.len().cast(pl.Float64) - 1).sqrt())


def rate_error(rate: pl.Expr, n: pl.Expr) -> pl.Expr:
    """The binomial error at (x + 1)/(n + 2), so that 10 of 10 does not look certain."""
    shrunk = (rate * n + 1) / (n + 2)
    return (shrunk * (1 - shrunk) / n).sqrt()


def t95(degrees: pl.Series) -> pl.Series:
    """The 97.5% point of Student's t; null below one degree of freedom."""
    return pl.Series(special.stdtrit(degrees.cast(pl.Float64).to_numpy(), 0.975), nan_to_null=True)


def wilson_interval(rate: float, n: float, q: float) -> tuple[float, float]:
    centre = rate + q**2 / (2 * n)
    half = q * math.sqrt(rate * (1 - rate) / n + q**2 / (4 * n**2))
    return (centre - half) / (1 + q**2 / n), (centre + half) / (1 + q**2 / n)
