"""Columns inside their expected band, and a fleet's incidents against time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from matplotlib.axes import Axes

from anomaly_cli.core.arrays import Floats, thinned
from anomaly_cli.core.decision.events import Event
from anomaly_cli.core.features.columns import HUGE
from anomaly_cli.core.times import DAY
from anomaly_cli.output.charts.axes import envelope, inches, label_dates, label_numbers
from anomaly_cli.output.charts.canvas import ANOMALOUS, FAINT, NORMAL, label
from anomaly_cli.output.findings import OddRow, slices, span_of
from anomaly_cli.output.recording import CHARTED, LISTED, Recording

MOST_GROUPS = 20
BAND, BLUSH, SLATE = "#cfdff0", "#fbe3e0", "#3d4f63"
SECONDS = {None: 1, "second": 1, "hour": 3600, "day": DAY}
MOST_PANELS = 3


@dataclass(frozen=True)
class Panel:
    group: str | None
    column: str
    per: str | None = field(default=None, compare=False)  # the unit of a counter's rate


def panels_of(recording: Recording, culprit: Event | OddRow) -> list[Panel]:
    """The numeric columns that its reasons name; the first one, for a group that fell silent."""
    numeric = _numeric(recording)
    panels = [
        Panel(culprit.group, reason.column or numeric[0], reason.per) for reason in culprit.reasons if numeric
    ]
    return [panel for panel in panels if panel.column in numeric and (panel.group or "") in recording.ids]


def most_to_blame(recording: Recording, oddest: Sequence[OddRow]) -> list[Panel]:
    """For the worst incidents, or else for the oddest rows, or else the first few."""
    culprits: Sequence[Event | OddRow] = recording.incidents[:CHARTED] or oddest
    in_turn = zip_longest(*(panels_of(recording, culprit) for culprit in culprits))
    blamed = [panel for panels in in_turn for panel in panels if panel]
    first = [Panel(group or None, name) for group in list(recording.ids)[:1] for name in _numeric(recording)]
    return list(dict.fromkeys(blamed or first))[:MOST_PANELS]


def _numeric(recording: Recording) -> list[str]:
    return [name for name in recording.columns.names if name not in recording.columns.levels]


def bands(
    stack: Sequence[Axes], recording: Recording, panels: list[Panel], incident: Event | None = None
) -> None:
    """Around one incident, or over the whole time."""
    for axes, panel in zip(stack, panels, strict=True):
        readings = recording.around(incident) if incident else recording.of_group(panel.group)
        own = [each for each in recording.incidents if (each.group or "") == (panel.group or "")]
        spans = _spans(recording, [incident] if incident else own[:LISTED])
        per = panel.per or ("second" if panel.column in recording.counters else None)
        cells = readings.cells[:, recording.columns.names.index(panel.column)] * SECONDS[per]
        _band(
            axes,
            readings.clock,
            cells,
            spans,
            sampled=recording.is_thinned,
        )
        title = label(panel.column) + f", per {per}" * bool(per)
        whose = "" if incident or panel.group is None else f"{label(panel.group)}: "
        axes.set_title(whose + title, fontsize=9, fontweight="bold", pad=3)
    first, last = span_of(np.append(readings.clock, spans[:, 1])) if incident else recording.span
    label_dates(stack[-1], first, last)


def _spans(recording: Recording, incidents: Sequence[Event]) -> Floats:
    return np.reshape([recording.clock_span(incident) for incident in incidents], (-1, 2))


def number_incidents(axes: Axes, recording: Recording, height: Callable[[Event], float], lift: float) -> None:
    """The charted ones, but for any whose number would cover that of a worse one. `lift` is in points."""
    placed: list[tuple[float, float]] = []
    apart = 0.28 / inches(axes) * np.ptp(recording.span)
    for rank, incident in enumerate(recording.incidents[:CHARTED], 1):
        x, y = float(np.clip(recording.clock_span(incident)[0], *recording.span)), height(incident)
        if all(y != up or abs(x - across) > apart for across, up in placed):
            axes.annotate(
                f"#{rank}", (x / DAY, y), (0, lift), textcoords="offset points", ha="center", fontsize=8
            )
            placed.append((x, y))


def _band(axes: Axes, clock: Floats, cells: Floats, spans: Floats, *, sampled: bool) -> None:
    (values, low, high), x = np.where(np.abs(cells) < HUGE, cells, np.nan).T, clock / DAY
    low = low if (values < 0).any() else np.maximum(low, 0)
    starts, ends = np.sort(spans, axis=0).T
    bars, across = [(first / DAY, (last - first) / DAY) for first, last in spans], axes.get_xaxis_transform()
    axes.broken_barh(bars, (0, 1), transform=across, color=BLUSH, linewidth=4, zorder=0, label="incident")
    axes.fill_between(
        *envelope(axes, x, low, high, sampled=sampled), color=BAND, linewidth=0.5, label="expected"
    )
    axes.fill_between(
        *envelope(axes, x, values, values, sampled=sampled), color=SLATE, linewidth=0.8, label="measured"
    )
    odd = (starts.searchsorted(clock, "right") > ends.searchsorted(clock)) & (
        (values < low) | (values > high)
    )
    cell = slices(x, int(20 * inches(axes)))[odd] * 8 + slices(values[odd], 8)
    marks = np.flatnonzero(odd)[np.unique(cell, return_index=True)[1]]
    size, crowded = 18 if len(marks) < 30 else 6, len(marks) > 60
    axes.scatter(x[marks], values[marks], size, ANOMALOUS, linewidths=0, zorder=3, rasterized=crowded)
    for sign, edge, shape in ((1, 0.95, "^"), (-1, 0.05, "v")):  # off any scale
        beyond = thinned(x[sign * cells[:, 0] >= HUGE], 20)
        axes.plot(beyond, np.full(len(beyond), edge), shape, color=ANOMALOUS, markersize=5, transform=across)
    axes.margins(y=0.1)
    axes.locator_params("y", nbins=3, min_n_ticks=2)
    label_numbers(axes.yaxis)


def fleet(axes: Axes, recording: Recording) -> None:
    """The groups with the worst incidents get a line each, and the rest a histogram of theirs."""
    troubled = (incident.group for incident in recording.incidents if incident.group is not None)
    chosen = list(dict.fromkeys([*troubled, *sorted(recording.ids)]))[:MOST_GROUPS]
    lanes: dict[str | None, int] = {name: at for at, name in enumerate(chosen)}
    span = recording.span
    others = len(recording.ids.keys() - lanes.keys())
    names = [label(name or "(none)", 14 if inches(axes) < 5 else 32) for name in lanes]
    names += [f"{others:,} others"] * bool(others)
    axes.hlines(range(len(names)), span[0] / DAY, span[1] / DAY, NORMAL, linewidth=1, alpha=0.5)
    for silent, colour in ((False, ANOMALOUS), (True, FAINT)):
        own = [
            each for each in recording.incidents if each.group in lanes and (each.kind == "silent") == silent
        ]
        # A bar needs some length to be drawn, and NaN lifts the pen between two.
        ends = _spans(recording, own).clip(*span) + np.array([0, np.ptp(span) / 1e4])
        x, y = (
            np.insert(ends, 2, np.nan, axis=1).ravel() / DAY,
            np.repeat([lanes[each.group] for each in own], 3),
        )
        axes.plot(x, y, color=colour, linewidth=6, solid_capstyle="round")
        axes.plot(x, y, color="white", linewidth=3.5 * silent, solid_capstyle="round")
    if others:
        starts, ends = np.sort(
            _spans(recording, [each for each in recording.incidents if each.group not in lanes]), 0
        ).T
        edges = np.linspace(span[0], span[1], 150)
        counts = starts.searchsorted(edges[1:], "right") - ends.searchsorted(edges[:-1])
        heights = 0.8 * counts / max(counts.max(), 1)
        axes.stairs(
            len(lanes) - heights, edges / DAY, baseline=len(lanes), fill=True, color=ANOMALOUS, alpha=0.7
        )
    number_incidents(axes, recording, lambda incident: lanes.get(incident.group, len(lanes)), 5)
    axes.set_yticks(range(len(names)), names)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set_ylim(len(names) - 0.4, -0.9)
    label_dates(axes, *span)
