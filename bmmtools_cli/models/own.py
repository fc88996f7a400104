"""A user's own hierarchical model: NAME.py describes and simulates it, NAME.stan is its density."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Set
from functools import cache, wraps
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.models.base import Column, Model, Parameter, Priors, Rows, refuse_rows
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.own_files import OwnFile
from bmmtools_cli.models.priors import coefficient_prior, sd_prior

__all__ = ["Column", "InputError", "OwnModel", "Parameter", "Priors", "refuse_rows", "trial_steps"]

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class OwnModel(Model):
    """What a user's file subclasses. The class variables here are set as the file is loaded."""

    title = "A model of your own"
    citation = ""
    python_file: ClassVar[OwnFile]
    stan_file: ClassVar[OwnFile]

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        columns = [each for each in self.columns() if not each.text and not each.optional]
        return {column.name: rows[column.name] for column in columns}

    def stan_functions(self) -> list[str]:
        return [self.stan_file.text]

    def fingerprint(self) -> dict[str, Any]:
        """The files' content is in `revision`: an edit outdates cells but keeps their seeds."""
        return super().fingerprint() | {"name": self.python_file.path.name}

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (self.python_file, self.stan_file), self.__getstate__()


def trial_steps(unit: np.ndarray) -> Iterator[np.ndarray]:
    """For a sequential simulator: the rows of every unit's first trial, then its second, ..."""
    starts, counts = np.unique(unit, return_index=True, return_counts=True)[1:]
    for step in range(counts.max()):
        yield starts[counts > step] + step


def check_model_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"'{name}' cannot name a model, since Stan's function is named after it. "
            "Start with a letter, and use only letters, digits and _."
        )


def own_model_class(path: Path) -> type[OwnModel]:
    check_model_name(path.stem)
    return _load(OwnFile.read(path), OwnFile.read(path.with_suffix(".stan")))


def _blank(python: OwnFile, stan: OwnFile) -> OwnModel:
    return object.__new__(_load(python, stan))


@cache
def _load(python: OwnFile, stan: OwnFile) -> type[OwnModel]:
    kind = getattr(python.execute(), "MODEL", None)
    if not (isinstance(kind, type) and issubclass(kind, OwnModel) and kind is not OwnModel):
        raise InputError(
            f"{python.path} must end with MODEL = YourClass, a subclass of OwnModel. "
            "`bmmtools new-model NAME` writes an example."
        )
    for name in "parameters", "columns", "simulate":
        if getattr(kind, name) is getattr(Model, name):
            raise InputError(f"{python.path}: {kind.__name__} needs a method `{name}`.")
    kind.python_file, kind.stan_file = python, stan
    kind.name = kind.likelihood = python.path.stem
    kind.revision = int(python.checksum + stan.checksum, 16)
    for name, inherited in vars(Model).items():
        if inspect.isfunction(inherited) and not name.startswith(("_", "model_")):
            setattr(kind, name, _guarded(python, getattr(kind, name), _CHECKS.get(name)))
    return kind


def _guarded(
    file: OwnFile, method: Callable[..., Any], check: Callable[..., Any] | None
) -> Callable[..., Any]:
    """The method with its exceptions, and the faults of what it returns, laid at its own line."""

    @wraps(method)
    def call(*arguments: Any, **named: Any) -> Any:
        with file.blamed():
            result = method(*arguments, **named)
        try:
            return check(result, *arguments) if check else result
        except (InputError, TypeError, ValueError) as error:
            code = method.__code__
            line = f", line {code.co_firstlineno}" * (code.co_filename == str(file.path))
            raise InputError(f"{file.path}{line}: {method.__name__}: {error}") from None

    return call


def _described(found: Any, kind: type) -> tuple[Any, ...]:
    if not isinstance(found, tuple | list) or not all(isinstance(x, kind) for x in found):
        raise InputError(f"return a tuple of {kind.__name__}; a single one needs a comma after it.")
    names = [each.name for each in found]
    for name in names:
        if not _NAME.fullmatch(name) or names.count(name) > 1:
            raise InputError(f"'{name}' must be used once, and hold only letters, digits and _.")
    return tuple(found)


def _check_parameters(found: Any, model: Model) -> tuple[Parameter, ...]:
    return tuple(map(_check_parameter, _described(found, Parameter)))


@cache
def _check_parameter(parameter: Parameter) -> Parameter:
    name, link = parameter.name, parameter.link
    if link not in LINKS:
        raise InputError(f"{name} has the unknown link '{link}'. {suggest(link, LINKS)}")
    if parameter.kind not in ("varying", "shared", "fixed"):
        raise InputError(f"the kind of {name} must be varying, shared or fixed.")
    if not np.isfinite(parameter.typical) or not 0 <= parameter.typical_sd < np.inf:
        raise InputError(f"{name} needs a finite typical value, and a typical_sd of 0 or more.")
    for priors in parameter.priors, parameter.calibration:
        if not isinstance(priors, Priors):
            raise InputError(f"write the priors of {name} as Priors(main, effect, sd).")
        coefficient_prior(priors.main, link)
        coefficient_prior(priors.effect, "")
        sd_prior(priors.sd)
    return parameter


def _check_columns(found: Any, model: Model) -> tuple[Column, ...]:
    columns = _described(found, Column)
    if {column.role for column in columns} - {"input"} != {"response"}:
        raise InputError('each role is "input" or "response", and there must be a response.')
    return columns


def _as_rows(found: Any, n_rows: int | None = None) -> Rows:
    if not isinstance(found, Mapping) or not found:
        raise InputError("return a dict with an array for each column.")
    rows = {name: np.asarray(values) for name, values in found.items()}
    for name, values in rows.items():
        n_rows = len(values) if n_rows is None and values.ndim else n_rows
        if values.shape[:1] != (n_rows,) or values.ndim > 2:
            raise InputError(f"'{name}' needs one value for each row, not shape {values.shape}.")
    return rows


def _as_read(rows: Rows) -> Rows:
    """Numbers become floats, as from a file, so that Stan gets the same types from both."""
    return {name: x.astype(float) if x.dtype.kind in "biu" else x for name, x in rows.items()}


def _check_trials(found: Any, model: Model, *_: Any) -> Rows:
    return _as_read(_as_rows(found))


def _check_simulated(
    found: Any, model: Model, rng: Any, eta: Any, rows: Rows, unit: np.ndarray
) -> Rows:
    new = _as_read(_as_rows(found, len(unit)))
    for column in model.columns():
        name = column.name
        given = name in rows and column.role == "input"
        if name not in new and not (given or column.optional):
            raise InputError(f"the column '{name}' is missing from what it returns.")
        checked = name in new and not (column.text or column.missing_allowed)
        if checked and not np.isfinite(new[name]).all():
            raise InputError(f"some values of '{name}' are NaN or infinite.")
    return new


def _check_features(found: Any, model: Model, rows: Rows, free: Any) -> Rows:
    features = _as_rows(found, len(next(iter(rows.values()))))
    for name, values in features.items():
        if values.dtype.kind not in "biuf":
            raise InputError(f"'{name}' is not numeric, and Stan takes only numbers.")
    return features


def check_statistics(found: Any, *_: Any) -> dict[str, float]:
    if not isinstance(found, Mapping) or any(np.ndim(value) for value in found.values()):
        raise InputError("return a dict with one number for each statistic.")
    return {str(name): float(value) for name, value in found.items()}


_CHECKS: dict[str, Callable[..., Any]] = {
    "parameters": _check_parameters,
    "columns": _check_columns,
    "trials": _check_trials,
    "simulate": _check_simulated,
    "features": _check_features,
    "statistics": check_statistics,
}
