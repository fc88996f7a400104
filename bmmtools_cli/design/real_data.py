"""A user's file as a data set."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bmmtools_cli.design.columns import read_column, wide_sources
from bmmtools_cli.design.dataset import Dataset, Scores, TaskData
from bmmtools_cli.design.factors import Factor, find_level, level_value
from bmmtools_cli.design.fit_spec import FitSpec, resolve_fit
from bmmtools_cli.design.tasks import resolve_tasks
from bmmtools_cli.errors import InputError, PlanError, at_place, suggest
from bmmtools_cli.models.base import Model, RowError, Rows
from bmmtools_cli.plan.config import MAX_LEVELS, Condition, Covariate, Plan
from bmmtools_cli.plan.data import Data
from bmmtools_cli.tables import Table, read_table


@dataclass(frozen=True)
class RealData:
    dataset: Dataset
    fit: FitSpec
    # For each row of the data set, the file's line.
    lines: np.ndarray
    notes: list[str]


def read_data(plan: Plan, data: Data, base_dir: Path) -> RealData:
    if plan.components:
        raise PlanError(("data",), "A data file is fitted with one `model`, not with components.")
    model = resolve_tasks(plan, base_dir, {})[0].fitted
    with at_place(("data", "file")):
        table = read_table(base_dir / data.file)
    with at_place(("data", "where")):
        renamed = {_source(data, name, table): wanted for name, wanted in data.where.items()}
        table = table.where(renamed)
    if not table.n_rows:
        raise PlanError(("data", "file"), f"{table.name} has no rows.")
    with at_place(("data", "columns")):
        ids, subject = _coded(_texts(table, data, "id"), "id", table, None)
        rows = _model_rows(table, data, model)
    factors, levels = {}, {}
    for name in _factor_names(plan, data, model):
        with at_place(
            ("conditions", name) if name in plan.conditions else ("data", "columns", name)
        ):
            condition = plan.conditions.get(name, Condition())
            factors[name], levels[name] = _factor(table, data, name, condition, subject)
    with at_place(("covariates",)):
        covariates = {
            name: _scores(table, _source(data, name), covariate, subject)
            for name, covariate in plan.covariates.items()
        }
    with at_place(("data",)):
        try:
            notes = model.notes(rows, np.array(ids, object)[subject])
            rows = model.read(rows)
        except RowError as error:
            raise InputError(f"{table.place(error.row)}: {error.message}") from None
    keys = np.column_stack([subject, *levels.values()])
    units, unit = np.unique(keys, axis=0, return_inverse=True)
    order = np.argsort(unit.ravel(), kind="stable")
    task = TaskData(
        {name: values[order] for name, values in rows.items()},
        unit.ravel()[order],
        units[:, 0],
        dict(zip(levels, units[:, 1:].T, strict=True)),
    )
    first = np.unique(subject, return_index=True)[1]
    groups = {name: levels[name][first] for name, factor in factors.items() if factor.between}
    fit = resolve_fit(plan, resolve_tasks(plan, base_dir, factors), factors, None)
    dataset = Dataset(ids, factors, groups, covariates, {"": task})
    return RealData(dataset, fit, table.lines[order], notes)


def _source(data: Data, name: str, own_first: Table | None = None) -> str:
    if own_first and own_first.has(name):
        return name
    sources = data.columns.get(name, (name,))
    if len(sources) != 1:
        raise InputError(f"'{name}' is one column, not a list of {len(sources)}.")
    return sources[0]


def _require(table: Table, data: Data, name: str, meaning: str) -> None:
    if name not in data.columns and not table.has(name):
        raise InputError(
            f"{table.name} has no column '{name}' ({meaning}). Say which it is under `data`, as in "
            f"columns: {{{name}: ...}}. {suggest(name, table.columns)}"
        )


def _texts(table: Table, data: Data, name: str) -> np.ndarray:
    _require(table, data, name, "the subject" if name == "id" else "a factor")
    return table.texts(_source(data, name))


def _model_rows(table: Table, data: Data, model: Model) -> Rows:
    rows = {}
    for column in model.columns():
        name = column.name
        if not (column.wide and wide_sources(table, name)):
            if column.optional and name not in data.columns and not table.has(name):
                continue
            _require(table, data, name, column.meaning)
        rows[name] = read_column(table, column, data.columns.get(name, ()))
    return rows


def _factor_names(plan: Plan, data: Data, model: Model) -> list[str]:
    """Those declared, those that the fit names, and any other name under `columns`."""
    own = [column.name for column in model.columns()]
    named = [name for names in plan.fit.by.values() for name in names]
    names = [*plan.conditions, *(name for name in data.columns if name not in own), *named]
    return [name for name in dict.fromkeys(names) if name != "id" and name not in plan.covariates]


def _coded(
    texts: np.ndarray, name: str, table: Table, limit: int | None
) -> tuple[list[str], np.ndarray]:
    """The distinct values, numbers in their own order, and each row's index among them."""
    distinct = sorted(set(texts), key=lambda t: (isinstance(v := level_value(t), str), v, t))
    if limit and len(distinct) > limit:
        raise InputError(f"{name} has {len(distinct)} levels; the limit for a factor is {limit}.")
    spelling: dict[str, str] = {}
    for text in distinct:
        if (other := spelling.setdefault(text.casefold(), text)) != text:
            raise InputError(
                f"{table.name}: {name} has both '{other}' and '{text}'. Spell them alike if they "
                "are the same, or else rename one."
            )
    return distinct, _indices(texts, {text: index for index, text in enumerate(distinct)})


def _indices(texts: np.ndarray, index: Mapping[str, int]) -> np.ndarray:
    return np.fromiter(map(index.__getitem__, texts), int, len(texts))


def _factor(
    table: Table, data: Data, name: str, condition: Condition, subject: np.ndarray
) -> tuple[Factor, np.ndarray]:
    texts = _texts(table, data, name)
    if levels := condition.levels:
        found = {text: find_level(Factor(levels, False), text) for text in set(texts)}
        for row in np.flatnonzero([found[text] is None for text in texts])[:1].tolist():
            raise InputError(
                f"{table.place(row)}: {name} is '{texts[row]}', which is not among its levels. Add "
                "it, or leave such rows out with `where` under `data`."
            )
        index = _indices(texts, {text: levels.index(level) for text, level in found.items()})
    else:
        distinct, index = _coded(texts, name, table, MAX_LEVELS)
        levels = tuple(distinct)
    changes = _changes(index, subject)
    if condition.between and len(changes):
        raise InputError(
            f"{table.place(changes[0])}: this subject is in two levels of {name}, which is between "
            "subjects. If ids start again in each group, make them unique."
        )
    if condition.between is False and not len(changes) and np.ptp(index):
        raise InputError(f"No subject is in two levels of {name}. Write between: true.")
    return Factor(levels, condition.between or not (len(changes) or np.ptp(index) == 0)), index


def _changes(values: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """The rows that differ from their subject's first."""
    return np.flatnonzero(values != values[np.unique(subject, return_index=True)[1]][subject])


def _scores(table: Table, column: str, covariate: Covariate, subject: np.ndarray) -> Scores:
    values = table.numbers(column)
    for row in _changes(values, subject)[:1]:
        raise InputError(f"{table.place(row)}: '{column}' changes within a subject. Give each one.")
    values = values[np.unique(subject, return_index=True)[1]]
    if not np.ptp(values):
        raise InputError(f"{table.name}: '{column}' is the same for everyone. Leave it out.")
    mean = values.mean() if covariate.mean is None else covariate.mean
    return Scores(values, float(mean), covariate.sd or values.std(ddof=1), covariate.reliability)
