"""Maximum likelihood for each subject alone: no pooling and no priors."""

from dataclasses import dataclass

import numpy as np

from bmmtools_cli.fit.subjects import Expansion, Subjects, times

_N_STARTS = 3
_MAX_STEPS = 60
_MAX_ABS_LINK = 20
# Where the likelihood still rises towards infinity, Newton steps stay long however flat it gets.
_CONVERGED_STEP = 1e-4


@dataclass(frozen=True)
class Maxima:
    """NaN for a subject whose likelihood has no maximum that was found."""

    estimate: np.ndarray  # (subject, value)
    covariance: np.ndarray


def maximise(subjects: Subjects, rng: np.random.Generator) -> Maxima:
    hierarchy = subjects.hierarchy
    centre = hierarchy.design @ [prior.quantile(0.5) for prior in hierarchy.coefficient_priors]
    # A value without rows takes no part, so that the subject's other values keep their estimates.
    unused = hierarchy.gather(np.ones(len(hierarchy.eta_source))) == 0
    padding = unused[:, :, None] * np.eye(unused.shape[1])
    with np.errstate(all="ignore"):
        best = _climb(subjects, centre, padding)
        for _ in range(_N_STARTS - 1):
            other = _climb(subjects, centre + rng.standard_normal(centre.shape), padding)
            best = best.replaced(other.height > best.height + 1e-6, other)
    information = best.information + padding
    curved = np.linalg.eigvalsh(information)[:, 0] > 1e-6
    covariance = np.linalg.pinv(information, hermitian=True)
    found = (
        curved
        & np.isfinite(best.height)
        & (np.abs(times(covariance, best.slope)).max(axis=1) < _CONVERGED_STEP)
        & (np.abs(best.point).max(axis=1) <= _MAX_ABS_LINK)
    )
    return Maxima(np.where(found[:, None] & ~unused, best.point, np.nan), covariance)


def _climb(subjects: Subjects, start: np.ndarray, padding: np.ndarray) -> Expansion:
    at = subjects.first_expansion(start)
    nowhere = Expansion(start, np.full(len(start), -np.inf), 0 * start, np.zeros(padding.shape))
    at = at.replaced(~at.finite, nowhere)
    radius, ridge = np.ones(len(start)), 1e-9 * np.eye(start.shape[1])
    for _ in range(_MAX_STEPS):
        newton = times(np.linalg.inv(at.concave().information + padding + ridge), at.slope)
        escaped = np.abs(at.point).max(axis=1) > _MAX_ABS_LINK
        newton[escaped] = 0
        if np.abs(newton).max() < _CONVERGED_STEP / 10:
            break
        at, radius = subjects.step(at, at.point + newton, radius)
    return at
