"""Blocks as terminal text, Markdown and LaTeX. Whatever a user named stays text."""

import re
import textwrap

from rich.cells import cell_len

from bmmtools_cli.report.blocks import Block, Column

WIDTH = 100
_GAP = "  "
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # Either would be read as an argument of the line break before it.
        "[": "{[}",
        "*": "{*}",
    }
)


def _one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)


def paragraph(text: str, indent: str = "", hanging: str = "") -> str:
    return textwrap.fill(
        _one_line(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=hanging or indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def as_terminal(block: Block) -> str:
    """A table that is too wide first breaks its headings, and then continues below its keys."""
    columns = [_lay_out(column, two_lines=False) for column in block.columns]
    if _width(columns) > WIDTH:
        columns = [_lay_out(column, two_lines=True) for column in block.columns]
    keys = columns[: block.n_keys]
    panels: list[list[list[str]]] = [[]]
    for column in columns[block.n_keys :]:
        if panels[-1] and _width([*keys, *panels[-1], column]) > WIDTH:
            panels.append([])
        panels[-1].append(column)
    tables = [
        "\n".join(
            filter(None, (_GAP.join(row).rstrip() for row in zip(*keys, *panel, strict=True)))
        )
        for panel in panels
    ]
    return paragraph(block.title) + "\n" + "\n\n".join(tables)


def _width(columns: list[list[str]]) -> int:
    return sum(cell_len(column[0]) + len(_GAP) for column in columns) - len(_GAP)


def _lay_out(column: Column, two_lines: bool) -> list[str]:
    """Two lines of heading, a rule and the cells, all of one width."""
    cells = column.cells if column.numeric else [_one_line(cell) for cell in column.cells]
    name = _one_line(column.name)
    width = max(map(cell_len, cells), default=0)
    heading = ["", name]
    breaks = [match.end() for match in re.finditer("[_/]", name)]
    if two_lines and breaks and cell_len(name) > width:
        at = min(breaks, key=lambda at: max(at, len(name) - at))
        heading = [name[:at], name[at:]]
    width = max(width, *map(cell_len, heading))
    lines = [*heading, "-" * width, *cells]
    pads = [" " * (width - cell_len(line)) for line in lines]
    return [p + text if column.numeric else text + p for text, p in zip(lines, pads, strict=True)]


def _rows(block: Block) -> list[tuple[str, ...]]:
    return list(zip(*([column.name, *column.cells] for column in block.columns), strict=True))


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def as_markdown(block: Block) -> str:
    head, *body = ("| " + " | ".join(map(markdown_text, row)) + " |" for row in _rows(block))
    rule = "|" + "".join("--:|" if column.numeric else ":--|" for column in block.columns)
    return "\n".join([markdown_text(block.title.replace("`", "")), "", head, rule, *body])


def latex_text(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def as_latex(block: Block) -> str:
    """A bare tabular that needs no package; the title is a comment above it."""
    head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in _rows(block))
    alignment = "".join("r" if column.numeric else "l" for column in block.columns)
    opening = [f"% {latex_text(block.title)}", rf"\begin{{tabular}}{{{alignment}}}", r"\hline"]
    return "\n".join([*opening, head, r"\hline", *body, r"\hline", r"\end{tabular}"])
