"""Subjects against trials: the cheapest of several searches, each with the other size held."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bmmtools_cli.search.line import (
    OUT_OF_BUDGET,
    UNCONFIRMED,
    BudgetSpentError,
    Finding,
    LineSearch,
)

# A line is explored in full only while it looks the cheapest.
_ROUGHNESS = 2.0


@dataclass(frozen=True)
class Frontier:
    """The findings by held size. `chosen` is the cheapest, or else the last that was tested."""

    findings: dict[int, list[Finding]]
    chosen: int


def find_cheapest(
    lines: Mapping[int, LineSearch], cost: Callable[[int, float], float], alpha: float
) -> Frontier:
    """`cost` takes the held size and the searched one."""
    costs: dict[int, float] = {}
    solved: dict[int, list[Finding]] = {}
    chosen = max(lines)

    def price(held: int, roughness: float) -> float:
        needed = lines[held].explore(roughness)
        costs[held] = cost(held, needed) if needed < math.inf else math.inf
        return needed

    try:
        needed = math.inf
        for held in sorted(lines, reverse=True):
            # Less of one size never needs less of the other, so a neighbour gives the start.
            lines[held].start = needed if needed < math.inf else lines[held].start
            if (needed := price(held, _ROUGHNESS)) == math.inf:
                break
        refined: set[int] = set()
        while costs:
            chosen = min(costs, key=costs.__getitem__)
            if chosen not in refined:
                refined.add(chosen)
                price(chosen, 1)
                continue
            solved[chosen] = lines[chosen].solve(alpha * 0.8 * 0.2 ** len(solved))
            del costs[chosen]
            met = all(each.smallest for each in solved[chosen])
            spent = any(each.status == OUT_OF_BUDGET for each in solved[chosen])
            if met or spent or min(costs.values(), default=math.inf) == math.inf:
                break
    except BudgetSpentError:
        chosen = min(costs, key=costs.__getitem__, default=chosen)
        solved[chosen] = lines[chosen].unconfirmed(OUT_OF_BUDGET, alpha)
    findings = {
        held: solved.get(held) or line.unconfirmed(UNCONFIRMED, alpha)
        for held, line in lines.items()
        if line.replications or held in solved
    }
    return Frontier(findings, chosen)
