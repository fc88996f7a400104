"""What a fit to real data says about those data: fitted values, curves and cross-validation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from bmmtools_cli.design.coding import observed_cells
from bmmtools_cli.design.hierarchy import State
from bmmtools_cli.design.layout import FittedTask
from bmmtools_cli.design.terms import Terms
from bmmtools_cli.fit.cross_validation import cross_validate
from bmmtools_cli.fit.engine import EngineName
from bmmtools_cli.models.base import Rows
from bmmtools_cli.score.estimates import summarize_draws
from bmmtools_cli.simulate.seeds import digest
from bmmtools_cli.stages.description import model_label
from bmmtools_cli.stages.fitting import likelihoods_of
from bmmtools_cli.stages.statistics import unit_statistics

_MOST_DRAWS = 4000
_REPLICATES = 400
_BLOCK_ROWS = 500
_CURVE_POINTS = 120
_INTERVAL = ("estimate", "ci_low", "ci_high")


@dataclass(frozen=True)
class Predictions:
    """Each public method gives one of the data stage's DETAIL_COLUMNS."""

    terms: Terms
    sampled: State
    lines: np.ndarray

    @property
    def _task(self) -> FittedTask:
        return self.terms.layout.tasks[0]

    @cached_property
    def _state(self) -> State:
        return self.sampled[_spaced(len(self.sampled.subject), _MOST_DRAWS)]

    @cached_property
    def _unit_ids(self) -> np.ndarray:
        return np.array(self.terms.layout.dataset.ids)[self._task.data.unit_subject]

    @cached_property
    def _conditions(self) -> tuple[np.ndarray, np.ndarray]:
        """The labels of the conditions that have data, and each unit's index among them."""
        data, factors = self._task.data, self.terms.layout.dataset.factors
        everyone = np.ones(len(data.unit_subject), bool)
        cells, index = observed_cells(factors, list(data.unit_levels), data, everyone)
        labels = [", ".join(f"{name} {level}" for name, level in cell.items()) for cell in cells]
        return np.array(labels), index

    def _eta(self, subject: np.ndarray) -> np.ndarray:
        """(draw, parameter, unit). The model's task comes before those of any covariates."""
        shape = len(self._task.model.parameters()), len(self._unit_ids)
        flat = self.terms.layout.hierarchy.eta(subject)
        return flat[:, : shape[0] * shape[1]].reshape(-1, *shape)

    def _named(self, eta: np.ndarray) -> dict[str, np.ndarray]:
        """From (..., parameter, row)."""
        parameters = self._task.model.parameters()
        return {each.name: eta[..., index, :] for index, each in enumerate(parameters)}

    def loo(self, engine: EngineName) -> dict[str, Any]:
        model, data = self._task.model, self._task.data
        likelihood = likelihoods_of(self.terms.layout)[0]
        rows = cross_validate(likelihood, self._eta(self._state.subject), engine)
        scored, unit = model.pooled(data.rows, data.unit)
        names = sorted(each.name for each in model.columns() if each.role == "response")
        lines = self.lines
        if scored is not data.rows:
            # A unit's summaries are left out as one, and go by the line of its first trial.
            names, lines = sorted(scored), lines[np.searchsorted(data.unit, unit)]
        order, ids = np.argsort(lines, kind="stable"), self._unit_ids[unit]
        responses = [scored[name] for name in names if name in scored]
        rounded = [np.round(x.astype(float), 9) if x.dtype.kind in "biuf" else x for x in responses]
        return {
            "model": model_label(self.terms.layout.spec.models[self._task.name]),
            "responses": digest(*(column[order] for column in (ids, *rounded))),
            "point_masses": digest(np.flatnonzero(model.point_masses(scored)[order])),
            "n_draws": len(self._state.subject),
            "rows": pl.DataFrame({"line": lines, "id": ids, **rows})[order].to_dicts(),
        }

    def fitted(self, rng: np.random.Generator) -> list[dict[str, Any]]:
        eta = self._eta(self.terms.reported_subjects(self._state.subject))
        parts = self._expected_rows(eta) or self._replicated_statistics(eta, rng)
        if not parts:
            return []
        return pl.concat(parts).with_columns(pl.col(pl.Float64).fill_nan(None)).to_dicts()

    def _expected_rows(self, eta: np.ndarray) -> list[pl.DataFrame]:
        data, (labels, condition) = self._task.data, self._conditions
        order, parts = np.argsort(self.lines, kind="stable"), []
        for start in range(0, len(order), _BLOCK_ROWS):
            block = order[start : start + _BLOCK_ROWS]
            unit, rows = data.unit[block], _take(data.rows, block)
            expected = self._task.model.expected(self._named(eta[:, :, unit]), rows)
            if not expected:
                break
            for name, draws in expected.items():
                columns = {
                    "line": self.lines[block],
                    "id": self._unit_ids[unit],
                    "cell": labels[condition[unit]],
                    "observed": rows[name].astype(float),
                }
                parts.append(_with_interval(columns, draws.T).with_columns(quantity=pl.lit(name)))
        return parts

    def _replicated_statistics(
        self, eta: np.ndarray, rng: np.random.Generator
    ) -> list[pl.DataFrame]:
        model, data, (labels, condition) = self._task.model, self._task.data, self._conditions
        observed = unit_statistics([model], data)
        if not observed:
            return []
        names, table = np.array(list(observed)), np.column_stack(list(observed.values()))
        owner, quantity = np.nonzero(~np.isnan(table))
        replicated, absent = [], np.full(len(table), np.nan)
        for draw in eta[_spaced(len(eta), _REPLICATES)]:
            values = self._named(draw[:, data.unit])
            rows = data.rows | model.simulate(rng, values, data.rows, data.unit)
            found = unit_statistics([model], replace(data, rows=rows))
            replicated.append(np.array([found.get(x, absent) for x in observed])[quantity, owner])
        columns = {
            "id": self._unit_ids[owner],
            "cell": labels[condition[owner]],
            "quantity": names[quantity].tolist(),
            "observed": table[owner, quantity],
        }
        return [_with_interval(columns, np.transpose(replicated))]

    def curve(self) -> dict[str, Any] | None:
        data, (labels, condition) = self._task.data, self._conditions
        curve = self._task.model.curve(data.rows)
        if curve is None:
            return None
        hierarchy = self.terms.layout.hierarchy
        slopes = {name for role in self._task.roles.values() for name in role.predictors}
        groups = hierarchy.predictors.shape[1] - len(slopes)
        design = np.tensordot(
            hierarchy.predictors[:, :groups], hierarchy.coefficient_map[:groups], 1
        )
        coefficients = self.terms.reported(self._state).coefficients
        eta = self._eta(np.tensordot(coefficients, design, (1, 2)))
        grid, lines = _grid(curve.x), []
        for label, unit in zip(labels, np.unique(condition, return_index=True)[1], strict=True):
            heights = curve.line(self._named(eta[:, :, [unit]]), grid)
            lines += _with_interval({"cell": [label] * len(grid), "x": grid}, heights.T).to_dicts()
        points = pl.DataFrame({"cell": labels[condition[data.unit]], "x": curve.x, "y": curve.y})
        if curve.shade:
            points = points.with_columns(shade=curve.shade[1])
            points = points.group_by("cell", "x", "y", maintain_order=True).mean()
        return {
            "x_label": curve.x_label,
            "y_label": curve.y_label,
            "shade_label": curve.shade[0] if curve.shade else None,
            "lines": lines,
            "points": points.to_dicts(),
        }


def _spaced(length: int, most: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, most)).astype(int)


def _take(rows: Rows, which: np.ndarray | slice) -> Rows:
    return {name: column[which] for name, column in rows.items()}


def _with_interval(columns: dict[str, Any], draws: np.ndarray) -> pl.DataFrame:
    summary = summarize_draws(draws)
    return pl.DataFrame(columns | {name: summary[name] for name in _INTERVAL})


def _grid(x: np.ndarray) -> np.ndarray:
    """Dense enough for a linear and for a logarithmic axis."""
    grid = np.linspace(x.min(), x.max(), _CURVE_POINTS)
    if x.min() >= 0 and x.max() > 0:
        grid = np.r_[grid, np.geomspace(x[x > 0].min(), x.max(), _CURVE_POINTS)]
    return np.unique(grid)
