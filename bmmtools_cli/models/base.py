"""What a measurement model tells the rest of the program."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from bmmtools_cli.errors import InputError
from bmmtools_cli.resources import STAN_DIR

# Columns of equal length. A wide column is a matrix, padded with NaN.
Rows = dict[str, np.ndarray]
StanValue = int | float | np.ndarray


class RowError(InputError):
    """A fault in one data row; whoever read the rows adds the file and line."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(row, message)
        self.row = row
        self.message = message

    def __str__(self) -> str:
        return f"row {self.row + 1}: {self.message}"


def refuse_rows(bad: np.ndarray, message: str) -> None:
    """Raise for the first row that `bad` marks, counting the others."""
    rows = np.flatnonzero(bad.reshape(len(bad), -1).any(axis=1) if bad.size else [])
    if len(rows):
        others = f" ({len(rows)} rows in all.)" if len(rows) > 1 else ""
        raise RowError(int(rows[0]), message + others)


@dataclass(frozen=True)
class Priors:
    """For an intercept or a cell mean, for any other coefficient, and for the subjects' SD."""

    main: str
    effect: str
    sd: str


@dataclass(frozen=True)
class Parameter:
    name: str
    meaning: str
    link: str
    priors: Priors
    # Narrower priors whose draws give data that an experiment could produce.
    calibration: Priors
    # The mean and the between-subject SD that a plan gets by default, on the link scale.
    typical: float
    typical_sd: float
    # By default a "fixed" parameter is held at `typical` and a "shared" one has no SD.
    kind: Literal["varying", "shared", "fixed"] = "varying"
    # Under contrast coding the main prior applies at the mean of the predictors.
    centred: bool = False
    # The name under which a plan may give a softmax parameter as a probability.
    probability: str = ""
    # Set where another model has a parameter of this name and link that means something else.
    quantity: str = ""


@dataclass(frozen=True)
class Column:
    name: str
    meaning: str
    # An input is part of the design: a plan's `trials`, or a factor of this name, can supply it.
    role: Literal["input", "response"]
    wide: bool = False
    text: bool = False
    missing_allowed: bool = False
    # A file may lack an optional column; `Model.read` then fills it in or does without.
    optional: bool = False
    # Every condition needs several values of this input, so no factor can supply it.
    varies_in_condition: bool = False


@dataclass(frozen=True)
class Curve:
    """What to draw over a data set: a point per row, and a line from link-scale values and x."""

    x_label: str
    y_label: str
    x: np.ndarray
    y: np.ndarray
    line: Callable[[Mapping[str, np.ndarray], np.ndarray], np.ndarray]
    # A label and a value from 0 to 1 per row, whose mean shades each distinct point.
    shade: tuple[str, np.ndarray] | None = None


class Model(BaseModel):
    """A model's fields are its options. Subclasses define the first three methods.

    A *unit* is one subject in one condition: its rows share their parameter values.

    The Stan function `<likelihood>_log_lik(matrix eta, array[] int unit, ...)` returns each row's
    log density, constants included. `eta` has a row per unit and a column per parameter, in the
    order of `parameters()` and on the link scale; the other arguments are those of `stan_data`.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    name: ClassVar[str]
    title: ClassVar[str]
    citation: ClassVar[str]
    likelihood: ClassVar[str]
    # Further files of stan/likelihoods whose functions the likelihood calls.
    stan_includes: ClassVar[tuple[str, ...]] = ()
    # Raise it when a change alters results, so that stored cells count as outdated.
    revision: ClassVar[int] = 1
    # Each trial depends on earlier ones, so a unit's rows stay whole and in order.
    sequential: ClassVar[bool] = False
    correlation_prior: ClassVar[str] = "lkj(1)"
    # The option sets that the shared tests and the benchmarks cover.
    variants: ClassVar[tuple[dict[str, Any], ...]] = ({},)

    def parameters(self) -> tuple[Parameter, ...]:
        raise NotImplementedError

    def columns(self) -> tuple[Column, ...]:
        raise NotImplementedError

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        """The response columns, and any input that `rows` lacks, for all units at once.

        `eta` holds each parameter's link-scale value for each row; `unit` is sorted.
        """
        raise NotImplementedError

    def log_lik(
        self, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> np.ndarray | None:
        """Each row's log density, with `eta` as in `simulate`. Calibration prefers it to Stan's."""
        return None

    def default_n_trials(self) -> int | None:
        """The length of the model's own design, if it has one."""
        return None

    def trials(self, n_trials: int, given: Rows) -> Rows:
        """One unit's design, with at least one column. `given` is the plan's `trials`, if any."""
        trial = np.arange(n_trials)
        return {"trial": trial} | {name: x[trial % len(x)] for name, x in given.items()}

    def read(self, rows: Rows) -> Rows:
        """A file's rows in the form that `simulate` gives. Raises RowError or InputError."""
        return rows

    def notes(self, rows: Rows, subject: np.ndarray) -> list[str]:
        """What a reader should know of a file's rows, before `read`. `subject` holds their ids."""
        return []

    def for_data(self, rows: Rows) -> Self:
        """The model with any setting that depends on the design, such as a prior, resolved."""
        return self

    def check_free(self, free: Set[str]) -> None:
        """Raise InputError if these parameters cannot be estimated together."""

    def cautions(self, by: Mapping[str, tuple[str, ...]]) -> list[str]:
        """Warnings about a fit, given the factors that split each free parameter."""
        return []

    def correlated(self) -> tuple[str, ...]:
        """Parameters whose subject values may correlate unless the plan says otherwise."""
        return ()

    def pinned(self, condition: Mapping[str, Any]) -> dict[str, float]:
        """Link-scale values for parameters that a condition (factor: level) cannot identify."""
        return {}

    def anchors(
        self, condition: Mapping[str, Any], by: Mapping[str, tuple[str, ...]]
    ) -> dict[str, float]:
        """Like `pinned`, for parameters that do affect the density, but only in a combination.

        Whether one must be held depends on `by`, the factors that split each free parameter.
        """
        return {}

    def simulates_its_likelihood(self) -> bool:
        """False if an option draws the data from another process than the one that is fitted.

        Such data cannot calibrate the model and, like real data, are fitted on all rows.
        """
        return True

    def pooled(self, rows: Rows, unit: np.ndarray) -> tuple[Rows, np.ndarray]:
        """The rows that have a density, and their units, for a model fitted to summaries."""
        return rows, unit

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        """The numbers that the likelihood needs of each row; a unit's equal rows get merged.

        `free` names the parameters that may differ from their `typical` value.
        """
        return {column.name: rows[column.name] for column in self.columns()}

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        """The likelihood's further arguments, in order, for any subset of the rows.

        Float arrays arrive as vectors and matrices, integer arrays as arrays of int. `unit` is
        sorted, counts from 0 and leaves no unit out.
        """
        return dict(features)

    def upper_bounds(self, features: Rows) -> Rows:
        """Per parameter, the link-scale value that each row keeps it below; inf for none."""
        return {}

    def reporting_offsets(self, common: Mapping[str, np.ndarray]) -> Rows:
        """What to add to a sampled parameter to get the one that is reported and simulated.

        `common` holds link-scale draws of the parameters that have one value for everyone.
        """
        return {}

    def closed_form(self, rows: Rows) -> dict[str, float]:
        """Link-scale estimates from one unit's rows, where a formula exists; NaN where it fails."""
        return {}

    def statistics(self, rows: Rows) -> dict[str, float]:
        """Summaries of one unit's rows that a reader understands, for predictive checks."""
        return {}

    def extremes(self) -> dict[str, tuple[float, float]]:
        """The floor and the ceiling of statistics that tell little of a person who reaches one."""
        return {}

    def plausible(self) -> dict[str, tuple[float, float]]:
        """Ranges that a real study's median subject stays in: of statistics, or of parameters on
        the natural scale. The prior check counts the draws that leave them."""
        return {}

    def expected(self, eta: Mapping[str, np.ndarray], rows: Rows) -> Rows:
        """Each row's mean response, where a formula exists. `eta` is (draw, row)."""
        return {}

    def censored(self, features: Rows) -> np.ndarray | bool:
        """The rows that only say that something had not happened yet, which can be certain."""
        return False

    def point_masses(self, rows: Rows) -> np.ndarray:
        """The rows of a continuous response that get a probability rather than a density."""
        return np.zeros(len(next(iter(rows.values()))), bool)

    def curve(self, rows: Rows) -> Curve | None:
        """The curve that the model is about, if it has one."""
        return None

    def stan_functions(self) -> list[str]:
        names = (*self.stan_includes, self.likelihood)
        return [(STAN_DIR / "likelihoods" / f"{name}.stan").read_text("utf-8") for name in names]

    def fingerprint(self) -> dict[str, Any]:
        """All that identifies what the model simulates, for seeds and keys."""
        return {"name": self.name, **self.model_dump(mode="json", exclude_defaults=True)}
