"""Prior distributions: parsed from text such as `normal(2, 1)`, drawn from and summarised.

Their densities are in stan/hierarchy.stan, which selects one by `Family.code`.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bmmtools_cli.errors import InputError, suggest

Support = Literal["real", "positive", "unit"]


@dataclass(frozen=True)
class Family:
    code: int
    arguments: tuple[str, ...]
    support: Support
    quantile: Callable[..., np.ndarray]


FAMILIES = {
    "normal": Family(1, ("mean", "sd"), "real", lambda p, m, s: m + s * special.ndtri(p)),
    "student_t": Family(
        2, ("df", "location", "scale"), "real", lambda p, df, m, s: m + s * special.stdtrit(df, p)
    ),
    "cauchy": Family(
        3, ("location", "scale"), "real", lambda p, m, s: m + s * np.tan(np.pi * (p - 0.5))
    ),
    "logistic": Family(4, ("location", "scale"), "real", lambda p, m, s: m + s * special.logit(p)),
    "exponential": Family(5, ("rate",), "positive", lambda p, rate: -np.log1p(-p) / rate),
    "gamma": Family(
        6,
        ("shape", "rate"),
        "positive",
        lambda p, shape, rate: special.gammaincinv(shape, p) / rate,
    ),
    "lognormal": Family(
        7, ("meanlog", "sdlog"), "positive", lambda p, m, s: np.exp(m + s * special.ndtri(p))
    ),
    "half_normal": Family(8, ("scale",), "positive", lambda p, s: s * special.ndtri((1 + p) / 2)),
    "half_student_t": Family(
        9, ("df", "scale"), "positive", lambda p, df, s: s * special.stdtrit(df, (1 + p) / 2)
    ),
    "beta": Family(10, ("a", "b"), "unit", lambda p, a, b: special.betaincinv(a, b, p)),
    "uniform": Family(11, ("low", "high"), "real", lambda p, low, high: low + p * (high - low)),
}
_LOCATIONS = {"mean", "location", "meanlog", "low", "high"}
_CALL = re.compile(r"\s*([A-Za-z_]+)\s*\(([^()]*)\)\s*")
_LINK_OF_SUPPORT = {"positive": "log", "unit": "logit"}


@dataclass(frozen=True)
class Prior:
    """`natural` is set where the density is that of a parameter's inverse-linked value."""

    family: str
    arguments: tuple[float, ...]
    natural: bool = False

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{value:.6g}' for value in self.arguments)})"

    @property
    def support(self) -> Support:
        return FAMILIES[self.family].support

    def quantile(self, probability: ArrayLike) -> np.ndarray:
        """On the scale that is sampled: the link scale for a coefficient."""
        value = FAMILIES[self.family].quantile(np.asarray(probability, float), *self.arguments)
        if not self.natural:
            return value
        return np.log(value) if self.support == "positive" else special.logit(value)

    def draw(self, rng: np.random.Generator, size: int | None = None) -> np.ndarray:
        return self.quantile(rng.random(size))

    @property
    def iqr(self) -> float:
        return float(np.diff(self.quantile([0.25, 0.75]))[0])

    @property
    def variance(self) -> float:
        """On the scale that is sampled; NaN where there is none."""
        if self.natural:
            return _link_variance(self.family, self.arguments)
        return _variance(self.family, self.arguments)


def _variance(family: str, arguments: tuple[float, ...]) -> float:
    match family, arguments:
        case "normal", (_, sd):
            return sd**2
        case "student_t", (df, _, scale) if df > 2:
            return scale**2 * df / (df - 2)
        case "logistic", (_, scale):
            return (scale * math.pi) ** 2 / 3
        case "exponential", (rate,):
            return rate**-2
        case "gamma", (shape, rate):
            return shape / rate**2
        case "lognormal", (mean, sd):
            return float(np.expm1(sd**2) * np.exp(2 * mean + sd**2))
        case "half_normal", (scale,):
            return scale**2 * (1 - 2 / math.pi)
        case "half_student_t", (df, scale) if df > 2:
            mean = 2 * math.sqrt(df) / ((df - 1) * special.beta(0.5, df / 2))
            return scale**2 * (df / (df - 2) - mean**2)
    return math.nan


def _link_variance(family: str, arguments: tuple[float, ...]) -> float:
    """The variance of the log, or of the logit for beta: sums of trigamma values."""
    match family, arguments:
        case "lognormal", (_, sd):
            return sd**2
        case "exponential", _:
            shapes, power = [1.0], 1.0
        case "gamma", (shape, _):
            shapes, power = [shape], 1.0
        case "half_normal", _:
            shapes, power = [0.5], 0.5
        case "half_student_t", (df, _):
            shapes, power = [0.5, df / 2], 0.5
        case _:
            shapes, power = list(arguments), 1.0
    return power**2 * float(special.polygamma(1, shapes).sum())


def _parse_call(text: str) -> tuple[str, tuple[float, ...]]:
    call = _CALL.fullmatch(text)
    if not call:
        raise InputError(f"'{text}' is not a distribution. Write one such as normal(0, 1).")
    try:
        arguments = tuple(float(word) for word in call[2].split(","))
    except ValueError:
        raise InputError(f"The arguments of '{text}' must be numbers.") from None
    if not all(abs(value) < 1e12 for value in arguments):
        raise InputError(f"The arguments of '{text}' must be finite and below 1e12.")
    return call[1].lower(), arguments


def parse_distribution(text: str) -> Prior:
    return make_distribution(*_parse_call(text))


def make_distribution(name: str, arguments: tuple[float, ...]) -> Prior:
    if name not in FAMILIES:
        raise InputError(f"Unknown distribution '{name}'. {suggest(name, FAMILIES)}")
    expected = FAMILIES[name].arguments
    if len(arguments) != len(expected):
        raise InputError(f"Write {name}({', '.join(expected)}); got {len(arguments)} number(s).")
    for argument, value in zip(expected, arguments, strict=True):
        if argument not in _LOCATIONS and value < 1e-12:
            raise InputError(f"The {argument} of {name} must be above 0, not {value:g}.")
    if name == "uniform" and arguments[0] >= arguments[1]:
        raise InputError("The first end of uniform must lie below the second.")
    return Prior(name, arguments)


def _parse_prior(text: str) -> Prior:
    prior = parse_distribution(text)
    if prior.family == "uniform":
        raise InputError(
            "A uniform prior has walls that the sampler cannot cross. Use a smooth one, such as "
            "normal(0, 1), or beta(1, 1) for a probability."
        )
    return prior


def coefficient_prior(text: str, link: str) -> Prior:
    """Families on the real line apply to the link scale, the others to the natural scale."""
    prior = _parse_prior(text)
    if prior.support == "real":
        return prior
    if link != _LINK_OF_SUPPORT[prior.support]:
        raise InputError(
            f"{prior.family} suits only the mean of a parameter with a "
            f"{_LINK_OF_SUPPORT[prior.support]} link. Use normal, student_t, cauchy or logistic."
        )
    return replace(prior, natural=True)


def sd_prior(text: str) -> Prior:
    """As in brms, a symmetric family centred on 0 stands for its upper half."""
    prior = _parse_prior(text)
    match prior.family, prior.arguments:
        case "normal", (0, scale):
            return Prior("half_normal", (scale,))
        case "student_t", (df, 0, scale):
            return Prior("half_student_t", (df, scale))
        case "cauchy", (0, scale):
            return Prior("half_student_t", (1.0, scale))
    if prior.support != "positive":
        raise InputError(
            f"{prior} does not suit an SD. Use exponential, gamma or lognormal, or a normal, "
            "student_t or cauchy centred on 0."
        )
    return prior


def lkj_shape(text: str) -> float:
    name, arguments = _parse_call(text)
    if name != "lkj" or len(arguments) != 1 or arguments[0] <= 0:
        raise InputError(f"Correlations take lkj(shape) with a shape above 0, not '{text}'.")
    return arguments[0]
