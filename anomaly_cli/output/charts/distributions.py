"""Where some odd values lie among the others of their column."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.columns import HUGE
from anomaly_cli.output.charts.axes import label_numbers, number
from anomaly_cli.output.charts.canvas import ANOMALOUS, INK, NORMAL, label

BINS = 48
REACH = 4  # the axis goes this many widths of the bulk past it, and farther values wait at its end
CATEGORIES = 5
NAMED = 3  # rows, beside a category
APART = 0.09  # of the axis: a mark that is nearer to a worse one goes without its number


def histogram(axes: Axes, values: Floats, odd: Mapping[int, float]) -> None:
    """`odd` has the values to mark, each under its number in the report."""
    marks = np.clip(list(odd.values()), -HUGE, HUGE)
    values = values[np.abs(values) < HUGE]
    first, last = np.quantile(values, [0.02, 0.98], method="nearest") if len(values) else (0, 0)
    width = (last - first) or abs(last) or 1
    low, high = np.clip(
        [min(marks.min(), values.min(initial=first)), max(marks.max(), values.max(initial=last))],
        first - REACH * width,
        last + REACH * width,
    )
    pad = max((high - low) / BINS, 1e-9 * abs(high)) or 0.5
    counts, edges = np.histogram(values, BINS, (low - pad, high + pad))
    # A bin with any row at all can be seen.
    axes.stairs(
        np.where(counts, 0.03 + counts / max(counts.max(), 1), 0), edges, fill=True, color=NORMAL, alpha=0.7
    )
    places = marks.clip(low, high)
    axes.vlines(places, 0, 1.12, ANOMALOUS, linewidth=0.8)
    for beyond, shape in ((marks < low, "<"), (marks > high, ">"), (marks == places, "v")):
        axes.plot(places[beyond], np.full(beyond.sum(), 1.12), shape, color=ANOMALOUS, markersize=5)
    _number(axes, list(odd), marks, places, APART * np.ptp(edges))
    axes.set(ylim=(0, 1.42), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", nbins=5)
    label_numbers(axes.xaxis)


def _number(axes: Axes, ranks: list[int], marks: Floats, places: Floats, apart: float) -> None:
    """A mark beyond the axis is at its end, and has its value beside its number."""
    taken: list[float] = []
    for rank, mark, place in zip(ranks, marks, places, strict=True):
        if any(abs(place - other) <= apart for other in taken):
            continue
        text, side = f"#{rank}", "center"
        if mark != place:
            text, side = f"#{rank}: {number(mark, 3)}", "right" if mark > place else "left"
        axes.text(place, 1.22, text, horizontalalignment=side, color=INK)
        taken += [place, place - np.sign(mark - place) * 1.8 * apart]


def shares(axes: Axes, values: Floats, categories: list[str], odd: Mapping[int, float]) -> None:
    """The commonest categories of a category, and the odd ones. `values` are indices into `categories`."""
    names, counts = [*categories, "(never seen)"], Counter(values[~np.isnan(values)].astype(int).tolist())
    marked = list(dict.fromkeys(map(int, odd.values())))[: CATEGORIES - 1]
    common = [category for category, _ in counts.most_common() if category not in marked]
    shown = common[: CATEGORIES - len(marked)] + marked
    sizes = [counts[category] / max(counts.total(), 1) for category in shown]
    bars = axes.barh(
        range(len(shown)), sizes, color=[ANOMALOUS if category in marked else NORMAL for category in shown]
    )
    ranks = [[f"#{rank}" for rank, value in odd.items() if value == category][:NAMED] for category in shown]
    axes.bar_label(
        bars, [" ".join([f"{size:.1%}", *own]) for size, own in zip(sizes, ranks, strict=True)], padding=3
    )
    axes.set_yticks(range(len(shown)), [label(names[category], 16) for category in shown])
    axes.set(xticks=[], xlim=(0, 1.7 * max(*sizes, 0.01)))
    axes.spines["bottom"].set_visible(False)
    axes.invert_yaxis()
