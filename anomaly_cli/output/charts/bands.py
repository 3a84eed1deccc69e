"""Columns inside their expected band."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.arrays import Floats, Mask, thinned
from anomaly_cli.core.columns import HUGE
from anomaly_cli.core.times import DAY
from anomaly_cli.output.charts.axes import envelope, inches, label_dates, label_numbers
from anomaly_cli.output.charts.canvas import ANOMALOUS, INK, label
from anomaly_cli.output.findings import slices, span_of
from anomaly_cli.output.recording import Recording
from anomaly_cli.output.recording.incident import Incident, last_instant
from anomaly_cli.output.recording.panels import Panel, Symptom

BAND, BLUSH, GREY, SLATE = "#bfd5ec", "#fbe3e0", "#ececec", "#3d4f63"
FEW_DOTS = 60  # more than these are drawn smaller
MOST_DOTS = 300  # more than these cover each other, and are thinned


def whole_time(stack: Sequence[Axes], recording: Recording, panels: list[Panel]) -> None:
    for axes, panel in zip(stack, panels, strict=True):
        _shade(axes, recording, _events_of(recording, panel.group), BLUSH)
        _band(axes, panel, sampled=recording.is_thinned)
        _title(axes, panel, with_group=True)
    label_dates(stack[-1], *recording.span, step=recording.step)


def close_up(
    stack: Sequence[Axes], recording: Recording, incident: Incident, symptoms: list[Symptom]
) -> None:
    """A panel for each symptom, with a dot on each abnormal row and a ring round the peak."""
    clocks = [recording.clock_spans(incident.events).ravel()]
    for axes, symptom in zip(stack, symptoms, strict=True):
        event, panel = symptom.event, symptom.panel
        assert panel is not None
        others = [other for other in _events_of(recording, panel.group) if other.key != event.key]
        _shade(axes, recording, others, GREY)
        _shade(axes, recording, [event], BLUSH)
        _band(axes, panel, sampled=recording.is_thinned)
        own = panel.rows.between(event.start, last_instant(event))
        _dots(axes, panel, own & panel.rows.abnormal)
        if symptom.peak is not None:
            x, y = panel.rows.clock[symptom.peak] / DAY, _finite(panel, panel.rows.observed)[symptom.peak]
            axes.plot(x, y, "o", markersize=9, markerfacecolor="none", color=INK, zorder=4, clip_on=False)
        if symptom.reason.limit is not None:
            axes.axhline(symptom.reason.limit, color=ANOMALOUS, linestyle="--", linewidth=0.8)
        _fit_height(axes, panel, own | ~_during(panel, others), symptom.reason.limit)
        _title(axes, panel, with_group=len(incident.events) > 1)
        clocks.append(panel.rows.clock)
    label_dates(stack[-1], *span_of(np.concatenate(clocks)), step=recording.step)


def _events_of(recording: Recording, group: str | None) -> list[Event]:
    events = (event for incident in recording.incidents() for event in incident.events)
    return [event for event in events if (event.group or "") == (group or "")]


def _during(panel: Panel, events: list[Event]) -> Mask:
    starts = np.sort([event.start for event in events])
    ends = np.sort([last_instant(event) for event in events])
    return np.asarray(
        starts.searchsorted(panel.rows.instants, "right") > ends.searchsorted(panel.rows.instants)
    )


def _finite(panel: Panel, cells: Floats) -> Floats:
    values = panel.values(cells)
    return np.where(np.abs(values) < HUGE, values, np.nan)


def _lines(panel: Panel) -> tuple[Floats, Floats, Floats]:
    """What was measured, and the two ends of the band. That ends at 0 if no value is negative."""
    observed, low, high = (
        _finite(panel, cells) for cells in (panel.rows.observed, panel.rows.low, panel.rows.high)
    )
    return observed, low if (observed < 0).any() else np.maximum(low, 0), high


def _shade(axes: Axes, recording: Recording, events: list[Event], colour: str) -> None:
    bars = [(first / DAY, (last - first) / DAY) for first, last in recording.clock_spans(events)]
    across = axes.get_xaxis_transform()
    axes.broken_barh(bars, (0, 1), transform=across, color=colour, linewidth=4, zorder=0, label="incident")


def _band(axes: Axes, panel: Panel, *, sampled: bool) -> None:
    x, (observed, low, high) = panel.rows.clock / DAY, _lines(panel)
    for name, ends, colour in (("expected", (low, high), BAND), ("measured", (observed, observed), SLATE)):
        axes.fill_between(*envelope(axes, x, *ends, sampled=sampled), color=colour, linewidth=0.8, label=name)
    for sign, edge, shape in ((1, 0.95, "^"), (-1, 0.05, "v")):  # off any scale
        beyond = thinned(x[sign * panel.values(panel.rows.observed) >= HUGE], 20)
        heights = np.full(len(beyond), edge)
        axes.plot(beyond, heights, shape, color=ANOMALOUS, markersize=5, transform=axes.get_xaxis_transform())
    axes.margins(y=0.1)
    axes.locator_params("y", nbins=3, min_n_ticks=2)
    label_numbers(axes.yaxis)


def _dots(axes: Axes, panel: Panel, chosen: Mask) -> None:
    x, y = panel.rows.clock / DAY, _finite(panel, panel.rows.observed)
    rows = np.flatnonzero(chosen & ~np.isnan(y))
    size = 14 if len(rows) <= FEW_DOTS else 6
    if len(rows) > MOST_DOTS:
        cells = slices(x, int(20 * inches(axes)))[rows], slices(y[rows], 12)
        rows = rows[np.unique(cells, return_index=True, axis=1)[1]]
    axes.scatter(x[rows], y[rows], size, ANOMALOUS, linewidths=0, zorder=3)


def _fit_height(axes: Axes, panel: Panel, rows: Mask, limit: float | None) -> None:
    """To these rows alone, so that a larger incident nearby runs off the chart and does not flatten it."""
    shown = np.concatenate([line[rows] for line in _lines(panel)])
    low, high = span_of(shown if limit is None else np.append(shown, limit))
    if high - low > 1e-9 * abs(high):
        margin = (high - low) / 8
        axes.set_ylim(low - margin, high + margin)


def _title(axes: Axes, panel: Panel, *, with_group: bool) -> None:
    title = label(panel.name)
    if panel.per:
        title += f", per {panel.per}"
    if with_group and panel.group:
        title = f"{label(panel.group, 24)}: {title}"
    axes.set_title(title, fontsize=9, fontweight="bold", pad=3)
