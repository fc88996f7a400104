"""The figure of a search that weighed subjects against trials."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bmmtools_cli.report.figures.plot import Plot, label, panels, plain_log_ticks
from bmmtools_cli.report.results import Results

Row = dict[str, Any]


def frontier(results: Results) -> Iterator[Plot]:
    for number, rows in enumerate(_frontiers(results), 1):

        def draw(figure: Figure, rows: list[Row] = rows) -> None:
            needed, cost = panels(figure, 2, (3.6, 2.9))
            _draw(needed, rows, "estimate", "smallest")
            needed.set_ylabel(f"{label(rows[0]['along'])} needed")
            _draw(cost, rows, "estimated_cost", "cost")
            cost.set_ylabel("cost")
            cost.legend()

        about = ", ".join(f"{name} {value}" for name, value in _group(rows[0]))
        yield Plot(
            "frontier" if number == 1 else f"frontier-{number}",
            f"Designs that just meet the targets, and their cost{f' ({about})' if about else ''}. "
            "Bars show the range of each estimate. The confirmed design lies above the curve by "
            "the margin that its test needed.",
            draw,
        )


def _group(row: Row) -> tuple[tuple[str, Any], ...]:
    """The axes and the kind of truth, which come before `term`."""
    names = list(row)[: list(row).index("term")]
    return tuple((n, row[n]) for n in names if n != row["held_axis"] and row[n] is not None)


def _frontiers(results: Results) -> list[list[Row]]:
    groups: dict[object, dict[int, Row]] = {}
    for row in results.folder.manifest.get("search", {}).get("answers", []):
        if row.get("held_axis"):  # a joint row comes last, and so replaces its parts
            groups.setdefault(_group(row), {})[row[row["held_axis"]]] = row
    frontiers = [[rows[held] for held in sorted(rows)] for rows in groups.values()]
    return [rows for rows in frontiers if any(x["estimate"] or x["smallest"] for x in rows)]


def _draw(axes: Axes, rows: list[Row], estimate: str, confirmed: str) -> None:
    held_axis = rows[0]["held_axis"]
    held, middle, size, low, high = (
        np.array([row[name] for row in rows], float)
        for name in (held_axis, estimate, "estimate", "low", "high")
    )
    axes.plot(held, middle, "o-", color="C0", label="estimated")
    if estimate == "estimate":
        axes.vlines(held, np.fmin(low, size), np.fmax(high, size), color="C0", linewidth=1)
    for row in rows:
        if row["cheapest"]:
            axes.plot(row[held_axis], row[confirmed], "D", color="C1", label="confirmed")
    axes.set_xscale("log")
    plain_log_ticks(axes.xaxis)
    axes.set_xticks(held)
    axes.set_xlabel(label(held_axis))
    axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
