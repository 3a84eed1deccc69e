"""The silence of the whole input: a stall while it lasts, or else a gap once it is over."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.arrival.clock import Clock
from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.silence.gaps import InputPatience, Jump
from anomaly_cli.core.alerts.silence.patience import Patience
from anomaly_cli.core.alerts.silence.records import GONE, REPORTING, SILENT, silence_event
from anomaly_cli.core.alerts.silence.stall import Stall
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.series.cadence import GAP_FACTOR
from anomaly_cli.core.times import NEVER

NO_ROWS = Reason("silent", "", "", None)


class WholeInput:
    def __init__(
        self, patience: Patience, limit: InputPatience, clock: Clock, memory: Mapping[str, Any] | None = None
    ) -> None:
        self._patience, self._limit, self._clock = patience, limit, clock
        self.stall = Stall() if memory is None else Stall.restored(memory)
        self.has_grown = False  # since the last `wait`

    @property
    def newest(self) -> float:
        return self._clock.newest if self._clock.now > NEVER else self._patience.cadence.end

    @property
    def allowed(self) -> float:
        """For how long after the last delivery no rows need come."""
        settings, clock = self._patience.settings, self.newest + self._clock.offset
        if self.stall.status == GONE:
            return np.inf
        if asked := settings.rules.of(None, None).silent_after or settings.silent_after:
            return self._limit.wait(clock, max(asked, settings.lasting))
        return max(self._limit.wait(clock), GAP_FACTOR * self.stall.rhythm)

    @property
    def open_events(self) -> list[Event]:
        return [self._event(SILENT, self.stall.start)] if self.stall.status == SILENT else []

    def wait(self, wall_clock: float) -> list[Event]:
        """No more rows are at hand."""
        stall = self.stall
        if self.has_grown or stall.grew == NEVER:
            stall.delivered(wall_clock, self._clock.now)
            self.has_grown = False
        waited = wall_clock - stall.grew
        if stall.status != REPORTING or waited <= self.allowed:
            return []
        time = self.newest + round(waited)
        if self._patience.muted(None, None, np.array([time]), self._clock.offset).all():
            return []
        stall.status, stall.start = SILENT, self.newest
        return [self._event(SILENT, time)]

    def rows_came(self, time: float) -> list[Event]:
        """With the time of the first of them."""
        events = [self._event(REPORTING, time)] if self.stall.status == SILENT else []
        self.stall.status, self.has_grown = REPORTING, True
        if self.stall.reached == NEVER:
            self.stall.reached = time
        return events

    def gap_events(self, jump: Jump) -> list[Event]:
        if jump.due is None or jump.start <= self.stall.start < jump.due:  # that was told as it lasted
            return []
        overdue = (jump.end - jump.due) / (jump.due - jump.start)
        return [
            silence_event(None, NO_ROWS, status, jump.row, jump.end, jump.start, overdue)
            for status in (SILENT, REPORTING)
        ]

    def accept(self) -> Event:
        event = self._event(GONE, self.newest)
        self.stall.status = GONE
        return event

    def _event(self, status: int, time: float) -> Event:
        overdue = (time - self.stall.start) / self.allowed - 1
        return silence_event(None, NO_ROWS, status, 0, time, self.stall.start, overdue)
