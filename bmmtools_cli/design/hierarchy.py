"""The population model of one fit, as numbers: what stan/hierarchy.stan is given."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from bmmtools_cli.models.priors import Prior


@dataclass(frozen=True)
class State:
    """Values of a hierarchy's unknowns. The first axis of each array counts draws."""

    coefficients: np.ndarray
    sd: np.ndarray
    correlation: np.ndarray  # in the order of `Hierarchy.pairs`
    subject: np.ndarray  # (draw, subject, value)

    def __getitem__(self, draws: np.ndarray | slice) -> State:
        return State(
            self.coefficients[draws], self.sd[draws], self.correlation[draws], self.subject[draws]
        )


@dataclass(frozen=True)
class Hierarchy:
    """Subject j's values are design[j] @ coefficients + coding @ (a multivariate normal).

    A *value* is one parameter in one within-subject condition.
    """

    predictors: np.ndarray  # (subject, predictor)
    coefficient_map: np.ndarray  # (predictor, value, coefficient)
    coding: np.ndarray  # (value, varying term)
    # The likelihoods' flat eta is picked from all subjects' values, value by value, then `fixed`.
    eta_source: np.ndarray
    fixed: np.ndarray
    unit_subject: np.ndarray
    coefficient_priors: tuple[Prior, ...]
    sd_priors: tuple[Prior, ...]
    # Varying terms that may correlate, each block in ascending order.
    blocks: tuple[tuple[int, ...], ...]
    lkj_shape: float

    @cached_property
    def design(self) -> np.ndarray:
        """(subject, value, coefficient)"""
        return np.tensordot(self.predictors, self.coefficient_map, 1)

    @property
    def shape(self) -> tuple[int, int]:
        """Subjects, and values per subject."""
        return len(self.predictors), len(self.coding)

    @cached_property
    def pairs(self) -> np.ndarray:
        pairs = [pair for block in self.blocks for pair in combinations(block, 2)]
        return np.array(pairs, int).reshape(-1, 2)

    @property
    def partial_shapes(self) -> np.ndarray:
        """Under LKJ each pair's canonical partial correlation is beta(shape, shape) on (-1, 1)."""
        return np.array(
            [
                self.lkj_shape + (len(block) - 2 - first) / 2
                for block in self.blocks
                for first, _ in combinations(range(len(block)), 2)
            ]
        )

    def reordered(self, order: np.ndarray) -> Hierarchy:
        """The same model with its varying terms in another order, each within its block."""
        priors = tuple(self.sd_priors[index] for index in order)
        return replace(self, coding=self.coding[:, order], sd_priors=priors)

    def restore_order(self, state: State, order: np.ndarray) -> State:
        """A state of `reordered(order)` as a state of this hierarchy."""
        position, index = np.argsort(order), np.zeros((len(order), len(order)), int)
        index[*self.pairs.T] = index[*self.pairs.T[::-1]] = np.arange(len(self.pairs))
        correlation = state.correlation[:, index[*position[self.pairs].T]]
        return replace(state, sd=state.sd[:, position], correlation=correlation)

    def eta(self, subject: np.ndarray) -> np.ndarray:
        """The likelihoods' flat eta at each of several (subject, value) matrices."""
        flat = subject.transpose(0, 2, 1).reshape(len(subject), -1)
        fixed = np.broadcast_to(self.fixed, (len(subject), len(self.fixed)))
        return np.hstack([flat, fixed])[:, self.eta_source]

    def gather(self, per_eta: np.ndarray, how: np.ufunc = np.add, empty: float = 0) -> np.ndarray:
        """Combine the entries of a flat eta into the (subject, value) that each comes from."""
        n_subjects, n_values = self.shape
        flat = np.full(n_subjects * n_values + len(self.fixed), empty, float)
        how.at(flat, self.eta_source, per_eta)
        return flat[: n_subjects * n_values].reshape(n_values, n_subjects).T
