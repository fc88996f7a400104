"""Processing trees as .eqn files write them: their lines, restrictions and branches.

Mistakes raise ValueError, which the model's validator passes on with the place in the plan.
"""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bmmtools_cli.errors import suggest
from bmmtools_cli.models.expressions import Call, Expression, evaluate, names_in, parse, substitute

MAX_BYTES = 200_000
MAX_BRANCHES = 1000
MAX_PARAMETERS = 50
MAX_POWER = 50

_LABEL = re.compile(r"\w[\w.+-]{0,59}")
_FIELDS = re.compile(r"([^\s;,]+)[\s;,]+([^\s;,]+)[\s;,]+(.+)")


@dataclass(frozen=True)
class Branch:
    """A constant times parameters; a name that starts with - stands for 1 minus the parameter."""

    factor: float
    terms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trees:
    """A *cell* is a category of a tree; `probabilities` and `branches` hold one entry for each."""

    cells: tuple[tuple[str, str], ...]
    parameters: tuple[str, ...]
    probabilities: tuple[tuple[Expression, ...], ...]
    branches: tuple[tuple[Branch, ...], ...]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(tree for tree, _ in self.cells))

    @property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(category for _, category in self.cells))

    @property
    def tree_of_cell(self) -> np.ndarray:
        return np.array(list(map(self.names.index, (tree for tree, _ in self.cells))))

    @property
    def category_of_cell(self) -> np.ndarray:
        return np.array(list(map(self.categories.index, (category for _, category in self.cells))))

    def evaluate(self, values: dict[str, np.ndarray]) -> np.ndarray:
        """Each cell's probability, from its expressions as they were written."""
        zero = np.zeros(len(values[self.parameters[0]]))
        return np.column_stack(
            [sum((evaluate(x, values) for x in lines), zero) for lines in self.probabilities]
        )


def read_eqn_file(path: Path) -> tuple[str, ...]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES // 1000} kB, the limit for a model.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as plain text in UTF-8.") from None
    return branch_lines(text.splitlines(), f"{path}, line")


def branch_lines(lines: Sequence[str], place: str = "line") -> tuple[str, ...]:
    """The lines that hold branches, each checked and in one spelling."""
    texts = (unicodedata.normalize("NFC", line).partition("#")[0] for line in lines)
    filled = {n: x for n, text in enumerate(texts, start=1) if (x := text.strip().rstrip(";, \t"))}
    if not filled:
        raise ValueError("the model has no branch. Write one a line: tree, category, expression.")
    first, *rest = filled
    if len(rest) > MAX_BRANCHES:
        raise ValueError(f"a model may have at most {MAX_BRANCHES} branches.")
    if re.fullmatch(r"[0-9]{1,9}", filled[first]) and int(filled[first]) != len(rest):
        raise ValueError(
            f"{place} {first} announces {filled[first]} branches, but {len(rest)} follow. "
            "If none is lost, correct or delete that line."
        )
    # Other programs discard the first line, so it may hold a title: that starts no tree.
    tree, *others = (re.split(r"[\s;,]", text)[0] for text in filled.values())
    if rest and (tree not in others or filled[first] == tree):
        del filled[first]
    return tuple(_branch_line(text, f"{place} {number}") for number, text in filled.items())


def _branch_line(text: str, place: str) -> str:
    fields = _FIELDS.fullmatch(text)
    if not fields or not all(map(_LABEL.fullmatch, fields.groups()[:2])):
        raise ValueError(
            f"{place}: expected a tree, a category and an expression, such as 'old hit (1-D)*g', "
            f"but found {text[:60]!r}. Labels take letters, digits and _ . + -"
        )
    try:
        _expand(parse(fields[3]))
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    return f"{fields[1]} {fields[2]} {''.join(fields[3].split())}"


def _expand(tree: Expression) -> list[Branch]:
    """The expression as a sum of branches, without those that have a factor of 0."""
    if not names_in(tree):
        value = float(evaluate(tree, {}))
        if not 0 <= value < np.inf:
            raise ValueError(f"a branch has the factor {value:g}, which must be 0 or more.")
        return [Branch(value)] if value else []
    match tree:
        case str():
            return [Branch(1, (tree,))]
        case Call("-", (1.0, str(name))):
            return [Branch(1, (f"-{name}",))]
        case Call("+", (left, right)):
            return _expand(left) + _expand(right)
        case Call("*", (left, right)):
            return _multiply(_expand(left), _expand(right))
        case Call("/", (left, right)) if not names_in(right):
            return _multiply(_expand(left), _expand(Call("/", (1.0, right))))
        case Call("^", (base, float(power))) if power in range(MAX_POWER + 1):
            product, factors = [Branch(1)], _expand(base)
            for _ in range(int(power)):
                product = _multiply(product, factors)
            return product
    raise ValueError(
        "a branch must be a product of numbers, parameters and complements such as (1-g), "
        f"with whole powers up to {MAX_POWER}. Write other terms as several branches."
    )


def _multiply(left: list[Branch], right: list[Branch]) -> list[Branch]:
    if len(left) * len(right) > MAX_BRANCHES:
        raise ValueError(f"multiplied out, a model may have at most {MAX_BRANCHES} branches.")
    longest = (max((len(branch.terms) for branch in side), default=0) for side in (left, right))
    if sum(longest) > 4 * MAX_POWER:
        raise ValueError(f"multiplied out, a branch may have at most {4 * MAX_POWER} factors.")
    return [Branch(a.factor * b.factor, a.terms + b.terms) for a in left for b in right]


def _replacements(restrictions: Sequence[str], known: list[str]) -> dict[str, Expression]:
    """What each restricted parameter stands for: the last term of its equation."""
    found: dict[str, Expression] = {}
    for restriction in restrictions:
        *names, target = map(parse, restriction.split("="))
        if not isinstance(target, str) and not names_in(target):
            target = float(evaluate(target, {}))
        if not names or isinstance(target, Call) or not all(isinstance(x, str) for x in names):
            raise ValueError(
                f"write a restriction as Dn = Do or g = 0.5, not {restriction[:60]!r}."
            )
        if isinstance(target, float) and not 0 <= target <= 1:
            raise ValueError(f"'{restriction}' must fix a probability, from 0 to 1.")
        for name in map(str, names):
            if name not in known:
                raise ValueError(f"the trees have no parameter '{name}'. {suggest(name, known)}")
            if name in found:
                raise ValueError(f"'{name}' is restricted twice. Join the two: a = b = 0.5.")
            found[name] = target
        # A new name may stand for several parameters; for a single one it would be a slip.
        if isinstance(target, str) and target not in known and len(names) == 1:
            raise ValueError(f"the trees have no parameter '{target}'. {suggest(target, known)}")
    for _ in found:
        found = {name: substitute(target, found) for name, target in found.items()}
    if circular := [name for name, target in found.items() if target in found]:
        raise ValueError(f"the restrictions of {', '.join(circular)} form a circle. Remove one.")
    return found


@lru_cache(maxsize=32)
def build_trees(lines: tuple[str, ...], restrictions: tuple[str, ...]) -> Trees:
    """`lines` come from `branch_lines`."""
    written = [(tree, category, parse(text)) for tree, category, text in map(str.split, lines)]
    known = names_in(*(expression for *_, expression in written))
    replacements = _replacements(restrictions, known)
    cells: dict[tuple[str, str], list[Expression]] = {}
    branches: dict[tuple[str, str], list[Branch]] = {}
    for tree, category, expression in written:
        cells.setdefault((tree, category), []).append(substitute(expression, replacements))
        branches.setdefault((tree, category), []).extend(_expand(cells[tree, category][-1]))
        if sum(map(len, branches.values())) > MAX_BRANCHES:
            raise ValueError(f"multiplied out, a model may have at most {MAX_BRANCHES} branches.")
    parameters = names_in(*(substitute(name, replacements) for name in known))
    if not 0 < len(parameters) <= MAX_PARAMETERS:
        raise ValueError(f"the trees need 1 to {MAX_PARAMETERS} parameters, not {len(parameters)}.")
    trees = Trees(
        tuple(cells),
        tuple(parameters),
        tuple(map(tuple, cells.values())),
        tuple(map(tuple, branches.values())),
    )
    _check_sums(trees)
    return trees


def _check_sums(trees: Trees) -> None:
    rng = np.random.default_rng(0)
    probabilities = trees.evaluate({name: rng.uniform(0.1, 0.9, 8) for name in trees.parameters})
    for index, name in enumerate(trees.names):
        total = probabilities[:, trees.tree_of_cell == index].sum(axis=1)
        worst = total[np.argmax(np.abs(total - 1))]
        if not abs(worst - 1) < 1e-9:
            raise ValueError(
                f"the branches of the tree '{name}' do not sum to 1 (at some parameter values, to "
                f"{worst:.10g}). Look for a missing or mistyped branch, and write 1/3 for 0.333."
            )
