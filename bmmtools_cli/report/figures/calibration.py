"""Figures of calibration: rank histograms and ECDF differences, with their bands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bmmtools_cli.report.calibration import design_namer, judge
from bmmtools_cli.report.figures.plot import Plot, label, panels
from bmmtools_cli.report.results import Results
from bmmtools_cli.score import uniformity
from bmmtools_cli.score.calibration import quantity_label, ranks_by_quantity
from bmmtools_cli.score.ranks import count_limits

_MOST_PANELS = 16
_MOST_DESIGNS = 12
_RANKS_PER_BIN = 10
_MOST_BINS = 20


@dataclass(frozen=True)
class _Panel:
    title: str
    ranks: np.ndarray
    max_rank: int
    alpha: float
    ratio: float

    @property
    def colour(self) -> str:
        return "C0" if self.ratio >= 0 else "C1"


def plots(results: Results) -> Iterator[Plot]:
    judged, name_design = judge(results), design_namer(results)
    designs: dict[str, list[_Panel]] = {}
    tests = judged.tests.iter_rows(named=True)
    for (quantity, ranks), test in zip(ranks_by_quantity(judged.rows), tests, strict=True):
        if len(ranks):
            title = label(quantity_label(quantity), 28) + ("" if test["passed"] else ": failed")
            limits = judged.settings.rank_draws, test["alpha"], test["log_gamma_ratio"]
            designs.setdefault(quantity["condition"], []).append(_Panel(title, ranks, *limits))
    worst = {condition: min(x.ratio for x in every) for condition, every in designs.items()}
    for condition in _lowest(list(designs), worst.__getitem__, _MOST_DESIGNS):
        every = designs[condition]
        shown = _lowest(every, lambda panel: panel.ratio, _MOST_PANELS)
        where, suffix = name_design(condition), f"-{condition}" * (results.designs.height > 1)
        part = f" The {len(shown)} least uniform of {len(every)}." * (len(shown) < len(every))
        yield Plot(
            f"sbc-ecdf{suffix}",
            f"The distribution function of the ranks less the uniform one{where}. A quantity fails "
            "where it leaves the band, which is simultaneous over ranks, quantities and designs. "
            f"An arch: the posterior is too high. Up, then down: too narrow.{part}",
            partial(_draw, shown, _ecdf, "rank, as a share", "ECDF difference"),
        )
        yield Plot(
            f"sbc-ranks{suffix}",
            f"Ranks of the truth among the draws{where}. If all is right, half of the bars "
            f"end in the dark band and all but 1 in {judged.settings.rank_draws} in the light one. "
            f"A slope is a bias, a U too narrow a posterior, and a hump too wide a one.{part}",
            partial(_draw, shown, _histogram, "rank", "simulations"),
        )


def _lowest[Item](items: list[Item], key: Callable[[Item], float], count: int) -> list[Item]:
    """In their own order."""
    return [items[i] for i in sorted(np.argsort(list(map(key, items)), kind="stable")[:count])]


def _draw(
    shown: list[_Panel], one: Callable[[Axes, _Panel], None], x: str, y: str, figure: Figure
) -> None:
    for axes, panel in zip(panels(figure, len(shown), (2.4, 1.9), 4), shown, strict=True):
        one(axes, panel)
        axes.set_title(panel.title)
    figure.supxlabel(x)
    figure.supylabel(y)


def _ecdf(axes: Axes, panel: _Panel) -> None:
    n, max_rank = len(panel.ranks), panel.max_rank
    share = np.linspace(0, 1, max_rank + 2)
    low, high = uniformity.band(n, max_rank, uniformity.log_threshold(n, max_rank, panel.alpha))
    axes.fill_between(share, low / n - share, high / n - share, color="0.88", linewidth=0)
    axes.axhline(0, color="0.6", linewidth=0.6)
    axes.plot(share, uniformity.counts_below(panel.ranks, max_rank) / n - share, color=panel.colour)


def _histogram(axes: Axes, panel: _Panel) -> None:
    n, size = len(panel.ranks), panel.max_rank + 1
    most = np.clip(n // _RANKS_PER_BIN, 7, _MOST_BINS)
    # Unequal bins would look like a pattern; a prime number of ranks gets a bin each.
    n_bins = max((x for x in range(3, most + 1) if size % x == 0), default=size)
    edges = np.linspace(0, size, n_bins + 1)
    for inner, shade in (1 - 1 / panel.max_rank, "0.9"), (0.5, "0.75"):
        [low], [high] = count_limits(n, np.array([1 / n_bins]), inner)
        axes.axhspan(low, high, color=shade, linewidth=0)
    counts = np.histogram(panel.ranks, edges)[0]
    axes.stairs(counts, edges, color=panel.colour, fill=True, alpha=0.35)
    axes.stairs(counts, edges, color=panel.colour)
