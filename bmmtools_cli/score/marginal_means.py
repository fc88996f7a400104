"""Marginal means of a parameter's condition means, and contrasts between them, draw by draw."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

Levels = tuple[str, ...]


def marginal_means(
    factors: Mapping[str, Sequence[str]],
    cells: Mapping[Levels, np.ndarray],
    by: Sequence[str],
    additive: bool,
) -> dict[Levels, np.ndarray]:
    """For each observed combination of `by`, the plain average over the other factors' levels.

    `cells` holds link-scale draws under one level of each of `factors`. An average that needs a
    cell without data is NaN, unless the fit is additive and so determines that cell.
    """
    present = [
        [level for level in levels if any(cell[index] == level for cell in cells)]
        for index, levels in enumerate(factors.values())
    ]
    crossed = list(product(*present))
    places = [list(factors).index(name) for name in by]
    observed = {tuple(cell[place] for place in places) for cell in cells}
    if additive and len(cells) < len(crossed):

        def indicators(some: Sequence[Levels]) -> np.ndarray:
            columns = [(index, level) for index, each in enumerate(present) for level in each]
            return np.array([[c[i] == level for i, level in columns] for c in some], float)

        effects = np.linalg.lstsq(indicators(list(cells)), np.array(list(cells.values())))[0]
        cells = dict(zip(crossed, indicators(crossed) @ effects, strict=True))
    missing = np.full_like(next(iter(cells.values())), np.nan)
    members: dict[Levels, list[np.ndarray]] = {}
    for cell in crossed:
        members.setdefault(tuple(cell[p] for p in places), []).append(cells.get(cell, missing))
    return {
        levels: np.mean(members[levels], axis=0)
        for levels in product(*(present[place] for place in places))
        if levels in observed
    }


def posterior_probability(differences: np.ndarray) -> np.ndarray:
    """That each row of draws has its likelier sign; draws of exactly 0 count half."""
    return (1 + np.abs(np.sign(differences).mean(axis=-1))) / 2
