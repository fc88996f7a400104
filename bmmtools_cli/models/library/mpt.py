"""Multinomial processing trees."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Parameter, Priors, Rows, StanValue, refuse_rows
from bmmtools_cli.models.families.counts import (
    TOTAL,
    category_columns,
    count_arguments,
    edge_corrected,
    log_coefficients,
    positions,
    read_categories,
    refuse_reserved,
    share,
)
from bmmtools_cli.models.families.eqn import (
    MAX_PARAMETERS,
    Trees,
    branch_lines,
    build_trees,
    read_eqn_file,
)
from bmmtools_cli.models.families.evidence import DISTRIBUTIONS
from bmmtools_cli.models.families.identifiability import CheckedCountModel
from bmmtools_cli.models.links import LINKS

TWO_HIGH_THRESHOLDS = (
    "old hit D",
    "old hit (1-D)*g",
    "old miss (1-D)*(1-g)",
    "new fa (1-D)*g",
    "new cr D",
    "new cr (1-D)*(1-g)",
)

# Link: the priors, the calibration priors and the typical SD.
_BY_LINK = {
    "logit": (
        Priors("logistic(0, 1)", "logistic(0, 1)", "exponential(1)"),
        Priors("normal(0, 1)", "normal(0, 0.5)", "normal(0, 0.5)"),
        0.5,
    ),
    "probit": (
        Priors("normal(0, 1)", "normal(0, 1)", "exponential(2)"),
        Priors("normal(0, 0.6)", "normal(0, 0.3)", "normal(0, 0.3)"),
        0.3,
    ),
}


class Mpt(CheckedCountModel):
    """A response ends a branch of processes, each of which succeeds with some probability.

    The default is the two-high-threshold model of recognition: trees old (hit, miss) and new
    (fa, cr), with D for detection and g for guessing "old". Each tree must sum to 1, and the trees
    must identify the free parameters. Typical values are 0.7, or 0.5 if a name starts with g.

    A design's n_trials counts the trials of each tree. A file has a column of counts per category
    and a row per tree or, if no two trees share a category, one row for all trees. It may instead
    have a row per trial, whose response names a category. The probit link with
    `fit: {correlated: all}` gives the latent-trait model.
    """

    name = "mpt"
    title = "Multinomial processing trees"
    citation = "Batchelder & Riefer (1999), Psychonomic Bulletin & Review 6, 57"
    likelihood = "mpt"
    stan_includes = ("counts", "positive_part", "evidence")
    variants = ({}, {"link": "probit"})

    eqn: tuple[str, ...] = TWO_HIGH_THRESHOLDS
    """The path of an .eqn file, or its lines: a tree, a category and a branch's probability."""
    restrictions: tuple[str, ...] = Field((), max_length=4 * MAX_PARAMETERS)
    """Equations such as `Dn = Do` or `g = 0.5`; the last term replaces the others."""
    link: Literal["logit", "probit"] = "logit"
    """The scale on which people's parameters are normal."""

    @field_validator("eqn", mode="before")
    @classmethod
    def _read_eqn(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and "\n" in value:
            value = value.splitlines()
        if isinstance(value, str | Path):
            return read_eqn_file(Path((info.context or {}).get("base_dir", ".")) / value)
        return branch_lines(list(map(str, value))) if isinstance(value, list | tuple) else value

    @field_validator("restrictions", mode="before")
    @classmethod
    def _as_equations(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return [f"{name} = {target}" for name, target in value.items()]
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_trees(self) -> Self:
        refuse_reserved(self.trees.categories, "category", ["tree_id", "response"])
        refuse_reserved(self.trees.parameters, "parameter", ["tree_id", *type(self).model_fields])
        return self

    @property
    def trees(self) -> Trees:
        return build_trees(self.eqn, self.restrictions)

    def parameters(self) -> tuple[Parameter, ...]:
        priors, calibration, sd = _BY_LINK[self.link]
        return tuple(
            Parameter(
                name,
                f"probability of the process {name}",
                self.link,
                priors,
                calibration,
                float(LINKS[self.link].link(0.5 if name.startswith("g") else 0.7)),
                sd,
            )
            for name in self.trees.parameters
        )

    def columns(self) -> tuple[Column, ...]:
        return (
            Column(
                "tree_id",
                "the tree of the row's trials",
                "input",
                text=True,
                optional=True,
                varies_in_condition=True,
            ),
            TOTAL,
            *category_columns(self.trees.categories),
        )

    def trial_kinds(self) -> Rows:
        return {"tree_id": np.array(self.trees.names, dtype=object)}

    def identifying_probabilities(self, eta: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.trees.evaluate({name: LINKS[self.link].inverse(x) for name, x in eta.items()})

    def _in_row(self, rows: Rows) -> np.ndarray:
        """(row, tree): whether the row has counts of that tree; without tree_id, all do."""
        names = self.trees.names
        if "tree_id" not in rows:
            return np.ones((len(next(iter(rows.values()))), len(names)), bool)
        return positions(rows["tree_id"], names, "tree")[:, None] == np.arange(len(names))

    def _cell_counts(self, rows: Rows) -> np.ndarray:
        trees = self.trees
        counts = np.column_stack([self.counts_of(rows, category) for _, category in trees.cells])
        return np.where(self._in_row(rows)[:, trees.tree_of_cell], counts, 0)

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        trees, probabilities = self.trees, self.identifying_probabilities(eta)
        if "tree_id" in rows:
            totals = self._in_row(rows) * rows["n_trials"].astype(int)[:, None]
        else:
            totals = rows["trials_by_tree"]
        counts = np.zeros((len(unit), len(trees.categories)), int)
        for tree, total in enumerate(totals.T):
            own = trees.tree_of_cell == tree
            shares = probabilities[:, own] / probabilities[:, own].sum(axis=1, keepdims=True)
            counts[:, trees.category_of_cell[own]] += rng.multinomial(total, shares)
        return dict(zip(trees.categories, counts.T, strict=True))

    def read(self, rows: Rows) -> Rows:
        trees = self.trees
        if "tree_id" not in rows and len(trees.categories) < len(trees.cells):
            raise InputError(
                "The trees share categories, so the data must say which tree a row belongs to. "
                "Name that column under data: {columns: {tree_id: ...}}."
            )
        has_category = np.zeros((len(trees.names), len(trees.categories)), bool)
        has_category[trees.tree_of_cell, trees.category_of_cell] = True
        possible = self._in_row(rows) @ has_category
        result = read_categories(rows, trees.categories, possible, "is not in this row's tree")
        cell_counts = self._cell_counts(result)
        for (tree, name), branches, x in zip(
            trees.cells, trees.branches, cell_counts.T, strict=True
        ):
            if not branches:
                refuse_rows(x > 0, f"{name} has responses, but probability 0 in the tree {tree}.")
        if "tree_id" not in rows:
            result["trials_by_tree"] = (
                cell_counts @ np.eye(len(trees.names), dtype=int)[trees.tree_of_cell]
            )
        return result

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        return {"counts": self._cell_counts(rows)}

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        trees, counts = self.trees, features["counts"]
        possible = [cell for cell, branches in enumerate(trees.branches) if branches]
        cells = [trees.branches[cell] for cell in possible]
        rest = [(i, branch) for i, own in enumerate(cells, start=1) for branch in own[1:]]
        branches = [own[0] for own in cells] + [branch for _, branch in rest]
        terms = [*trees.parameters, *(f"-{name}" for name in trees.parameters)]
        slot = np.arange(len(possible)) * (unit[-1] + 1) + unit[:, None]
        tree_of_cell = trees.tree_of_cell
        constant = np.sum(
            [log_coefficients(counts[:, tree_of_cell == tree]) for tree in set(tree_of_cell)],
            axis=0,
        )
        return {
            "dist": DISTRIBUTIONS["logistic" if self.link == "logit" else "normal"].code,
            "powers": np.array([[b.terms.count(term) for b in branches] for term in terms], float),
            "log_factor": np.log([float(branch.factor) for branch in branches]),
            "category_of_rest": np.array([cell for cell, _ in rest], int),
            **count_arguments(counts[:, possible], slot, constant),
        }

    def closed_form(self, rows: Rows) -> dict[str, float]:
        if set(self.eqn) != set(TWO_HIGH_THRESHOLDS) or self.restrictions:
            return {}
        counts = np.array([rows[name].sum() for name in ("hit", "miss", "fa", "cr")]).reshape(2, 2)
        hit, false_alarm = (share(x[0], x.sum()) for x in edge_corrected(counts))
        if hit <= false_alarm or not counts.sum(axis=1).all():
            return {"D": np.nan, "g": np.nan}
        values = {"D": hit - false_alarm, "g": false_alarm / (1 - hit + false_alarm)}
        return {name: float(LINKS[self.link].link(x)) for name, x in values.items()}

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {f"share of {category} in {tree}": (0, 1) for tree, category in self.trees.cells}

    def statistics(self, rows: Rows) -> dict[str, float]:
        trees, counts = self.trees, self._cell_counts(rows).sum(axis=0)
        totals = np.bincount(trees.tree_of_cell, counts)[trees.tree_of_cell]
        return {
            f"share of {category} in {tree}": share(count, total)
            for (tree, category), count, total in zip(trees.cells, counts, totals, strict=True)
        }


MODEL = Mpt
