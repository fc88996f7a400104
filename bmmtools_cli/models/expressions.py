"""Arithmetic that users write, parsed into a tree of data. No text is ever executed.

Mistakes raise ValueError, which a model's validator passes on with the place in the plan.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

MAX_CHARACTERS = 2000
MAX_TOKENS = 300
MAX_DEPTH = 20

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "inv_logit": special.expit,
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|{NAME.pattern}|\S")
# What word processors and other languages write for our operators.
_SPELLINGS = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*"}


@dataclass(frozen=True)
class Call:
    operation: str
    arguments: tuple[Expression, ...]


Expression = float | str | Call


@lru_cache(maxsize=4096)
def parse(text: str) -> Expression:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"an expression may have at most {MAX_CHARACTERS} characters.")
    plain = text
    for spelling, operator in _SPELLINGS.items():
        plain = plain.replace(spelling, operator)
    try:
        return _Parser(_TOKEN.findall(plain)).whole()
    except ValueError as error:
        shown = text if len(text) <= 60 else f"{text[:57]}..."
        raise ValueError(f"cannot read the expression {shown!r}: {error}") from None


class _Parser:
    """Recursive descent; `depth` counts enclosing brackets, signs and powers."""

    def __init__(self, tokens: list[str]) -> None:
        if len(tokens) > MAX_TOKENS:
            raise ValueError(f"it may have at most {MAX_TOKENS} names, numbers and signs.")
        self._rest = ["", *reversed(tokens)]

    def whole(self) -> Expression:
        tree = self._sum(0)
        self._close("")
        return tree

    def _take(self, *wanted: str) -> str:
        return self._rest.pop() if self._rest[-1] in wanted else ""

    def _close(self, end: str) -> None:
        found = self._rest.pop()
        if found == end:
            return
        if found in ("", ")"):
            raise ValueError("its brackets do not match.")
        if found == ",":
            raise ValueError("it has a comma. Write decimals with a point.")
        raise ValueError(f"expected one of + - * / ^ before {found!r}.")

    def _sum(self, depth: int) -> Expression:
        tree = self._product(depth)
        while operator := self._take("+", "-"):
            tree = Call(operator, (tree, self._product(depth)))
        return tree

    def _product(self, depth: int) -> Expression:
        tree = self._factor(depth)
        while operator := self._take("*", "/"):
            tree = Call(operator, (tree, self._factor(depth)))
        return tree

    def _factor(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise ValueError(f"it may be nested at most {MAX_DEPTH} deep.")
        if self._take("-"):
            return Call("-", (0.0, self._factor(depth + 1)))
        base = self._atom(depth)
        return Call("^", (base, self._factor(depth + 1))) if self._take("^") else base

    def _atom(self, depth: int) -> Expression:
        token = self._rest.pop()
        if token == "(":
            return self._bracketed(depth)
        if _NUMBER.fullmatch(token):
            if not math.isfinite(float(token)):
                raise ValueError(f"{token[:20]} is too large a number.")
            return float(token)
        if not NAME.fullmatch(token):
            found = repr(token) if token else "the end"
            raise ValueError(f"expected a name, a number or a bracket, but found {found}.")
        if not self._take("("):
            return token
        if token not in FUNCTIONS:
            raise ValueError(
                f"'{token}' is none of the functions {', '.join(FUNCTIONS)}. "
                "For a product, write * before the bracket."
            )
        return Call(token, (self._bracketed(depth),))

    def _bracketed(self, depth: int) -> Expression:
        tree = self._sum(depth + 1)
        self._close(")")
        return tree


def names_in(*trees: Expression) -> list[str]:
    """In order of first appearance."""
    found: list[str] = []
    for tree in trees:
        if isinstance(tree, str):
            found.append(tree)
        elif isinstance(tree, Call):
            found += names_in(*tree.arguments)
    return list(dict.fromkeys(found))


def substitute(tree: Expression, replacements: Mapping[str, Expression]) -> Expression:
    if isinstance(tree, Call):
        return Call(tree.operation, tuple(substitute(x, replacements) for x in tree.arguments))
    return replacements.get(tree, tree) if isinstance(tree, str) else tree


def evaluate(tree: Expression, values: Mapping[str, Any]) -> Any:
    """Element by element; NaN or infinite where the arithmetic is undefined."""
    if not isinstance(tree, Call):
        return values[tree] if isinstance(tree, str) else tree
    arguments = [evaluate(argument, values) for argument in tree.arguments]
    with np.errstate(all="ignore"):
        return (_OPERATORS.get(tree.operation) or FUNCTIONS[tree.operation])(*arguments)
