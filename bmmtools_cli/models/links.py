"""Link functions. `link` maps the natural scale to the real line and `inverse` maps back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

Transform = Callable[[ArrayLike], np.ndarray]


@dataclass(frozen=True)
class Link:
    link: Transform
    inverse: Transform
    domain: str


def _on_arrays(
    link: Callable[[np.ndarray], np.ndarray],
    inverse: Callable[[np.ndarray], np.ndarray],
    domain: str,
) -> Link:
    return Link(
        lambda x: link(np.asarray(x, float)), lambda x: inverse(np.asarray(x, float)), domain
    )


_ANY, _POSITIVE, _SHARE = "any number", "above 0", "between 0 and 1, ends excluded"

LINKS = {
    "identity": _on_arrays(np.positive, np.positive, _ANY),
    # A softmax term has no natural scale of its own, so it stays on the link scale.
    "softmax": _on_arrays(np.positive, np.positive, _ANY),
    "log": _on_arrays(np.log, np.exp, _POSITIVE),
    "softplus": _on_arrays(
        lambda x: x + np.log(-np.expm1(-x)), lambda x: np.logaddexp(0, x), _POSITIVE
    ),
    "log1p": _on_arrays(np.log1p, np.expm1, "above -1"),
    "logm1": _on_arrays(lambda x: np.log(x - 1), lambda x: np.exp(x) + 1, "above 1"),
    "inverse": _on_arrays(np.reciprocal, np.reciprocal, "other than 0"),
    "sqrt": _on_arrays(np.sqrt, np.square, "0 or more"),
    "logit": _on_arrays(special.logit, special.expit, _SHARE),
    "probit": _on_arrays(special.ndtri, special.ndtr, _SHARE),
    "tan_half": _on_arrays(
        lambda x: np.where(np.abs(x) < np.pi, np.tan(x / 2), np.nan),
        lambda x: 2 * np.arctan(x),
        "between -pi and pi, in radians",
    ),
    "loglog": _on_arrays(lambda x: np.log(-np.log(x)), lambda x: np.exp(-np.exp(x)), _SHARE),
    "cloglog": _on_arrays(lambda x: np.log(-np.log1p(-x)), lambda x: -np.expm1(-np.exp(x)), _SHARE),
}
