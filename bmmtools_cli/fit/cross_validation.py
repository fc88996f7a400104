"""PSIS-LOO of a likelihood's rows, a block at a time so that memory does not grow with them."""

from dataclasses import replace

import numpy as np

from bmmtools_cli.fit.engine import EngineName
from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.probe import Probe
from bmmtools_cli.score.loo import pointwise_loo

_BLOCK_NUMBERS = 2_000_000


def cross_validate(
    likelihood: Likelihood, eta: np.ndarray, engine: EngineName
) -> dict[str, np.ndarray]:
    """`pointwise_loo` for each row of the data, from draws of `eta[draw, parameter, unit]`."""
    unit = likelihood.unit
    # The rows of a sequential unit stay together.
    place = np.searchsorted(unit, unit) if likelihood.model.sequential else np.arange(len(unit))
    block = place // max(1, _BLOCK_NUMBERS // len(eta))
    parts = []
    for number in np.unique(block):
        part = likelihood.reweighted((block == number).astype(float))
        first, last = part.unit[[0, -1]]
        probe = Probe(engine, [replace(part, unit=part.unit - first)])
        densities, _ = probe.evaluate(eta[:, :, first : last + 1].reshape(len(eta), -1))
        parts.append(pointwise_loo(np.ascontiguousarray(densities.T)))
    return {
        name: np.concatenate([part[name] for part in parts])[likelihood.row_of_data]
        for name in parts[0]
    }
