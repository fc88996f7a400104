"""Figures of a recovery study's metrics along the size of the design."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from polars import col

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import frames
from bmmtools_cli.report.figures.plot import Plot, label, panels, part_of, plain_log_ticks, spread
from bmmtools_cli.report.questions import (
    Asked,
    Request,
    choose_targets,
    default_along,
    resolve_targets,
)
from bmmtools_cli.report.results import Results, axes_of
from bmmtools_cli.report.sentences import name_design
from bmmtools_cli.score.monte_carlo import Z95
from bmmtools_cli.score.smallest import Question, is_size, weigh

_MOST_PANELS, _MOST_LINES = 12, 6
_MARKERS = "osD^vP"
_BANDS = "Bands are 95% Monte Carlo bounds"
_OURS = col("estimator").is_in(["bayes", "model"])
_TESTED = col("level").is_in(["effect", "cor"]) & _OURS
_TARGETED = {
    "r_low": "The correlation of estimates with true values, on the link scale",
    "ccc_low": "The concordance of estimates with true values, on the link scale",
    "reliability_true": "The squared correlation of subjects' estimates with their true values",
    "reliability_model": "Reliability as the fit itself estimates it",
    "power": "Power: how often the 95% interval excludes the null value, on the right side. "
    "Where the truth is the null value, the curve shows false positives",
    "detected": "How often an effect is detected",
    "sign_recovery": "How often an estimate has the true sign",
    "precision_met": "How often an interval is no wider than the plan asks",
}

Row = dict[str, Any]


@dataclass(frozen=True)
class _Panel:
    title: str
    # `x`, `y`, `low`, `high`, and `line`, which names each curve.
    points: pl.DataFrame
    level: float | None = None


@dataclass(frozen=True)
class _Curves:
    """The summary, and the axis along which it is drawn."""

    summary: pl.DataFrame
    along: str
    by: list[str]

    @classmethod
    def of(cls, results: Results, individuals: bool) -> _Curves | None:
        summary = frames.link_summary(results)
        axes = axes_of(summary, results.designs)
        try:
            along = default_along(summary.select("condition", *axes), individuals, None)
        except InputError:  # no axis is a size
            return None
        by = [axis for axis in axes if axis != along and summary[axis].n_unique() > 1]
        return cls(summary.drop_nulls(along), along, by)

    def panel(self, rows: pl.DataFrame, metric: Question | str, level: float | None) -> _Panel:
        column = metric.column if isinstance(metric, Question) else metric
        several = rows.drop_nulls(column)["estimator"].n_unique() > 1
        by = [axis for axis in self.by if rows[axis].n_unique() > 1]
        points = [
            (row[self.along], *self._bounds(row, metric), _line_name(row, by, several))
            for row in rows.iter_rows(named=True)
        ]
        schema = {**dict.fromkeys(["x", "y", "low", "high"], pl.Float64), "line": pl.String}
        title = rows["term"][0] if rows["level"][0] != "sd" else f"SD of {rows['term'][0]}"
        if (
            column == "detected"
            and rows["false_positive_rate"].count()
            and not rows["power"].count()
        ):
            title += ", false positives"
        return _Panel(title, pl.DataFrame(points, schema, orient="row").drop_nulls("y"), level)

    def _bounds(self, row: Row, metric: Question | str) -> tuple[float | None, ...]:
        if isinstance(metric, Question):
            evidence = weigh(row, metric, self.along)
            return evidence.point, evidence.low, evidence.high
        value, error = row[metric], row[f"{metric}_mcse"]
        if value is None or error is None:
            return value, None, None
        return value, value - Z95 * error, value + Z95 * error

    def plot(self, name: str, caption: str, y: str, every: list[_Panel]) -> Iterator[Plot]:
        every = [panel for panel in every if panel.points.height]
        shown = every[:_MOST_PANELS]
        names = list(dict.fromkeys(line for panel in shown for line in panel.points["line"]))
        caption += part_of(_MOST_PANELS, len(every), "terms")
        caption += part_of(_MOST_LINES, len(names), "curves")
        if shown:
            lines = spread(names, _MOST_LINES)
            yield Plot(name, caption, partial(_draw, shown=shown, lines=lines, x=self.along, y=y))


def _line_name(row: Row, by: list[str], with_estimator: bool) -> str:
    return ", ".join(filter(None, [row["estimator"] * with_estimator, name_design(row, by)]))


def _asked(results: Results) -> list[Asked]:
    if not results.plan.get("targets"):
        return []
    try:
        return resolve_targets(
            choose_targets(Request(), results.plan), frames.link_summary(results)
        )
    except InputError:  # the verdict says why
        return []


def targets(results: Results) -> Iterator[Plot]:
    """Subjects' r and power always; any other metric where the plan has a target for it."""
    summary = frames.link_summary(results)
    wanted: dict[str, dict[tuple[str, str], tuple[Question, float | None]]] = {}
    for metric, chosen in ("r_low", col("level") == "subject"), ("power", _TESTED):
        pairs = summary.filter(chosen).select("term", "level").unique(maintain_order=True).rows()
        question = Question("detected" if metric == "power" else metric, 0.5)
        wanted[metric] = dict.fromkeys(pairs, (question, None))
    for each in _asked(results):
        goal = each.question
        own = wanted.setdefault(goal.metric, {})
        drawn = Question("detected", 0.5) if goal.column == "power" else goal
        own[each.term, each.level] = drawn, goal.threshold
    for metric, terms in wanted.items():
        if not (curves := _Curves.of(results, any(level == "subject" for _, level in terms))):
            return
        ordered = sorted(terms.items(), key=lambda entry: entry[1][1] is None)
        every = [
            curves.panel(rows, *goal)
            for (term, level), goal in ordered
            if (rows := curves.summary.filter(term=term, level=level)).height
        ]
        name, caption = metric.removesuffix("_low"), f"{_TARGETED[metric]}. {_BANDS}"
        if any(panel.level for panel in every):
            caption += "; a design meets the dashed target when its whole band lies above it"
        yield from curves.plot(f"design-{name.replace('_', '-')}", f"{caption}.", name, every)


def accuracy(results: Results) -> Iterator[Plot]:
    if not (curves := _Curves.of(results, individuals=True)):
        return
    rows = curves.summary.filter(_OURS)
    people = rows.filter(level="subject").partition_by("term")
    yield from curves.plot(
        "design-coverage",
        "How often subjects' 95% intervals hold their true values. It should be near the dashed "
        f"line, though small designs can fall a little short. {_BANDS}.",
        "coverage",
        [curves.panel(part, "coverage", 0.95) for part in people],
    )
    means = rows.filter(col("level").is_in(["population", "effect"])).partition_by("term", "level")
    yield from curves.plot(
        "design-width",
        "The width of the 95% intervals of population values and effects, on the link scale. Where "
        f"a curve is flat, a larger design of this kind buys no precision. {_BANDS}.",
        "interval width",
        [curves.panel(part, "ci_width", None) for part in means],
    )


def correlations(results: Results) -> Iterator[Plot]:
    if not (curves := _Curves.of(results, individuals=True)):
        return
    rows, held = curves.summary.filter(level="cor"), ""
    for axis in filter(is_size, curves.by):
        rows = rows.filter(col(axis).eq_missing(col(axis).max()))
    if rows.height and (
        sizes := name_design(rows.row(0, named=True), [*filter(is_size, curves.by)])
    ):
        held = f", at {sizes}"
    pairs = rows.partition_by("term")
    every = [
        curves.panel(part, "mean_estimate", part["true_value"][0] if same else None)
        for part in sorted(pairs, key=lambda part: not part["true_value"].fill_null(1).abs().sum())
        for same in [part["true_value"].n_unique() == 1]
    ]
    yield from curves.plot(
        "correlations",
        f"The mean estimate of each correlation{held}; a truth that all designs share is dashed. "
        "model is fitted within the model, while point and draws correlate subjects' estimates "
        f"afterwards, which noise and trade-offs distort. {_BANDS}.",
        "mean estimate",
        every,
    )


def _draw(figure: Figure, shown: list[_Panel], lines: list[str], x: str, y: str) -> None:
    grid = panels(figure, len(shown), (4.2, 3) if len(shown) == 1 else (2.9, 2.5))
    for axes, panel in zip(grid, shown, strict=True):
        _draw_panel(axes, panel, lines)
        axes.set(title=label(panel.title, 34), xlabel=label(x.removeprefix("n_"), 30), ylabel=y)
        if y == "interval width":
            axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
        elif y == "coverage":
            axes.set_ylim(min(axes.get_ylim()[0], 0.8), 1.005)
        elif y != "mean estimate":
            axes.set_ylim(min(axes.get_ylim()[0], 0), 1.03)
    if len(lines) > 1:
        handles = [Line2D([], [], color=f"C{i}", marker=_MARKERS[i]) for i in range(len(lines))]
        names = [label(line, 40) for line in lines]
        columns = max(1, int(figure.get_figwidth() / (0.6 + 0.07 * max(map(len, names)))))
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(lines) / columns))
        figure.legend(handles, names, loc="outside upper center", ncols=columns)


def _draw_panel(axes: Axes, panel: _Panel, lines: list[str]) -> None:
    if panel.level is not None:
        axes.axhline(panel.level, color="0.25", linewidth=0.9, linestyle="--")
    for number, line in enumerate(lines):
        x, y, low, high = panel.points.filter(line=line).sort("x").drop("line").to_numpy().T
        colour = f"C{number}"
        if len(x) > 1:
            axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
        else:
            axes.vlines(x, low, high, color=colour, alpha=0.3, linewidth=6)
        axes.plot(x, y, marker=_MARKERS[number], color=colour)
    sizes = np.unique(panel.points["x"])
    if sizes[0] > 0 and sizes[-1] >= 4 * sizes[0]:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    if len(sizes) <= 6:
        axes.set_xticks(sizes)
    axes.grid(axis="y")
