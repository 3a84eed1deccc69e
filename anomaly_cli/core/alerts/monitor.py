"""Everything that `watch` remembers, and the step from rows to what it tells."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.incidents import Incidents
from anomaly_cli.core.alerts.seen import Seen
from anomaly_cli.core.alerts.silence import Silence
from anomaly_cli.core.alerts.stall import NO_ROWS, Stall
from anomaly_cli.core.arrays import Mask
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.series.cadence import GAP_FACTOR
from anomaly_cli.core.series.forecaster import Forecaster
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY, NEVER, Times

Memory = Mapping[str, Mapping[str, Any]]  # arrays and JSON values, by their owner and name


@dataclass(frozen=True)
class News:
    events: list[tuple[Event, float]] = field(default_factory=list)  # each with the UTC offset of its row
    strangers: list[str] = field(default_factory=list)  # groups that are new to the model, and to us
    forecasts: Forecasts | None = None  # of the new rows, if there were any


class Monitor:
    """Tells the same however the rows are cut into calls, and however often they come again."""

    def __init__(self, model: Model, now: float, lasting: float | None, silent_after: float | None) -> None:
        """`now`, here and below, is by the wall clock."""
        assert model.series
        self.model, self.series, self.cadence = model, model.series, model.series.cadence
        self.lasting, self.silent_after = lasting or 0, silent_after
        self.seen, self.stall = Seen(self.cadence.step), Stall(now)
        self.silence = Silence(self.cadence, model.columns.names, silent_after, self.lasting)
        self.tracker, self.incidents = (
            Forecaster(self.series, model.columns),
            Incidents(self.series, lasting=self.lasting),
        )
        self.offset, self.zoned = self.series.span[3] - self.series.span[2], model.columns.zoned
        self._orphans: list[str] = []  # groups with an incident that a refitted model no longer follows

    @property
    def any_open(self) -> bool:
        return self.incidents.any_open or bool(self.silences)

    @property
    def ongoing(self) -> list[Event]:
        return self.incidents.ongoing + self.silences

    @property
    def silences(self) -> list[Event]:
        """Those that are open."""
        stall = Event(None, "silent", 0, self.newest, self.newest, reasons=[NO_ROWS])
        return [*self.silence.ongoing(), *[stall] * self.stall.opened]

    @property
    def newest(self) -> float:
        return self.silence.newest if self.silence.newest > NEVER else self.cadence.end

    def dated(self, rows: Timed, untimed: Mask) -> Timed:
        """The rows, with each that has no usable time given that of the row above."""
        top = self.newest, self.newest + self.offset
        if self.silence.newest == NEVER and not untimed.all():
            top = rows.times.instants[untimed.argmin()], rows.times.clock[untimed.argmin()]
        above = np.maximum.accumulate(np.arange(1, len(rows) + 1) * ~untimed)
        instants, clock = np.append(top[0], rows.times.instants), np.append(top[1], rows.times.clock)
        return replace(
            rows,
            times=Times(instants[above], clock[above], self.zoned if untimed.all() else rows.times.zoned),
        )

    def follow(self, rows: Timed, now: float) -> News:
        """Every row has a time."""
        if not (new := self.seen.admit(rows)).all():
            rows = rows[new]
        if not len(rows):
            return News()
        instants, before, known = rows.times.instants, self.silence.newest, {*self.silence.ids}
        events = self.stall.ended(self.newest, float(instants[0]))
        events += self.incidents.forget(self._orphans, 0, float(instants[0]))
        forecasts = self.tracker.update(rows.values, rows.groups, rows.times)
        events += self.silence.follow(rows) + self.incidents.follow(forecasts)
        strangers = [
            name for name in self.silence.ids if name not in known and name not in self.cadence.names
        ]
        if gone := self.silence.gone:
            ends = {event.group: event for event in events if event.outcome == "new_normal"}
            for name in filter(ends.__contains__, gone):
                events += self.incidents.forget([name], ends[name].row, ends[name].time)
            for part in (self.tracker, self.silence, self.seen):
                part.forget(gone)
        offsets = rows.times.clock - instants
        self.stall.grew, self.stall.pace = now, float(np.ptp(instants)) * (before > NEVER)
        self.offset, self.zoned, self._orphans = float(offsets[-1]), rows.times.zoned, []
        events.sort(key=lambda event: event.row)
        return News([(event, float(offsets[event.row])) for event in events], strangers, forecasts)

    def wait(self, now: float) -> News:
        """No new row has come."""
        patience = self.silent_after or max(self.cadence.shortest_patience, GAP_FACTOR * self.stall.pace)
        events = self.stall.check(now, self.newest, max(patience, self.lasting))
        return News([(event, self.offset) for event in events])

    def memory(self) -> Memory:
        own = {
            "edition": self.series.fit_id,
            "by": self.model.columns.by,
            "offset": self.offset,
            "zoned": self.zoned,
        }
        return {
            "watch": own | {"orphans": self._orphans} | asdict(self.stall),
            **{name: getattr(self, name).memory() for name in ("seen", "silence", "tracker", "incidents")},
        }

    def recall(self, memory: Memory) -> bool:
        """Whether the model has changed. If so it has levels of its own, and all else goes on."""
        own = memory["watch"]
        self.offset, self.zoned = float(own["offset"]), bool(own["zoned"])
        self.stall = Stall(float(own["grew"]), float(own["pace"]), bool(own["opened"]))
        require(abs(self.offset) < DAY and np.isfinite(self.stall.grew + self.stall.pace), "clock")
        regrouped = own["by"] != self.model.columns.by
        refitted = regrouped or own["edition"] != self.series.fit_id
        self.seen.recall(Stored(memory["seen"]))
        self.silence.recall(Stored(memory["silence"]), refitted=refitted, regrouped=regrouped)
        self.incidents = Incidents(self.series, memory["incidents"], lasting=self.lasting)
        self._orphans = Stored(own).texts("orphans")
        if refitted:
            self.seen.seal(regrouped=regrouped)
            self._orphans = [
                name for name in self.incidents.groups if regrouped or name not in self.silence.ids
            ]
        else:
            self.tracker = Forecaster(self.series, self.model.columns, memory["tracker"])
        return bool(refitted)
