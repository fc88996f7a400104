"""YAML text to plain data and the line of each entry, read the way a plan's author means it.

Scalars follow YAML 1.2 (`1e-3` is a number, `no` a word, `010` ten) and keys are always text.
"""

import re
import unicodedata
from typing import Any

import yaml

from bmmtools_cli.errors import InputError, PlanPath

MAX_DEPTH = 30
# Counted with aliases expanded, so a few lines cannot stand for billions of values.
MAX_VALUES = 100_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.inf|\.nan", re.IGNORECASE)
_SCALAR_END = re.compile(r"[\r\n\0{}]|:[ \r\n\0{]| #")


class YamlMistake(InputError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(line, message)
        self.line = line
        self.message = message


def load_yaml(text: str) -> tuple[Any, dict[PlanPath, int]]:
    """The data, and the line (from 1) on which each of its entries starts."""
    # Text pasted from a web page or a word processor is indented with no-break spaces.
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    try:
        composer = _Composer(text)
        root = composer.get_single_node()
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise YamlMistake(line, f"remove the control character U+{error.character:04X}.") from None
    except yaml.MarkedYAMLError as error:
        raise _explain_syntax(error, text) from None
    except ValueError, OverflowError:  # PyYAML's own, on an escape such as "\UFFFFFFFF"
        remedy = "Put text with backslashes in single quotes."
        raise YamlMistake(composer.line + 1, f"cannot read this line. {remedy}") from None
    builder = _Builder()
    return (None if root is None else builder.build(root, ())), builder.lines


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1


def _explain_syntax(error: yaml.MarkedYAMLError, text: str) -> YamlMistake:
    problem, context = error.problem or "", error.context or ""
    opened_earlier = any(word in context for word in ("flow", "quoted", "simple key"))
    mark = error.context_mark if opened_earlier and error.context_mark else error.problem_mark
    lines = text.splitlines() or [""]
    index = min(mark.line if mark else 0, len(lines) - 1)
    if "'\\t'" in problem:
        remedy = "Use spaces, not tabs."
    elif lines[index].startswith("```"):
        remedy = "Remove the lines with ``` that were copied with the plan."
    elif "single document" in context:
        remedy = "A file holds one plan: remove this line or split the file."
    elif "alias" in problem + context:
        remedy = "Define the anchor (&name) first, or put text that starts with * in quotes."
    elif "double-quoted" in context and "escape" in problem:
        remedy = "Put text with backslashes in single quotes."
    elif "flow" in context or "quoted" in context:
        remedy = "Close each bracket and quote, and put a comma between entries."
    else:
        remedy = "Check the indentation, and that each key here and above ends in ': '."
    shown = lines[index].strip()[:80]
    return YamlMistake(index + 1, f"cannot read '{shown}' ({problem}). {remedy}")


class _Composer(yaml.BaseLoader):
    """Leaves scalars as text, and keeps `normal(0, 1)` and `kappa[6,patient]` whole in braces."""

    depth = 0
    n_nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self.n_nodes += 1
        _check_limits(self.depth, self.n_nodes // 2, self.line + 1)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def fetch_flow_collection_start(self, TokenClass: Any) -> None:
        # The scanner reads ahead of the composer, at a cost that grows with the depth.
        _check_limits(self.flow_level, 0, self.line + 1)
        super().fetch_flow_collection_start(TokenClass)

    def scan_plain(self) -> Any:
        length = self._bracketed_length() if self.flow_level else 0
        if not length:
            return super().scan_plain()
        start, value = self.get_mark(), self.prefix(length)
        self.forward(length)
        return yaml.ScalarToken(value.rstrip(), True, start, self.get_mark())

    def _bracketed_length(self) -> int:
        """The length of the unquoted text ahead if it holds brackets, else 0."""
        length = depth = 0
        bracketed = False
        while not _SCALAR_END.match(self._two_characters(length)):
            character = self.peek(length)
            if depth == 0 and character in ",]":
                break
            if character in "([":
                depth, bracketed = depth + 1, True
            elif character in ")]" and depth:
                depth -= 1
            length += 1
        if depth:
            shown = self.prefix(min(length, 80))
            raise YamlMistake(self.line + 1, f"'{shown}' opens a bracket. Close it.")
        return length if bracketed else 0

    def _two_characters(self, offset: int) -> str:
        return str(self.buffer[self.pointer + offset : self.pointer + offset + 2])


def _check_limits(depth: int, n_values: int, line: int) -> None:
    if depth > MAX_DEPTH:
        raise YamlMistake(line, f"entries are nested more than {MAX_DEPTH} deep. Flatten them.")
    if n_values > MAX_VALUES:
        raise YamlMistake(
            line,
            f"the plan holds more than {MAX_VALUES:,} values, with aliases (*name) written out. "
            "Put long lists in a table file.",
        )


class _Builder:
    def __init__(self) -> None:
        self.lines: dict[PlanPath, int] = {}
        self.n_values = 0

    def build(self, node: yaml.Node, path: PlanPath) -> Any:
        self.n_values += 1
        _check_limits(len(path), self.n_values, _line(node))
        self.lines.setdefault(path, _line(node))
        if node.tag.rpartition(":")[2] not in ("str", "seq", "map"):
            raise YamlMistake(_line(node), f"plans use no YAML tags. Remove '{node.tag}'.")
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _scalar(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*path, index)) for index, item in enumerate(node.value)]
        mapping = {}
        for key, (key_node, value_node) in self._entries(node, len(path)).items():
            self.lines[(*path, key)] = _line(key_node)
            mapping[key] = self.build(value_node, (*path, key))
        return mapping

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own entries, over those that it merges in with `<<`."""
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key_node, value_node in node.value:
            key = _key(key_node, value_node, in_braces=bool(getattr(node, "flow_style", False)))
            if key in own:
                first = _line(own[key][0])
                raise YamlMistake(
                    _line(key_node), f"'{key}' is already given on line {first}. Keep one of them."
                )
            own[key] = key_node, value_node
        if "<<" not in own:
            return own
        key_node, sources = own.pop("<<")
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for source in sources.value if isinstance(sources, yaml.SequenceNode) else [sources]:
            if not isinstance(source, yaml.MappingNode):
                raise YamlMistake(_line(key_node), "'<<' merges a mapping, as in '<<: *name'.")
            self.n_values += 1 + len(source.value)
            _check_limits(depth, self.n_values, _line(key_node))
            merged = self._entries(source, depth + 1) | merged
        return merged | own


def _key(key_node: yaml.Node, value_node: yaml.Node, *, in_braces: bool) -> str:
    if not isinstance(key_node, yaml.ScalarNode):
        raise YamlMistake(_line(key_node), "a key must be a name, not a list or a mapping.")
    key = str(key_node.value)
    if in_braces and value_node.value == "" and not getattr(value_node, "style", None):
        if ":" in key:
            remedy = "Put a space after the colon."
        elif key.isdigit():
            remedy = "Write decimals with a point (0.5), and lists in square brackets."
        else:
            remedy = f"Write '{key}: value', or put a list in square brackets."
        raise YamlMistake(_line(key_node), f"'{key}' has no value. {remedy}")
    return key


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number = text.replace("\N{MINUS SIGN}", "-")
    if _INTEGER.fullmatch(number):
        return int(number)
    if _FLOAT.fullmatch(number):
        return float(number)
    if _NOT_FINITE.fullmatch(number):
        return float(number.replace(".", ""))
    return text
