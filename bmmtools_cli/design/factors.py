"""Factors, their cells, and the names that terms take from them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from bmmtools_cli.errors import InputError, PlanError, PlanPath, suggest
from bmmtools_cli.plan.config import Condition
from bmmtools_cli.plan.section import level_text

# A level for each of some factors.
Cell = dict[str, str]

_NAME = re.compile(r"[^\W\d][\w.-]*")


@dataclass(frozen=True)
class Factor:
    levels: tuple[str, ...]
    between: bool
    allocation: tuple[float, ...] = ()


Factors = Mapping[str, Factor]


def check_name(name: str, path: PlanPath) -> None:
    if not _NAME.fullmatch(name):
        raise PlanError(path, "A name starts with a letter and holds letters, digits, _ . or -.")


def planned_factors(conditions: Mapping[str, Condition]) -> dict[str, Factor]:
    factors = {}
    for name, condition in conditions.items():
        check_name(name, ("conditions", name))
        if not condition.levels:
            raise PlanError(("conditions", name), "To simulate, list its levels: levels: [a, b].")
        allocation = condition.allocation or (1.0,) * len(condition.levels)
        factors[name] = Factor(condition.levels, bool(condition.between), allocation)
    return factors


def between_factors(factors: Factors) -> list[str]:
    return [name for name, factor in factors.items() if factor.between]


def crossing(factors: Factors, names: Iterable[str]) -> list[Cell]:
    """All cells of these factors, the first slowest."""
    names = list(names)
    levels = product(*(factors[name].levels for name in names))
    return [dict(zip(names, cell, strict=True)) for cell in levels]


def group_sizes(factors: Factors, n_subjects: int) -> np.ndarray:
    """Subjects per cell of the between-subject factors, by largest remainder."""
    shares = [factors[name].allocation for name in between_factors(factors)]
    quota = np.array([np.prod(cell) for cell in product(*shares)])
    quota *= n_subjects / quota.sum()
    sizes = np.floor(quota + 1e-9).astype(int)
    sizes[np.argsort(np.round(sizes - quota, 9), kind="stable")[: n_subjects - sizes.sum()]] += 1
    if not sizes.all():
        empty = crossing(factors, between_factors(factors))[sizes.argmin()]
        raise InputError(
            f"With {n_subjects} subjects in all, the group {', '.join(empty.values())} is empty, "
            "so the design is rank-deficient. Raise n_subjects, which is the total of all groups."
        )
    return sizes


def level_value(level: str) -> float | str:
    """What a model is given for a level."""
    try:
        return float(level) if np.isfinite(float(level)) else level
    except ValueError:
        return level


def find_level(factor: Factor, text: str) -> str | None:
    wanted = str(level_text(level_value(text))).casefold()
    known = (level for level in factor.levels if level.casefold() in (text.casefold(), wanted))
    return next(known, None)


def parse_cell(factors: Factors, text: str) -> Cell:
    """From `6,patient` or `set_size=6`."""
    cell: Cell = {}
    for part in map(str.strip, text.split(",")):
        name, equals, rest = map(str.strip, part.partition("="))
        if equals and name not in factors:
            raise InputError(f"There is no factor '{name}'. {suggest(name, factors)}")
        level = rest if equals else part
        searched = [name] if equals else list(factors)
        found = {each: hit for each in searched if (hit := find_level(factors[each], level))}
        if not found:
            known = [level for each in searched for level in factors[each].levels]
            remedy = suggest(level, known) if known else "Declare its factor under `conditions`."
            raise InputError(f"There is no level '{level}'. {remedy}")
        if len(found) > 1:
            spelled = " or ".join(f"{each}={level}" for each in found)
            raise InputError(f"The level '{level}' is ambiguous. Write {spelled}.")
        if found.keys() & cell.keys():
            raise InputError(f"'{text}' has two levels of {next(iter(found))}. Give each a line.")
        cell |= found
    return cell


def term_name(stem: str, factors: Factors, cell: Cell, reference: Cell | None = None) -> str:
    """`kappa[6,patient]`, or with a reference `kappa[6-2,patient-control]`."""
    parts = []
    for name, level in cell.items():
        ambiguous = any(find_level(other, level) for each, other in factors.items() if each != name)
        text = f"{level}-{reference[name]}" if reference else level
        parts.append(f"{name}={text}" if ambiguous else text)
    return f"{stem}[{','.join(parts)}]" if parts else stem


def split_term(text: str) -> tuple[str, str | None]:
    """The stem of a term, and what stands in its brackets."""
    match = re.fullmatch(r"([^\[\]]+)(?:\[(.*)\])?", text.strip())
    if not match:
        raise InputError(f"'{text}' is not a term. Write one like kappa or kappa[6,patient].")
    return match[1].strip(), match[2]


def pair_name(first: str, second: str) -> str:
    return " ~ ".join(sorted([first, second]))


def within(part: Cell, whole: Cell) -> bool:
    return part.items() <= whole.items()
