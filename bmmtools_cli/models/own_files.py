"""A user's source files. Their text travels with the work, so what runs is what was hashed."""

import hashlib
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Self

from bmmtools_cli.errors import InputError

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class OwnFile:
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit.")
            return cls(path.absolute(), path.read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn what the file's code raises into bad input, at the deepest of its own lines."""
        try:
            yield
        except InputError, MemoryError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            message = str(error)
            if isinstance(error, SyntaxError) and error.filename == str(self.path):
                lines, message = [error.lineno], error.msg
            place = f"{self.path}, line {lines[-1]}" if lines else self.path
            raise InputError(f"{place}: {type(error).__name__}: {message}") from None

    def locate_stan_error(self, message: str) -> str:
        """Stan's message about a program that keeps this file's line numbers."""
        found = re.search(r"error in '[^']*', line (\d+).*-{20,}\s*(.*)", message, re.DOTALL)
        if not found:
            return f"{self.path}: {message}"
        lines = self.text.splitlines()
        number = min(int(found[1]), len(lines))
        cause = found[2].partition("\nmake: ")[0].strip()  # CmdStan adds the output of its build
        return f"{self.path}, line {number}: {cause}\n  {lines[number - 1].strip()}"

    def execute(self) -> ModuleType:
        """A new module. It is registered, since dataclasses and pydantic look theirs up."""
        module = ModuleType(f"bmmtools_own_{self.checksum}")
        module.__file__ = name = str(self.path)
        sys.modules[module.__name__] = module
        linecache.cache[name] = (len(self.text), None, self.text.splitlines(keepends=True), name)
        with self.blamed():
            exec(compile(self.text, name, "exec", dont_inherit=True), module.__dict__)
        return module


@cache
def module_of(file: OwnFile) -> ModuleType:
    return file.execute()
