"""Mistakes in a user's Stan function, found in a program that keeps the file's line numbers."""

import re
from typing import Any

import numpy as np

from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.engine import EngineName, FitError, load_target
from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.probe import Probe
from bmmtools_cli.fit.program import declare
from bmmtools_cli.models.base import StanValue
from bmmtools_cli.models.own import OwnModel
from bmmtools_cli.models.stan_source import without_comments


def check_own_likelihood(model: OwnModel, likelihood: Likelihood, engine: EngineName) -> None:
    """Raise InputError unless the function takes these rows and returns one number for each."""
    file, function = model.stan_file, f"{model.likelihood}_log_lik"
    arguments = likelihood.stan_arguments()
    _check_signature(model, function, arguments)
    declarations = []
    data: dict[str, Any] = {}
    for name, value in arguments.items():
        declaration, values = declare(f"given_{name}", value)
        declarations.append(declaration)
        data |= values
    data["n_units"], data["n_parameters"] = likelihood.eta_shape
    call = f"{function}(eta, {', '.join(f'given_{name}' for name in arguments)})"
    source = (
        f"functions {{ {file.text}\n}}\n"
        f"data {{ int n_units; int n_parameters; {' '.join(declarations)} }}\n"
        "parameters { matrix[n_units, n_parameters] eta; real counter; }\n"
        f"model {{ target += counter * num_elements({call}); }}\n"
    )
    try:
        target = load_target(engine, source, data)
    except (InputError, FitError) as error:
        raise InputError(file.locate_stan_error(str(error))) from None
    typical = np.repeat([each.typical for each in model.parameters()], data["n_units"])
    length = target.gradients(np.append(typical, 0)[None])[1][0, -1]
    # NaN is a rejection of these values, which a bounded parameter may well bring about.
    if np.isfinite(length) and length != len(likelihood.unit):
        raise InputError(
            f"{file.path}: {function} must return a log density for each of the "
            f"{len(likelihood.unit)} rows, as in vector[size(unit)], but returns {length:.0f}."
        )
    if not model.sequential and not _rows_stand_alone(likelihood, typical, engine):
        raise InputError(
            f"{file.path}: a row's density changes when other rows are left out. If trials depend "
            f"on earlier ones, set sequential = True in {model.python_file.path.name}."
        )


def _rows_stand_alone(likelihood: Likelihood, eta: np.ndarray, engine: EngineName) -> bool:
    """Rows get merged and thinned, which would quietly spoil a model that learns from them."""
    is_last = np.diff(likelihood.unit, append=-1) != 0
    try:
        among, alone = (
            Probe(engine, [each]).evaluate(eta[None])[0][0]
            for each in (likelihood, likelihood.reweighted(is_last.astype(float)))
        )
    except FitError:  # which the fit itself will record
        return True
    return not np.any(np.abs(among[is_last] - alone) > 1e-5 * (1 + np.abs(alone)))


def _check_signature(model: OwnModel, function: str, arguments: dict[str, StanValue]) -> None:
    """Stan matches arguments by place, so two vectors in the wrong order would go unnoticed."""
    text = without_comments(model.stan_file.text)
    found = re.search(rf"\bvector\s+{function}\s*\(([^()]*)\)", text)
    expected = ["matrix eta", *(f"{_stan_type(x)} {name}" for name, x in arguments.items())]
    if found and _bare(found[1]) == _bare(",".join(expected)):
        if re.search(r"^\s*functions\s*\{", text):
            raise InputError(f"{model.stan_file.path}: remove `functions {{ }}` around the code.")
        return
    line = f", line {text.count(chr(10), 0, found.start()) + 1}" if found else ""
    raise InputError(
        f"{model.stan_file.path}{line}: to match {model.python_file.path.name}, the function must "
        f"be declared as\n  vector {function}({', '.join(expected)})"
    )


def _bare(declarations: str) -> str:
    return re.sub(r"\bdata\s|\s", "", declarations)


def _stan_type(value: StanValue) -> str:
    array = np.asarray(value)
    if array.dtype.kind in "biu":
        return f"array[{',' * (array.ndim - 1)}] int" if array.ndim else "int"
    return ("data real", "data vector", "data matrix")[array.ndim]
