"""Hand-vectorised JAX likelihoods of ddm and ezdm, with the same series as the Stan text."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

from bmmtools_cli.models.base import Model, Rows
from bmmtools_cli.models.families.decision_moments import series_below_one


def ddm(model: Model, rows: Rows, unit: np.ndarray) -> Callable:
    """Subjects have equally many trials. The sampler must keep ndt below each one's fastest."""
    rt = rows["rt"].reshape(unit[-1] + 1, -1)
    n, total_time = rt.shape[1], rt.sum(axis=1)
    lead = (rows["response"].reshape(rt.shape) - 0.5).sum(axis=1)

    def log_lik(eta: dict) -> jnp.ndarray:
        drift, bound, ndt = eta["drift"], jnp.exp(eta["bound"]), jnp.exp(eta["ndt"])
        x = (rt - ndt[:, None]) * (2 * jnp.pi / bound**2)[:, None]
        mirrored = jnp.maximum(x, 1 / x)
        q = jnp.exp(-2 * jnp.pi * mirrored)
        driftless = (
            -0.25 * jnp.pi * mirrored
            - 1.5 * jnp.log(jnp.minimum(x, 1))
            - q * (3 + q * (4.5 + 4 * q))
        )
        tilt = drift * bound * lead - 0.5 * drift**2 * (total_time - n * ndt)
        return driftless.sum() + jnp.sum(tilt - 2 * n * eta["bound"])

    return log_lik


def _sums(y_squared: jnp.ndarray) -> jnp.ndarray:
    z = jnp.maximum(y_squared, 1)
    y = jnp.sqrt(z)
    decay = jnp.exp(-2 * y)
    ratio = 2 * y / (1 - decay)
    a, b = ratio - y, decay * ratio**2
    closed = [
        (a - 1) / (2 * z),
        (a + b - 2) / (4 * z**2),
        (3 * (a + b) + 2 * a * b - 8) / (16 * z**3),
        (15 * (a + b) + 12 * a * b + 2 * b * (2 * a**2 + b) - 48) / (96 * z**4),
    ]
    below, change = y_squared - z, 0
    for coefficients in series_below_one()[::-1, 1:]:
        change = (change + coefficients[:, None]) * below
    return jnp.stack(closed) + change


def ezdm(model: Model, rows: Rows, unit: np.ndarray) -> Callable:
    """One row per subject."""
    n, n_upper = rows["n_trials"].astype(float), rows["n_upper"].astype(float)
    mean_rt, var_rt = rows["mean_rt"], rows["var_rt"]
    factor, quarters = np.array([[2.0], [4], [16], [96]]), 0.25 ** np.arange(1, 5)[:, None]

    def log_lik(eta: dict) -> jnp.ndarray:
        bound = jnp.exp(eta["bound"])
        reach, scale = eta["drift"] * bound, bound**2
        k1, k2, k3, k4 = factor * (_sums(reach**2) - quarters * _sums(reach**2 / 4))
        var_variance, covariance = k4 / n + 2 * k2**2 / (n - 1), k3 / n
        variance, slope = var_rt / scale**2, covariance / var_variance
        shape, scaled = k2**2 / var_variance, variance * k2 / var_variance
        mean_variance = k2 / n - slope * covariance
        miss = (mean_rt - jnp.exp(eta["ndt"])) / scale - k1 - slope * (variance - k2)
        counts = n_upper * reach - n * jnp.logaddexp(0, reach)
        spread = shape * jnp.log(scaled) - scaled - gammaln(shape)
        location = -0.5 * (miss**2 / mean_variance + jnp.log(mean_variance)) - 2 * eta["bound"]
        return jnp.sum(counts + spread + location)

    return log_lik


LOG_LIKELIHOODS: dict[str, Callable] = {"ddm": ddm, "ezdm": ezdm}
