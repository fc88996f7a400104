"""A figure with its name and caption, and its bytes in the house style."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

_STYLE_SHEET = Path(__file__).with_name("bmmtools.mplstyle")
# Without a date the same results give the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None},
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
}


@dataclass(frozen=True)
class Plot:
    """`draw` fills an empty figure and sets its size. `name` is ours, never a user's."""

    name: str
    caption: str
    draw: Callable[[Figure], None]

    def render(self, format: str) -> bytes:
        buffer = io.BytesIO()
        with style.context(["default", _STYLE_SHEET]), warnings.catch_warnings():
            if format == "svg":  # the viewer's fonts draw the text
                warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure = Figure()
            self.draw(figure)
            figure.savefig(buffer, format=format, metadata=_METADATA[format])
        return buffer.getvalue()

    @cached_property
    def svg(self) -> bytes:
        return self.render("svg")

    def data_uri(self) -> str:
        """For an <img>. Inline SVGs would clash, since their ids recur."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


def panels(
    figure: Figure,
    count: int,
    size: tuple[float, float] = (3.2, 2.6),
    columns: int = 3,
    balanced: bool = True,
) -> list[Axes]:
    """`count` axes in rows, each `size` inches large."""
    columns = 2 if balanced and count == 4 and columns == 3 else min(count, columns)
    rows = math.ceil(count / columns)
    figure.set_size_inches(size[0] * columns, size[1] * rows)
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def spread[Item](items: Sequence[Item], count: int) -> list[Item]:
    """At most `count`, evenly from the first to the last."""
    return [
        items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    ]


def part_of(shown: int, count: int, what: str) -> str:
    """For a caption, where a figure cannot hold everything."""
    return f" Shown are {shown} of {count:,} {what}." * (count > shown)


def label(text: object, longest: int = 60) -> str:
    """A user's text, fit to draw: control characters are not valid in SVG."""
    shown = "".join(sign if sign.isprintable() else " " for sign in str(text))
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def plain_log_ticks(axis: Axis) -> None:
    """Call it last on a logarithmic axis, whose own labels need the math text that is off."""
    low, high = sorted(axis.get_view_interval())
    decades = math.log10(high / low)
    steps = (1.0,) if decades > 2.5 else (1.0, 2.0, 5.0)
    locator = ticker.LogLocator(subs=steps) if decades > 0.9 else ticker.MaxNLocator(5)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())
