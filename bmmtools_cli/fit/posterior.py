"""The hierarchical fit, from the Laplace pass to checked draws. docs/method.md explains it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bmmtools_cli.design.hierarchy import Hierarchy, State
from bmmtools_cli.fit import conditioning, hierarchy_data, subset
from bmmtools_cli.fit.engine import MAX_TREE_DEPTH, Chains, Draws, FitError, Target, load_target
from bmmtools_cli.fit.laplace import approximate
from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.program import assemble, empty_hierarchy
from bmmtools_cli.fit.sampling import Sample, new_seed, sample_enough
from bmmtools_cli.fit.subjects import Subjects
from bmmtools_cli.fit.whitening import whiten
from bmmtools_cli.plan.sampler import Sampler

# Raise it when stored cells are wrong or lack something, so that they count as outdated. Other
# draws from the same posterior are no reason to make users fit again.
REVISION = 1

_WARM_WARMUP, _CAREFUL_WARMUP, _PLAIN_WARMUP = 100, 400, 1000
# A short warm-up ends on too small a step: a target of 0.7 gives an acceptance rate near 0.8.
_WARM_ACCEPTANCE, _CAREFUL_ACCEPTANCE, _PLAIN_ACCEPTANCE = 0.7, 0.95, 0.8
# The population terms have heavier tails than their curvature says and mix worst. They are few,
# so longer steps along them hardly lower the acceptance rate.
_POPULATION_PACE = 1.25
# Short paths yield an effective draw in five, unless subjects are measured worse than this.
_SHORT_DEPTH, _DRAWS_PER_ESS, _SHORT_SHRINKAGE = 3, 5, 0.5
_MANY_SUBJECTS = 120


@dataclass(frozen=True)
class Posterior:
    state: State  # as sampled, before a model's reporting offsets
    sample: Sample
    subjects: Subjects  # the likelihood on all rows
    refits: tuple[str, ...]
    rows_used: float
    subset_error: subset.SubsetError | None


def fit_hierarchy(
    likelihoods: Sequence[Likelihood],
    hierarchy: Hierarchy,
    terms_of: Callable[[State], np.ndarray],
    sampler: Sampler,
    rng: np.random.Generator,
    allow_subset: bool,
) -> Posterior:
    """`terms_of` gives the (term, draw) matrix that must converge. Raises FitError."""
    with np.errstate(all="ignore"):
        try:
            fit = _Fit(likelihoods, hierarchy, terms_of, sampler, rng)
            return fit.run(allow_subset and not sampler.all_rows and sampler.method == "fast")
        except np.linalg.LinAlgError as error:
            raise FitError(f"The Gaussian approximation broke down: {error}.") from None


class _Fit:
    def __init__(
        self,
        likelihoods: Sequence[Likelihood],
        hierarchy: Hierarchy,
        terms_of: Callable[[State], np.ndarray],
        sampler: Sampler,
        rng: np.random.Generator,
    ) -> None:
        self.terms_of, self.sampler, self.rng = terms_of, sampler, rng
        self.subjects = Subjects(sampler.engine, likelihoods, hierarchy)
        approximation = approximate(self.subjects)
        self.shrinkage = approximation.shrinkage(hierarchy)
        self.order = order = approximation.best_measured_first(hierarchy)
        self.hierarchy = hierarchy = hierarchy.reordered(order)
        covariance = approximation.covariance[np.ix_(order, order)]
        self.approximation = replace(approximation, covariance=covariance)
        self.data = (
            empty_hierarchy()
            | hierarchy_data.hierarchy_data(hierarchy)
            | hierarchy_data.bound_data(hierarchy, self.subjects.bound, self.approximation)
        )
        self.n_population = hierarchy_data.population_size(hierarchy)
        self.z_shape = hierarchy.shape[0], len(hierarchy.sd_priors)

    def run(self, allow_subset: bool) -> Posterior:
        subjects = self.subjects
        weight = None
        if allow_subset:
            weight = subset.choose_weights(subjects, self.approximation, self.rng)
        refits: list[str] = []
        careful, error = False, None
        while True:
            sample = self._sample(self._load(weight, careful), careful)
            state = self._state(sample.draws)
            if weight is not None:
                error = subset.measure_error(subjects, weight, state.subject)
            if weight is not None and error and not error.acceptable:
                weight = None
                if error.only_coarse and "larger subset" not in refits:
                    weight = subset.choose_weights(subjects, self.approximation, self.rng, True)
                refits.append("all rows" if weight is None else "larger subset")
            elif not careful and (
                sample.draws.n_divergent or sample.diagnostics.shortfall(self.sampler) > 1
            ):
                refits.append("divergent" if sample.draws.n_divergent else "slow mixing")
                careful = True
            else:
                break
        used = 1 if weight is None else np.count_nonzero(weight) / subjects.probe.weight.sum()
        return Posterior(state, sample, subjects, tuple(refits), float(used), error)

    def _load(self, weight: np.ndarray | None, careful: bool) -> Target:
        likelihoods = self.subjects.probe.likelihoods
        if weight is not None:
            likelihoods = subset.reweighted(self.subjects, weight)
        source, rows = assemble(likelihoods)
        weights = np.concatenate([each.weight for each in likelihoods])
        data: dict[str, Any] = self.data | rows | {"weight": weights}
        centre = hierarchy_data.population_start(self.hierarchy, self.approximation)
        if self.sampler.method == "plain":
            return load_target(self.sampler.engine, source, data | {"centre": centre})
        at = self.approximation.expansion
        following = conditioning.following_map(self.hierarchy, at)
        unscaled = load_target(self.sampler.engine, source, data | following)
        centre, spread = whiten(unscaled, self.hierarchy, centre)
        spread *= _POPULATION_PACE
        mapping = following
        if not careful and conditioning.suits_fixed_map(self.hierarchy, self.shrinkage):
            mapping = conditioning.fixed_map(self.hierarchy, at, centre, spread)
        data |= mapping | {"centre": centre, "spread": spread}
        return load_target(self.sampler.engine, source, data)

    def _sample(self, target: Target, careful: bool) -> Sample:
        sampler = self.sampler
        if sampler.method == "plain":
            warmup, acceptance = sampler.warmup or _PLAIN_WARMUP, _PLAIN_ACCEPTANCE
        else:
            warmup = max(sampler.warmup or _WARM_WARMUP, _CAREFUL_WARMUP * careful)
            acceptance = _WARM_ACCEPTANCE
        chains = Chains(
            sampler.chains,
            warmup,
            sampler.draws,
            new_seed(self.rng),
            max(sampler.acceptance or acceptance, _CAREFUL_ACCEPTANCE * careful),
            self._starts(target),
            step_size=0.5,
            tree_depth=self._tree_depth(careful),
        )
        return sample_enough(
            target,
            chains,
            sampler,
            self.rng,
            lambda draws: self.terms_of(self._state(draws)),
            self._last_draws,
            lambda draws: careful or not draws.n_divergent,
            restart_only="z",
        )

    def _tree_depth(self, careful: bool) -> int:
        """With many subjects the step is small, and NUTS doubles its path to cross the posterior.
        That raises the ESS of means alone, which is of no use while R-hat sets the run's length."""
        sampler = self.sampler
        short = (
            sampler.method == "fast"
            and not careful
            and self.z_shape[0] >= _MANY_SUBJECTS
            and self.shrinkage <= _SHORT_SHRINKAGE
            and sampler.chains * sampler.draws >= _DRAWS_PER_ESS * sampler.min_ess
        )
        return _SHORT_DEPTH if short else MAX_TREE_DEPTH

    def _state(self, draws: Draws) -> State:
        state = hierarchy_data.read_state(self.hierarchy, draws)
        return self.subjects.hierarchy.restore_order(state, self.order)

    def _starts(self, target: Target) -> list[dict[str, np.ndarray]]:
        """Draws of the approximation, pulled towards its centre where they are far too unlikely."""
        size = self.n_population + int(np.prod(self.z_shape))
        points = self.rng.standard_normal((self.sampler.chains, size))
        for _ in range(10):
            heights, slopes = target.gradients(np.vstack([np.zeros(size), points]))
            usable = (heights[0] - heights < 2 * size + 10) & np.isfinite(slopes).all(axis=1)
            if usable[1:].all():
                break
            points[~usable[1:]] /= 2
        return [self._named(point) for point in points]

    def _last_draws(self, draws: Draws) -> list[dict[str, np.ndarray]]:
        last = np.hstack([draws.variable("standard")[:, -1], draws.variable("z")[:, -1]])
        return [self._named(point) for point in last]

    def _named(self, point: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "probe_eta": point[:0],
            "probe_weight": point[:0],
            "standard": point[: self.n_population],
            "z": point[self.n_population :].reshape(self.z_shape, order="F"),
        }
