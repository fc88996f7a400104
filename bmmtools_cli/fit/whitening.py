"""The centre and spread of the population terms, which the sampler then sees as standard normal."""

import numpy as np

from bmmtools_cli.design.hierarchy import Hierarchy
from bmmtools_cli.fit.engine import FitError, Target

_MAX_STEPS = 12
_DIFFERENCE = 1e-5
_STEP_SHARES = np.array([1, 0.5, 0.2, 0.05])
_WIDEST = 3.0


def whiten(
    target: Target, hierarchy: Hierarchy, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mode, and a root of the inverse curvature, of the marginal posterior.

    At z = 0 the program's density is Laplace's approximation of that marginal. The mode is that
    of the log SDs, which never lies at 0.
    """
    n_coefficients, n_terms = len(hierarchy.coefficient_priors), len(hierarchy.sd_priors)
    sds = slice(n_coefficients, n_coefficients + n_terms)

    def evaluate(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = np.zeros((len(points), hierarchy.shape[0] * n_terms))
        heights, slopes = target.gradients(np.hstack([points, z]))
        slopes[:, sds] += 1 / points[:, sds]
        return heights + np.log(points[:, sds]).sum(axis=1), slopes[:, : len(start)]

    point, found = start, None
    for _ in range(_MAX_STEPS):
        heights, slopes = evaluate(np.vstack([point, point + _DIFFERENCE * np.eye(len(point))]))
        if not np.isfinite(slopes).all():
            break
        curvature = (slopes[0] - slopes[1:]) / _DIFFERENCE
        sizes, directions = np.linalg.eigh((curvature + curvature.T) / 2)
        root = (directions / np.sqrt(np.maximum(np.abs(sizes), _WIDEST**-2))) @ directions.T
        found = point, root
        standard_step = root @ slopes[0]
        if np.abs(standard_step).max() < 0.1:
            break
        candidates = point + np.outer(_STEP_SHARES, root @ standard_step)
        candidates[:, sds] = np.maximum(candidates[:, sds], point[sds] / 3)
        gains = np.nan_to_num(evaluate(candidates)[0] - heights[0], nan=-np.inf)
        if gains.max() <= 0:
            break
        point = candidates[gains.argmax()]
    if found is None:
        raise FitError("The posterior density is not finite at its approximate mode.")
    return found
