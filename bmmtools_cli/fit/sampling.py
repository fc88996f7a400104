"""Running NUTS until there are enough draws, whatever the program."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bmmtools_cli.fit.diagnostics import Diagnostics, diagnose
from bmmtools_cli.fit.engine import Chains, Draws, FitError, Target
from bmmtools_cli.plan.sampler import Sampler

# A run is extended to at most this many times its first length, or that of `min_ess`.
_MAX_GROWTH = 5


@dataclass(frozen=True)
class Sample:
    draws: Draws
    terms: np.ndarray  # (term, draw), chain after chain
    diagnostics: Diagnostics  # of the terms, and last of the log density

    def shortfall(self, sampler: Sampler) -> float:
        """By what factor the run must grow; at most 1 if it is long enough."""
        ess = sampler.min_ess / self.diagnostics.ess_bulk.min()
        tail = 400 / self.diagnostics.ess_tail.min() if sampler.strict else 0
        rhat = (self.diagnostics.rhat.max() - 1) / (sampler.max_rhat - 1)
        worst = np.max([ess, tail, rhat])
        return float(worst) if np.isfinite(worst) else math.inf


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def sample_enough(
    target: Target,
    chains: Chains,
    sampler: Sampler,
    rng: np.random.Generator,
    terms_of: Callable[[Draws], np.ndarray],
    restart: Callable[[Draws], list[dict[str, np.ndarray]]],
    worth_extending: Callable[[Draws], bool] = lambda _: True,
) -> Sample:
    """`restart` gives each chain's last draw as a start."""
    draws = target.sample(chains)
    longest = _MAX_GROWTH * max(chains.draws, sampler.min_ess // chains.count)
    while True:
        length = draws.log_density.shape[1]
        terms = terms_of(draws)
        if not np.isfinite(terms).all():
            raise FitError("Some draws are not finite.")
        by_chain = terms.reshape(len(terms), *draws.log_density.shape)
        sample = Sample(draws, terms, diagnose(by_chain, draws.log_density[None]))
        shortfall = sample.shortfall(sampler)
        if shortfall <= 1 or length >= longest or not worth_extending(draws):
            return sample
        wanted = min(longest, length * min(max(1.2 * shortfall, 1.5), _MAX_GROWTH))
        more = replace(
            chains,
            warmup=0,
            draws=math.ceil(wanted) - length,
            seed=new_seed(rng),
            starts=restart(draws),
            step_size=draws.step_size,
            inverse_metric=draws.inverse_metric,
        )
        del sample, terms, by_chain  # with many subjects they are half of the memory
        draws = draws.followed_by(target.sample(more))
