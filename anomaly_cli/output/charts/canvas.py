"""The look of every chart, and the two places that one can go: a file, or a page."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from anomaly_cli.core.words import printable
from anomaly_cli.storage.atomic import writing

NORMAL, ANOMALOUS, INK, FAINT = "#3b76af", "#c62f27", "#222222", "#8a929b"
LINK = "#1a5fa8"
STYLE: Any = {
    **matplotlib.rcParamsDefault,  # whatever the user's matplotlibrc says
    "text.parse_math": False,  # a column named $x$ is text
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "date.converter": "concise",
    "timezone": str(UTC),  # times are drawn as the clock read
    "legend.edgecolor": "none",
    "svg.fonttype": "none",
}

Draw = Callable[[Figure], object]


def label(text: str, most: int = 40) -> str:
    """A user's text, fit for a chart."""
    return printable(text if len(text) <= most else f"{text[: most - 1]}…")


@contextmanager
def _figure(width: float, height: float, salt: str) -> Iterator[Figure]:
    with matplotlib.rc_context(STYLE | {"svg.hashsalt": salt}):
        yield Figure(figsize=(width, height), dpi=130, layout="constrained")


@contextmanager
def picture(path: str, width: float, height: float) -> Iterator[Figure]:
    """A figure of so many inches, saved as its name says."""
    with _figure(width, height, "picture") as figure:
        yield figure
        with writing(path) as stream:
            figure.savefig(stream, format=os.path.splitext(path)[1][1:].lower())


def inline_svg(draw: Draw, width: float, height: float, name: str) -> str:
    """An element for an HTML page. `name` keeps its ids apart from those of the page's other charts."""
    buffer = io.StringIO()
    with _figure(width, height, ascii((name, width))) as figure:
        draw(figure)
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    body = re.sub(r'<g id="[^"]*"', "<g", buffer.getvalue().partition("</defs>")[2])
    body = re.sub(r"<(?:path|use) [^>]*", _with_two_decimals, body)  # halves its size
    body = re.sub(r'<a xlink:href="(#[\w-]+)" target="_blank">', r'<a href="\1">', body)
    return f'<svg viewBox="0 0 {72 * width:g} {72 * height:g}">{" ".join(body.split())}'


def _with_two_decimals(tag: re.Match[str]) -> str:
    return re.sub(r"(\.\d\d)\d+", r"\1", tag[0])
