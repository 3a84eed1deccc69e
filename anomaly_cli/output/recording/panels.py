"""Which columns to chart, and where each one peaks."""

from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.times import DAY, HOUR
from anomaly_cli.output.recording import CHARTED_GROUPS, Recording, charted
from anomaly_cli.output.recording.incident import Incident, last_instant
from anomaly_cli.output.recording.readings import Readings

SECONDS = {None: 1, "second": 1, "hour": HOUR, "day": DAY}
MOST_PANELS = 3  # in one chart


@dataclass(frozen=True)
class Panel:
    """One column of one group."""

    group: str | None
    name: str
    per: str | None  # the unit of time of a counter's rate
    column: int
    rows: Readings

    def values(self, cells: Floats) -> Floats:
        """The panel's own column of `rows.observed` or the like, in its unit."""
        return np.asarray(cells[:, self.column] * SECONDS[self.per])


@dataclass(frozen=True)
class Symptom:
    """One thing that was wrong in an incident."""

    event: Event
    reason: Reason
    panel: Panel | None = None  # unless there are no numbers to chart
    peak: int | None = None  # the row of the panel that the reason quotes


def symptoms_of(recording: Recording, incident: Incident) -> list[Symptom]:
    """The columns most to blame or, if several groups share the incident, the first of each of the worst."""
    if len(incident.events) == 1:
        blamed = [(incident.worst, reason) for reason in incident.worst.reasons[:MOST_PANELS]]
    else:
        blamed = [(event, event.reasons[0]) for event in incident.events[:CHARTED_GROUPS] if event.reasons]
    symptoms = []
    for event, reason in blamed:
        panel = _panel(recording, event.group, reason, recording.around(incident))
        symptoms.append(_at_its_peak(event, reason, panel) if panel else Symptom(event, reason))
    return symptoms


def most_to_blame(recording: Recording) -> list[Panel]:
    """Over the whole time: the columns of the worst incidents, or else of the oddest rows."""
    culprits = [(each.worst.group, each.worst.reasons) for each in charted(recording.incidents())]
    culprits = culprits or [(row.group, row.reasons) for row in recording.oddest]
    each_ones = [[(group, reason) for reason in reasons] for group, reasons in culprits]
    in_turn = [blamed for turn in zip_longest(*each_ones) for blamed in turn if blamed]
    panels: dict[tuple[str | None, str], Panel] = {}
    for group, reason in in_turn:
        if len(panels) < MOST_PANELS and (panel := _panel(recording, group, reason, (-np.inf, np.inf))):
            panels.setdefault((group, panel.name), panel)
    return list(panels.values())


def _panel(
    recording: Recording, group: str | None, reason: Reason, span: tuple[float, float]
) -> Panel | None:
    """A group that fell silent as a whole is shown by its first column."""
    columns = recording.columns
    numeric = [name for name in columns.names if name not in columns.levels]
    name = reason.column or next(iter(numeric), "")
    rows = recording.of_group(group)
    rows = rows[rows.between(*span)]
    if name not in numeric or not len(rows):
        return None
    per = reason.per or ("second" if name in recording.counters else None)
    return Panel(group, name, per, columns.names.index(name), rows)


def _at_its_peak(event: Event, reason: Reason, panel: Panel) -> Symptom:
    """An event quotes its most severe row. On a chart, the eye goes to the highest or the lowest."""
    sign = {"high": 1, "low": -1}.get(reason.direction)
    if sign is None or isinstance(reason.value, str):
        return Symptom(event, reason, panel)
    rows = panel.rows
    observed, expected = panel.values(rows.observed), panel.values(rows.expected)
    during = rows.between(event.start, last_instant(event))
    band_edge = panel.values(rows.high if sign > 0 else rows.low)
    edge = band_edge if reason.limit is None else reason.limit
    quoted = np.isclose(observed, reason.value, rtol=1e-3 if panel.per else 1e-11, atol=0)
    own = np.flatnonzero(during & (sign * observed > sign * edge))
    # A slight, lasting change may never leave the band, and a forecast of a limit is of one row.
    if not len(own) or reason.reached_in_seconds is not None:
        own = np.flatnonzero(during & quoted)
    if not len(own):
        return Symptom(event, reason, panel)
    peak = int(own[np.argmax(sign * observed[own])])
    if quoted[peak]:
        return Symptom(event, reason, panel, peak)
    if sign * observed[peak] < sign * reason.value:  # the peak came in an earlier run
        return Symptom(event, reason, panel)
    value = float(f"{observed[peak]:.{4 if panel.per else 12}g}")
    return Symptom(
        event, replace(reason, value=value, expected=float(expected[peak]), when=None), panel, peak
    )
