"""Whether category probabilities determine a model's parameters, by the rank of their Jacobian."""

from collections.abc import Callable, Mapping, Sequence, Set

import numpy as np

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.families.counts import CountModel

_N_POINTS = 4
_STEP = 1e-5
# Central differences at this step err by about 1e-10.
_NEGLIGIBLE = 1e-8


def confounded(
    probabilities: Callable[[Mapping[str, np.ndarray]], np.ndarray],
    centre: Mapping[str, float],
    free: Sequence[str],
) -> tuple[int, list[str]]:
    """The highest rank at some points near `centre`, and the parameters that it leaves open.

    `probabilities` takes a vector of link-scale values per parameter and gives a row for each.
    """
    rng = np.random.default_rng(0)
    steps = _STEP * np.vstack([np.eye(len(free)), -np.eye(len(free))])
    best = 0, list(free)
    for _ in range(_N_POINTS if free else 0):
        eta = {name: np.full(len(steps), float(value)) for name, value in centre.items()}
        for name, step in zip(free, steps.T, strict=True):
            eta[name] += rng.uniform(-0.5, 0.5) + step
        above, below = np.split(probabilities(eta), 2)
        if np.isfinite(above - below).all():
            directions, sizes, _ = np.linalg.svd((above - below) / (2 * _STEP))
            rank = int(np.sum(sizes > _NEGLIGIBLE))
            is_open = np.linalg.norm(directions[:, rank:], axis=1) > 1e-4
            if rank > best[0]:
                best = rank, [name for name, x in zip(free, is_open, strict=True) if x]
    return best


class CheckedCountModel(CountModel):
    """A count model whose structure users write, and so may have left unidentified."""

    allow_unidentified: bool = False
    """Fit although one condition cannot tell the parameters apart, as when several conditions
    that share some of them can."""

    def identifying_probabilities(self, eta: Mapping[str, np.ndarray]) -> np.ndarray:
        """All category probabilities that one condition offers, a row per value of `eta`."""
        raise NotImplementedError

    def _unidentified(self, free: Set[str]) -> str:
        centre = {parameter.name: parameter.typical for parameter in self.parameters()}
        names = [name for name in centre if name in free]
        rank, open_names = confounded(self.identifying_probabilities, centre, names)
        if rank == len(names):
            return ""
        return (
            f"One condition does not identify {', '.join(open_names)}: the category "
            f"probabilities have rank {rank} for {len(names)} free parameters."
        )

    def check_free(self, free: Set[str]) -> None:
        if not self.allow_unidentified and (finding := self._unidentified(free)):
            raise InputError(
                f"{finding} Fix or equate some of them. If conditions that share parameters "
                f"identify them, write model: {{name: {self.name}, allow_unidentified: true}}."
            )

    def cautions(self, by: Mapping[str, tuple[str, ...]]) -> list[str]:
        finding = self._unidentified(set(by))
        return [f"{finding} Unless other conditions do, the priors decide."] if finding else []
