"""dd_indifference in JAX: Mazur's curve with beta responses."""

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

from bmmtools_cli.models.library.dd_indifference import EDGE, MEAN_MARGIN


def prepare_indifference(model, rows, unit):
    """A beta sample needs only its count and two sums of logs, per subject and delay."""
    delays, delay = np.unique(rows["x"], return_inverse=True)
    y = rows["y"]

    def totals(values):
        table = np.zeros((unit.max() + 1, len(delays)))
        np.add.at(table, (unit, delay), values)
        return table

    count, log_y, log1m_y = totals(1), totals(np.log(y)), totals(np.log1p(-y))
    below, above = totals(y <= EDGE), totals(y >= 1 - EDGE)
    censored = below.any() or above.any()

    def log_lik(eta):
        phi = jnp.exp(eta["phi"])
        kept = 1 / (1 + jnp.exp(eta["k"])[:, None] * delays)
        a = (MEAN_MARGIN + (1 - 2 * MEAN_MARGIN) * kept) * phi[:, None]
        b = phi[:, None] - a
        total = jnp.sum(a * log_y + b * log1m_y - count * (gammaln(a) + gammaln(b)))
        if censored:
            total -= jnp.sum(below * jnp.log(a) + above * jnp.log(b))
        return total + count.sum(axis=1) @ gammaln(phi)

    return log_lik


LOG_LIKELIHOODS = {"dd_indifference": prepare_indifference}
