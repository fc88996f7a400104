"""The default engine: Stan inside the process, through stanli."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import stanli

from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.engine import MAX_TREE_DEPTH, Chains, Draws, FitError


@lru_cache(maxsize=16)
def _compile(source: str) -> str:
    try:
        # The compiler's own fast mode writes fma calls, which cost twice a product and a sum.
        return stanli.stan_to_mir(source)
    except RuntimeError as error:
        raise InputError(f"Stan cannot compile the program:\n{error}") from None


class EmbeddedTarget:
    def __init__(self, source: str, data: Mapping[str, Any]) -> None:
        compiled = _compile(source)
        with warnings.catch_warnings():
            # After this warning stanli would go on and leave variables out of the draws.
            warnings.simplefilter("error", RuntimeWarning)
            try:
                self._model = stanli.Model(mir=compiled, data=dict(data), fast_math=True)
            except RuntimeWarning as warning:
                raise InputError(
                    f"The embedded engine cannot run this program: {warning}\n"
                    "Run it with --engine cmdstan."
                ) from None
            except RuntimeError as error:
                raise FitError(str(error)) from None

    def gradients(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = np.full(len(points), np.nan), np.full(points.shape, np.nan)
        for i, point in enumerate(points):
            with suppress(RuntimeError):
                values[i], slopes[i] = self._model.log_prob_grad(point)
        return values, slopes

    def sample(self, chains: Chains) -> Draws:
        try:
            starts = chains.starts and np.array([self._model.unconstrain(s) for s in chains.starts])
            fit = self._model.sample(
                chains=chains.count,
                seed=chains.seed,
                warmup=chains.warmup,
                samples=chains.draws,
                delta=chains.acceptance,
                max_depth=chains.tree_depth,
                inits=starts,
                step_size=chains.step_size,
                inv_metric=chains.inverse_metric,
                adapt_engaged=chains.warmup > 0,
                parallel_chains=1,
                refresh=0,
            )
        except (RuntimeError, ValueError) as error:
            raise FitError(str(error)) from None
        return Draws(
            fit.names,
            fit.draws(),
            fit["lp__"].reshape(chains.count, -1),
            int(fit.divergences.sum()),
            int((fit["treedepth__"] >= MAX_TREE_DEPTH).sum()),
            int(fit["n_leapfrog__"].sum()),
            float(np.mean(fit.step_size)),
            np.mean(fit.inv_metric, axis=0),
        )
