"""The figure of the cross-check."""

from collections.abc import Iterator
from functools import partial

import polars as pl
from matplotlib.figure import Figure
from polars import col

from bmmtools_cli.report.cross_check import differences
from bmmtools_cli.report.figures.plot import Plot, label, panels, part_of
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.results import Results

_MOST_PANELS, _MOST_POINTS, _MOST_TERMS = 9, 200, 30


def plots(results: Results) -> Iterator[Plot]:
    compared = differences(results, Options()).drop_nulls("difference")
    for rows in compared.partition_by("condition"):
        name, suffix = rows["against"][0], f"-{rows['condition'][0]}" * (results.n_cells > 1)
        if people := rows.filter(level="subject").partition_by("term"):
            yield Plot(
                f"cross-check-subjects{suffix}",
                f"Subjects' posterior medians and 95% intervals against {name}, on the link scale. "
                "Pooling flattens the cloud against an estimate without it; a cloud to one side of "
                f"the diagonal is a disagreement.{part_of(_MOST_PANELS, len(people), 'terms')}",
                partial(_draw_subjects, terms=people[:_MOST_PANELS], name=name),
            )
        if (others := rows.filter(col("level") != "subject")).height:
            yield Plot(
                f"cross-check{suffix}",
                f"The fit's 95% intervals (bars) and the values of {name} (points), in posterior "
                f"SDs from the fit's median.{part_of(_MOST_TERMS, others.height, 'terms')}",
                partial(_draw_population, rows=others.head(_MOST_TERMS)),
            )


def _draw_subjects(figure: Figure, terms: list[pl.DataFrame], name: str) -> None:
    for axes, every in zip(panels(figure, len(terms), (2.8, 2.7)), terms, strict=True):
        rows = every.head(_MOST_POINTS)
        axes.vlines(rows["reference"], rows["ci_low"], rows["ci_high"], alpha=0.35, linewidth=1)
        axes.plot(rows["reference"], rows["estimate"], "o", markersize=3)
        ends = (*axes.get_xlim(), *axes.get_ylim())
        limits = min(ends), max(ends)
        axes.plot(limits, limits, color="0.35", linewidth=0.8)
        axes.set(xlim=limits, ylim=limits, xlabel=label(name, 30), ylabel="fit")
        axes.set_title(label(rows["term"][0], 34))


def _draw_population(figure: Figure, rows: pl.DataFrame) -> None:
    [axes] = panels(figure, 1, (5.5, 0.9 + 0.25 * rows.height))
    scaled = (col("ci_low", "ci_high", "reference") - col("estimate")) / col("post_sd_link")
    low, high, reference = rows.select(scaled).to_numpy().T
    places = range(rows.height)
    axes.axvline(0, color="0.6", linewidth=0.6)
    axes.hlines(places, low, high, linewidth=7, alpha=0.35)
    axes.plot(reference, places, "o", color="black")
    names = [f"{label(term, 30)} ({level})" for term, level in rows.select("term", "level").rows()]
    axes.set_yticks(places, names)
    axes.set(ylim=(rows.height - 0.4, -0.6), xlabel="posterior SDs")
