"""A plan file: its text, its data, and the line on which each entry stands."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from bmmtools_cli.errors import InputError, PlanError, PlanPath
from bmmtools_cli.plan.validation_messages import class_named, explain
from bmmtools_cli.plan.yaml_reader import YamlMistake, load_yaml

MAX_BYTES = 1_000_000
_MISTAKES_SHOWN = 8


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    data: dict[str, Any]
    lines: dict[PlanPath, int] = field(repr=False)

    def validate[Schema: BaseModel](self, schema: type[Schema], at: PlanPath = ()) -> Schema:
        """The plan, or the part of it at a path, as an instance of `schema`."""
        part: Any = reduce(getitem, at, self.data)  # type: ignore[arg-type]
        with self.locating():
            try:
                return schema.model_validate(part)
            except ValidationError as error:
                raise self._locate(explain(error, part, schema, at)) from None

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Add the file and line to a PlanError or a pydantic error raised inside."""
        try:
            yield
        except PlanError as error:
            raise self._locate([error]) from None
        except ValidationError as error:
            at = self._validated_part(error)
            part = reduce(getitem, at, self.data)  # type: ignore[arg-type]
            raise self._locate(explain(error, part, class_named(error.title), at)) from None

    def _validated_part(self, error: ValidationError) -> PlanPath:
        """Where the mapping stands that holds the key at which an error's location starts."""
        start = error.errors()[0]["loc"][:1]
        parents = [path[:-1] for path in self.lines if start and path[-1:] == start]
        return parents[0] if len(parents) == 1 else ()

    def _locate(self, mistakes: list[PlanError]) -> InputError:
        located = sorted((self._line(mistake.path), str(mistake)) for mistake in mistakes)
        messages = [
            f"{self.name}, line {line}: {message}" if line else f"{self.name}: {message}"
            for line, message in located[:_MISTAKES_SHOWN]
        ]
        if len(located) > _MISTAKES_SHOWN:
            messages.append(f"... and {len(located) - _MISTAKES_SHOWN} more.")
        return InputError("\n".join(messages))

    def _line(self, path: PlanPath) -> int:
        """The line of an entry or of the nearest one around it; 0 if there is none."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines[path] if path else 0


def read_document(path: Path | str) -> Document:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the plan {path}: {error.strerror}.") from None
    _check_size(len(content), str(path))
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    return parse_document(text, str(path))


def parse_document(text: str, name: str = "plan") -> Document:
    """`name` is what messages call the text."""
    _check_size(len(text), name)
    try:
        data, lines = load_yaml(text)
    except YamlMistake as mistake:
        raise InputError(f"{name}, line {mistake.line}: {mistake.message}") from None
    if not isinstance(data, dict):
        found = "is empty" if data is None else "does not consist of 'key: value' lines"
        raise InputError(f"{name} {found}. `bmmtools init MODEL` prints a plan to start from.")
    return Document(name, text, data, lines)


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} is larger than {MAX_BYTES // 10**6} MB, the limit for a plan. "
            "Data and trial lists go in files of their own."
        )
