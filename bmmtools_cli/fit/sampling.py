"""Running NUTS until there are enough draws, whatever the program."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bmmtools_cli.fit.diagnostics import Diagnostics, diagnose
from bmmtools_cli.fit.engine import MAX_TREE_DEPTH, Chains, Draws, FitError, Target
from bmmtools_cli.plan.sampler import Sampler

# A run is extended to at most this many times its first length, or that of `min_ess`.
_MAX_GROWTH = 5


@dataclass(frozen=True)
class Sample:
    draws: Draws
    terms: np.ndarray  # (term, draw), chain after chain
    diagnostics: Diagnostics  # of the terms, and last of the log density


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
    restart_only: str | None = None,
) -> Sample:
    """`restart` gives each chain's last draw as a start. The variable `restart_only` is then
    dropped, to save memory."""

    def run(settings: Chains) -> tuple[Draws, list[dict[str, np.ndarray]]]:
        new = target.sample(settings)
        return new.without(restart_only) if restart_only else new, restart(new)

    draws, starts = run(chains)
    longest = _MAX_GROWTH * max(chains.draws, sampler.min_ess // chains.count)
    while True:
        length = draws.log_density.shape[1]
        is_last = length >= longest or not worth_extending(draws)
        # The log density usually has the lowest ESS, and diagnosing it alone costs nothing.
        found = diagnose(draws.log_density[None])
        if found.shortfall(sampler) <= 1 or is_last:
            sample = _diagnosed(draws, terms_of(draws))
            found = sample.diagnostics
            if found.shortfall(sampler) <= 1 or is_last:
                return sample
            del sample  # with many subjects it is half of the memory
        if found.ess_bulk.min() < sampler.min_ess:
            chains = replace(chains, tree_depth=MAX_TREE_DEPTH)
        wanted = min(longest, length * min(max(1.2 * found.shortfall(sampler), 1.5), _MAX_GROWTH))
        more = replace(
            chains,
            warmup=0,
            draws=math.ceil(wanted) - length,
            seed=new_seed(rng),
            starts=starts,
            step_size=draws.step_size,
            inverse_metric=draws.inverse_metric,
        )
        later, starts = run(more)
        draws = draws.followed_by(later)
        del later


def _diagnosed(draws: Draws, terms: np.ndarray) -> Sample:
    if not np.isfinite(terms).all():
        raise FitError("Some draws are not finite.")
    by_chain = terms.reshape(len(terms), *draws.log_density.shape)
    return Sample(draws, terms, diagnose(by_chain, draws.log_density[None]))
