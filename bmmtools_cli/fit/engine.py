"""What the two engines have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np

from bmmtools_cli.fit import trace
lazy from bmmtools_cli.fit.cmdstan import CmdStanTarget
lazy from bmmtools_cli.fit.embedded import EmbeddedTarget

EngineName = Literal["embedded", "cmdstan"]
MAX_TREE_DEPTH = 10


class FitError(Exception):
    """A fit that gave no draws. It is a result to record, not a bug."""


@dataclass(frozen=True)
class Chains:
    """A run of NUTS. Without warm-up the step size stays as given."""

    count: int
    warmup: int
    draws: int
    seed: int
    acceptance: float = 0.8
    # Per chain, a value for every parameter, by name and on its declared scale.
    starts: list[dict[str, np.ndarray]] | None = None
    step_size: float | None = None
    inverse_metric: np.ndarray | None = None
    tree_depth: int = MAX_TREE_DEPTH


@dataclass(frozen=True)
class Draws:
    """`values` is (chain, draw, column); `names` has Stan's column names, such as `z[2,1]`."""

    names: list[str]
    values: np.ndarray
    log_density: np.ndarray
    n_divergent: int
    n_max_treedepth: int
    n_leapfrog: int
    step_size: float
    inverse_metric: np.ndarray | None

    def variable(self, name: str) -> np.ndarray:
        """(chain, draw, element), the first index running fastest; empty if it has no elements."""
        own = [i for i, text in enumerate(self.names) if text.partition("[")[0] == name]
        # Stan writes a variable's elements side by side, so a view serves.
        return self.values[:, :, own[0] : own[-1] + 1] if own else self.values[:, :, :0]

    def without(self, name: str) -> Draws:
        kept = [i for i, text in enumerate(self.names) if text.partition("[")[0] != name]
        return replace(self, names=[self.names[i] for i in kept], values=self.values.take(kept, 2))

    def followed_by(self, later: Draws) -> Draws:
        return Draws(
            self.names,
            np.concatenate([self.values, later.values], axis=1),
            np.concatenate([self.log_density, later.log_density], axis=1),
            self.n_divergent + later.n_divergent,
            self.n_max_treedepth + later.n_max_treedepth,
            self.n_leapfrog + later.n_leapfrog,
            later.step_size,
            later.inverse_metric,
        )


class Target(Protocol):
    """A Stan program with its data."""

    def gradients(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density (n) and its gradient (n, d) at n unconstrained points, or NaN."""

    def sample(self, chains: Chains) -> Draws:
        """Raises FitError with Stan's message."""


def load_target(engine: EngineName, source: str, data: Mapping[str, Any]) -> Target:
    if engine == "cmdstan":
        return trace.load(CmdStanTarget, source, data)
    return trace.load(EmbeddedTarget, source, data)
