"""A first plan for a model: it runs as it stands, and its comments show what can be added."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bmmtools_cli.models.base import Model, Parameter
from bmmtools_cli.plan.validation import CLOSED_FORM, Validation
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


def _opening(model: Model, options: Mapping[str, Any], name: str, usage: str) -> list[str]:
    name = name or model.name
    choice = {"name": name, **options} if options else name
    return [
        f"# {model.title}",
        f"# Save this as {usage}",
        "seed: 1",
        _line(f"model: {as_yaml(choice)}", f"`bmmtools models {name}` lists its options"),
        "",
        "# Typical values: replace them. value: natural scale. sd: between subjects, link scale.",
        "truth:",
        *map(_truth_line, _free(model)),
        "",
    ]


def _free(model: Model) -> list[Parameter]:
    return [parameter for parameter in model.parameters() if parameter.kind != "fixed"]


def starter_plan(model: Model, options: Mapping[str, Any], name: str = "") -> str:
    """`name` is the path of a user's model."""
    free = _free(model)
    example = next((parameter for parameter in free if parameter.kind == "varying"), free[0])
    lines = [
        *_opening(model, options, name, "study.yaml, then: bmmtools run study.yaml"),
        *_grid(model),
        "",
        *_optional_sections(model, example),
    ]
    return "\n".join(lines) + "\n"


def full_plan(model: Model, options: Mapping[str, Any], name: str = "") -> str:
    """A validation. The false-alarm rates of its tests add up to 3.5%."""
    usage = "full.yaml, then: bmmtools run full.yaml && bmmtools report runs/full --check"
    lines = [
        *_opening(model, options, name, usage),
        *_validation(model),
        "",
        *_checks(model),
        "",
        *_recovery(model),
    ]
    return "\n".join(lines) + "\n"


def _validation(model: Model) -> list[str]:
    defaults = Validation()
    limits = {
        "alpha": "false alarms of the coverage test, and of the bias test",
        "min_converged": "share of the grid's fits",
        "min_coverage": "of 95% intervals, beyond chance",
        "min_subject_coverage": "the same for subjects' values",
        "max_bias": "in posterior SDs, beyond chance",
        "min_contraction": "share of the prior variance that the data remove",
        "min_narrowing": "of intervals with subjects; 1 is as 1/sqrt(n)",
        "require_targets": "true: no pass unless a design meets the targets",
    }
    return [
        "validation:",
        _line('  owner: ""', "who answers for the model"),
        '  version: "1"',
        _line("  reasons:", "why each prior was chosen; the card shows them"),
        *(_line(f'    {as_yaml(each.name)}: ""', each.priors.main) for each in _free(model)),
        *(_line(f"  {key}: {as_yaml(getattr(defaults, key))}", x) for key, x in limits.items()),
    ]


def _checks(model: Model) -> list[str]:
    has_statistics, has_formula = _abilities(model)
    predictions = [
        _line("posterior_check:", "does a fit reproduce its own data?"),
        "  n_subjects: 20",
        "  alpha: 0.005",
    ]
    cross_check = [
        _line("cross_check:", "does a fit agree with an independent estimate?"),
        f"  against: {CLOSED_FORM if has_formula else 'plain'}",
        f"  n_subjects: {30 if has_formula else 10}",
        *["  n_trials: 500"] * (has_formula and not model.default_n_trials()),
    ]
    return [
        _line("prior_check:", "do the priors expect data that an experiment could give?"),
        "  draws: 500",
        _line("  sets: {plan: {}, calibration: calibration}", "the second decides"),
        *predictions * has_statistics,
        *cross_check,
        _line("sbc:", "do simulator, likelihood and sampler agree?"),
        _line("  simulations: 100", "take 500 or more for a paper"),
        "  alpha: 0.01",
        "  max_failed_fits: 0.1",
    ]


def _abilities(model: Model) -> tuple[bool, bool]:
    """Whether one typical subject's data have statistics, and closed-form estimates."""
    rows = model.trials(model.default_n_trials() or 50, {})
    unit = np.zeros(len(next(iter(rows.values()))), int)
    eta = {each.name: np.full(len(unit), float(each.typical)) for each in model.parameters()}
    rows |= model.simulate(np.random.default_rng(0), eta, rows, unit)
    return bool(model.statistics(rows)), bool(model.closed_form(rows))


def _recovery(model: Model) -> list[str]:
    own = model.default_n_trials()
    trials = [own, 3 * own] if own else [30, 100, 300]
    varying = any(each.kind == "varying" for each in model.parameters())
    return [
        _line("grid:", "can it be identified, and with how much data?"),
        "  n_subjects: [20, 50]",
        _line(f"  n_trials: {as_yaml(trials)}", "per subject and condition"),
        _line("replications: 10", "take 100 or more for a paper"),
        *["targets:", _line("  - {r_low: 0.8}", "true and estimated subject values correlate")]
        * varying,
    ]
