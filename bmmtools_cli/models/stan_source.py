"""The little that is read from a user's Stan text: its includes and what its blocks declare."""

import re
from dataclasses import replace
from pathlib import Path

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.own_files import MAX_BYTES, OwnFile

_STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INCLUDE = re.compile(r"""^[ \t]*#include[ \t]+["'<]?([^"'>\n]*[^"'>\s])["'>]?""", re.MULTILINE)
_INNERMOST_BRACKETS = re.compile(r"\[[^][()]*\]|\([^][()]*\)")


def _blank(found: re.Match[str]) -> str:
    return " " + "\n" * found[0].count("\n")


def without_comments(text: str) -> str:
    """Lines keep their numbers."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or _blank(found), text)


def read_with_includes(path: Path, within: tuple[Path, ...] = ()) -> OwnFile:
    """Each included file stands on the one line of its #include, so no line changes its number."""
    if path.resolve() in within:
        raise InputError(f"{path} includes itself.")
    file = OwnFile.read(path)
    folder = (within[0] if within else path).parent

    def included(found: re.Match[str]) -> str:
        inner = read_with_includes(folder / found[1], (*within, path.resolve()))
        return inner.text.replace("\n", " ")

    text = _INCLUDE.sub(included, without_comments(file.text))
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} with its includes is over {MAX_BYTES // 10**6} MB, the limit.")
    return replace(file, text=text)


def declared(text: str, block: str) -> dict[str, int]:
    """The names in the `data` or `parameters` block of a valid program, with their lines."""
    found = re.search(rf"(?:\A|\}})\s*{block}\s*\{{(.*?;)\s*\}}", text, re.DOTALL)
    if not found or found[1].lstrip().startswith("}"):
        return {}
    body, changed = found[1], 1
    while changed:
        body, changed = _INNERMOST_BRACKETS.subn(_blank, body)
    body = re.sub(r"<[^<>]*>", _blank, body)
    first = text.count("\n", 0, found.start(1)) + 1
    names = re.finditer(r"(\w+)\s*[,;]", body)
    return {name[1]: first + body.count("\n", 0, name.start()) for name in names}
