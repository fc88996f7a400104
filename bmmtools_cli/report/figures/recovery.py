"""Figures of a recovery study's single estimates, and of how their errors go together."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from polars import col

from bmmtools_cli.report import frames
from bmmtools_cli.report.figures.plot import Plot, label, panels, part_of, plain_log_ticks, spread
from bmmtools_cli.report.results import Results
from bmmtools_cli.report.sentences import name_design
from bmmtools_cli.score.criteria import by_size

_MOST_TERMS, _MOST_PANELS, _MOST_DESIGNS = 6, 12, 6
_MOST_POINTS, _MOST_REPLICATIONS = 120, 20
_MOST_IN_MATRIX = 12
_OURS = col("estimator").is_in(["bayes", "model"])
_LEVELS = {"population": "{}", "effect": "{}", "sd": "SD of {}", "cor": "{}"}


def _designs(results: Results, count: int) -> dict[str, str]:
    """The names of some designs that have estimates, from the smallest to the largest."""
    fitted = frames.link_summary(results).filter(col("n") > 0)["condition"]
    designs = results.designs.filter(col("condition").is_in(fitted.implode()))
    axes = designs.columns[1:]
    axes = [axis for axis in axes if designs[axis].n_unique() > 1] or axes
    rows = {row["condition"]: row for row in designs.iter_rows(named=True)}
    return {x: name_design(rows[x], axes) for x in spread(by_size(designs), count)}


def _estimates(results: Results, conditions: Sequence[str]) -> pl.DataFrame:
    rows = frames.estimates(results.only(conditions, _MOST_REPLICATIONS), frames.Options())
    return rows.filter(_OURS).drop_nulls(["estimate", "true_value"])


def subjects(results: Results) -> Iterator[Plot]:
    if not (designs := _designs(results, 3)):
        return
    terms = _estimates(results, list(designs)).filter(level="subject").partition_by("term")
    summary = frames.link_summary(results).filter(_OURS, level="subject")
    if terms:
        yield Plot(
            "recovery",
            "Subjects' posterior medians and 95% intervals against their true values; an interval "
            "that misses is orange. A cloud flatter than the diagonal shows shrinkage towards the "
            f"mean. Up to {_MOST_POINTS} subjects are drawn; r is of all, on the link scale."
            + part_of(_MOST_TERMS, len(terms), "terms"),
            partial(_draw_subjects, terms=terms[:_MOST_TERMS], designs=designs, summary=summary),
        )


def _draw_subjects(
    figure: Figure, terms: list[pl.DataFrame], designs: dict[str, str], summary: pl.DataFrame
) -> None:
    across = len(designs) if len(designs) > 1 else 3
    grid = iter(panels(figure, len(terms) * len(designs), (2.7, 2.55), across, balanced=False))
    for rows in terms:
        shown = rows.group_by("condition", maintain_order=True).head(_MOST_POINTS)
        for condition, name in designs.items():
            axes = next(grid)
            _scatter(axes, shown.filter(condition=condition), shown, rows["term"][0])
            axes.set_title(label(name, 34))
            for r in summary.filter(condition=condition, term=rows["term"][0])["r"].drop_nulls():
                axes.text(0.04, 0.92, f"r = {r:z.2f}", transform=axes.transAxes)


def _intervals(axes: Axes, x: np.ndarray, rows: pl.DataFrame, alpha: float) -> None:
    missed = ~rows["covered"].fill_null(True).to_numpy()
    low, middle, high = rows.select("ci_low", "estimate", "ci_high").to_numpy().T
    for colour, own in ("C0", ~missed), ("C1", missed):
        gap = np.full(own.sum(), np.nan)
        # One broken line takes a fifth of the bytes of a line each.
        path = (np.column_stack([a[own], b[own], gap]).ravel() for a, b in ((x, x), (low, high)))
        axes.plot(*path, color=colour, linewidth=0.8, alpha=0.8 if colour == "C1" else alpha)
        axes.plot(x[own], middle[own], "o", color=colour, markersize=2.6, markeredgewidth=0)


def _is_logarithmic(rows: pl.DataFrame) -> bool:
    return rows["scale"][0] == "natural" and rows["link"][0] == "log"


def _unit(rows: pl.DataFrame) -> str:
    return ", link scale" * (rows["scale"][0] == "link" and rows["level"][0] != "cor")


def _scatter(axes: Axes, rows: pl.DataFrame, framing: pl.DataFrame, name: str) -> None:
    """The axes hold all points of `framing`, and nearly all of its intervals."""
    ends = [framing["ci_low"].quantile(0.03), framing["ci_high"].quantile(0.97)]
    values = np.append(framing.select("true_value", "estimate").to_numpy(), np.array(ends, float))
    values = values[np.isfinite(values)]
    axes.plot(*[[values.min(), values.max()]] * 2, color="0.35", linewidth=0.8, zorder=3)
    if logarithmic := _is_logarithmic(framing):
        axes.set(xscale="log", yscale="log")
    limits = axes.get_xlim()
    _intervals(axes, rows["true_value"].to_numpy(), rows, 0.22)
    name = label(name, 22) + _unit(framing)
    axes.set(xlim=limits, ylim=limits, xlabel=f"true {name}", ylabel="estimate")
    if logarithmic:
        plain_log_ticks(axes.xaxis)
        plain_log_ticks(axes.yaxis)


def population(results: Results) -> Iterator[Plot]:
    if not (designs := _designs(results, _MOST_DESIGNS)):
        return
    rows = _estimates(results, list(designs))
    terms = [x for level in _LEVELS for x in rows.filter(level=level).partition_by("term")]
    if terms:
        yield Plot(
            "recovery-population",
            f"Posterior medians and 95% intervals of up to {_MOST_REPLICATIONS} replications per "
            "design. The black line is the truth, and an interval that misses it is orange: about "
            "1 in 20 should. A truth that is drawn anew each time is shown at the largest design."
            + part_of(_MOST_PANELS, len(terms), "terms"),
            partial(_draw_population, terms=terms[:_MOST_PANELS], designs=designs),
        )


def _draw_population(figure: Figure, terms: list[pl.DataFrame], designs: dict[str, str]) -> None:
    for axes, rows in zip(panels(figure, len(terms), (4.1, 2.5), 2), terms, strict=True):
        name = _LEVELS[rows["level"][0]].format(rows["term"][0])
        parts = {x: part for x in designs if (part := rows.filter(condition=x)).height}
        if any(np.ptp(part["true_value"].to_numpy()) > 1e-9 for part in parts.values()):
            condition, part = list(parts.items())[-1]
            _scatter(axes, part, part, name)
            axes.set_title(label(designs[condition], 44))
            continue
        for place, part in enumerate(parts.values()):
            _intervals(axes, place + np.linspace(-0.42, 0.42, part.height + 2)[1:-1], part, 0.5)
            axes.hlines(part["true_value"][0], place - 0.44, place + 0.44, "black", linewidth=1)
        ticks = [
            "\n".join(label(x, 80 // len(parts)) for x in designs[y].split(", ")) for y in parts
        ]
        axes.set_xticks(range(len(parts)), ticks, fontsize="x-small")
        axes.set_title(label(name, 36) + _unit(rows))


def tradeoffs(results: Results) -> Iterator[Plot]:
    for condition, name in list(_designs(results, 2).items())[-1:]:
        pairs = frames.tradeoffs(results.only([condition], results.n_cells), frames.Options())
        pairs = pairs.filter(col("level").is_in(["population", "subject"]), _OURS).drop_nulls("r")
        if pairs.height:
            yield Plot(
                "tradeoffs",
                f"Correlations between estimation errors at {name}, with Monte Carlo errors. Near "
                "1 or −1, the data hardly tell two parameters apart. A matrix shows up to "
                f"{_MOST_IN_MATRIX} terms.",
                partial(_draw_tradeoffs, levels=pairs.partition_by("level")),
            )


def _draw_tradeoffs(figure: Figure, levels: list[pl.DataFrame]) -> None:
    names = [list(dict.fromkeys([*x["term"], *x["other_term"]]))[:_MOST_IN_MATRIX] for x in levels]
    side = 0.55 * (max(map(len, names)) - 1)
    grid = panels(figure, len(levels), (2.1 + side, 1.3 + side), 2 if side < 3 else 1)
    for axes, rows, terms in zip(grid, levels, names, strict=True):
        matrix = np.full((len(terms) - 1,) * 2, np.nan)
        for first, second, r, error in rows.select("term", "other_term", "r", "r_mcse").rows():
            if first in terms and second in terms:
                column, row = sorted([terms.index(first), terms.index(second)])
                matrix[row - 1, column] = r
                text = f"{r:z.2f}" + ("" if error is None else f"\n({error:.2f})")
                colour = "white" if abs(r) > 0.6 else "black"
                axes.text(column, row - 1, text, ha="center", va="center", c=colour, size="small")
        edges = np.arange(len(terms)) - 0.5
        axes.pcolormesh(edges, edges, matrix, cmap="RdBu_r", vmin=-1, vmax=1, edgecolors="white")
        ticks, shown = range(len(terms) - 1), [label(term, 18) for term in terms]
        angle, side_of_tick = (30, "right") if max(map(len, shown)) > 6 else (0, "center")
        axes.set_xticks(ticks, shown[:-1], rotation=angle, ha=side_of_tick, rotation_mode="anchor")
        axes.set_yticks(ticks, shown[1:])
        axes.set(title=rows["level"][0], ylim=(edges[-1], edges[0]), aspect="equal")
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
