"""P(a target ranks worse than k among m) as F(z), so that Stan needs no quadrature.

For Gumbel evidence F is that distribution and z has a closed form. Otherwise F is normal, and
z + d / sqrt(2), a slow function of d and of atan(sdratio), is a Chebyshev series fitted here to
the integral. Beyond the series' limit on d, where errors are rarer than 1e-20, z runs on straight.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from bmmtools_cli.models.base import StanValue
from bmmtools_cli.models.families.evidence import Function, signal_location

_N_D_ORDERS = 32
_N_RATIO_ORDERS = 16


@dataclass(frozen=True)
class _Symmetric:
    log_cdf: Function
    log_pdf: Function
    d_limit: float
    # The series resolves d evenly up to about here, and logarithmically beyond.
    d_width: float
    lure_limit: float

    @property
    def d_scale(self) -> float:
        """Just short of 1 at the limit, where Stan's acos would have no slope."""
        return 0.999 / float(np.arcsinh(self.d_limit / self.d_width))


_SYMMETRIC = {
    "normal": _Symmetric(special.log_ndtr, lambda x: -(x**2 + np.log(2 * np.pi)) / 2, 16, 4, 19),
    "logistic": _Symmetric(
        special.log_expit, lambda x: special.log_expit(x) + special.log_expit(-x), 60, 4, 90
    ),
}


def _probit(dist: str, m: int, ranks: Sequence[int], d: np.ndarray, ratio: float) -> np.ndarray:
    """(d, rank): the chance that the k-th strongest lure beats the target, as a z score."""
    evidence, step = _SYMMETRIC[dist], min(0.1, 0.7 * ratio)
    lure = np.arange(-evidence.lure_limit, evidence.lure_limit, step)
    z = (lure - signal_location(d, np.asarray(ratio))[:, None]) / ratio
    tails = evidence.log_cdf(np.stack([z, -z]))
    columns = []
    for k in ranks:
        log_weight = (
            (m - 1 - k) * evidence.log_cdf(lure)
            + (k - 1) * evidence.log_cdf(-lure)
            + evidence.log_pdf(lure)
            + (np.log(step) - special.betaln(k, m - k))
        )
        worse, better = special.logsumexp(tails + log_weight, axis=2)
        columns.append(np.sign(better - worse) * special.ndtri_exp(np.minimum(worse, better)))
    return np.column_stack(columns)


@cache
def _series(dist: str, m: int, ranks: tuple[int, ...], n_ratio_orders: int) -> np.ndarray:
    """A row per order of d; a column per rank and, within it, per order of the ratio."""
    evidence = _SYMMETRIC[dist]
    t, s = chebyshev.chebpts1(_N_D_ORDERS), chebyshev.chebpts1(n_ratio_orders)
    d = evidence.d_width * np.sinh(t / evidence.d_scale)
    values = [_probit(dist, m, ranks, d, ratio) for ratio in np.tan((s + 1) * np.pi / 4)]
    by_d, by_ratio = (np.linalg.inv(chebyshev.chebvander(x, len(x) - 1)) for x in (t, s))
    remainder = np.array(values) + d[:, None] / np.sqrt(2)
    return np.einsum("ai,bj,jik->akb", by_d, by_ratio, remainder).reshape(_N_D_ORDERS, -1)


def rank_arguments(
    dist: str, ranks_by_m: dict[int, tuple[int, ...]], unequal: bool
) -> tuple[dict[str, StanValue], str]:
    """For `ranks_log_lik`, whose z gets a column per m and rank; and the name of F."""
    if dist in _SYMMETRIC:
        evidence, n_orders = _SYMMETRIC[dist], _N_RATIO_ORDERS if unequal else 1
        table = np.hstack([_series(dist, m, ranks, n_orders) for m, ranks in ranks_by_m.items()])
        d_map = np.array([evidence.d_limit, evidence.d_width, evidence.d_scale], float)
        arguments = 0, n_orders, d_map, table
    else:
        # gumbel_min: P(rank <= k) is the product of j / (j + exp(-d)) for j from k to m - 1.
        # gumbel_max is its mirror image.
        sign, j = 1 if dist == "gumbel_min" else -1, np.arange(1, max(ranks_by_m))
        first = [(k if sign > 0 else m - k, m) for m, ranks in ranks_by_m.items() for k in ranks]
        table = np.column_stack([(j >= k) & (j < m) for k, m in first]).astype(float)
        arguments = sign, 1, np.ones(3), table
    names = "gumbel_sign", "n_ratio_orders", "d_map", "table"
    return dict(zip(names, arguments, strict=True)), "normal" if dist in _SYMMETRIC else dist
