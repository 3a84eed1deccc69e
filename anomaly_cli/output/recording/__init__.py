"""What a monitor told of a series, and enough of its rows to chart the worst of it. Memory is bounded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta, timezone
from functools import cached_property

import numpy as np

from anomaly_cli.core.alerts.events import Event, Key
from anomaly_cli.core.alerts.monitor import Update
from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.groups import Groups, numbered
from anomaly_cli.core.model import Model
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.core.times import Times
from anomaly_cli.output.dates import Clock
from anomaly_cli.output.findings import span_of
from anomaly_cli.output.recording.incident import Incident, last_instant, ranked
from anomaly_cli.output.recording.readings import Readings

CHARTED, ALWAYS_CHARTED = 12, 8  # incidents. After the worst few, the open ones are charted first
CHARTED_GROUPS = 3  # of a shared incident
MOST_INCIDENTS = 1000  # beyond the worst so many, those that are over are only counted
MOST_CELLS = 1_000_000
ODDEST_ROWS = 5
CONTEXT_STEPS = 60  # a chart shows this many on each side of an incident, or its own length if that is more


@dataclass(frozen=True)
class OddReading:
    group: str | None
    clock: float
    severity: float
    reasons: list[Reason]


class Recording:
    def __init__(self, model: Model) -> None:
        assert model.series
        self.columns, self.step = model.columns, model.series.cadence.step
        self.rows, self.span = 0, span_of(np.zeros(0))
        self.group_ids: dict[str, int] = {}
        self.counters: set[str] = set()
        self.oddest: list[OddReading] = []
        self.is_thinned = False
        self.dropped = 0  # incidents
        self._events: dict[str, dict[Key, Event]] = {}  # by incident
        self._parts = [Readings.empty(len(model.columns.names))]
        self._room = MOST_CELLS // (len(model.columns.names) + 2)
        _, _, instant, clock = model.series.span
        self._end_of_history = Times(np.array([instant]), np.array([clock]))

    def add(self, update: Update) -> None:
        self.note(update.events)
        if update.forecasts is not None:
            self._add_rows(update.forecasts, update.abnormal)

    def note(self, events: Iterable[Event]) -> None:
        """A later line about a group's incident takes the place of an earlier one."""
        for event in events:
            self._events.setdefault(event.incident, {})[event.key] = event
        if len(self._events) > 2 * MOST_INCIDENTS:
            self._drop_the_least()

    def forget_absent_groups(self) -> None:
        """To `score`, a file may hold only some of the groups. The others have not fallen silent."""
        events = [event for incident in self.incidents() for event in incident.events]
        self._events = {}
        self.note(event for event in events if not event.group or event.group in self.group_ids)

    def merge(self, other: "Recording") -> None:
        self.dropped += other.dropped
        self.is_thinned |= other.is_thinned
        self.counters |= other.counters
        self.span = span_of(np.append(self.span, other.span))
        self.note(event for incident in other.incidents() for event in incident.events)
        ids = numbered(list(other.group_ids), self.group_ids)
        self._keep(replace(other.readings, groups=ids[other.readings.groups]), other.rows, other.oddest)

    def incidents(self) -> list[Incident]:
        """Worst first."""
        return ranked(events.values() for events in self._events.values())

    @property
    def readings(self) -> Readings:
        if len(self._parts) > 1:
            self._parts = [Readings.joined(self._parts)]
        return self._parts[0]

    def of_group(self, group: str | None) -> Readings:
        return self.readings[self._is_of(group)]

    def around(self, incident: Incident) -> tuple[float, float]:
        """The instants that its chart reaches from and to."""
        start, end = incident.span
        context = max(CONTEXT_STEPS * self.step, end - start)
        return start - context, end + context

    @cached_property
    def clock(self) -> Clock:
        """For when the recording is complete."""
        rows = self.readings
        return Clock.of(Times(rows.instants, rows.clock) if len(rows) else self._end_of_history)

    def clock_spans(self, events: Iterable[Event]) -> Floats:
        """Shape (events, 2)."""
        return self.clock.read(np.reshape([(event.start, last_instant(event)) for event in events], (-1, 2)))

    @property
    def zone(self) -> str | None:
        """Whose clock the times are by, if that is known."""
        if self.columns.timezone or not self.columns.zoned or len(self.clock.offsets) > 1:
            return self.columns.timezone
        return str(timezone(timedelta(seconds=self.clock.offsets[0])))

    def _is_of(self, group: str | None) -> Mask:
        return np.asarray(self.readings.groups == self.group_ids.get(group or "", -1))

    def _drop_the_least(self) -> None:
        for incident in self.incidents()[MOST_INCIDENTS:]:
            if not incident.is_open:
                del self._events[incident.worst.incident]
                self.dropped += 1

    def _add_rows(self, forecasts: Forecasts, abnormal: Mask) -> None:
        groups = forecasts.groups or Groups.single(len(forecasts.scores))
        readings = Readings.of(forecasts, numbered(groups.names, self.group_ids)[groups.codes], abnormal)
        self.counters.update(self.columns.names[at] for at in np.flatnonzero(forecasts.counter.any(axis=0)))
        scored = np.flatnonzero(~np.isnan(forecasts.scores) & ~np.isnan(readings.instants))
        odd = scored[np.argsort(-readings.severity[scored], kind="stable")[:ODDEST_ROWS]]
        oddest = [
            OddReading(
                groups.names[groups.codes[row]] or None, readings.clock[row], readings.severity[row], why
            )
            for row, why in zip(odd, forecasts.reasons(odd, None), strict=True)
            if why
        ]
        self._keep(readings[scored], len(scored), oddest)

    def _keep(self, readings: Readings, rows: int, oddest: list[OddReading]) -> None:
        self.rows += rows
        self.span = span_of(np.append(self.span, readings.clock))
        self.oddest = sorted(self.oddest + oddest, key=lambda row: -row.severity)[:ODDEST_ROWS]
        self._parts.append(readings)
        if sum(map(len, self._parts)) > 1.3 * self._room:
            self._thin()

    def _thin(self) -> None:
        """The newest rows may yet lead up to an incident. Next come an outline, and what the charts show."""
        readings = self.readings
        shown = np.zeros(len(readings), bool)
        for incident in charted(self.incidents()):
            near = readings.between(*self.around(incident))
            for event in incident.events[:CHARTED_GROUPS]:
                shown |= near & self._is_of(event.group)
        needed = np.zeros(len(readings), bool)
        needed[-self._room // 2 :] = True
        needed[readings.outline(self._room // 4)] = True
        least_wanted_first = np.lexsort([readings.severity, shown, needed])
        self._parts = [readings[np.sort(least_wanted_first[-self._room :])]]
        self.is_thinned = True


def charted(incidents: list[Incident]) -> list[Incident]:
    """Those that get a chart, worst first."""
    by_claim = sorted(incidents, key=lambda each: each.rank > ALWAYS_CHARTED and not each.is_open)
    return sorted(by_claim[:CHARTED], key=lambda each: each.rank)
