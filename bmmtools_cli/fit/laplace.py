"""A Gaussian approximation of each subject's likelihood, taken where the posterior lies."""

from dataclasses import dataclass, replace

import numpy as np

from bmmtools_cli.design.hierarchy import Hierarchy
from bmmtools_cli.fit.engine import FitError
from bmmtools_cli.fit.subjects import Expansion, Subjects, times

_MAX_STEPS = 40
_IQR_OF_NORMAL = 1.349


@dataclass(frozen=True)
class Approximation:
    expansion: Expansion
    coefficients: np.ndarray
    # Of the varying terms between subjects.
    covariance: np.ndarray
    # Each subject's posterior, with the coefficients integrated out and the SDs on the high side.
    subject_mean: np.ndarray
    subject_covariance: np.ndarray

    def shrinkage(self, hierarchy: Hierarchy) -> float:
        """The share of the population's variance that a subject's data leave, in their worst
        direction, as the root mean square over subjects."""
        root = hierarchy.coding @ np.linalg.cholesky(self.covariance)
        sizes = np.linalg.eigvalsh(root.T @ self.expansion.information @ root)
        return float(np.sqrt(np.mean((1 + sizes.min(axis=1, initial=np.inf)) ** -2)))

    def best_measured_first(self, hierarchy: Hierarchy) -> np.ndarray:
        """An order of the varying terms. In a Cholesky factor each depends on those before it,
        so a poorly measured term in front would bend the posterior of all the others."""
        coding, prior = hierarchy.coding, np.linalg.inv(self.covariance)
        left = np.linalg.inv(prior + coding.T @ self.expansion.information @ coding).mean(axis=0)
        unexplained, order = np.diag(left) / np.diag(self.covariance), np.arange(len(prior))
        for block in hierarchy.blocks:
            order[list(block)] = sorted(block, key=lambda term: unexplained[term])
        return order


def approximate(subjects: Subjects) -> Approximation:
    """Newton steps for all subjects, alternating with updates of the population."""
    hierarchy = subjects.hierarchy
    medians = np.array([prior.quantile(0.5) for prior in hierarchy.coefficient_priors])
    at = subjects.first_expansion(hierarchy.design @ medians)
    if not at.finite.all():
        raise FitError("The likelihood is not finite at the medians of the priors.")
    sd = np.array([min(prior.quantile(0.5), 1) for prior in hierarchy.sd_priors])
    population = _Population(hierarchy, medians, sd)
    fitted = population.fit(at.concave(), np.diag(sd**2), n_updates=0)
    radius = np.ones(len(at.point))
    for step in range(_MAX_STEPS):
        at, radius = subjects.step(at, fitted.subject_mean, radius)
        # The first steps are far from the mode and say little about the spread between subjects.
        fitted = population.fit(at.concave(), fitted.covariance, n_updates=2 * (step >= 2))
        spread = np.sqrt(np.diagonal(fitted.subject_covariance, axis1=1, axis2=2))
        if step >= 3 and np.all(np.abs(fitted.subject_mean - at.point) <= 0.1 * spread):
            break
    wide = population.fit(fitted.expansion, population.widened(fitted), n_updates=0)
    return replace(
        fitted, subject_mean=wide.subject_mean, subject_covariance=wide.subject_covariance
    )


class _Population:
    """The posterior if every likelihood and every coefficient's prior were Gaussian."""

    def __init__(self, hierarchy: Hierarchy, medians: np.ndarray, typical_sd: np.ndarray) -> None:
        self.hierarchy = hierarchy
        self.prior_mean = medians
        spread = np.array([prior.iqr for prior in hierarchy.coefficient_priors]) / _IQR_OF_NORMAL
        self.prior_precision = spread**-2
        # One imagined subject keeps the covariance away from singular.
        self.imagined = np.diag(typical_sd**2) / 4
        self.estimated = np.eye(len(typical_sd), dtype=bool)
        for block in hierarchy.blocks:
            self.estimated[np.ix_(block, block)] = True

    def widened(self, fitted: Approximation) -> np.ndarray:
        """The covariance with each variance raised by its standard error."""
        coding, precision = self.hierarchy.coding, np.linalg.inv(fitted.covariance)
        conditional = np.linalg.inv(precision + coding.T @ fitted.expansion.information @ coding)
        marginal = np.diagonal(precision - precision @ conditional @ precision, axis1=1, axis2=2)
        by_prior = np.array([prior.quantile(0.75) ** 2 for prior in self.hierarchy.sd_priors])
        return fitted.covariance + np.diag(((marginal**2).sum(axis=0) / 2 + by_prior**-2) ** -0.5)

    def fit(self, at: Expansion, covariance: np.ndarray, n_updates: int) -> Approximation:
        design, coding = self.hierarchy.design, self.hierarchy.coding
        information, score = at.information, at.score
        informed = information @ coding
        for update in range(n_updates + 1):
            conditional = np.linalg.inv(np.linalg.inv(covariance) + coding.T @ informed)
            # How a subject's mean follows the coefficients once their own data are known.
            pulled = design - coding @ conditional @ (informed.mT @ design)
            precision = np.tensordot(design, information @ pulled, ((0, 1), (0, 1)))
            uncertainty = np.linalg.inv(precision + np.diag(self.prior_precision))
            evidence = np.tensordot(score, pulled, 2) + self.prior_precision * self.prior_mean
            coefficients = uncertainty @ evidence
            mean = design @ coefficients
            deviation = times(conditional, (score - times(information, mean)) @ coding)
            if update < n_updates:
                squares = deviation.T @ deviation + conditional.sum(axis=0) + self.imagined
                covariance = self.estimated * squares / max(len(design), 2)
        return Approximation(
            at,
            coefficients,
            covariance,
            mean + deviation @ coding.T,
            coding @ conditional @ coding.T + pulled @ uncertainty @ pulled.mT,
        )
