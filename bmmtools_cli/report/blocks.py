"""A table as people read it: chosen columns, rounded, as text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

_ONE_DECIMAL = ("elpd", "looic")
_TWO_DECIMALS = (
    *["coverage", "power", "detected", "wrong_sign", "rejection_rate", "false_positive_rate"],
    *["sign_recovery", "precision_met", "attenuation", "contraction", "implausible"],
)
_THREE_DECIMALS = ("r", "ccc", "rank_r", "retest_r", "reliability", "rhat", "max_rhat")


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]
    numeric: bool


@dataclass(frozen=True)
class Block:
    """The first `n_keys` columns say what a row is about."""

    title: str
    columns: list[Column]
    n_keys: int


def make_block(
    title: str, frame: pl.DataFrame, keys: Sequence[str], values: Sequence[str]
) -> Block:
    """A value written "bias±" shows its Monte Carlo error. Empty value columns are left out."""
    columns = [
        Column(key, [exact(value) for value in frame[key]], frame[key].dtype.is_numeric())
        for key in keys
    ]
    for value in values:
        name = value.removesuffix("±")
        if name in frame.columns and frame[name].count():
            errors = frame[f"{name}_mcse"] if name != value else [None] * frame.height
            cells = [rounded(name, *pair) for pair in zip(frame[name], errors, strict=True)]
            columns.append(Column(name, cells, frame[name].dtype.is_numeric()))
    return Block(title, columns, len(keys))


def exact(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "-"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def rounded(name: str, value: Any, error: float | None = None) -> str:
    """Three significant digits, or fewer where the error in parentheses does not support them."""
    if not isinstance(value, float) or not math.isfinite(value):
        return exact(value)
    if error is not None and not math.isfinite(error):
        error = None
    if name == "post_prob":  # a few thousand draws cannot show certainty
        return ">0.999" if value > 0.999 else f"{value:.3f}"
    if _is_one_of(name, _ONE_DECIMAL):
        style = "z.1f"
    elif _is_one_of(name, _TWO_DECIMALS):
        style = "z.2f"
    elif _is_one_of(name, _THREE_DECIMALS):
        style = "z.3f"
    elif abs(value) >= 1e7 or 0 < max(abs(value), error or 0) < 1e-5:
        style = ".2e"
    else:
        style = f"z.{min(_decimals(value, 3), _decimals(error, 2) if error else 7)}f"
    return f"{value:{style}}" + ("" if error is None else f" ({error:{style}})")


def _is_one_of(name: str, families: Sequence[str]) -> bool:
    return any(name == family or name.startswith(f"{family}_") for family in families)


def _decimals(value: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(abs(value))), 0) if value else digits
