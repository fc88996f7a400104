"""A first plan for a model: it runs as it stands, and its comments show what can be added."""

from collections.abc import Mapping
from typing import Any

from bmmtools_cli.models.base import Model, Parameter
from bmmtools_cli.report.catalogue import as_yaml, typical_value

_COMMENT_COLUMN = 40


def _line(text: str, comment: str) -> str:
    return f"{text:<{_COMMENT_COLUMN}}  # {comment}"


def _truth_line(parameter: Parameter) -> str:
    mean = "link_value" if parameter.link == "softmax" else "value"
    entry = {mean: typical_value(parameter)}
    if parameter.kind == "varying":
        entry["sd"] = parameter.typical_sd
    return _line(f"  {as_yaml(parameter.name)}: {as_yaml(entry)}", parameter.meaning)


def _grid(model: Model) -> list[str]:
    own = model.default_n_trials()
    return [
        _line("grid:", "every combination is a design"),
        "  n_subjects: [20, 40]",
        _line(f"  n_trials: [{own}]", "per subject and condition: the model's own design")
        if own
        else _line("  n_trials: [50, 100]", "per subject and condition"),
        _line("replications: 10", "data sets per design; take 100 or more for a paper"),
    ]


def _optional_sections(model: Model, example: Parameter) -> list[str]:
    name = as_yaml(example.name)
    lines = [
        _line("targets:", "the question that smallest-design answers"),
        _line(f"  - {{term: {name}, r_low: 0.8}}", "true and estimated subject values correlate"),
        _line("priors:", "each line replaces one default"),
        f"  {name}: {example.priors.main}",
        f"  {as_yaml(f'sd.{example.name}')}: {example.priors.sd}",
        _line("data:", "fit real data too; the path is relative to this plan"),
        "  file: data.csv",
        _line("  columns:", f"ours: the file's; see `bmmtools models {model.name}`"),
        _line("    id: id", "the subject"),
    ]
    for column in model.columns():
        if not column.optional:
            theirs = [f"{column.name}{i}" for i in (1, 2, 3)] if column.wide else column.name
            lines.append(f"    {as_yaml(column.name)}: {as_yaml(theirs)}")
    return [f"# {line}" for line in lines]


def starter_plan(model: Model, options: Mapping[str, Any], name: str = "") -> str:
    """`name` is the path of a user's model."""
    free = [parameter for parameter in model.parameters() if parameter.kind != "fixed"]
    example = next((parameter for parameter in free if parameter.kind == "varying"), free[0])
    name = name or model.name
    choice = {"name": name, **options} if options else name
    lines = [
        f"# {model.title}",
        "# Save this as study.yaml, then: bmmtools run study.yaml",
        "seed: 1",
        _line(f"model: {as_yaml(choice)}", f"`bmmtools models {name}` lists its options"),
        "",
        "# Typical values: replace them. value: natural scale. sd: between subjects, link scale.",
        "truth:",
        *map(_truth_line, free),
        "",
        *_grid(model),
        "",
        *_optional_sections(model, example),
    ]
    return "\n".join(lines) + "\n"
