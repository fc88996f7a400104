"""The catalogue of models, for the terminal and for docs/models.md, from their own descriptions."""

import inspect
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import StringIO
from typing import Any, Literal, get_args, get_origin

import rich.console
import rich.table
import rich.text

from bmmtools_cli.models.base import Column, Model, Parameter
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.registry import model_class, model_names
from bmmtools_cli.plan.yaml_reader import load_yaml
from bmmtools_cli.report import blocks, text_tables

_LEGEND = (
    "A typical value is on the natural scale, and its SD, between subjects, on the link scale; a "
    "plan without `truth` simulates from them. A shared parameter has one value for all subjects, "
    "and a fixed one is estimated only if the plan frees it. Priors are on the link scale, unless "
    "their family is bounded: the mean's applies to an intercept or a cell mean, the effect's to "
    "any other coefficient. Calibration simulates from narrower priors."
)


@dataclass(frozen=True)
class _Table:
    title: str
    rows: list[dict[str, str]]


def typical_value(parameter: Parameter) -> float:
    return float(f"{LINKS[parameter.link].inverse(parameter.typical):z.3g}")


def as_yaml(value: Any) -> str:
    """On one line, with quotes only where they are needed."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_yaml(k)}: {as_yaml(x)}" for k, x in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    is_word = isinstance(value, str) and re.fullmatch(r"\d*[A-Za-z_][\w./-]+|[A-Za-z]", value)
    if is_word and load_yaml(value)[0] == value:
        return value
    return json.dumps(value, default=str)


def _option_rows(kind: type[Model]) -> list[dict[str, str]]:
    defaults, rows = kind().model_dump(mode="json"), []
    for name, field in kind.model_fields.items():
        meaning = " ".join((field.description or "").split())
        if get_origin(field.annotation) is Literal:
            meaning = f"{', '.join(map(as_yaml, get_args(field.annotation)))}. {meaning}"
        unset = field.get_default(call_default_factory=True) in (None, {}, (), [], "")
        default = "-" if unset else as_yaml(defaults.get(name, field.default))
        rows.append({"option": name, "default": default, "meaning": meaning})
    return rows


def _parameter_row(parameter: Parameter) -> dict[str, str]:
    spread = f"SD {parameter.typical_sd:g}" if parameter.kind == "varying" else parameter.kind
    return {
        "parameter": parameter.name,
        "link": parameter.link,
        "typical": f"{typical_value(parameter):g} ({spread})",
        "meaning": parameter.meaning,
    }


def _prior_row(parameter: Parameter) -> dict[str, str]:
    priors = parameter.priors
    sd = "-" if parameter.kind == "shared" else priors.sd
    return {"parameter": parameter.name, "mean": priors.main, "effect": priors.effect, "SD": sd}


def _column_row(column: Column) -> dict[str, str]:
    traits = [column.role, *["several columns"] * column.wide, *["optional"] * column.optional]
    return {"column": column.name, "kind": ", ".join(traits), "meaning": column.meaning}


def _new_rows(
    versions: dict[str, Model], rows_of: Callable[[Model], list[dict[str, str]]]
) -> list[dict[str, str]]:
    """The first version's rows, then each row that another version adds or changes."""
    seen: list[dict[str, str]] = []
    rows = []
    for label, model in versions.items():
        fresh = [row for row in rows_of(model) if row not in seen]
        seen += fresh
        rows += [row | {"with": label} for row in fresh]
    return rows if any(row["with"] for row in rows) else seen


def _label(options: dict[str, Any]) -> str:
    return ", ".join(
        f"{key}: {as_yaml(value) if len(as_yaml(value)) < 25 else '...'}"
        for key, value in options.items()
    )


def _estimated(model: Model) -> str:
    return ", ".join(p.name for p in model.parameters() if p.kind != "fixed")


def _tables(model: Model, with_variants: bool) -> list[_Table]:
    kind = type(model)
    versions = {"": model}
    if with_variants:
        versions |= {_label(options): kind(**options) for options in kind.variants}
    by_version = [
        {"with": label or "the defaults", "estimates": _estimated(version)}
        for label, version in versions.items()
        if not label or _estimated(version) != _estimated(model)
    ]
    tables = [
        _Table("Options", _option_rows(kind)),
        _Table("Versions", by_version if len(by_version) > 1 else []),
        _Table("Parameters", _new_rows(versions, lambda m: [*map(_parameter_row, m.parameters())])),
        _Table("Priors", _new_rows(versions, lambda m: [*map(_prior_row, m.parameters())])),
        _Table("Data columns", _new_rows(versions, lambda m: [*map(_column_row, m.columns())])),
    ]
    return [table for table in tables if table.rows]


def _overview() -> _Table:
    models = [model_class(name)() for name in model_names()]
    rows = [{"model": m.name, "what it is": m.title, "estimates": _estimated(m)} for m in models]
    return _Table("Models", rows)


def _description(model: Model) -> str:
    return inspect.cleandoc(type(model).__doc__ or "")


def _for_terminal(table: _Table) -> str:
    """Unlike a table of results, this one wraps its cells."""
    grid = rich.table.Table(box=None, padding=(0, 0, 0, 2))
    for heading in table.rows[0]:
        grid.add_column(heading, overflow="fold")
    for row in table.rows:
        grid.add_row(*map(rich.text.Text, row.values()))
    text = StringIO()
    rich.console.Console(file=text, width=text_tables.WIDTH, color_system=None).print(grid)
    return "\n".join([table.title, *map(str.rstrip, text.getvalue().splitlines())])


def _for_markdown(table: _Table) -> str:
    columns = [
        blocks.Column(heading, [row[heading].replace("`", "") for row in table.rows], False)
        for heading in table.rows[0]
    ]
    return text_tables.as_markdown(blocks.Block(table.title, columns, 1))


def _markdown_prose(text: str) -> list[str]:
    """Code stays code, whether indented or in backticks; the signs of formulas stay signs."""

    def escaped(paragraph: str) -> str:
        parts = re.split(r"(`[^`]*`)", paragraph)
        parts[::2] = [re.sub(r"[*<\[\]~$]", r"\\\g<0>", part) for part in parts[::2]]
        return "".join(parts)

    return [each if each.startswith("    ") else escaped(each) for each in text.split("\n\n")]


def _joined(parts: Sequence[str]) -> str:
    return "\n\n".join(parts) + "\n"


def model_list() -> str:
    hint = "`bmmtools models NAME` describes one, and `bmmtools init NAME` writes a plan for it."
    return _joined([_for_terminal(_overview()), hint])


def model_page(model: Model, with_variants: bool) -> str:
    heading = f"{model.name}: {model.title}\n{text_tables.paragraph(model.citation)}"
    tables = map(_for_terminal, _tables(model, with_variants))
    return _joined([heading, _description(model), *tables, text_tables.paragraph(_LEGEND)])


def manual_page() -> str:
    parts = [
        "# Models",
        "<!-- Written by scripts/write_model_docs.py from the model classes: edit those. -->",
        text_tables.paragraph(
            "`bmmtools models NAME` prints a model's section of this page, and `bmmtools init "
            "NAME` a plan for it. Both take options as `OPTION=VALUE`; in a plan they go beside "
            "the name, as in `model: {name: NAME, OPTION: VALUE}`."
        ),
        _for_markdown(_overview()),
        text_tables.paragraph(_LEGEND),
    ]
    for name in model_names():
        model = model_class(name)()
        parts += [f"## {name}", f"{model.title}. {model.citation}."]
        parts += [*_markdown_prose(_description(model)), *map(_for_markdown, _tables(model, True))]
    return _joined(parts)
