"""The one way from rows to incidents, and all that `watch` remembers on it.

    rows → repeats → clock → silence ─────────────────┐
                           → forecaster → incidents → sharing → events

Each stage saves itself with `memory()`, and is built again from that.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.arrival.clock import Clock
from anomaly_cli.core.alerts.arrival.coverage import Coverage
from anomaly_cli.core.alerts.arrival.repeats import Repeats
from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.incidents import Incidents
from anomaly_cli.core.alerts.settings import DEFAULTS, WatchSettings
from anomaly_cli.core.alerts.sharing import Sharing
from anomaly_cli.core.alerts.silence.departures import Departure, follow_incidents
from anomaly_cli.core.alerts.silence.gaps import Gaps
from anomaly_cli.core.alerts.silence.patience import Patience
from anomaly_cli.core.alerts.silence.stage import Silence
from anomaly_cli.core.alerts.silence.whole_input import WholeInput
from anomaly_cli.core.alerts.status import Status
from anomaly_cli.core.arrays import Mask
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.series.forecaster import Forecaster
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import NEVER

Memory = Mapping[str, Mapping[str, Any]]  # arrays and JSON values, by their stage and name


@dataclass(frozen=True)
class Update:
    events: list[Event] = field(default_factory=list)
    offsets: list[float] = field(default_factory=list)  # from UTC, of each event's row
    forecasts: Forecasts | None = None  # of the new rows, if there were any
    abnormal: Mask = field(default_factory=lambda: np.zeros(0, bool))  # those that count towards an incident
    new_groups: list[str] = field(default_factory=list)  # that are here to stay, and that the model lacks
    departures: list[Departure] = field(default_factory=list)

    @property
    def told(self) -> list[tuple[Event, float]]:
        return list(zip(self.events, self.offsets, strict=True))


class Monitor:
    """Tells the same however the rows are cut into calls, and however often they come again."""

    def __init__(
        self, model: Model, settings: WatchSettings = DEFAULTS, memory: Memory | None = None
    ) -> None:
        """`memory` may be of an earlier model. Raises ValueError, TypeError or KeyError if it is bad."""
        assert model.series
        self.columns, self._series, self.cadence = model.columns, model.series, model.series.cadence

        def of(stage: str) -> Mapping[str, Any] | None:
            return None if memory is None else memory[stage]

        patience = Patience(self.cadence, model.columns, settings)
        self.clock = Clock(self.cadence, self._series.span[3] - self._series.span[2], of("clock"))
        self.repeats = Repeats(self.cadence, Coverage(self.cadence, of("coverage")), of("repeats"))
        self._gaps = Gaps(patience, of("gaps"))
        self._input = WholeInput(patience, self._gaps.limit, self.clock, of("stall"))
        self._silence = Silence(patience, of("silence"))
        self._incidents = Incidents(
            self._series, of("incidents"), lasting=settings.lasting, rules=settings.rules
        )
        self._sharing = Sharing(self._series, model.columns, of("sharing"))
        self.zoned, self._trained = model.columns.zoned, set(self.cadence.names)
        self._dropped: list[str] = []  # groups with an incident that a refitted model no longer follows
        self.refitted = memory is not None and self._go_on_from(memory["monitor"])
        self._forecaster = Forecaster(
            self._series, model.columns, None if self.refitted else of("forecaster")
        )

    def update(self, rows: Timed) -> Update:
        """Takes rows as they arrived; `Backlog` puts those of an export in that order."""
        rows = self._dated(rows)
        if len(rows) and not (new := self.repeats.new(rows)).all():
            rows = rows[new]
        if not len(rows):
            return Update()
        known, lead_in = len(self._silence.roll.ids), self.clock.lead_in
        events = self._input.rows_came(float(rows.times.instants[0]))
        ticks = self.clock.follow(rows)
        self.repeats.remember(rows, ticks.now)
        self.zoned = rows.times.zoned

        jumps = self._gaps.follow(ticks, lead_in, zoned=self.zoned or bool(self.columns.timezone))
        events += [event for jump in jumps for event in self._input.gap_events(jump)]
        events += self._silence.follow(rows, ticks, jumps)

        events += self._incidents.forget(self._dropped, 0, float(ticks.credible[0]))
        forecasts = self._forecaster.update(rows.values, rows.groups, rows.times)
        found, abnormal = follow_incidents(self._incidents, forecasts, self._silence.departures)
        events = self._shared(sorted(events + found, key=lambda event: event.row))

        offsets = [float(ticks.offsets[event.row]) for event in events]
        update = Update(
            events, offsets, forecasts, abnormal, self._newcomers(known), self._silence.departures
        )
        self._forget_gone()
        return update

    def wait(self, wall_clock: float, *, grew: bool = False) -> Update:
        """No more rows are at hand. The input `grew` if it brought something that made no row yet."""
        self._input.has_grown |= grew
        return self._without_rows(self._input.wait(wall_clock))

    def accept(self, incidents: Iterable[str]) -> Update:
        """Close the open incidents with these ids as the new normal."""
        events, accepted, now = [], set(incidents), self._input.newest
        for event in self.open_events:
            if event.incident not in accepted:
                continue
            if event.kind != "silent":
                events += self._incidents.accept([event.group], 0, now)
            elif event.group is None:
                events.append(self._input.accept())
            else:
                events.append(self._silence.accept(event, now))
        return self._without_rows(events)

    def has_had(self, rows: Timed) -> Mask:
        """Whether rows of these groups and times have come before."""
        coverage = self.repeats.coverage
        return coverage.covers(coverage.ids(rows), rows.times.instants)

    @property
    def has_grown(self) -> bool:
        """Since the last `wait`."""
        return self._input.has_grown

    @property
    def open_events(self) -> list[Event]:
        silences = self._silence.open_events(self._input.newest) + self._input.open_events
        return self._sharing.named(self._incidents.ongoing + silences)

    @property
    def any_open(self) -> bool:
        return bool(self.open_events)

    def memory(self) -> Memory:
        """Call `wait` first, which notes when rows last came."""
        status = Status(
            open=self.open_events,
            by=self.columns.by_columns,
            timezone=self.columns.timezone,
            offset=self.clock.offset,
            zoned=self.zoned,
            newest=self.clock.newest if self.clock.now > NEVER else None,
            grew=max(self._input.stall.grew, 0.0),
            patience=self._input.allowed,
        )
        return {
            "monitor": self._identity | {"zoned": self.zoned, "dropped": self._dropped},
            "clock": self.clock.memory(),
            "coverage": self.repeats.coverage.memory(),
            "repeats": self.repeats.memory(),
            "gaps": self._gaps.memory(),
            "stall": self._input.stall.memory(),
            "silence": self._silence.memory(),
            "forecaster": self._forecaster.memory(),
            "incidents": self._incidents.memory(),
            "sharing": self._sharing.memory(),
            "status": status.memory(),
        }

    @property
    def _identity(self) -> dict[str, Any]:
        """What tells one model from the next. `reading` is all that a row's values depend on."""
        columns = self.columns
        reading = json.dumps([columns.names, columns.levels, columns.units, columns.na], sort_keys=True)
        return {"fit_id": self._series.fit_id, "by": columns.by, "reading": reading}

    def _go_on_from(self, own: Mapping[str, Any]) -> bool:
        """Whether the model has changed. If so it has levels of its own, and all else goes on."""
        self.zoned, self._dropped = bool(own["zoned"]), Stored(own).texts("dropped")
        changed = {key for key, value in self._identity.items() if own[key] != value}
        if not changed:
            require(self._silence.roll.column_names == self.columns.names, "columns")
            return False
        if "by" in changed:
            self.repeats.regroup(self.clock.newest)
        elif "reading" in changed:
            self.repeats.seal()
        self.repeats.coverage.seal_the_history()
        self._silence.roll.refit(regrouped="by" in changed)
        kept = set() if "by" in changed else self._silence.roll.ids
        self._dropped += [name for name in self._incidents.groups if name not in kept]
        return True

    def _dated(self, rows: Timed) -> Timed:
        if len(self.clock.recent):
            above = float(self.clock.recent[-1])
        else:
            timed = rows.times.instants[~np.isnan(rows.times.instants)]
            above = float(timed[0]) if len(timed) else self._input.newest
        return rows.dated(above, above + self.clock.offset)

    def _newcomers(self, known: int) -> list[str]:
        limits = self._silence.roll.limits
        added = zip(limits.names[known:], limits.visit[known:], strict=True)
        return [name for name, visit in added if visit < 0 and name not in self._trained]

    def _forget_gone(self) -> None:
        self._dropped = []
        if names := self._silence.roll.forget_gone(self.clock.now):
            self._forecaster.forget(names)
            self.repeats.coverage.forget(names, self.clock.now)

    def _shared(self, events: list[Event]) -> list[Event]:
        return self._sharing.follow(events, len(self.cadence.active))

    def _without_rows(self, events: list[Event]) -> Update:
        return Update(self._shared(events), [self.clock.offset] * len(events))
