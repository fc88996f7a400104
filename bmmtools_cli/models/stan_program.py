"""A user's whole Stan program as a model, with the Python file that simulates for it."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.models.own_files import OwnFile, module_of
from bmmtools_cli.models.stan_source import declared, read_with_includes

# Numbers, or arrays of them, by the program's own names.
Values = dict[str, Any]

MAX_ELEMENTS = 10_000
_SIGNATURES = {
    "simulate": "rng, **design",
    "log_lik": "values, data",
    "derived": "values, data",
    "reject": "data",
}


@dataclass(frozen=True)
class StanProgram:
    stan: OwnFile
    python: OwnFile

    @classmethod
    def read(cls, stan: Path, python: Path) -> StanProgram:
        program = cls(read_with_includes(stan), OwnFile.read(python))
        if not program.defines("simulate"):
            raise InputError(f"{python} must define simulate(rng, **design) -> (truth, data).")
        return program

    @cached_property
    def parameters(self) -> dict[str, int]:
        """Each with the line that declares it."""
        return declared(self.stan.text, "parameters")

    @cached_property
    def data(self) -> dict[str, int]:
        return declared(self.stan.text, "data")

    def defines(self, function: str) -> bool:
        with redirect_stdout(sys.stderr):
            return inspect.isfunction(getattr(module_of(self.python), function, None))

    def place(self, function: str) -> str:
        code = inspect.unwrap(getattr(module_of(self.python), function)).__code__
        return f"{code.co_filename}, line {code.co_firstlineno}"

    def _call(self, function: str, /, *arguments: Any, **named: Any) -> Any:
        own = getattr(module_of(self.python), function)
        try:
            inspect.signature(own).bind(*arguments, **named)
        except TypeError as error:
            design = f" The design has: {', '.join(named) or 'nothing'}." * (function == "simulate")
            raise InputError(
                f"{self.place(function)}: cannot call {function}({_SIGNATURES[function]}): "
                f"{error}.{design}"
            ) from None
        with self.python.blamed(), redirect_stdout(sys.stderr):
            return own(*arguments, **named)

    def simulate(
        self, rng: np.random.Generator, design: Mapping[str, Any]
    ) -> tuple[Values, Values]:
        # A grid keeps true and false as words, and the word "false" would count as true.
        design = {k: {"true": True, "false": False}.get(x, x) for k, x in design.items()}
        result = self._call("simulate", rng, **design)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise InputError(f"{self.place('simulate')}: return two dicts, the truth and the data.")
        truth, data = (self._numbers("simulate", part) for part in result)
        sizes = sum(map(np.size, truth.values()))
        if not 0 < sizes <= MAX_ELEMENTS:
            raise InputError(
                f"{self.place('simulate')}: the truth has {sizes:,} values; it needs 1 to "
                f"{MAX_ELEMENTS:,}."
            )
        for name, value in truth.items():
            if not np.isfinite(value).all():
                raise InputError(f"{self.place('simulate')}: the true {name} is NaN or infinite.")
        return truth, data

    def require_data(self, data: Values) -> None:
        """Entries that the data block does not declare are for the Python functions alone."""
        for name, line in self.data.items():
            if name not in data:
                unused = [each for each in data if each not in self.data]
                raise InputError(
                    f"{self.stan.path}, line {line}: '{name}' is missing from the data that "
                    f"simulate returns ({self.place('simulate')})."
                    + f" {suggest(name, unused)}"
                    * bool(unused)
                )

    def rejects(self, data: Values) -> bool:
        if not self.defines("reject"):
            return False
        answer = self._call("reject", data)
        if not isinstance(answer, bool | np.bool_):
            raise InputError(f"{self.place('reject')}: return True or False.")
        return bool(answer)

    def log_lik(self, values: Values, data: Values) -> np.ndarray:
        found = self._numbers("log_lik", {"the result": self._call("log_lik", values, data)})
        return np.ravel(found["the result"]).astype(float)

    def derived(self, values: Values, data: Values) -> Values:
        found = self._numbers("derived", self._call("derived", values, data))
        for name, value in found.items():
            if name in values:
                raise InputError(f"{self.place('derived')}: '{name}' is in the truth. Rename it.")
            if not np.isfinite(value).all():
                raise InputError(f"{self.place('derived')}: '{name}' is NaN or infinite.")
        return found

    def _numbers(self, function: str, found: Any) -> Values:
        """Read-only arrays and NumPy scalars, so that no function changes what another is given."""
        if not isinstance(found, Mapping) or not all(isinstance(name, str) for name in found):
            raise InputError(f"{self.place(function)}: return dicts whose keys are names.")
        values = {}
        for name, value in found.items():
            try:
                array = np.array(value)
            except ValueError:
                array = np.array(None)
            if array.dtype.kind not in "biuf":
                raise InputError(
                    f"{self.place(function)}: {name} must be a number or a rectangular array of "
                    "numbers."
                )
            array = array.astype(float if array.dtype.kind == "f" else int)
            array.flags.writeable = False
            values[name] = array[()]
        return values
