"""Incidents against time: a fleet's in lanes, and the numbers that lead to their charts."""

import numpy as np
from matplotlib.axes import Axes

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.times import DAY
from anomaly_cli.output.charts.axes import inches, label_dates
from anomaly_cli.output.charts.canvas import ANOMALOUS, FAINT, LINK, NORMAL, label
from anomaly_cli.output.recording import Recording, charted

MOST_LANES = 20
BINS = 150
NUMBER_INCHES = 0.2


def fleet(axes: Axes, recording: Recording) -> None:
    """The groups with the worst incidents get a lane each, and the rest a histogram of theirs."""
    incidents, (first, last) = recording.incidents(), recording.span
    events = [event for incident in incidents for event in incident.events if event.group is not None]
    troubled = [
        *(incident.worst.group for incident in charted(incidents)),
        *(event.group for event in events),
    ]
    groups = [name for name in dict.fromkeys([*troubled, *sorted(recording.group_ids)]) if name is not None]
    lanes: dict[str | None, int] = {name: at for at, name in enumerate(groups[:MOST_LANES])}
    names = [label(name or "(none)", 14 if inches(axes) < 5 else 32) for name in lanes]
    spans = recording.clock_spans(events).clip(first, last)
    heights = np.array([lanes.get(event.group, -1) for event in events], int)
    silent = np.array([event.kind == "silent" for event in events], bool)
    if len(groups) > len(lanes):
        names.append(f"{len(groups) - len(lanes):,} more")
        _histogram(axes, spans[heights < 0], np.linspace(first, last, BINS + 1), len(lanes))
    axes.hlines(range(len(names)), first / DAY, last / DAY, NORMAL, linewidth=1, alpha=0.5)
    # A bar needs some length to be drawn, and NaN lifts the pen between two.
    bars = np.insert(spans + np.array([0, (last - first) / 1e4]), 2, np.nan, axis=1) / DAY
    for kind, colour, width in ((~silent, ANOMALOUS, 6), (silent, FAINT, 6), (silent, "white", 3.5)):
        own = kind & (heights >= 0)
        axes.plot(bars[own].ravel(), heights[own].repeat(3), color=colour, lw=width, solid_capstyle="round")
    for incident in charted(incidents):  # a thread from its number down to its worst group
        x = recording.clock.read(np.array(incident.span)).clip(first, last)[0] / DAY
        axes.plot(
            [x, x], [-0.6, lanes.get(incident.worst.group, len(names) - 1)], color=FAINT, lw=0.5, zorder=1
        )
    axes.set_yticks(range(len(names)), names)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    label_dates(axes, first, last, step=recording.step)


def _histogram(axes: Axes, spans: Floats, edges: Floats, lane: int) -> None:
    starts, ends = np.sort(spans, axis=0).T
    counts = starts.searchsorted(edges[1:], "right") - ends.searchsorted(edges[:-1])
    tops = lane - 0.8 * counts / max(counts.max(), 1)
    axes.stairs(tops, edges / DAY, baseline=lane, fill=True, color=ANOMALOUS, alpha=0.7)


def numbers(axes: Axes, recording: Recording) -> None:
    """A strip above a chart of the whole time, with each charted incident's number as a link."""
    incidents = sorted(charted(recording.incidents()), key=lambda incident: incident.span)
    starts = recording.clock.read(np.array([incident.span[0] for incident in incidents]))
    left, right = axes.get_xlim()
    wanted = (starts.clip(*recording.span) / DAY - left) / (right - left)
    places = spread(wanted, NUMBER_INCHES / (inches(axes) * 0.9))
    for incident, x, place in zip(incidents, wanted, places, strict=True):
        axes.plot([place, x], [0.4, 0], color=FAINT, linewidth=0.6, transform=axes.transAxes, clip_on=False)
        style = {"color": LINK, "fontweight": "bold", "horizontalalignment": "center"}
        axes.text(
            place, 0.5, str(incident.rank), style, transform=axes.transAxes, url=f"#chart-{incident.rank}"
        )
    axes.set_axis_off()


def spread(wanted: Floats, gap: float) -> Floats:
    """Places between 0 and 1, near those `wanted`, which rise, and at least a `gap` apart."""
    steps = gap * np.arange(len(wanted))
    pushed_right = np.maximum.accumulate(wanted - steps)
    pushed_left = np.minimum.accumulate((wanted - steps)[::-1])[::-1]
    return np.asarray(((pushed_right + pushed_left) / 2).clip(0, 1 - steps.max(initial=0)) + steps)
