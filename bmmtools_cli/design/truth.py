"""The generating values of a design, and the population that they give in one replication."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bmmtools_cli.design.factors import Cell, within
from bmmtools_cli.errors import PlanError, PlanPath
from bmmtools_cli.models.base import Parameter
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.priors import Prior

MAX_LOG_VALUE = 50
_EIGENVALUE_FLOOR = 1e-9


@dataclass(frozen=True, eq=False)
class Source:
    """One number of the plan. Where it is drawn, all that it governs share the draw."""

    amount: float | Prior | np.ndarray  # an array holds a pilot's draws
    path: PlanPath = ()
    link: str = "identity"  # takes the amount to the link scale
    probability: bool = False

    @property
    def constant(self) -> bool:
        return isinstance(self.amount, float)

    def ends(self) -> np.ndarray:
        """The least and the greatest amount that can turn up."""
        if isinstance(self.amount, Prior):
            return self.amount.quantile([1e-9, 1 - 1e-9])
        return np.array([np.min(self.amount), np.max(self.amount)])


@dataclass(frozen=True)
class Variable:
    """Something of which each person has one value: a parameter in some of their conditions."""

    name: str
    stem: str
    task: str
    parameter: Parameter
    cell: Cell
    # One for each group of subjects.
    means: tuple[Source, ...]
    sds: tuple[Source, ...]

    @property
    def varies(self) -> bool:
        return any(source.ends()[1] > 0 for source in self.sds)


@dataclass(frozen=True)
class Population:
    """On the link scale. The correlations cover the variables, then the covariates."""

    mean: np.ndarray  # (group, variable)
    sd: np.ndarray
    correlation: np.ndarray


@dataclass(frozen=True)
class Correlations:
    """loadings @ (the latent factors' correlations) @ loadings', but for the stated entries."""

    stated: dict[tuple[int, int], Source]
    loadings: np.ndarray  # (variable or covariate, latent factor)
    latent: dict[tuple[int, int], Source]

    def covered(self) -> np.ndarray:
        """The pairs that the plan says something about, be it 0."""
        loaded = self.loadings != 0
        covered = (
            loaded @ _filled(np.eye(loaded.shape[1]), dict.fromkeys(self.latent, 1)) @ loaded.T
        )
        return _filled(covered, dict.fromkeys(self.stated, 1)) > 0


def _filled(matrix: np.ndarray, entries: dict[tuple[int, int], float]) -> np.ndarray:
    for (i, j), value in entries.items():
        matrix[i, j] = matrix[j, i] = value
    return matrix


@dataclass(frozen=True)
class Truth:
    groups: list[Cell]
    variables: tuple[Variable, ...]
    covariates: tuple[str, ...]
    correlations: Correlations
    # Per stem, the factors that its lines mention.
    mentioned: dict[str, tuple[str, ...]]

    def of(self, stem: str) -> list[Variable]:
        return [variable for variable in self.variables if variable.stem == stem]

    def sources(self) -> list[Source]:
        own = [source for each in self.variables for source in each.means + each.sds]
        return [*own, *self.correlations.latent.values(), *self.correlations.stated.values()]

    def at_medians(self) -> Truth:
        """The truth with nothing drawn."""

        def fixed(source: Source) -> Source:
            return replace(source, amount=_amount(source, None, 0.0))

        variables = tuple(
            replace(each, means=tuple(map(fixed, each.means)), sds=tuple(map(fixed, each.sds)))
            for each in self.variables
        )
        correlations = replace(
            self.correlations,
            stated={pair: fixed(source) for pair, source in self.correlations.stated.items()},
            latent={pair: fixed(source) for pair, source in self.correlations.latent.items()},
        )
        return replace(self, variables=variables, correlations=correlations)

    def realise(self, rng: np.random.Generator | None) -> Population:
        """Without a generator, every drawn value is at its median."""
        pilot_share = rng.random() if rng else 0.0
        values = {
            source: _draw(source, rng, pilot_share) for source in dict.fromkeys(self.sources())
        }
        mean = np.array([[values[source] for source in each.means] for each in self.variables])
        sd = np.array([[values[source] for source in each.sds] for each in self.variables])
        self._check_range(mean, sd)
        return Population(self._from_probabilities(mean).T, sd.T, self._correlation(values))

    def _check_range(self, mean: np.ndarray, sd: np.ndarray) -> None:
        for index, group in np.argwhere(np.abs(mean) + 5 * sd > MAX_LOG_VALUE):
            variable, centre, spread = self.variables[index], mean[index, group], sd[index, group]
            if variable.parameter.link == "log":
                sources = variable.means if abs(centre) > 5 * spread else variable.sds
                raise PlanError(
                    sources[group].path,
                    f"log {variable.name} has a mean of {centre:.3g} and an SD of {spread:.3g}, so "
                    f"people can pass ±{MAX_LOG_VALUE}, the limit. link_value and sd are on the "
                    "log scale, where an SD of 0.3 is about 30%.",
                )

    def _from_probabilities(self, given: np.ndarray) -> np.ndarray:
        """Softmax terms stand against a reference of 0."""
        mean = given.copy()
        for index, variable in enumerate(self.variables):
            for group in np.flatnonzero([source.probability for source in variable.means]):
                rest, weight = 1.0, 1.0
                for other, value in zip(self.variables, given[:, group], strict=True):
                    sibling = other.parameter.probability and other.task == variable.task
                    if sibling and within(other.cell, variable.cell):
                        rest -= value if other.means[group].probability else 0
                        weight += 0 if other.means[group].probability else np.exp(value)
                if rest <= 1e-12:
                    message = "The probabilities must add up to less than 1; the rest is guessing."
                    raise PlanError(variable.means[group].path, message)
                mean[index, group] = np.log(given[index, group] * weight / rest)
        return mean

    def _correlation(self, values: dict[Source, float]) -> np.ndarray:
        stated, loadings = self.correlations.stated, self.correlations.loadings
        latent = {pair: values[source] for pair, source in self.correlations.latent.items()}
        matrix = loadings @ _filled(np.eye(loadings.shape[1]), latent) @ loadings.T
        if np.diag(matrix).max(initial=0) > 1 + 1e-9:
            name = [*(each.name for each in self.variables), *self.covariates]
            raise PlanError(
                ("loadings",),
                f"The loadings of {name[np.diag(matrix).argmax()]} explain more than all of its "
                "variance. Lower them.",
            )
        np.fill_diagonal(matrix, 1)
        _filled(matrix, {pair: values[source] for pair, source in stated.items()})
        # A correlation of 1 makes two terms one, which is no contradiction.
        distinct = ~np.triu(matrix > 1 - 1e-12, 1).any(axis=0)
        lowest = np.linalg.eigvalsh(matrix)[0]
        if lowest < -_EIGENVALUE_FLOOR or (
            np.linalg.eigvalsh(matrix[np.ix_(distinct, distinct)])[0] < _EIGENVALUE_FLOOR
        ):
            paths = [source.path for source in stated.values()] or [("loadings",)]
            raise PlanError(
                min(paths, key=lambda path: path[0] != "correlations"),
                "No population has all these correlations: their matrix is not positive definite "
                f"(smallest eigenvalue {lowest:.2g}). Weaken some, or state those that they imply; "
                "a pair that is left out counts as 0.",
            )
        return matrix

    def fingerprint(self, with_covariates: bool) -> Any:
        """The values alone, however the plan spelled them."""
        numbers: dict[Source, int] = {}

        def spell(source: Source) -> Any:
            if isinstance(source.amount, float):
                return [float(LINKS[source.link].link(source.amount)), source.probability]
            number = numbers.setdefault(source, len(numbers))
            return [number, source.amount, source.link, source.probability]

        size = len(self.variables) + with_covariates * len(self.covariates)
        stated = {
            pair: source
            for pair, source in self.correlations.stated.items()
            if pair[1] < size and source.ends().any()
        }
        return [
            [[each.name, *map(spell, each.means + each.sds)] for each in self.variables],
            [[pair, spell(source)] for pair, source in stated.items()],
            self.correlations.loadings[:size],
            [[pair, spell(source)] for pair, source in self.correlations.latent.items()],
        ]


def _draw(source: Source, rng: np.random.Generator | None, pilot_share: float) -> float:
    return float(LINKS[source.link].link(_amount(source, rng, pilot_share)))


def _amount(source: Source, rng: np.random.Generator | None, pilot_share: float) -> float:
    amount = source.amount
    if isinstance(amount, Prior):
        amount = amount.draw(rng) if rng else amount.quantile(0.5)
    elif isinstance(amount, np.ndarray):
        amount = amount[int(pilot_share * len(amount))] if rng else np.median(amount)
    return float(amount)
