"""Sentences that say what a plan simulates and fits."""

from collections.abc import Sequence

import numpy as np

from bmmtools_cli.design.experiment import Experiment
from bmmtools_cli.design.fit_spec import FitSpec
from bmmtools_cli.design.tasks import stem_of
from bmmtools_cli.design.truth import Source, Variable
from bmmtools_cli.models.base import Model
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.priors import Prior


def model_label(model: Model) -> str:
    options = {
        key: value if isinstance(value, str | int | float) and len(str(value)) < 30 else "..."
        for key, value in model.model_dump(mode="json", exclude_defaults=True).items()
    }
    shown = ", ".join(f"{key} {value}" for key, value in options.items())
    return f"{model.name} ({shown})" if shown else model.name


def describe_experiments(experiments: Sequence[Experiment]) -> list[str]:
    """What is the same in all designs is spelled out; the grid's axes show the rest."""
    models = dict.fromkeys(_models(experiment) for experiment in experiments)
    parts = [_truths(experiment) for experiment in experiments]
    truth = [
        f"{name} {text}" if all(other.get(name) == text for other in parts) else f"{name} by design"
        for name, text in parts[0].items()
    ]
    notes = dict.fromkeys(note for each in experiments for note in describe_fit(each.fit))
    shown = "; ".join(truth[:12]) + ("; ..." if len(truth) > 12 else "")
    return [*list(models)[:4], f"Truth (SDs on the link scale): {shown}.", *notes]


def _models(experiment: Experiment) -> str:
    parts = []
    for task in experiment.tasks:
        text = model_label(task.model)
        if task.fitted != task.model:
            text = f"simulated from {text}, fitted with {model_label(task.fitted)}"
        parts.append(f"{task.name}: {text}" if task.name else text)
    how = ", fitted jointly" if experiment.fit.options.joint else ""
    if len(parts) > 1 and not how:
        how = ", fitted separately"
    return f"Model: {'; '.join(parts)}{how}."


def _truths(experiment: Experiment) -> dict[str, str]:
    roles = experiment.fit.roles
    return {
        variable.name: _variable(variable)
        for variable in experiment.truth.variables
        if variable.parameter.kind != "fixed"
        or any(source.path for source in variable.means + variable.sds)
        or (variable.stem in roles and roles[variable.stem].kind != "fixed")
    }


def _variable(variable: Variable) -> str:
    means = dict.fromkeys(_mean(source, variable) for source in variable.means)
    sds = dict.fromkeys(show_amount(source) for source in variable.sds)
    return f"{' / '.join(means)}, SD {' / '.join(sds)}"


def _mean(source: Source, variable: Variable) -> str:
    link = variable.parameter.link
    if source.probability:
        return f"as {variable.parameter.probability} {show_amount(source)}"
    if source.link == link or link in ("identity", "softmax"):
        return show_amount(source)
    if isinstance(source.amount, float):
        return f"{LINKS[link].inverse(source.amount):.3g}"
    return f"{show_amount(source)} on the link scale"


def show_amount(source: Source) -> str:
    if isinstance(source.amount, np.ndarray):
        return "from the pilot's draws"
    return f"from {source.amount}" if isinstance(source.amount, Prior) else f"{source.amount:.3g}"


def describe_fit(spec: FitSpec) -> list[str]:
    """Parameters that are not estimated as the model has it by default, and its cautions."""
    sentences = []
    for task, model in spec.models.items():
        by = {}
        for parameter in model.parameters():
            stem = stem_of(task, parameter.name)
            role = spec.roles[stem]
            if role.kind != "fixed":
                by[parameter.name] = role.by
            elif parameter.kind != "fixed" or role.value != parameter.typical:
                value = LINKS[parameter.link].inverse(role.value)
                sentences.append(f"The fit holds {stem} at {value:.3g}.")
            if role.kind == "shared" and parameter.kind == "varying":
                sentences.append(f"The fit gives all subjects the same {stem}.")
        sentences += model.cautions(by)
    return sentences
