"""The Stan likelihood without the hierarchy: row log densities and slopes at any values."""

from collections.abc import Iterator, Sequence

import numpy as np

from bmmtools_cli.fit.engine import EngineName, load_target
from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.program import assemble, empty_hierarchy
from bmmtools_cli.models.base import Model, Rows

_BATCH_NUMBERS = 2_000_000


class Probe:
    """`eta` is flat, as in `assemble`; units and rows count on across the likelihoods."""

    def __init__(self, engine: EngineName, likelihoods: Sequence[Likelihood]) -> None:
        source, data = assemble(likelihoods)
        self._target = load_target(engine, source, empty_hierarchy() | data | {"probing": 1})
        self.likelihoods = likelihoods
        self.weight = np.concatenate([likelihood.weight for likelihood in likelihoods])
        n_units = np.cumsum([0, *(likelihood.eta_shape[0] for likelihood in likelihoods)])
        self.unit = np.concatenate([x.unit + n for x, n in zip(likelihoods, n_units, strict=False)])
        self._unit_starts = np.flatnonzero(np.diff(self.unit, prepend=-1))

    def batches(self, eta: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Like `evaluate`, a few points at a time, so that memory stays bounded."""
        size = max(1, _BATCH_NUMBERS // len(self.weight))
        for start in range(0, len(eta), size):
            part = eta[start : start + size]
            weights = np.broadcast_to(self.weight, (len(part), len(self.weight)))
            _, gradient = self._target.gradients(np.hstack([part, weights]))
            yield gradient[:, eta.shape[1] :], gradient[:, : eta.shape[1]]

    def evaluate(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At n points: each row's log density (n, rows), and the weighted sum's slope (n, eta)."""
        densities, slopes = zip(*self.batches(eta), strict=True)
        return np.concatenate(densities), np.concatenate(slopes)

    def sum_units(self, row_values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(row_values, self._unit_starts, axis=-1)


def log_densities(
    model: Model, eta: np.ndarray, rows: Rows, unit: np.ndarray, engine: EngineName = "embedded"
) -> np.ndarray:
    """Each row's log density, given link-scale values as a units-by-parameters matrix."""
    typical = np.array([parameter.typical for parameter in model.parameters()])
    free = {
        parameter.name
        for parameter, moved in zip(model.parameters(), (eta != typical).any(axis=0), strict=True)
        if moved or parameter.kind != "fixed"
    }
    likelihood = Likelihood.of(model, rows, unit, free)
    densities, _ = Probe(engine, [likelihood]).evaluate(eta.ravel(order="F")[None])
    return densities[0, likelihood.row_of_data]
