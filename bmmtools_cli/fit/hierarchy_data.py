"""The data block of stan/hierarchy.stan, and its draws read back."""

from typing import Any

import numpy as np

from bmmtools_cli.design.hierarchy import Hierarchy, State
from bmmtools_cli.fit.engine import Draws
from bmmtools_cli.fit.laplace import Approximation
from bmmtools_cli.fit.subjects import times
from bmmtools_cli.models.priors import FAMILIES, Prior

# A factorisation per subject costs K^3 each; above this many terms one serves all.
_MAX_TERMS_EACH = 8


def population_size(hierarchy: Hierarchy) -> int:
    return len(hierarchy.coefficient_priors) + len(hierarchy.sd_priors) + len(hierarchy.pairs)


def hierarchy_data(hierarchy: Hierarchy) -> dict[str, Any]:
    """The plain non-centred form."""
    n_predictors, n_values, n_coefficients = hierarchy.coefficient_map.shape
    n_terms, size = len(hierarchy.sd_priors), population_size(hierarchy)
    priors = hierarchy.coefficient_priors + hierarchy.sd_priors
    pair_cell = hierarchy.pairs @ [n_terms, 1]
    slot = np.ones(n_terms**2, int)
    slot[pair_cell] += 1 + np.arange(len(pair_cell))
    cell_column, cell_row = np.indices((n_terms, n_terms)).reshape(2, -1)
    lower_column, lower_row = np.triu_indices(n_terms)
    return {
        "J": hierarchy.shape[0],
        "D": n_values,
        "K": n_terms,
        "n_coefficients": n_coefficients,
        "n_pairs": len(pair_cell),
        "n_predictors": n_predictors,
        "predictors": hierarchy.predictors,
        "coefficient_map": hierarchy.coefficient_map.swapaxes(0, 1).reshape(-1, n_coefficients),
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
        "n_lower": len(lower_row),
        "cell_row": cell_row + 1,
        "cell_column": cell_column + 1,
        "lower_row": lower_row + 1,
        "lower_column": lower_column + 1,
    }


def _prior_scale(prior: Prior) -> int:
    return {"positive": 1, "unit": 2}[prior.support] if prior.natural else 0


def conditioning_data(hierarchy: Hierarchy, approximation: Approximation) -> dict[str, Any]:
    coding, at = hierarchy.coding, approximation.expansion
    n_subjects, n_terms = len(at.point), coding.shape[1]
    if not n_terms:
        return {}
    information = at.information
    if n_terms <= _MAX_TERMS_EACH:
        coded = (coding.T @ information @ coding).reshape(n_subjects, -1)
        data = {"conditioning": 2, "information": coded}
    else:
        information = information.mean(axis=0)
        data = {"conditioning": 1, "mean_information": coding.T @ information @ coding}
    with_design = coding.T @ information @ hierarchy.design
    return data | {
        "score": (times(information, at.point) + at.slope) @ coding,
        "information_times_design": with_design.swapaxes(0, 1).reshape(n_subjects * n_terms, -1),
    }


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
