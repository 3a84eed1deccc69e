"""Columns inside their expected band."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from matplotlib.axes import Axes

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.arrays import Floats, thinned
from anomaly_cli.core.columns import HUGE
from anomaly_cli.core.times import DAY
from anomaly_cli.output.charts.axes import envelope, inches, label_dates, label_numbers
from anomaly_cli.output.charts.canvas import ANOMALOUS, label
from anomaly_cli.output.findings import OddRow, slices, span_of
from anomaly_cli.output.recording import CHARTED, LISTED, Recording

BAND, BLUSH, SLATE = "#cfdff0", "#fbe3e0", "#3d4f63"
SECONDS = {None: 1, "second": 1, "hour": 3600, "day": DAY}
MOST_PANELS = 3
MARKS = 60  # more than these are drawn smaller, and as pixels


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
        spans = recording.clock_spans([incident] if incident else own[:LISTED])
        per = panel.per or ("second" if panel.column in recording.counters else None)
        cells = readings.cells[:, recording.columns.names.index(panel.column)] * SECONDS[per]
        _band(axes, readings.clock, cells, spans, sampled=recording.is_thinned)
        title = label(panel.column) + f", per {per}" * bool(per)
        whose = "" if incident or panel.group is None else f"{label(panel.group)}: "
        axes.set_title(whose + title, fontsize=9, fontweight="bold", pad=3)
    first, last = span_of(np.append(readings.clock, spans[:, 1])) if incident else recording.span
    label_dates(stack[-1], first, last)


def _band(axes: Axes, clock: Floats, cells: Floats, spans: Floats, *, sampled: bool) -> None:
    (values, low, high), x = np.where(np.abs(cells) < HUGE, cells, np.nan).T, clock / DAY
    low = low if (values < 0).any() else np.maximum(low, 0)
    bars, across = [(first / DAY, (last - first) / DAY) for first, last in spans], axes.get_xaxis_transform()
    axes.broken_barh(bars, (0, 1), transform=across, color=BLUSH, linewidth=4, zorder=0, label="incident")
    for name, ends, colour in (("expected", (low, high), BAND), ("measured", (values, values), SLATE)):
        axes.fill_between(*envelope(axes, x, *ends, sampled=sampled), color=colour, linewidth=0.8, label=name)
    begun, over = np.sort(spans[:, 0]).searchsorted(clock, "right"), np.sort(spans[:, 1]).searchsorted(clock)
    odd = np.flatnonzero((begun > over) & ((values < low) | (values > high)))
    grid = slices(x, int(20 * inches(axes)))[odd], slices(values[odd], 8)
    marks = odd[np.unique(grid, return_index=True, axis=1)[1]]  # one in each cell
    crowded = len(marks) > MARKS
    axes.scatter(x[marks], values[marks], 6 if crowded else 14, ANOMALOUS, lw=0, zorder=3, rasterized=crowded)
    for sign, edge, shape in ((1, 0.95, "^"), (-1, 0.05, "v")):  # off any scale
        beyond = thinned(x[sign * cells[:, 0] >= HUGE], 20)
        axes.plot(beyond, np.full(len(beyond), edge), shape, color=ANOMALOUS, markersize=5, transform=across)
    axes.margins(y=0.1)
    axes.locator_params("y", nbins=3, min_n_ticks=2)
    label_numbers(axes.yaxis)
