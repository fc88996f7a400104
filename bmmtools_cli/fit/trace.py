"""Lets `replay` watch a fit. While nobody listens, nothing here has any effect."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from bmmtools_cli.fit.engine import Chains, Draws, Target


listeners: list[Callable[[object], None]] = []


def announce[Event](event: Event) -> Event:
    for listener in listeners:
        listener(event)
    return event


@dataclass(frozen=True, eq=False)
class Program:
    source: str
    data: Mapping[str, Any]


@dataclass(frozen=True)
class Sampling:
    program: Program
    chains: Chains


@dataclass(frozen=True)
class Traced:
    target: Target
    program: Program

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)

    def gradients(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.target.gradients(points)

    def sample(self, chains: Chains) -> Draws:
        announce(Sampling(self.program, chains))
        return announce(self.target.sample(chains))


def load(
    engine: Callable[[str, Mapping[str, Any]], Target], source: str, data: Mapping[str, Any]
) -> Target:
    if not listeners:
        return engine(source, data)
    program = announce(Program(source, data))
    return Traced(engine(source, data), program)
