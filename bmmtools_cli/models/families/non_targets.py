"""Continuous reproduction in which a response may report another item of the display."""

from collections.abc import Mapping, Set
from typing import Any, Self

import numpy as np
from pydantic import Field

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Rows, StanValue, refuse_rows
from bmmtools_cli.models.families.circular import (
    RESPONSE_ERROR,
    CircularModel,
    bessel_series,
    wrap,
)

MAX_SET_SIZE = 64

SET_SIZE = Column(
    "set_size",
    "number of items, the target included; left out, the filled nt_features are counted",
    "input",
    optional=True,
)
NT_FEATURES = Column(
    "nt_features",
    "each non-target minus the target, in radians; the first set_size - 1 columns are read",
    "input",
    wide=True,
    missing_allowed=True,
)
NT_DISTANCES = Column(
    "nt_distances",
    "each non-target's spatial distance from the target, in the order of nt_features",
    "input",
    wide=True,
    missing_allowed=True,
)


def _present(set_size: np.ndarray) -> np.ndarray:
    """Rows by slots: which slots hold a non-target. There is always at least one slot."""
    try:
        set_size = set_size.astype(float)
    except ValueError:
        raise InputError("The levels of set_size must be numbers of items, such as 4.") from None
    refuse_rows(
        ~np.isin(set_size, np.arange(1, MAX_SET_SIZE + 1)),
        f"set_size must be a whole number from 1 to {MAX_SET_SIZE}.",
    )
    return np.arange(1, max(2, set_size.max())) < set_size[:, None]


def _within_set_size(rows: Rows, column: str, present: np.ndarray) -> np.ndarray:
    """A wide column with NaN in the empty slots, whatever a file pads them with."""
    given = rows[column].reshape(len(present), -1)[:, : present.shape[1]]
    values = np.full(present.shape, np.nan)
    values[:, : given.shape[1]] = given
    refuse_rows(
        present & ~np.isfinite(values),
        f"{column} lacks a value: the first set_size - 1 of its columns must be filled. "
        "Check that the plan lists all its columns, and that set_size counts the target once.",
    )
    return np.where(present, values, np.nan)


def _count_items(features: np.ndarray) -> np.ndarray:
    features = features.reshape(len(features), -1)
    if np.sum(features[:, -1:] == 0) > 5 + 0.1 * len(features):
        raise InputError(
            "The last column of nt_features is often 0, as if 0 padded the smaller displays. "
            "Add a set_size column, or leave the unused cells empty."
        )
    return 1 + np.isfinite(features).sum(axis=1)


class NonTargetModel(CircularModel):
    """A mixture of the target, each non-target and guesses, whose weight is 1."""

    likelihood = "non_targets"
    stan_includes = ("bessel", "target_closeness")

    set_size: int = Field(4, ge=1, le=MAX_SET_SIZE)
    """Items in a simulated display. A factor named set_size overrides it, and so does a file."""

    @property
    def weighting(self) -> int:
        """The code of the model's weights in stan/likelihoods/non_targets.stan."""
        raise NotImplementedError

    def log_weights(
        self, eta: Mapping[str, np.ndarray], rows: Rows
    ) -> tuple[np.ndarray, np.ndarray]:
        """The target's (rows) and each non-target's (rows by slots, or by 1)."""
        raise NotImplementedError

    def columns(self) -> tuple[Column, ...]:
        return RESPONSE_ERROR, SET_SIZE, NT_FEATURES

    def _wide_columns(self) -> list[str]:
        return [column.name for column in self.columns() if column.wide]

    def for_data(self, rows: Rows) -> Self:
        """Whether there is anything to swap with is for the rows to say, not the option."""
        largest = int(rows["set_size"].max())
        if (largest == 1) == (self.set_size == 1):
            return self
        return self.model_copy(update={"set_size": largest})

    def is_single_item(self, condition: Mapping[str, Any]) -> bool:
        return str(condition.get("set_size", self.set_size)) in ("1", "1.0")

    def _displays(self, rows: Rows) -> Rows:
        """The set sizes and the wide columns that `rows` has, checked against each other."""
        present = _present(rows["set_size"])
        displays = {"set_size": 1 + present.sum(axis=1)}
        for name in self._wide_columns():
            if name in rows:
                displays[name] = _within_set_size(rows, name, present)
        if "nt_distances" in displays:
            refuse_rows(displays["nt_distances"] < 0, "nt_distances cannot be negative.")
        return displays

    def _read_displays(self, rows: Rows) -> Rows:
        if "set_size" not in rows:
            rows = rows | {"set_size": _count_items(rows["nt_features"])}
        displays = self._displays(rows)
        return rows | displays | {"nt_features": self.read_angles(displays, "nt_features")}

    def read(self, rows: Rows) -> Rows:
        return self._read_displays(super().read(rows))

    def notes(self, rows: Rows, subject: np.ndarray) -> list[str]:
        notes, displays = super().notes(rows, subject), self._read_displays(rows)
        if "set_size" not in rows:
            sizes = ", ".join(map(str, np.unique(displays["set_size"])))
            notes.append(f"With no set_size column, the filled nt_features give set sizes {sizes}.")
        if np.all(displays["set_size"] == 1):
            notes.append("No row has a non-target, so swaps are not estimated. Consider mixture2p.")
        if "nt_distances" in self._wide_columns() and np.any(displays["nt_distances"] > 10):
            notes.append(
                "nt_distances exceed 10, but the default prior of s suits distances of about 0 "
                "to 3, such as radians. Rescale them, or state a prior for s."
            )
        return notes

    def trials(self, n_trials: int, given: Rows) -> Rows:
        if "nt_features" in given:
            given = self._read_displays(given)
        return {"set_size": np.full(n_trials, self.set_size)} | super().trials(n_trials, given)

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        present, n_rows = _present(rows["set_size"]), len(unit)
        lowest = {"nt_features": -np.pi, "nt_distances": 0.1}
        drawn = {
            name: rng.uniform(lowest[name], np.pi, present.shape) for name in self._wide_columns()
        }
        displays = self._displays(drawn | rows)
        target, others = self.log_weights(eta, displays)
        log_weight = np.column_stack([np.zeros(n_rows), target, np.where(present, others, -np.inf)])
        # The largest of the log weights plus Gumbel noise is a draw in proportion to the weights.
        source = np.argmax(log_weight + rng.gumbel(size=log_weight.shape), axis=1)
        centres = np.column_stack(
            [np.zeros(n_rows), 2 * np.arctan(eta["mu1"]), displays["nt_features"]]
        )
        kappa = np.where(source == 0, 0, np.exp(eta["kappa"]))
        error = rng.vonmises(centres[np.arange(n_rows), source], kappa)
        return displays | {"resp_error": wrap(error)}

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        error, displays = rows["resp_error"], self._displays(rows)
        closeness = np.cos(error[:, None] - displays["nt_features"]) - 1
        distance = displays.get("nt_distances", np.empty((len(error), 0)))
        return {"error": error, "closeness": closeness, "distance": distance}

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        n_others = np.isfinite(features["closeness"]).sum(axis=1)
        order = np.argsort(-n_others, kind="stable")
        slots = np.arange(n_others.max())
        return {
            "weighting": self.weighting,
            "sorted_unit": unit[order] + 1,
            "position": np.argsort(order) + 1,
            "error": features["error"][order],
            "biased": int("mu1" in free),
            "n_others": n_others[order].astype(float),
            "filled": np.sum(n_others[:, None] > slots, axis=0),
            "closeness": np.nan_to_num(features["closeness"][order]),
            "distance": np.nan_to_num(features["distance"][order]),
            "series": bessel_series(),
        }

    def statistics(self, rows: Rows) -> dict[str, float]:
        error, near = rows["resp_error"], np.radians(15)
        near_other = np.any(np.abs(wrap(error[:, None] - rows["nt_features"])) < near, axis=1)
        swapped = float(np.mean(near_other & (np.abs(error) >= near)))
        return super().statistics(rows) | {"share within 15 degrees of a non-target only": swapped}
