"""The data with which stan/hierarchy.stan turns z into each subject's deviation from the mean."""

import math
from typing import Any

import numpy as np

from bmmtools_cli.design.hierarchy import Hierarchy
from bmmtools_cli.fit.hierarchy_data import population_covariance
from bmmtools_cli.fit.subjects import Expansion, times

# A factorisation per subject costs K^3 each; above this many terms one serves all.
_MAX_TERMS_EACH = 8
# A fixed map mixes worse with more shrinkage than this. It also makes a funnel at an SD of 0, so
# the log posterior must fall by this much on the way there.
_MAX_SHRINKAGE, _MIN_FALL = 0.4, 20
_DIFFERENCE = 1e-4


def following_map(hierarchy: Hierarchy, at: Expansion) -> dict[str, Any]:
    """A map that is worked out anew for each value of the population terms."""
    coding, information = hierarchy.coding, at.information
    n_subjects, n_terms = len(at.point), coding.shape[1]
    if not n_terms:
        return {}
    if n_terms <= _MAX_TERMS_EACH:
        lower = (coding.T @ information @ coding)[:, *np.tril_indices(n_terms)]
        data = {"conditioning": 2, "information": lower.ravel(order="F")}
    else:
        information = information.mean(axis=0)
        data = {"conditioning": 1, "mean_information": coding.T @ information @ coding}
    return data | {
        "n_pulls": n_subjects * n_terms,
        "score": ((times(information, at.point) + at.slope) @ coding).ravel(order="F"),
        "information_times_design": _by_term(coding.T @ information @ hierarchy.design),
    }


def suits_fixed_map(hierarchy: Hierarchy, shrinkage: float) -> bool:
    if not 0 < len(hierarchy.sd_priors) <= _MAX_TERMS_EACH or shrinkage > _MAX_SHRINKAGE:
        return False
    return hierarchy.shape[0] / 2 * (1 / shrinkage - 1 + math.log(shrinkage)) >= _MIN_FALL


def fixed_map(
    hierarchy: Hierarchy, at: Expansion, centre: np.ndarray, spread: np.ndarray
) -> dict[str, Any]:
    """The tangent of the following map at `centre`, which is far cheaper."""
    coding, n_coefficients = hierarchy.coding, len(hierarchy.coefficient_priors)
    information = coding.T @ at.information @ coding

    def conditional(population: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = np.linalg.inv(population_covariance(hierarchy, population))
        covariance = np.linalg.inv(information + precision)
        pull = at.score - times(at.information, hierarchy.design @ population[:n_coefficients])
        return times(covariance, pull @ coding), covariance

    mean, covariance = conditional(centre)
    moved = np.stack([conditional(centre + _DIFFERENCE * step)[0] for step in spread.T], axis=2)
    return {
        "conditioning": 3,
        "deviation_at_centre": mean.ravel(order="F"),
        "deviation_per_standard": _by_term((moved - mean[:, :, None]) / _DIFFERENCE),
        "deviation_per_z": _by_term(np.linalg.cholesky(covariance)),
    }


def _by_term(matrices: np.ndarray) -> np.ndarray:
    """(subject, term, column) as a matrix whose rows run over the subjects within each term."""
    return matrices.swapaxes(0, 1).reshape(-1, matrices.shape[2])
