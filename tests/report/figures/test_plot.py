import base64
from xml.etree import ElementTree

import matplotlib
import pytest

from bmmtools_cli.report.figures.plot import Plot, label, panels, plain_log_ticks

LABEL = r"$5 <b>&</b> \frac{ $10 群"


def plot_with(text):
    def draw(figure):
        (axes,) = panels(figure, 1)
        axes.plot([0.001, 10], [0, 1])
        axes.set(xscale="log", title=label(text))
        plain_log_ticks(axes.xaxis)

    return Plot("example", "An example.", draw)


@pytest.mark.parametrize("format", ["svg", "png", "pdf"])
def test_bytes_repeat_whatever_the_users_own_style(format):
    first = plot_with("$a").render(format)
    with matplotlib.rc_context({"axes.facecolor": "red"}):
        assert plot_with("$a").render(format) == first
    assert b"Date" not in first


def test_labels_stay_text():
    svg = base64.b64decode(plot_with(LABEL + "\x00").data_uri().partition(",")[2])
    texts = [text.strip() for text in ElementTree.fromstring(svg).itertext()]
    assert {LABEL, "0.001", "10"} <= set(texts)
