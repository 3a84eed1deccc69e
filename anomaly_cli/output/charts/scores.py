"""Scores along a file or along time, and the boundary of a model with two columns."""

import numpy as np
from matplotlib.axes import Axes

from anomaly_cli.core.arrays import thinned
from anomaly_cli.core.columns import HUGE
from anomaly_cli.core.model import Model
from anomaly_cli.core.times import DAY
from anomaly_cli.output.charts.axes import envelope, inches, label_dates, label_numbers, label_scores
from anomaly_cli.output.charts.canvas import ANOMALOUS, INK, NORMAL, label
from anomaly_cli.output.charts.score_axis import ScoreAxis
from anomaly_cli.output.findings import Findings

MARKS = 1000  # more than these are drawn smaller, and as pixels
GRID = 250


def scores_along(axes: Axes, findings: Findings) -> None:
    dated = findings.by_time if findings.by_time and len(findings.by_time.x) else None
    trace, threshold, unit = dated or findings.by_row, findings.threshold, DAY if dated else 1
    scale = ScoreAxis.around(trace.scores, threshold)
    normal, flagged = trace[trace.scores <= threshold], trace[trace.scores > threshold]
    heights = scale.place(normal.scores)
    axes.fill_between(
        *envelope(axes, normal.x / unit, heights, heights),
        color=NORMAL,
        alpha=0.7,
        lw=0.8,
        label="normal rows",
    )
    marked = flagged.thinned(threshold, int(60 * inches(axes)), 100)
    size, crowded = np.clip(4 * MARKS / max(len(marked.x), 1), 2, 16), len(marked.x) > MARKS
    axes.scatter(
        marked.x / unit,
        scale.place(marked.scores),
        size,
        ANOMALOUS,
        lw=0,
        rasterized=crowded,
        label="flagged",
    )
    cut = float(scale.place(np.array(threshold)))
    axes.axhline(cut, color=INK, linestyle="--", linewidth=0.8, label=f"threshold {threshold:.4g}")
    label_scores(axes.yaxis, scale)
    if dated:
        label_dates(axes, *findings.span)
    else:
        axes.set_xlabel("row")
        axes.margins(x=0.01)
        axes.locator_params("x", integer=True, nbins=max(int(inches(axes)), 3))
        label_numbers(axes.xaxis)
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        borderaxespad=0,
        columnspacing=1,
        handlelength=1.3,
        handletextpad=0.4,
        markerscale=(16 / size) ** 0.5,
    )


def boundary(axes: Axes, model: Model, findings: Findings) -> None:
    normal, flagged = (
        rows[(np.abs(rows) < HUGE).all(axis=1)] for rows in (findings.normal.rows, findings.flagged.rows)
    )
    for rows, size, colour in ((normal, 7, NORMAL), (flagged, 14, ANOMALOUS)):
        x, y = thinned(rows, 4 * MARKS).T
        axes.scatter(x, y, size, colour, alpha=0.7, linewidths=0)
    across, up = map(label, model.columns.names)
    axes.set(title="The rows", xlabel=across, ylabel=up)
    if not len(normal):
        return
    # Far rows would squeeze the boundary to a dot, so the view reaches only so far past the normal ones.
    rows, span = np.concatenate([normal, flagged]), np.ptp(normal, axis=0)
    low = np.maximum(rows.min(axis=0), normal.min(axis=0) - 3 * span)
    high = np.minimum(rows.max(axis=0), normal.max(axis=0) + 3 * span)
    margin = np.where(span > 0, span / 6, 1)
    xs, ys = np.linspace(low - margin, high + margin, GRID).T
    axes.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]])
    if model.columns.by is None and not model.columns.levels:
        grid = model.score(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)).reshape(GRID, GRID)
        axes.contour(xs, ys, grid, [model.threshold.value], colors=INK, linewidths=1, linestyles="--")
        axes.set_title("The rows and the learnt boundary")
