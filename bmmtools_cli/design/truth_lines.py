"""From the lines of `truth` to a value for every parameter in every condition."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bmmtools_cli.design.factors import (
    Cell,
    Factors,
    between_factors,
    crossing,
    parse_cell,
    split_term,
    term_name,
    within,
)
from bmmtools_cli.design.tasks import Task, find_stem
from bmmtools_cli.design.truth import Source, Variable
from bmmtools_cli.errors import InputError, PlanError, PlanPath, at_place
from bmmtools_cli.models.base import Parameter
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.plan.truth import TruthLine

MAX_VARIABLES = 100


@dataclass(frozen=True)
class Line:
    """One field (mean, sd or within_r) of a line. The highest rank that applies wins."""

    stem: str
    cell: Cell
    field: str
    source: Source
    from_pilot: bool = False

    @property
    def rank(self) -> tuple[int, ...]:
        return not self.from_pilot, len(self.cell)


def winner(candidates: Iterable[tuple[tuple[int, ...], Source]], what: str) -> Source | None:
    ranked = sorted(candidates, key=lambda candidate: candidate[0], reverse=True)
    for rank, source in ranked[1:]:
        if rank == ranked[0][0] and source is not ranked[0][1]:
            raise PlanError(
                source.path,
                f"This line and '{ranked[0][1].path[1]}' both set {what}, and neither is more "
                f"specific. Add a line for {what} itself, or remove one.",
            )
    return ranked[0][1] if ranked else None


def parse_lines(
    truth: Mapping[str, TruthLine | str], tasks: Sequence[Task], factors: Factors
) -> list[Line]:
    owners = {stem: (task, each) for task in tasks for stem, each in task.parameters().items()}
    aliases = {
        task.stem(each.probability): stem
        for stem, (task, each) in owners.items()
        if each.probability
    }
    lines = []
    for key, line in truth.items():
        if key in ("from", "use"):
            continue
        path = ("truth", key)
        with at_place(path):
            written, levels = split_term(key)
            stem = aliases.get(find_stem(written, [*owners, *aliases]), written)
            if isinstance(line, str):
                raise InputError(f"expected a mapping such as {{value: 8, sd: 0.3}}, not '{line}'.")
            task, parameter = owners[stem]
            cell = {} if levels is None else parse_cell(factors, levels)
            for name in cell.keys() - {*task.within, *between_factors(factors)}:
                raise InputError(f"{name} is not among the conditions of {task.name}.")
        sources = _sources(line, parameter, path, as_probability=written in aliases)
        if "within_r" in sources and cell:
            raise PlanError(
                (*path, "within_r"),
                f"Put within_r on the line of {stem}; single pairs go under `correlations`.",
            )
        lines += [Line(stem, cell, field, source) for field, source in sources.items()]
    return lines


def _sources(
    line: TruthLine, parameter: Parameter, path: PlanPath, as_probability: bool
) -> dict[str, Source]:
    sources = {}
    if line.link_value is not None:
        sources["mean"] = Source(line.link_value, (*path, "link_value"))
    for name, amount in (line.probability or {}).items():
        if name != parameter.probability:
            remedy = f"Write {parameter.probability}." if parameter.probability else "Write value."
            raise PlanError((*path, name), f"{name} does not set {parameter.name}. {remedy}")
        sources["mean"] = Source(amount, (*path, name), probability=True)
    if line.value is not None and as_probability:
        sources["mean"] = Source(line.value, (*path, "value"), probability=True)
    elif line.value is not None:
        sources["mean"] = _natural(Source(line.value, (*path, "value"), parameter.link), parameter)
    if "mean" in sources and sources["mean"].probability:
        ends = sources["mean"].ends()
        require(sources["mean"], (ends > 0) & (ends < 1), "A probability lies between 0 and 1")
    if line.sd is not None:
        sources["sd"] = Source(line.sd, (*path, "sd"))
        require(sources["sd"], sources["sd"].ends() >= 0, "An SD is 0 or more")
    if line.within_r is not None:
        sources["within_r"] = Source(line.within_r, (*path, "within_r"))
        ends = np.abs(sources["within_r"].ends())
        require(sources["within_r"], ends <= 1, "A correlation lies between -1 and 1")
    return sources


def _natural(source: Source, parameter: Parameter) -> Source:
    if parameter.link == "softmax":
        other = f", or the probability {parameter.probability}" if parameter.probability else ""
        raise PlanError(
            source.path,
            f"{parameter.name} is a softmax term without a natural scale. Give link_value{other} "
            f"(as a grid axis: link_value.{parameter.name}).",
        )
    link = LINKS[parameter.link]
    with np.errstate(all="ignore"):
        finite = np.isfinite(link.link(source.ends()))
    require(source, finite, f"{parameter.name} must be {link.domain}")
    return source


def require(source: Source, holds: np.ndarray, rule: str) -> None:
    if not holds.all():
        found = f"is {source.amount:g}" if source.constant else "can be drawn outside that"
        raise PlanError(source.path, f"{rule}, but this {found}.")


def mentioned_factors(
    lines: Sequence[Line], tasks: Sequence[Task], factors: Factors
) -> dict[str, tuple[str, ...]]:
    mentioned = {}
    for task in tasks:
        parameters = task.parameters()
        for stem in parameters:
            related = [stem]
            if any(line.stem == stem and line.source.probability for line in lines):
                # A probability's link value moves with those of its siblings.
                related = [each for each in parameters if parameters[each].probability]
            named = {name for line in lines if line.stem in related for name in line.cell}
            mentioned[stem] = tuple(name for name in factors if name in named)
    return mentioned


def resolve_variables(
    lines: Sequence[Line],
    tasks: Sequence[Task],
    factors: Factors,
    mentioned: Mapping[str, tuple[str, ...]],
) -> tuple[Variable, ...]:
    groups = crossing(factors, between_factors(factors))
    variables: list[Variable] = []
    for task in tasks:
        for stem, parameter in task.parameters().items():
            typical_sd = parameter.typical_sd if parameter.kind == "varying" else 0
            defaults = {"mean": Source(float(parameter.typical)), "sd": Source(float(typical_sd))}
            own = [line for line in lines if line.stem == stem]
            for cell in crossing(
                factors, [name for name in mentioned[stem] if name in task.within]
            ):
                means, sds = (
                    tuple(_choose(own, field, cell | group, factors) or default for group in groups)
                    for field, default in defaults.items()
                )
                name = term_name(stem, factors, cell)
                variables.append(Variable(name, stem, task.name, parameter, cell, means, sds))
                if len(variables) > MAX_VARIABLES:
                    message = f"This gives a person over {MAX_VARIABLES} values, the limit."
                    raise PlanError(("truth",), message)
    return tuple(variables)


def _choose(lines: Sequence[Line], field: str, cell: Cell, factors: Factors) -> Source | None:
    if not lines:
        return None
    applying = [line for line in lines if line.field == field and within(line.cell, cell)]
    named = {name: cell[name] for name in factors if any(name in line.cell for line in applying)}
    what = term_name(lines[0].stem, factors, named)
    return winner(((line.rank, line.source) for line in applying), what)
