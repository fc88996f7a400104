"""Figures of a fit to real data."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bmmtools_cli.report import frames
from bmmtools_cli.report.figures.plot import Plot, label, panels, plain_log_ticks
from bmmtools_cli.report.results import Results

_MOST_PANELS = 24
_MOST_NAMED = 40


def subjects(results: Results) -> Iterator[Plot]:
    frame = frames.posterior(results, frames.Options()).drop_nulls("estimate")
    people = frame.filter(level="subject", estimator="bayes").partition_by("term")
    for page, start in enumerate(range(0, len(people), _MOST_PANELS), 1):
        terms = people[start : start + _MOST_PANELS]

        def draw(figure: Figure, terms: list[pl.DataFrame] = terms) -> None:
            height = 1.2 + 0.12 * min(max(rows.height for rows in terms), _MOST_NAMED)
            for axes, rows in zip(panels(figure, len(terms), (3.4, height)), terms, strict=True):
                _draw_subjects(axes, rows, frame.filter(level="population", term=rows["term"][0]))

        yield Plot(
            "subjects" if page == 1 else f"subjects-{page}",
            "Each subject's posterior median and 95% interval, in order of size. A vertical line "
            "and band show the population's median subject.",
            draw,
        )


def _draw_subjects(axes: Axes, rows: pl.DataFrame, population: pl.DataFrame) -> None:
    rows = rows.sort("estimate", "id")
    place, named = np.arange(1, rows.height + 1), rows.height <= _MOST_NAMED
    for low, middle, high in population.select("ci_low", "estimate", "ci_high").rows():
        axes.axvspan(low, high, color="C1", alpha=0.15, linewidth=0)
        axes.axvline(middle, color="C1", linewidth=1)
    axes.hlines(place, rows["ci_low"], rows["ci_high"], color="C0", alpha=0.55, linewidth=1)
    axes.plot(rows["estimate"], place, "o", color="C0", markersize=3.5 if named else 2)
    if named:
        axes.set_yticks(place, [label(name, 16) for name in rows["id"]], fontsize="small")
    axes.set_ylabel("subject" if named else "subjects, by rank")
    natural = rows["scale"][0] == "natural"
    axes.set_xlabel(label(rows["term"][0]) + ("" if natural else ", link scale"))
    if natural and rows["link"][0] == "log":
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
