"""The Stan program of a fit: the hierarchy with its likelihoods put in."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.models.base import StanValue
from bmmtools_cli.resources import STAN_DIR

_CALLS = "rep_vector(0, 0); // <likelihood calls>"


@cache
def _hierarchy() -> str:
    return (STAN_DIR / "hierarchy.stan").read_text(encoding="utf-8")


def declare(name: str, value: StanValue) -> tuple[str, dict[str, Any]]:
    """Sizes are data too, so that one compiled program serves every data set."""
    array = np.asarray(value)
    sizes = {f"{name}_size{axis + 1}": size for axis, size in enumerate(array.shape)}
    shape = ", ".join(sizes)
    if array.dtype.kind in "biu":
        array = array.astype(int)
        kind = f"array[{shape}] int" if sizes else "int"
    else:
        kind = ("real", f"vector[{shape}]", f"matrix[{shape}]")[array.ndim]
    lines = [*(f"int {size};" for size in sizes), f"{kind} {name};"]
    return "\n  ".join(lines), {**sizes, name: array if sizes else array.item()}


def assemble(likelihoods: Sequence[Likelihood]) -> tuple[str, dict[str, Any]]:
    """The program's text and its likelihoods' data.

    Stan's `eta` holds each likelihood's units-by-parameters matrix, column by column.
    """
    functions: dict[str, None] = {}
    declarations, calls = [], []
    data: dict[str, Any] = {"n_rows": 0, "n_eta": 0}
    for number, likelihood in enumerate(likelihoods, start=1):
        functions |= dict.fromkeys(likelihood.model.stan_functions())
        n_units, n_parameters = likelihood.eta_shape
        layout = {"eta_start": data["n_eta"] + 1, "eta_rows": n_units, "eta_columns": n_parameters}
        names = []
        for name, value in (layout | likelihood.stan_arguments()).items():
            names.append(f"task{number}_{name}")
            declaration, values = declare(names[-1], value)
            declarations.append(declaration)
            data |= values
        start, rows, columns, *arguments = names
        eta = f"to_matrix(segment(eta, {start}, {rows} * {columns}), {rows}, {columns})"
        calls.append(f"{likelihood.model.likelihood}_log_lik({eta}, {', '.join(arguments)})")
        data["n_eta"] += n_units * n_parameters
        data["n_rows"] += len(likelihood.unit)
    joined = calls[0]
    for call in calls[1:]:
        joined = f"append_row({joined},\n    {call})"
    source = (
        _hierarchy()
        .replace(_CALLS, f"{joined};")
        .replace("// <likelihood data>", "\n  ".join(declarations))
        .replace("// <likelihood functions>", "\n".join(functions))
    )
    return source, data


@cache
def empty_hierarchy() -> dict[str, Any]:
    """Every variable of the hierarchy's data block, at size 0."""
    block = _hierarchy().split("\ndata {")[1].split("\n}")[0]
    declared = re.findall(r"^  (int|vector|matrix|array)[^;]* (\w+);", block, re.MULTILINE)
    return {name: 0 if kind == "int" else [] for kind, name in declared}
