"""mixture2p, mixture3p, imm (full) and sdm in JAX, without a bias and at one set size."""

import jax.numpy as jnp
import numpy as np
from jax.nn import softplus
from jax.scipy.special import i0e

from bmmtools_cli.models.library.sdm import NODES


def _by_subject(values, unit):
    """Every subject has the same number of rows."""
    return values.reshape(unit.max() + 1, -1, *values.shape[1:])


def _closeness(rows, unit):
    """cos(error - item) - 1 for the target (subject, trial) and the others (slot, ...)."""
    error = rows["resp_error"]
    others = np.cos(error[:, None] - rows["nt_features"]) - 1
    return _by_subject(np.cos(error) - 1, unit), np.moveaxis(_by_subject(others, unit), 2, 0).copy()


def _columns(eta, *names):
    return [jnp.exp(eta[name])[:, None] for name in names]


def prepare_mixture2p(model, rows, unit):
    target = _by_subject(np.cos(rows["resp_error"]) - 1, unit)

    def log_lik(eta):
        kappa, odds = _columns(eta, "kappa", "thetat")
        total = jnp.sum(jnp.log(1 + odds / i0e(kappa) * jnp.exp(kappa * target)))
        return total - target.shape[1] * jnp.sum(softplus(eta["thetat"]))

    return log_lik


def prepare_mixture3p(model, rows, unit):
    target, others = _closeness(rows, unit)

    def log_lik(eta):
        kappa, hit, swap = _columns(eta, "kappa", "thetat", "thetant")
        peak = 1 / i0e(kappa)
        near = sum(jnp.exp(kappa * slot) for slot in others)
        recalled = hit * peak * jnp.exp(kappa * target) + swap * peak / len(others) * near
        return jnp.sum(jnp.log(1 + recalled)) - target.shape[1] * jnp.sum(jnp.log1p(hit + swap))

    return log_lik


def prepare_imm(model, rows, unit):
    target, others = _closeness(rows, unit)
    distances = np.moveaxis(_by_subject(rows["nt_distances"], unit), 2, 0).copy()

    def log_lik(eta):
        kappa, c, a, s = _columns(eta, "kappa", "c", "a", "s")
        recalled, total = (c + a) * jnp.exp(kappa * target), 1 + c + a
        for closeness, distance in zip(others, distances, strict=True):
            weight = c * jnp.exp(-s * distance) + a
            recalled, total = recalled + weight * jnp.exp(kappa * closeness), total + weight
        return jnp.sum(jnp.log((1 + recalled / i0e(kappa)) / total))

    return log_lik


def prepare_sdm(model, rows, unit):
    """With the same 12-node normaliser as stan/likelihoods/sdm.stan."""
    target = _by_subject(np.cos(rows["resp_error"]) - 1, unit)

    def log_lik(eta):
        c, kappa = _columns(eta, "c", "kappa")
        peak = c * jnp.sqrt(kappa / (2 * np.pi))
        narrowness, level = 1 + 0.15 * kappa * (1 + 0.5 * peak), jnp.exp(-peak)
        spread = narrowness + NODES
        above = (jnp.exp(peak * jnp.expm1(-2 * NODES * kappa / spread)) - level) / spread
        mean = jnp.mean(above * (1 + NODES), axis=1, keepdims=True) * jnp.sqrt(narrowness) + level
        activation = jnp.sum(peak * (jnp.exp(kappa * target) - 1))
        return activation - target.shape[1] * jnp.sum(jnp.log(mean))

    return log_lik


LOG_LIKELIHOODS = {
    "mixture2p": prepare_mixture2p,
    "mixture3p": prepare_mixture3p,
    "imm": prepare_imm,
    "sdm": prepare_sdm,
}
