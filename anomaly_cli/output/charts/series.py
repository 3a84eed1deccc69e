"""Columns inside their expected band, and a fleet's incidents against time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from matplotlib.axes import Axes

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.decision.events import Event
from anomaly_cli.core.features.columns import HUGE
from anomaly_cli.core.times import DAY
from anomaly_cli.output.charts.axes import envelope, inches, label_dates, label_numbers
from anomaly_cli.output.charts.canvas import ANOMALOUS, FAINT, INK, NORMAL, label
from anomaly_cli.output.findings import OddRow, slices, span_of
from anomaly_cli.output.recording import CHARTED, Recording

MOST_GROUPS = 20
BAND, BLUSH = "#cfdff0", "#fbe3e0"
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
        own = [incident] if incident else [each for each in recording.incidents if each.group == panel.group]
        spans = np.reshape([recording.clock_span(each) for each in own], (-1, 2))
        per = panel.per or ("second" if panel.column in recording.counters else None)
        cells = readings.cells[:, recording.columns.names.index(panel.column)] * SECONDS[per]
        _band(axes, readings.clock, np.where(np.abs(cells) < HUGE, cells, np.nan), spans)
        title = label(panel.column) + f", per {per}" * bool(per)
        whose = "" if incident or panel.group is None else f"{label(panel.group)}: "
        axes.set_title(whose + title, fontsize=9, fontweight="bold", pad=3)
    first, last = span_of(np.append(readings.clock, spans[:, 1])) if incident else recording.span
    label_dates(stack[-1], first, last)


def _band(axes: Axes, clock: Floats, cells: Floats, spans: Floats) -> None:
    (values, low, high), x = cells.T, clock / DAY
    low = low if (values < 0).any() else np.maximum(low, 0)
    starts, ends = np.sort(spans, axis=0).T
    bars, across = [(first / DAY, (last - first) / DAY) for first, last in spans], axes.get_xaxis_transform()
    axes.broken_barh(bars, (0, 1), transform=across, color=BLUSH, linewidth=4, zorder=0, label="incident")
    axes.fill_between(*envelope(axes, x, low, high), color=BAND, linewidth=0.5, label="expected")
    axes.fill_between(*envelope(axes, x, values, values), color=INK, linewidth=0.7, label="measured")
    odd = (starts.searchsorted(clock, "right") > ends.searchsorted(clock)) & (
        (values < low) | (values > high)
    )
    cell = slices(x, int(25 * inches(axes)))[odd] * 20 + slices(values[odd], 20)
    marks = np.flatnonzero(odd)[np.unique(cell, return_index=True)[1]]
    size, crowded = 18 if len(marks) < 30 else 6, len(marks) > 300
    axes.scatter(x[marks], values[marks], size, ANOMALOUS, linewidths=0, zorder=3, rasterized=crowded)
    axes.margins(y=0.1)
    axes.locator_params("y", nbins=3, min_n_ticks=2)
    label_numbers(axes.yaxis)


def fleet(axes: Axes, recording: Recording) -> None:
    """The groups with the worst incidents get a line each, and the rest share one."""
    troubled = (incident.group for incident in recording.incidents if incident.group is not None)
    chosen = list(dict.fromkeys([*troubled, *sorted(recording.ids)]))[:MOST_GROUPS]
    lanes, span = {name: at for at, name in enumerate(chosen)}, recording.span
    others = len(recording.ids.keys() - lanes.keys())
    names = [label(name or "(none)", 14 if inches(axes) < 5 else 32) for name in lanes]
    names += [f"{others:,} others"] * bool(others)
    axes.hlines(range(len(names)), span[0] / DAY, span[1] / DAY, NORMAL, linewidth=1, alpha=0.5)
    bars: dict[bool, list[float]] = {False: [], True: []}
    for rank, incident in enumerate(recording.incidents, 1):
        first, last = np.clip(recording.clock_span(incident), *span) / DAY
        lane = lanes.get(incident.group or "", len(lanes))
        bars[incident.kind == "silent"] += [
            first,
            lane,
            max(last, first + np.ptp(span) / DAY / 1e4),
            lane,
            np.nan,
            np.nan,
        ]
        if rank <= CHARTED:
            axes.annotate(
                f"#{rank}", (first, lane), (0, 5), textcoords="offset points", ha="center", fontsize=8
            )
    for silent, points in bars.items():
        x, y = np.reshape(points, (-1, 2)).T
        axes.plot(x, y, color=FAINT if silent else ANOMALOUS, linewidth=6, solid_capstyle="round")
        if silent:
            axes.plot(x, y, color="white", linewidth=3.5, solid_capstyle="round")
    axes.set_yticks(range(len(names)), names)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set_ylim(len(names) - 0.4, -0.9)
    label_dates(axes, *span)
