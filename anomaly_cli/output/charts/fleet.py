"""A fleet's incidents against time."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.times import DAY
from anomaly_cli.output.charts.axes import inches, label_dates
from anomaly_cli.output.charts.canvas import ANOMALOUS, FAINT, NORMAL, label
from anomaly_cli.output.recording import CHARTED, Recording

MOST_LANES = 20
BINS = 150
NUMBER_INCHES = 0.22


def fleet(axes: Axes, recording: Recording) -> None:
    """The groups with the worst incidents get a lane each, and the rest a histogram of theirs."""
    incidents, (first, last) = recording.incidents, recording.span
    troubled = (incident.group for incident in incidents if incident.group is not None)
    chosen = list(dict.fromkeys([*troubled, *sorted(recording.ids)]))[:MOST_LANES]
    lanes: dict[str | None, int] = {name: at for at, name in enumerate(chosen)}
    names = [label(name or "(none)", 14 if inches(axes) < 5 else 32) for name in chosen]
    spans = recording.clock_spans(incidents).clip(first, last)
    heights = np.array([lanes.get(incident.group, -1) for incident in incidents], int)
    silent = np.array([incident.kind == "silent" for incident in incidents], bool)
    if others := len(recording.ids.keys() - lanes.keys()):
        names.append(f"{others:,} others")
        _histogram(axes, spans[heights < 0], np.linspace(first, last, BINS + 1), len(lanes))
    axes.hlines(range(len(names)), first / DAY, last / DAY, NORMAL, linewidth=1, alpha=0.5)
    # A bar needs some length to be drawn, and NaN lifts the pen between two.
    bars = np.insert(spans + np.array([0, (last - first) / 1e4]), 2, np.nan, axis=1) / DAY
    for kind, colour, width in ((~silent, ANOMALOUS, 6), (silent, FAINT, 6), (silent, "white", 3.5)):
        own = kind & (heights >= 0)
        axes.plot(bars[own].ravel(), heights[own].repeat(3), color=colour, lw=width, solid_capstyle="round")
    number_incidents(axes, recording, lambda incident: lanes.get(incident.group, len(lanes)), 5)
    axes.set_yticks(range(len(names)), names)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set_ylim(len(names) - 0.4, -0.9)
    label_dates(axes, first, last)


def _histogram(axes: Axes, spans: Floats, edges: Floats, lane: int) -> None:
    starts, ends = np.sort(spans, axis=0).T
    counts = starts.searchsorted(edges[1:], "right") - ends.searchsorted(edges[:-1])
    tops = lane - 0.8 * counts / max(counts.max(), 1)
    axes.stairs(tops, edges / DAY, baseline=lane, fill=True, color=ANOMALOUS, alpha=0.7)


def number_incidents(axes: Axes, recording: Recording, height: Callable[[Event], float], lift: float) -> None:
    """The charted ones, but for any whose number would cover that of a worse one. `lift` is in points."""
    incidents, apart = (
        recording.incidents[:CHARTED],
        NUMBER_INCHES / inches(axes) * np.ptp(recording.span) / DAY,
    )
    starts = recording.clock_spans(incidents)[:, 0].clip(*recording.span) / DAY
    placed: list[tuple[float, float]] = []
    for rank, (x, y) in enumerate(zip(starts, map(height, incidents), strict=True), 1):
        if all(y != up or abs(x - across) > apart for across, up in placed):
            axes.annotate(f"#{rank}", (x, y), (0, lift), textcoords="offset points", ha="center", fontsize=8)
            placed.append((x, y))
