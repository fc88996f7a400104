"""From `within_r`, `correlations` and `loadings` to the correlation of every pair of variables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from bmmtools_cli.design.factors import Factors, pair_name, parse_cell, split_term, within
from bmmtools_cli.design.tasks import find_stem
from bmmtools_cli.design.truth import Correlations, Source, Variable
from bmmtools_cli.design.truth_lines import Line, require, winner
from bmmtools_cli.errors import InputError, PlanError, at_place
from bmmtools_cli.plan.config import Plan

Pair = tuple[int, int]
# A pilot's correlations give way to within_r, and that to the lines of `correlations`.
_PILOT, _WITHIN_R, _STATED = range(3)


@dataclass(frozen=True)
class _Terms:
    """The variables, then the covariates."""

    variables: Sequence[Variable]
    covariates: Sequence[str]
    factors: Factors

    @property
    def names(self) -> list[str]:
        return [*(variable.name for variable in self.variables), *self.covariates]

    def select(self, text: str) -> tuple[list[int], int]:
        """Those that a term stands for, and how specific it is."""
        stem, levels = split_term(text)
        find_stem(stem, [*(each.stem for each in self.variables), *self.covariates], "term")
        cell = {} if levels is None else parse_cell(self.factors, levels)
        if stem in self.covariates and not cell:
            return [self.names.index(stem)], 0
        if any(self.factors[name].between for name in cell):
            raise InputError("Correlations are the same in all groups. Leave the group out.")
        chosen = [
            index
            for index, each in enumerate(self.variables)
            if each.stem == stem and within(cell, each.cell)
        ]
        if not chosen:
            raise InputError(
                f"A person has one value of {stem} across {', '.join(cell)}. Write {stem}, or "
                f"split it with a line of `truth` such as {text.strip()}: {{value: ...}}."
            )
        return chosen, len(cell)

    def varies(self, index: int) -> bool:
        return index >= len(self.variables) or self.variables[index].varies


def resolve_correlations(
    plan: Plan,
    variables: Sequence[Variable],
    lines: Sequence[Line],
    pilot: dict[str, Source],
    factors: Factors,
) -> Correlations:
    terms = _Terms(variables, list(plan.covariates), factors)
    candidates: dict[Pair, list[tuple[tuple[int, ...], Source]]] = defaultdict(list)

    def offer(first: list[int], second: list[int], rank: tuple[int, ...], source: Source) -> None:
        for i, j in product(first, second):
            if i != j and terms.varies(i) and terms.varies(j):
                candidates[min(i, j), max(i, j)].append((rank, source))

    for key, source in pilot.items():
        (first, a), (second, b) = map(terms.select, key.split(" ~ "))
        offer(first, second, (_PILOT, a + b), source)
    for line in lines:
        if line.field == "within_r":
            own, _ = terms.select(line.stem)
            offer(own, own, (_WITHIN_R,), line.source)
    latent_names, latent = list(plan.loadings), {}
    for key, amount in plan.correlations.items():
        source = Source(amount, ("correlations", key))
        require(source, np.abs(source.ends()) < 1, "A correlation lies between -1 and 1")
        sides = [side.strip() for side in key.split("~")]
        if len(sides) != 2:
            raise PlanError(source.path, "Name two terms with a tilde between: kappa ~ thetat.")
        if all(side in latent_names for side in sides) and sides[0] != sides[1]:
            i, j = sorted(map(latent_names.index, sides))
            latent[i, j] = source
            continue
        with at_place(source.path):
            (first, a), (second, b) = map(terms.select, sides)
            _check_pair(terms, first, second, source)
        offer(first, second, (_STATED, a + b), source)
    stated = {
        (i, j): chosen
        for i, j in sorted(candidates)
        if (chosen := winner(candidates[i, j], pair_name(terms.names[i], terms.names[j])))
    }
    correlations = Correlations(stated, _loadings(plan, terms), dict(sorted(latent.items())))
    _require_within(variables, correlations.covered())
    return correlations


def _check_pair(terms: _Terms, first: list[int], second: list[int], source: Source) -> None:
    if first == second and len(first) == 1:
        raise InputError("Both sides are the same term, which correlates 1 with itself.")
    for side in first, second:
        if source.ends().any() and not any(map(terms.varies, side)):
            raise InputError(
                f"{terms.names[side[0]]} has an SD of 0, so it cannot correlate. Give it an sd."
            )


def _loadings(plan: Plan, terms: _Terms) -> np.ndarray:
    loadings = np.zeros((len(terms.names), len(plan.loadings)))
    for column, (factor, entries) in enumerate(plan.loadings.items()):
        with at_place(("loadings", factor)):
            selected = [(terms.select(text), value) for text, value in entries.items()]
        for (rows, _), value in sorted(selected, key=lambda entry: entry[0][1]):
            loadings[rows, column] = value
    return loadings


def _require_within(variables: Sequence[Variable], covered: np.ndarray) -> None:
    for (i, first), (j, second) in combinations(enumerate(variables), 2):
        if first.stem == second.stem and first.varies and second.varies and not covered[i, j]:
            paths = [source.path for source in second.means + second.sds + first.means + first.sds]
            raise PlanError(
                next((path[:2] for path in paths if path), ("truth",)),
                f"{first.stem} differs between a person's conditions, so say how {first.name} and "
                f"{second.name} correlate: add {first.stem}: {{within_r: 0.7}} to `truth`, or the "
                "pair to `correlations`. Power depends on it.",
            )
