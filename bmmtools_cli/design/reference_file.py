"""Estimates that were published, or made by another program, matched with the terms of a fit."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from bmmtools_cli.design.factors import pair_name
from bmmtools_cli.design.terms import Term
from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.tables import Table, read_table

_VALUES = {"estimate": "reference", "ci_low": "ref_low", "ci_high": "ref_high"}
_SCHEMA = {
    **dict.fromkeys(["term", "level", "id"], pl.String),
    **dict.fromkeys(_VALUES.values(), pl.Float64),
}


def read_reference(path: Path, terms: Sequence[Term], scale: str) -> pl.DataFrame:
    """`term`, `level`, `id`, and on the link scale `reference`, `ref_low` and `ref_high`."""
    table = read_table(path)
    names = table.texts("term")
    levels, ids = (
        table.texts(name, allow_missing=True) if table.has(name) else [""] * table.n_rows
        for name in ("level", "id")
    )
    values = np.column_stack([_numbers(table, name) for name in _VALUES])
    known: dict[str, list[Term]] = {}
    for term in terms:
        known.setdefault(term.name, []).append(term)
    found: dict[tuple[str, str, str | None], np.ndarray] = {}
    for row, (name, level, person) in enumerate(zip(names, levels, ids, strict=True)):
        try:
            term = _find(known, name, level, person)
            if (term.name, term.level, term.id) in found:
                raise InputError(f"a second row for '{name}'. Tell them apart with level or id.")
            found[term.name, term.level, term.id] = _on_link_scale(values[row], term, scale)
        except InputError as error:
            raise InputError(f"{table.place(row)}: {error}") from None
    rows = [(*key, *numbers) for key, numbers in found.items()]
    return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None)


def _numbers(table: Table, name: str) -> np.ndarray:
    if name == "estimate" or table.has(name):
        return table.numbers(name, allow_missing=name != "estimate")
    return np.full(table.n_rows, np.nan)


def _find(known: dict[str, list[Term]], name: str, level: str, person: str) -> Term:
    """Without a level, a row with an id is a subject's and any other the term's main value."""
    name = pair_name(*map(str.strip, name.split("~"))) if name.count("~") == 1 else name
    if name not in known:
        raise InputError(f"the fit has no term '{name}'. {suggest(name, known)}")
    levels = list(dict.fromkeys(term.level for term in known[name]))
    level = level or ("subject" if person else levels[0])
    if level not in levels:
        raise InputError(f"'{name}' has no {level} level. {suggest(level, levels)}")
    for term in known[name]:
        if term.level == level and (level != "subject" or term.id == person):
            return term
    raise InputError(f"the data have no subject '{person}' with a value of '{name}'.")


def _on_link_scale(values: np.ndarray, term: Term, scale: str) -> np.ndarray:
    if values[1] > values[2]:
        raise InputError("ci_low is above ci_high. Swap them.")
    link = LINKS[term.link if scale == "natural" else "identity"]
    with np.errstate(all="ignore"):
        linked = link.link(values)
    if not np.isfinite(linked[0]):
        raise InputError(
            f"'{term.name}' is {values[0]:g}, but must be {link.domain}. If the file is on the "
            "link scale, add scale: link."
        )
    # A link may fall, and a bound outside its domain is no bound.
    bounds = np.sort(linked[1:]) if np.isfinite(linked).all() else [np.nan, np.nan]
    return np.array([linked[0], *bounds])
