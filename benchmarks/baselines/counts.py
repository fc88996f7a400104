"""m3 (simple span, softmax) and sdt_yn (normal, equal variance) in JAX, up to a constant."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax.nn import log_softmax
from jax.scipy.special import log_ndtr

from bmmtools_cli.models.base import Model, Rows

LogLik = Callable[[dict[str, jnp.ndarray]], jnp.ndarray]


def m3(model: Model, rows: Rows, unit: np.ndarray) -> LogLik:
    """The default design has one row per subject."""
    categories = "corr", "other", "npl"
    counts = np.column_stack([rows[name] for name in categories]).astype(float)
    log_candidates = np.log(np.column_stack([rows[f"n_{name}"] for name in categories]))

    def log_lik(eta: dict[str, jnp.ndarray]) -> jnp.ndarray:
        a, c = eta["a"], eta["c"]
        activation = jnp.stack([a + c, a, jnp.zeros_like(a)], axis=1)
        return jnp.sum(counts * log_softmax(activation + log_candidates))

    return log_lik


def sdt_yn(model: Model, rows: Rows, unit: np.ndarray) -> LogLik:
    # Answer (yes, no) by stimulus by subject.
    counts = np.zeros((2, 2, unit[-1] + 1))
    for answer, number in enumerate([rows["response"], rows["n_trials"] - rows["response"]]):
        np.add.at(counts[answer], (rows["stimulus"], unit), number)

    def log_lik(eta: dict[str, jnp.ndarray]) -> jnp.ndarray:
        z = jnp.stack([-eta["criterion"], eta["d"] - eta["criterion"]])
        return jnp.sum(counts * log_ndtr(jnp.stack([z, -z])))

    return log_lik


LOG_LIKELIHOODS: dict[str, Callable[..., LogLik]] = {"m3": m3, "sdt_yn": sdt_yn}
