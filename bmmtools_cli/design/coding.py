"""One estimated parameter in a data set: its cells, coefficients and per-subject terms."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from bmmtools_cli.design.dataset import Dataset, TaskData
from bmmtools_cli.design.factors import Cell, Factors, term_name, within
from bmmtools_cli.design.fit_spec import Role
from bmmtools_cli.errors import PlanError
from bmmtools_cli.models.base import Parameter
from bmmtools_cli.plan.config import Fit


@dataclass(frozen=True)
class Coding:
    """`matrix` takes the named terms to the cells. A term is a mean or else a contrast."""

    names: list[str]
    is_mean: list[bool]
    matrix: np.ndarray


@dataclass(frozen=True)
class CodedParameter:
    stem: str
    task: str
    parameter: Parameter
    role: Role
    # The conditions that have a population mean, and the within-subject ones among them.
    cells: list[Cell]
    values: list[Cell]
    unit_value: np.ndarray  # -1 where the model pins the parameter
    means: Coding
    varying: Coding
    # Takes the sampled coefficients, slopes last, to the reported ones.
    reporting: np.ndarray

    def design(self, group: Cell) -> np.ndarray:
        """(value, reported coefficient) for one group of subjects; 0 for a cell without data."""
        is_cell = [[within(cell, value | group) for cell in self.cells] for value in self.values]
        rows = np.array(is_cell, float) @ self.means.matrix
        return np.hstack([rows, np.zeros((len(rows), len(self.role.predictors)))])


def code_parameter(
    stem: str,
    task: str,
    parameter: Parameter,
    role: Role,
    data: TaskData,
    estimable: np.ndarray,
    dataset: Dataset,
    options: Fit,
) -> CodedParameter:
    """`estimable` marks the units in which the model does not pin the parameter."""
    factors = dataset.factors
    cells, unit_cell = observed_cells(factors, role.by, data, estimable)
    own = [name for name in role.by if not factors[name].between]
    values, value_index = observed_cells(factors, own, data, estimable)
    unit_value = np.full(len(estimable), -1)
    unit_value[estimable] = value_index
    means = _coding(stem, factors, cells, options)
    varying = _coding(stem, factors, values, options)
    if role.kind != "varying":
        varying = Coding([], [], np.zeros((len(values), 0)))
    slopes = [dataset.covariates[name].values[data.unit_subject] for name in role.predictors]
    design = np.column_stack([means.matrix[unit_cell], *(x[estimable] for x in slopes)])
    _require_full_rank(stem, [*means.names, *role.predictors], design)
    reporting = np.eye(design.shape[1])
    if parameter.centred and options.coding == "contrast":
        reporting[0, 1 : len(means.names)] = -design[:, 1 : len(means.names)].mean(axis=0)
    return CodedParameter(
        stem, task, parameter, role, cells, values, unit_value, means, varying, reporting
    )


def observed_cells(
    factors: Factors, names: list[str] | tuple[str, ...], data: TaskData, units: np.ndarray
) -> tuple[list[Cell], np.ndarray]:
    """The cells of these factors that the marked units are in, and each such unit's cell."""
    codes = np.zeros(len(units), int)
    for name in names:
        codes = codes * len(factors[name].levels) + data.unit_levels[name]
    _, first, index = np.unique(codes[units], return_index=True, return_inverse=True)
    cells = [
        {name: factors[name].levels[data.unit_levels[name][unit]] for name in names}
        for unit in np.flatnonzero(units)[first]
    ]
    return cells, index


def _coding(stem: str, factors: Factors, cells: list[Cell], options: Fit) -> Coding:
    if options.coding == "cell":
        names = [term_name(stem, factors, cell) for cell in cells]
        return Coding(names, [True] * len(cells), np.eye(len(cells)))
    present = {
        name: [level for level in factors[name].levels if any(c[name] == level for c in cells)]
        for name in cells[0]
    }
    reference = {name: levels[0] for name, levels in present.items()}
    terms = [
        dict(zip(chosen, levels, strict=True))
        for order in range(2 if options.additive else len(present) + 1)
        for chosen in combinations(present, order)
        for levels in product(*(present[name][1:] for name in chosen))
    ]
    return Coding(
        [term_name(stem, factors, term, reference) for term in terms],
        [not term for term in terms],
        np.array([[within(term, cell) for term in terms] for cell in cells], float),
    )


def _require_full_rank(stem: str, names: list[str], design: np.ndarray) -> None:
    if np.linalg.matrix_rank(design) == len(names):
        return
    first = next(n for n in range(len(names)) if np.linalg.matrix_rank(design[:, : n + 1]) <= n)
    raise PlanError(
        ("fit", "by", stem),
        f"The design is rank-deficient: the data cannot tell {names[first]} apart from the other "
        f"terms of {stem}, as a combination of levels is empty or a predictor repeats others. Use "
        "coding: cell or additive: true, or leave a factor or covariate out of fit.by.",
    )
