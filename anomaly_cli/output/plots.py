"""Pictures. Each draws a bounded number of marks, however many rows there are."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anomaly_cli.core.arrays import Floats, Mask, thinned
from anomaly_cli.core.decision.metrics import Curve
from anomaly_cli.core.features.columns import HUGE
from anomaly_cli.core.model import Model
from anomaly_cli.core.words import count, printable
from anomaly_cli.output.score_axis import ScoreAxis
from anomaly_cli.storage.atomic import writing

NORMAL, ANOMALOUS, INK = "#3b76af", "#d1372e", "#222222"
STYLE: Any = {
    "text.parse_math": False,  # a column named $x$ is text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "svg.fonttype": "none",
}
SLICES = 1500  # along a file, about one for each pixel
MARKS = 4000
GRID = 250


@contextmanager
def _figure(path: str, widths: list[float]) -> Iterator[list[Axes]]:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(sum(widths), 4.2), dpi=120, layout="constrained")
        yield list(figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0])
        with writing(path) as stream:
            figure.savefig(stream, format=os.path.splitext(path)[1][1:].lower())


def _label_scores(axis: Any, scale: ScoreAxis, title: str) -> None:
    ticks = scale.ticks()
    axis.set_ticks(scale.place(np.array(ticks)), [f"{tick:.6g}" for tick in ticks])
    axis.set_label_text(title)


def plot_evaluation(path: str, scores: Floats, anomalous: Mask, curve: Curve, threshold: float) -> None:
    scale, figures = ScoreAxis.around(scores, threshold), curve.figures(threshold)
    cut, end = scale.place(np.array([threshold, scale.high]))
    with _figure(path, [4.6, 4, 4.6]) as (classes, trade_off, by_threshold):
        for name, rows, colour in (("normal", ~anomalous, NORMAL), ("anomalous", anomalous, ANOMALOUS)):
            counts, edges = np.histogram(scale.place(scores[rows]), 60, (0, end))
            label = f"{name} ({count(int(rows.sum()), 'row')})"
            classes.stairs(
                100 * counts / max(rows.sum(), 1), edges, fill=True, color=colour, alpha=0.6, label=label
            )
        classes.set(title="Scores by class", ylabel="% of the class")
        trade_off.set(
            title="Precision against recall",
            xlabel="recall",
            ylabel="precision",
            xlim=(0, 1.02),
            ylim=(0, 1.02),
        )
        by_threshold.set(title="F1 against threshold", ylabel="F1", ylim=(0, 1.02))
        if curve.anomalies:
            points = np.column_stack(
                [curve.recall, curve.precision, curve.f_score(), scale.place(curve.scores)]
            )
            turns = np.flatnonzero(np.diff(curve.tp, prepend=0))
            shown = np.concatenate(
                [
                    turns[:: len(turns) // MARKS + 1],
                    np.arange(0, len(points), len(points) // MARKS + 1),
                    [len(points) - 1],
                ]
            )
            recall, precision, f1, places = points[np.unique(shown)].T
            label = f"average precision {curve.average_precision:.3f}"
            trade_off.step(
                np.append(0, recall), np.append(precision[0], precision), color=NORMAL, label=label
            )
            trade_off.plot(
                figures["recall"] or 0, figures["precision"] or 0, "o", color=INK, label="at the threshold"
            )
            trade_off.legend(loc="lower left" if (curve.average_precision or 0) > 0.5 else "upper right")
            by_threshold.step(places, f1, where="post", color=NORMAL)
            by_threshold.set_title(f"F1 against threshold: {figures['f1']:.3f} at the one in use")
        for axes in (classes, by_threshold):
            axes.axvline(cut, color=INK, linestyle="--", linewidth=1, label=f"threshold {threshold:.4g}")
            _label_scores(axes.xaxis, scale, "score")
        classes.legend()


def plot_scores(path: str, model: Model, scores: Floats, points: Floats | None) -> None:
    """`points` holds some rows of a two-column model, with their flags."""
    with _figure(path, [11] if points is None else [7.5, 5]) as panels:
        _along_the_file(panels[0], model, scores)
        if points is not None:
            _boundary(panels[1], model, points[(np.abs(points) < HUGE).all(axis=1)])


def _along_the_file(axes: Axes, model: Model, scores: Floats) -> None:
    threshold, flagged = model.threshold.value, np.flatnonzero(model.flags(scores))
    scale = ScoreAxis.around(scores[~np.isnan(scores)], threshold)
    places, width = scale.place(scores), len(scores) // SLICES + 1
    if width == 1:
        axes.plot(np.arange(len(scores)) + 1, places, color=NORMAL, linewidth=0.7, label="score")
    else:
        starts, passed = np.arange(0, len(scores), width), np.where(model.flags(scores), np.nan, places)
        low, high = np.fmin.reduceat(passed, starts), np.fmax.reduceat(passed, starts)
        axes.fill_between(starts + 1, low, high, color=NORMAL, alpha=0.5, step="post", label="normal scores")
    # One mark for each cell of a grid, so a lone alarm is never thinned away. Marks shrink as they crowd.
    heights = (300 * places[flagged] / places[flagged].max(initial=1)).astype(int)
    marked = flagged[np.unique(flagged // width * 301 + heights, return_index=True)[1]]
    size = np.clip(MARKS / max(len(marked), 1), 0.6, 10)
    style: Any = {"color": ANOMALOUS, "linewidths": 0, "zorder": 3, "rasterized": len(marked) > MARKS}
    axes.scatter(marked + 1, places[marked], size, label="flagged", **style)
    axes.axhline(
        float(scale.place(np.array(threshold))),
        color=INK,
        linestyle="--",
        linewidth=1,
        label=f"threshold {threshold:.4g}",
    )
    axes.set_title(f"{len(flagged):,} of {count(len(scores), 'row')} flagged", pad=24)  # above the legend
    axes.set_xlabel("row")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(x=0.01)
    _label_scores(axes.yaxis, scale, "score")
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0, markerscale=(10 / size) ** 0.5
    )


def _boundary(axes: Axes, model: Model, points: Floats) -> None:
    for flag, colour in enumerate((NORMAL, ANOMALOUS)):
        x, y, _ = thinned(points[points[:, 2] == flag], MARKS).T
        axes.scatter(x, y, s=7 + 7 * flag, color=colour, alpha=0.7, linewidths=0)
    across, up = map(printable, model.columns.names)
    axes.set(title="The rows", xlabel=across, ylabel=up)
    normal = points[points[:, 2] == 0, :2]
    if not len(normal):
        return
    # Far rows would squeeze the boundary to a dot, so the view reaches only so far past the normal ones.
    low, high, span = normal.min(axis=0), normal.max(axis=0), np.ptp(normal, axis=0)
    low, high = (
        np.maximum(points[:, :2].min(axis=0), low - 3 * span),
        np.minimum(points[:, :2].max(axis=0), high + 3 * span),
    )
    margin = np.where(span > 0, span / 6, 1)
    xs, ys = np.linspace(low - margin, high + margin, GRID).T
    axes.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]])
    if model.columns.by is None and not model.columns.levels:
        grid = model.score(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)).reshape(GRID, GRID)
        axes.contour(xs, ys, grid, [model.threshold.value], colors=INK, linewidths=1, linestyles="--")
        axes.set_title("The rows and the learnt boundary")
