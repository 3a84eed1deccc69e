"""The incidents of a series, and enough of its rows to chart the worst ones. Memory is bounded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta, timezone
from functools import cached_property
from itertools import compress

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.incidents import Incidents
from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.groups import Groups, numbered
from anomaly_cli.core.model import Model
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.output.findings import span_of

CHARTED, LISTED = 12, 100  # of the worst incidents
MOST_INCIDENTS = 2000
MOST_CELLS = 1_000_000
CONTEXT_STEPS = 60  # a chart shows this many on each side of an incident, or its own length if that is more


@dataclass(frozen=True)
class Readings:
    keys: Floats  # random. Those with the lowest are kept
    groups: Ints
    instants: Floats
    clock: Floats
    scores: Floats
    cells: Floats  # (rows, columns, 3): the value, and the low and high end of its band

    def __getitem__(self, rows: Mask | Ints) -> "Readings":
        return Readings(*(part[rows] for part in vars(self).values()))

    @staticmethod
    def joined(parts: "list[Readings]") -> "Readings":
        return Readings(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def severity(incident: Event) -> tuple[float, int]:
    """A silence has no score. It is the worst kind while it lasts, and the least once it is over."""
    score = incident.peak_score
    return (0 if incident.outcome else np.inf) if score is None else score, incident.rows


class Recording:
    def __init__(self, model: Model) -> None:
        assert model.series
        self.columns, self.step = model.columns, model.series.cadence.step
        self.rows, self.span, self.is_thinned = 0, span_of(np.zeros(0)), False
        self.ids: dict[str, int] = {}
        self.counters: set[str] = set()
        self._incidents: dict[object, Event] = {}
        self._series, self._follower, self._dropped = model.series, Incidents(model.series), 0
        none, width = np.zeros(0), len(model.columns.names)
        self._parts = [Readings(none, none.astype(int), none, none, none, np.zeros((0, width, 3)))]
        self._room = MOST_CELLS // (width + 2)
        self._random = np.random.default_rng(0)

    @property
    def incidents(self) -> list[Event]:
        """The last word on each, worst first."""
        return sorted(self._incidents.values(), key=severity, reverse=True)

    @property
    def total(self) -> int:
        return len(self._incidents) + self._dropped

    @property
    def readings(self) -> Readings:
        if len(self._parts) > 1:
            self._parts = [Readings.joined(self._parts)]
        return self._parts[0]

    def start_afresh(self) -> None:
        """The next rows do not go on from the last."""
        self._follower = Incidents(self._series)

    def follow(self, forecasts: Forecasts) -> None:
        """Find the incidents too. `watch` has its own, and uses `note`."""
        self.note(self._follower.follow(forecasts) + self._follower.ongoing, forecasts)

    def note(self, events: Iterable[Event], forecasts: Forecasts | None = None) -> None:
        for event in events:
            silent = event.kind == "silent" and tuple(reason.column for reason in event.reasons)
            self._incidents[event.group or "", event.start, silent] = event
        if len(self._incidents) > 2 * MOST_INCIDENTS:
            closed = [key for key, event in self._incidents.items() if event.outcome]
            for key in sorted(closed, key=lambda key: severity(self._incidents[key]))[:-MOST_INCIDENTS]:
                del self._incidents[key]
                self._dropped += 1
        if forecasts:
            self._add(forecasts)

    def _add(self, forecasts: Forecasts) -> None:
        groups, times, rows = forecasts.groups, forecasts.times, len(forecasts.scores)
        groups = groups or Groups.single(rows)
        ids, keys = numbered(groups.names, self.ids)[groups.codes], self._random.random(rows)
        cells = np.stack([forecasts.observed, forecasts.low, forecasts.high], axis=2)
        readings = Readings(keys, ids, times.instants, times.clock, forecasts.scores, cells)
        self.counters.update(compress(self.columns.feature_names, forecasts.counter.sum(axis=0)))
        scored = ~np.isnan(forecasts.scores)
        self._keep(readings[scored & ~np.isnan(times.instants)], int(scored.sum()))

    def merge(self, other: "Recording") -> None:
        ids = numbered(list(other.ids), self.ids)
        self._dropped, self.is_thinned = self._dropped + other._dropped, self.is_thinned or other.is_thinned
        self.span = span_of(np.append(self.span, other.span))
        self.counters |= other.counters
        self.note(other.incidents)
        self._keep(replace(other.readings, groups=ids[other.readings.groups]), other.rows)

    def _keep(self, readings: Readings, rows: int) -> None:
        self.rows, self.span = self.rows + rows, span_of(np.append(self.span, readings.clock))
        self._parts.append(readings)
        if sum(len(part.keys) for part in self._parts) > 1.3 * self._room:
            self._thin()

    def _thin(self) -> None:
        """Keep the newest rows, which may yet lead up to an incident, those of the worst, and a sample."""
        readings = self.readings
        keys = readings.keys / (1 + readings.scores**2)
        for incident in self.incidents[: 2 * CHARTED]:
            keys[self._near(incident)] /= 1000
        keys[-self._room // 2 :] = 0
        self._parts = [readings[np.sort(np.argpartition(keys, self._room)[: self._room])]]
        self.is_thinned = True

    def of_group(self, group: str | None) -> Readings:
        return self.readings[self.readings.groups == self.ids.get(group or "")]

    def around(self, incident: Event) -> Readings:
        return self.readings[self._near(incident)]

    def _near(self, incident: Event) -> Mask:
        readings, end = self.readings, last_instant(incident)
        context = max(CONTEXT_STEPS * self.step, end - incident.start)
        own = readings.groups == self.ids.get(incident.group or "")
        near = (readings.instants >= incident.start - context) & (readings.instants <= end + context)
        return np.asarray(own & near)

    def clock_spans(self, incidents: Iterable[Event]) -> Floats:
        """The start and end of each, at the UTC offset of the rows nearest to them."""
        instants, offsets = self._offsets
        ends = np.reshape([(incident.start, last_instant(incident)) for incident in incidents], (-1, 2))
        return np.asarray(ends + offsets[np.maximum(instants.searchsorted(ends, "right") - 1, 0)])

    @property
    def zone(self) -> str | None:
        """Whose clock the times are by, if that is known."""
        offsets = set(self._offsets[1][:-1].tolist())
        if self.columns.timezone or not self.columns.zoned or len(offsets) != 1:
            return self.columns.timezone
        return str(timezone(timedelta(seconds=round(offsets.pop()))))

    @cached_property
    def _offsets(self) -> tuple[Floats, Floats]:
        instants, rows = np.unique(self.readings.instants, return_index=True)
        _, _, instant, clock = self._series.span  # without any rows, the offset is that of the history's end
        return instants, np.append(self.readings.clock[rows] - instants, clock - instant)


def last_instant(incident: Event) -> float:
    return incident.time if incident.end is None else incident.end
