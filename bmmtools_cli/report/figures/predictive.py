"""Figures of the prior and the posterior predictive check."""

import textwrap
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bmmtools_cli.report.figures.plot import Plot, label, panels
from bmmtools_cli.report.posterior_check import read_checks
from bmmtools_cli.report.prior_check import read_draws
from bmmtools_cli.report.results import Results

_MOST_PANELS = 18
_BINS = 36


def _pages[Panel](name: str, items: list[Panel]) -> Iterator[tuple[str, list[Panel]]]:
    for page, start in enumerate(range(0, len(items), _MOST_PANELS), 1):
        yield name if page == 1 else f"{name}-{page}", items[start : start + _MOST_PANELS]


def _wrapped(text: str) -> str:
    return textwrap.fill(label(text, 110), 40)


def prior(results: Results) -> Iterator[Plot]:
    draws = read_draws(results)
    for kind, what in ("statistic", "data"), ("parameter", "parameters, on the natural scale"):
        sets = {name: rows.filter(kind=kind) for name, rows in draws.items()}
        terms = list(dict.fromkeys(term for rows in sets.values() for term in rows["term"]))
        for name, page in _pages(f"prior-{kind}s", terms):
            yield Plot(
                name,
                f"What the priors expect of the {what}. Filled: the median subject of a study, "
                "over prior draws. Outline: single subjects. Grey: beyond the plausible range. "
                "The outer 0.5% at either end are left out.",
                partial(_draw_prior, sets=sets, terms=page),
            )


def _draw_prior(figure: Figure, sets: dict[str, pl.DataFrame], terms: list[str]) -> None:
    for axes, term in zip(panels(figure, len(terms), (3.1, 2.2)), terms, strict=True):
        _draw_histograms(axes, term, [rows.filter(term=term) for rows in sets.values()])
    if len(sets) > 1:
        handles = [Line2D([], [], color=f"C{i}", linewidth=4) for i in range(len(sets))]
        figure.legend(handles, [label(x, 24) for x in sets], loc="outside upper center", ncols=4)


def _finite(values: pl.Series) -> np.ndarray:
    array = values.drop_nulls().to_numpy()
    return array[np.isfinite(array)]


def _draw_histograms(axes: Axes, term: str, parts: list[pl.DataFrame]) -> None:
    axes.set_xlabel(_wrapped(term))
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    samples = [(_finite(x["value"]), _finite(x["subjects"].explode())) for x in parts]
    ends = [np.quantile(x, [0.005, 0.995]) for pair in samples for x in pair if len(x)]
    if not ends:
        axes.text(0.5, 0.5, "no draw has a value", ha="center", transform=axes.transAxes)
        return
    low, high = np.min(ends), np.max(ends)
    is_share = low >= 0 and high <= 1
    # Logs are taken here: a logarithmic axis cannot place ticks over hundreds of decades.
    logarithmic = low > 0 and high > 50 * low and not is_share
    scaled = np.log10 if logarithmic else np.asarray
    edges = _edges(
        scaled(np.concatenate([x[1][x[1] >= low] for x in samples])), *scaled([low, high])
    )
    for number, pair in enumerate(samples):
        for values, filled in zip(pair, (True, False), strict=True):
            counts = np.histogram(scaled(values[values >= low]), edges)[0] / max(1, len(values))
            axes.stairs(counts, edges, fill=filled, color=f"C{number}", alpha=0.35 if filled else 1)
    left, right = axes.get_xlim()
    limits = pl.concat(parts).select("plausible_low", "plausible_high").row(0)
    if limits[0] is not None:
        first, last = scaled(np.maximum(limits, 1e-300) if logarithmic else limits)
        for start, stop in (left, min(first, right)), (max(last, left), right):
            if start < stop:
                axes.axvspan(start, stop, color="0.9", linewidth=0, zorder=0)
        axes.set_xlim(left, right)
    if logarithmic:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{10 ** min(x, 308):.3g}"))


def _edges(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Where values lie on a lattice, as shares of trials do, each bin takes equally many steps."""
    distinct = np.unique(values[(values >= low) & (values <= high)].round(9))
    if len(distinct) < 2:
        return low + np.array([-0.5, 0.5]) * max(abs(low) / 10, 0.1)
    step = max(np.diff(distinct).min(), (high - low) / 1e6)
    width = step * np.ceil(((high - low) / step + 1) / _BINS)
    return distinct[0] - step / 2 + width * np.arange(np.floor((high - low) / width + 1e-6) + 2)


def posterior(results: Results) -> Iterator[Plot]:
    rows = read_checks(results).drop_nulls(["level", "p"])
    if rows.is_empty():
        return
    which = " Shown is the first data set." * (results.n_cells > 1)
    rows = rows.filter(replication=rows["replication"].min())
    for name, page in _pages(
        "predictions", rows.filter(level="population").partition_by("statistic")
    ):
        yield Plot(
            name,
            "Each statistic's mean over subjects (point) and the median and 95% range of data "
            f"replicated from the fit (bar). A flagged one is an orange cross.{which}",
            partial(_draw_means, parts=page),
        )
    people = rows.filter(level="subject").partition_by("statistic")
    for name, page in _pages("predictions-by-subject", people):
        yield Plot(
            name,
            "Each subject's statistic in each condition, against the median and 95% range of their "
            "replicated data. Most ranges should cross the diagonal; a flagged one is an orange "
            f"cross.{which}",
            partial(_draw_subjects, parts=page),
        )


def _mark(axes: Axes, x: np.ndarray, y: np.ndarray, flagged: np.ndarray, size: float) -> None:
    axes.plot(x[~flagged], y[~flagged], "o", color="black", markersize=size)
    axes.plot(x[flagged], y[flagged], "X", color="C1", markersize=7)


def _draw_means(figure: Figure, parts: list[pl.DataFrame]) -> None:
    height = 1.1 + 0.25 * min(max(rows.height for rows in parts), 40)
    for axes, rows in zip(panels(figure, len(parts), (3.4, height)), parts, strict=True):
        place = np.arange(rows.height)
        axes.hlines(place, rows["predicted_low"], rows["predicted_high"], "C0", lw=7, alpha=0.35)
        axes.plot(rows["predicted"], place, "|", color="C0", markersize=8)
        _mark(axes, rows["observed"].to_numpy(), place, rows["flagged"].to_numpy(), 4)
        axes.set_yticks(place, [label(cell or "all data", 28) for cell in rows["cell"]])
        axes.set_ylim(rows.height - 0.4, -0.6)
        axes.margins(x=0.1)
        axes.locator_params(axis="x", nbins=5)
        axes.set_xlabel(_wrapped(rows["statistic"][0]))


def _draw_subjects(figure: Figure, parts: list[pl.DataFrame]) -> None:
    for axes, rows in zip(panels(figure, len(parts), (3.1, 3.1)), parts, strict=True):
        observed, predicted = rows["observed"].to_numpy(), rows["predicted"].to_numpy()
        axes.axline((observed[0], observed[0]), slope=1, color="0.6", linewidth=0.8)
        axes.vlines(observed, rows["predicted_low"], rows["predicted_high"], "C0", lw=1, alpha=0.45)
        _mark(axes, observed, predicted, rows["flagged"].to_numpy(), 2.5)
        ends = (*axes.get_xlim(), *axes.get_ylim())
        limits = min(ends), max(ends)
        axes.set(xlim=limits, ylim=limits, xlabel="observed", ylabel="replicated")
        axes.set_title(_wrapped(rows["statistic"][0]))
