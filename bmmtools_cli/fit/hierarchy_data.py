"""The data block of stan/hierarchy.stan, and its draws read back."""

from typing import Any

import numpy as np

from bmmtools_cli.design.hierarchy import Hierarchy, State
from bmmtools_cli.fit.engine import Draws
from bmmtools_cli.fit.laplace import Approximation
from bmmtools_cli.models.priors import FAMILIES, Prior


def population_size(hierarchy: Hierarchy) -> int:
    return len(hierarchy.coefficient_priors) + len(hierarchy.sd_priors) + len(hierarchy.pairs)


def hierarchy_data(hierarchy: Hierarchy) -> dict[str, Any]:
    """The plain non-centred form."""
    _, n_values, n_coefficients = hierarchy.coefficient_map.shape
    n_terms, size = len(hierarchy.sd_priors), population_size(hierarchy)
    priors = hierarchy.coefficient_priors + hierarchy.sd_priors
    pair_cell = hierarchy.pairs @ [n_terms, 1]
    slot = np.ones(n_terms**2, int)
    slot[pair_cell] += 1 + np.arange(len(pair_cell))
    entry_row, entry_column = np.tril_indices(n_terms)
    groups, group = np.unique(hierarchy.predictors, axis=0, return_inverse=True)
    design = np.tensordot(groups, hierarchy.coefficient_map, 1).reshape(-1, n_coefficients)
    return {
        "J": hierarchy.shape[0],
        "D": n_values,
        "K": n_terms,
        "n_coefficients": n_coefficients,
        "n_pairs": len(pair_cell),
        "n_means": len(design),
        "design": design,
        "mean_source": np.add.outer(np.arange(n_values), group * n_values).ravel() + 1,
        "coded": int(not np.array_equal(hierarchy.coding, np.eye(n_values))),
        "coding": hierarchy.coding,
        "n_fixed": len(hierarchy.fixed),
        "fixed": hierarchy.fixed,
        "eta_source": hierarchy.eta_source + 1,
        "family": [FAMILIES[prior.family].code for prior in priors],
        "prior_arguments": [[*prior.arguments, 0.0, 0.0][:3] for prior in priors],
        "prior_scale": [_prior_scale(prior) for prior in hierarchy.coefficient_priors],
        "partial_shape": hierarchy.partial_shapes,
        "partial_slot": slot,
        "pair_cell": pair_cell + 1,
        "earlier_columns": np.triu(np.ones((n_terms, n_terms)), 1),
        "centre": np.zeros(size),
        "spread": np.eye(size),
        "n_entries": len(entry_row),
        "entry_row": entry_row + 1,
        "entry_column": entry_column + 1,
        "entry_cell": entry_column * n_terms + entry_row + 1,
        "backwards": np.arange(n_terms, 0, -1),
    }


def _prior_scale(prior: Prior) -> int:
    return {"positive": 1, "unit": 2}[prior.support] if prior.natural else 0


def bound_data(
    hierarchy: Hierarchy, bound: np.ndarray, approximation: Approximation
) -> dict[str, Any]:
    """The smooth map for values that the data bound and that each subject has freely."""
    decoding = np.linalg.pinv(hierarchy.coding)
    own = np.isclose(np.diag(hierarchy.coding @ decoding), 1)
    bounded = np.flatnonzero(own & np.isfinite(bound).any(axis=0))
    if not len(bounded):
        return {}
    point = approximation.expansion.point[:, bounded]
    # A subject without rows in a condition has no bound there.
    limit = np.where(np.isfinite(bound[:, bounded]), bound[:, bounded], point + 100)
    return {
        "n_bounded": len(bounded),
        "bounded": bounded + 1,
        "bound": limit,
        "mode_gap": limit - point,
        "bounded_decoding": decoding[:, bounded],
    }


def population_start(hierarchy: Hierarchy, approximation: Approximation) -> np.ndarray:
    sd = np.sqrt(np.diag(approximation.covariance))
    root = np.linalg.cholesky(approximation.covariance / np.outer(sd, sd))
    partial = root / np.sqrt(np.maximum(1 - np.cumsum(root**2, axis=1) + root**2, 1e-9))
    earlier, later = hierarchy.pairs.T
    start = np.arctanh(np.clip(partial[later, earlier], -0.95, 0.95))
    return np.concatenate([approximation.coefficients, sd, start])


def population_covariance(hierarchy: Hierarchy, population: np.ndarray) -> np.ndarray:
    """The inverse of `population_start`."""
    sd, free = np.split(population[len(hierarchy.coefficient_priors) :], [len(hierarchy.sd_priors)])
    partial = np.eye(len(sd))
    partial[*hierarchy.pairs.T[::-1]] = np.tanh(free)
    left = np.cumprod(np.c_[np.ones(len(sd)), 1 - partial[:, :-1] ** 2], axis=1)
    root = sd[:, None] * partial * np.sqrt(left)
    return root @ root.T


def read_state(hierarchy: Hierarchy, draws: Draws) -> State:
    """Chain after chain. SDs lose their signs, which pass to the correlations."""
    n_draws = draws.log_density.size
    population = draws.variable("population").reshape(n_draws, -1)
    n_coefficients = len(hierarchy.coefficient_priors)
    signed = population[:, n_coefficients : n_coefficients + len(hierarchy.sd_priors)]
    correlation = draws.variable("signed_correlation").reshape(n_draws, len(hierarchy.pairs))
    return State(
        population[:, :n_coefficients],
        np.abs(signed),
        correlation * np.sign(signed)[:, hierarchy.pairs].prod(axis=2),
        draws.variable("subject").reshape(n_draws, *hierarchy.shape[::-1]).mT,
    )
