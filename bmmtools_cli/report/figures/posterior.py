"""Figures of a fit to real data."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bmmtools_cli.report import contrasts, data_fit, frames
from bmmtools_cli.report.figures.plot import Plot, label, panels, plain_log_ticks
from bmmtools_cli.report.results import Results

_MOST_PANELS = 24
_MOST_NAMED = 40


def curve(results: Results) -> Iterator[Plot]:
    found = data_fit.read_detail(results, "curve")
    if not found:
        return
    lines = pl.DataFrame(found["lines"]).partition_by("cell")[:_MOST_PANELS]
    points = pl.DataFrame(found["points"])

    def draw(figure: Figure) -> None:
        grid = panels(figure, len(lines), (5, 3.5) if len(lines) == 1 else (3.6, 3.1))
        for axes, line in zip(grid, lines, strict=True):
            own = points.filter(cell=line["cell"][0])
            if found["shade_label"]:
                look = {"cmap": "cividis", "vmin": 0, "vmax": 1, "zorder": 3}
                dots = axes.scatter(own["x"], own["y"], 28, own["shade"], **look)  # type: ignore[arg-type]
            else:
                alpha = float(np.clip(6 / np.sqrt(own.height), 0.05, 0.7))
                axes.plot(own["x"], own["y"], "o", color="0.3", alpha=alpha, ms=3, mew=0)
            axes.fill_between(line["x"], line["ci_low"], line["ci_high"], alpha=0.3, linewidth=0)
            axes.plot(line["x"], line["estimate"], color="C0")
            axes.set_title(label(line["cell"][0]))
            axes.update_datalim(points.select("x", "y").to_numpy())
            axes.sharey(grid[0])
            x = line["x"].to_numpy()
            if x.min() > 0 and x.max() > 50 * x.min():
                axes.set_xscale("log")
                plain_log_ticks(axes.xaxis)
            axes.set_xlabel(found["x_label"])
        figure.supylabel(found["y_label"])
        if found["shade_label"]:
            figure.colorbar(dots, ax=grid, label=found["shade_label"], shrink=0.9)

    caption = "The curve of the median subject with its 95% band, over the data as fitted."
    if points["cell"].n_unique() > len(lines):
        caption += f" Only the first {len(lines)} conditions are shown."
    yield Plot("curve", caption, draw)


def means(results: Results) -> Iterator[Plot]:
    if not data_fit.read_detail(results, "means"):
        return
    frame = contrasts.means(results, frames.Options()).filter(pl.col("by") != "")
    terms = frame.partition_by("term")[:_MOST_PANELS]

    def draw(figure: Figure) -> None:
        height = 1 + 0.25 * max(rows.height for rows in terms)
        for axes, rows in zip(panels(figure, len(terms), (3.4, height)), terms, strict=True):
            place = -np.arange(rows.height)
            axes.hlines(place, rows["ci_low"], rows["ci_high"], color="C0")
            axes.plot(rows["estimate"], place, "o", color="C0")
            axes.set_yticks(place, [label(cell, 24) for cell in rows["cell"]])
            axes.set(ylabel=label(rows["by"][0], 24), ylim=(0.5 - rows.height, 0.5))
            _name_the_scale(axes, rows)

    if terms:
        yield Plot("means", "Each condition's median subject, with the 95% interval.", draw)


def fitted(results: Results) -> Iterator[Plot]:
    if not data_fit.read_detail(results, "fitted") or data_fit.read_detail(results, "curve"):
        return
    frame = data_fit.fitted(results, frames.Options()).drop_nulls(["observed", "estimate"])
    quantities = frame.partition_by("quantity")[:_MOST_PANELS]

    def draw(figure: Figure) -> None:
        for axes, rows in zip(panels(figure, len(quantities), (3, 3)), quantities, strict=True):
            axes.vlines(rows["observed"], rows["ci_low"], rows["ci_high"], alpha=0.4, linewidth=1)
            axes.plot(rows["observed"], rows["estimate"], "o", markersize=2.5)
            axes.axline((rows["observed"][0],) * 2, slope=1, color="0.4", linewidth=0.8)
            axes.set(title=label(rows["quantity"][0], 40), xlabel="observed", ylabel="fitted")

    if quantities:
        caption = (
            "Observed against fitted values, for each subject and condition. Where the model "
            "fits, nearly all of the 95% ranges cross the diagonal."
        )
        yield Plot("fitted", caption, draw)


def subjects(results: Results) -> Iterator[Plot]:
    frame = frames.posterior(results, frames.Options()).drop_nulls("estimate")
    people = frame.filter(level="subject", estimator="bayes").partition_by("term")
    for page, start in enumerate(range(0, len(people), _MOST_PANELS), 1):
        terms = people[start : start + _MOST_PANELS]

        def draw(figure: Figure, terms: list[pl.DataFrame] = terms) -> None:
            height = 1.2 + 0.12 * min(max(rows.height for rows in terms), _MOST_NAMED)
            for axes, rows in zip(panels(figure, len(terms), (3.4, height)), terms, strict=True):
                _draw_subjects(axes, rows, _population(frame, rows["term"][0]))

        yield Plot(
            "subjects" if page == 1 else f"subjects-{page}",
            "Each subject's posterior median and 95% interval, in order of size. Where all are "
            "of one population, a line and band show its median subject.",
            draw,
        )


def _population(frame: pl.DataFrame, term: str) -> pl.DataFrame:
    """Beside effects, a mean is only that of the reference group."""
    has_effects = frame.filter(level="effect")["term"].str.starts_with(f"{term}[").any()
    return frame.clear() if has_effects else frame.filter(level="population", term=term)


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
    _name_the_scale(axes, rows)


def _name_the_scale(axes: Axes, rows: pl.DataFrame) -> None:
    natural = rows["scale"][0] == "natural"
    axes.set_xlabel(label(rows["term"][0]) + ("" if natural else ", link scale"))
    if natural and rows["link"][0] == "log":
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
