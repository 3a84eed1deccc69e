"""What several charts have in common: an axis of scores or of dates, and a band along it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.times import DAY
from anomaly_cli.output.charts.score_axis import ScoreAxis
from anomaly_cli.output.findings import slices

SLICES_AN_INCH = 50
PAUSE = 5  # a line is broken where rows are this many usual steps apart, and visibly so


def inches(axes: Axes) -> float:
    return float(axes.bbox.width / axes.figure.dpi)


def number(value: float, digits: int = 10) -> str:
    """Rounded, and with no power of ten unless it is huge or tiny."""
    rounded = float(f"{value:.{digits}g}") + 0.0
    return (f"{rounded:,.12g}" if abs(value) < 1e9 else f"{rounded:.{digits}g}").replace("-", "−")


def label_scores(axis: Axis, scale: ScoreAxis, most: int = 6) -> None:
    ticks = scale.ticks(most)
    axis.set_ticks(scale.place(np.array(ticks)), [number(tick, digits=6) for tick in ticks])
    axis.set_label_text("score")


def label_numbers(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))


def label_dates(axes: Axes, first: float, last: float, *, step: float = 0) -> None:
    """The ends are in seconds. matplotlib counts in days, so what is drawn must be divided by DAY."""
    margin = max((last - first) / 100, step, 1)
    axes.set_xlim((first - margin) / DAY, (last + margin) / DAY)
    most = max(5, int(1.2 * inches(axes)))
    locator: Any = AutoDateLocator(minticks=most // 3 + 1, maxticks=most)  # type: ignore[no-untyped-call]
    ticks = ["%Y", "%b", "%-d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    zeros = ["", "%Y", "%-d %b", "%-d %b", "%H:%M", "%H:%M:%S"]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, None, ticks, None, zeros, False))  # type: ignore[no-untyped-call]


def envelope(
    axes: Axes, x: Floats, low: Floats, high: Floats, *, sampled: bool = False
) -> tuple[Floats, Floats, Floats]:
    """The lowest and highest value in each slice of the axes, with NaN in the pauses between rows.

    Between `sampled` rows, a pause means nothing.
    """
    known = np.flatnonzero(~np.isnan(low + high))
    order = known[np.argsort(x[known], kind="stable")]
    x, low, high = x[order], low[order], high[order]
    if not len(x) or x[0] == x[-1]:
        return x, low, high
    starts = np.flatnonzero(np.diff(slices(x, int(SLICES_AN_INCH * inches(axes))), prepend=-1))
    x, low, high = x[starts], np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    pauses = np.flatnonzero(np.diff(x) > max(PAUSE * np.median(np.diff(x)), np.ptp(x) / 25)) + 1
    x, low, high = (part if sampled else np.insert(part, pauses, np.nan) for part in (x, low, high))
    return x, low, high
