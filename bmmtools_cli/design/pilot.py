"""A fitted pilot as the truth."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
lazy import polars as pl

from bmmtools_cli.design.factors import Cell, Factors, level_value, parse_cell, split_term
from bmmtools_cli.design.tasks import Task
from bmmtools_cli.design.truth import Source, Variable
from bmmtools_cli.design.truth_lines import Line
from bmmtools_cli.errors import InputError, PlanError, at_place
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.run_folder import open_run

_PATH = ("truth", "from")
_DRAWS_KEPT = 1000


def read_pilot(
    plan: Plan, base_dir: Path, tasks: Sequence[Task], factors: Factors
) -> tuple[list[Line], dict[str, Source]]:
    """Its means and SDs as lines, and its correlations by pair. Levels not planned are left out."""
    folder, use = plan.truth.get("from"), plan.truth.get("use", "median")
    if use not in ("median", "draws") or (folder is None and "use" in plan.truth):
        raise PlanError(("truth", "use"), "`use` is median or draws, and goes with `from`.")
    if folder is None:
        return [], {}
    with at_place(_PATH):
        if not isinstance(folder, str):
            raise InputError("Give the folder of a run that fitted data, such as runs/pilot.")
        # `run` writes under the working directory, which need not be the plan's.
        terms = _terms(base_dir / folder if (base_dir / folder).exists() else Path(folder))
        parameters = {stem: each for task in tasks for stem, each in task.parameters().items()}
        lines, correlations = [], {}
        for name, level, link, draws in terms:
            source = Source(float(np.median(draws)) if use == "median" else draws, _PATH)
            stem = split_term(name.split(" ~ ")[0])[0]
            if stem in plan.covariates or name.split(" ~ ")[-1] in plan.covariates:
                correlations[name] = source
            elif level == "cor":
                sides = name.split(" ~ ")
                known = all(split_term(side)[0] in parameters for side in sides)
                if known and all(_cell(side, factors) is not None for side in sides):
                    correlations[name] = source
            elif stem not in parameters or (level != "sd" and link != parameters[stem].link):
                raise InputError(f"The pilot has {name}, which this model lacks. Use its model.")
            elif (cell := _cell(name, factors)) is not None:
                lines.append(Line(stem, cell, "sd" if level == "sd" else "mean", source, True))
        _check_used(terms, lines)
    return lines, correlations


Term = tuple[str, str, str, np.ndarray]


def _terms(path: Path) -> list[Term]:
    run = open_run(path)
    cells = [cell for cell in run.cells if cell["stage"] == "data"]
    if not cells or run.state("data", cells[0]["key"]).status != "done":
        raise InputError(f"{path} holds no finished fit of data. Run a plan with `data` first.")
    if run.manifest["plan"]["fit"]["coding"] != "cell":
        raise InputError(f"{path} was fitted with contrasts. Fit the pilot with coding: cell.")
    rows = pl.read_parquet(run.cell_path("data", cells[0]["key"]), glob=False).filter(
        pl.col("level").is_in(["population", "sd", "cor"]),
        pl.col("estimator").is_in(["bayes", "model"]),
        pl.col("fit") == pl.col("fit").first(),
    )
    if not rows["converged"].all():
        raise InputError(f"The fit in {path} did not converge, so it is no basis for a plan.")
    draws = np.array(rows["draws"].to_list())
    draws = draws[:, :: max(1, draws.shape[1] // _DRAWS_KEPT)]
    return list(zip(rows["term"], rows["level"], rows["link"], draws, strict=True))


def _cell(term: str, factors: Factors) -> Cell | None:
    _, levels = split_term(term)
    with suppress(InputError):
        return {} if levels is None else parse_cell(factors, levels)
    return None


def _check_used(terms: list[Term], lines: list[Line]) -> None:
    for name, level, _, _ in terms:
        if level == "population" and all(line.stem != split_term(name)[0] for line in lines):
            raise InputError(f"The pilot has {name}. List its factors' levels under `conditions`.")


def check_covered(
    variables: Sequence[Variable], lines: Sequence[Line], tasks: Sequence[Task]
) -> None:
    """A level that the pilot lacks must not fall back on the model's typical value."""
    models = {task.name: task.model for task in tasks}
    from_pilot = {(line.stem, line.field) for line in lines if line.from_pilot}
    for variable in variables:
        condition = {name: level_value(level) for name, level in variable.cell.items()}
        if variable.parameter.name in models[variable.task].pinned(condition):
            continue
        for field, sources in ("mean", variable.means), ("sd", variable.sds):
            if (variable.stem, field) in from_pilot and not all(each.path for each in sources):
                raise PlanError(
                    _PATH,
                    f"The pilot has no {field} for {variable.name} in some planned condition or "
                    "group. Give it a line of its own, with value and sd.",
                )
