"""What was open when `watch` last saved its state. It can be read without the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from zoneinfo import ZoneInfo

from anomaly_cli.core.alerts import records
from anomaly_cli.core.alerts.events import Event, own_id
from anomaly_cli.core.alerts.records import Instant
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.stored import require
from anomaly_cli.core.times import DAY


@dataclass(frozen=True)
class Status:
    open: list[Event]
    by: list[str]  # the group columns
    timezone: str | None
    offset: float  # from UTC, of the newest row
    zoned: bool
    newest: Instant | None  # the time of that row
    grew: Instant  # when rows last came, by the wall clock
    patience: float  # so many seconds after that, the whole input is silent

    def memory(self) -> dict[str, Any]:
        return {"status": records.dumped(self)}

    @staticmethod
    def recall(memory: Mapping[str, Any]) -> "Status":
        """Raises ValueError, TypeError or KeyError if the memory is bad."""
        status: Status = records.loaded(Status, memory["status"])
        require(abs(status.offset) < DAY and status.patience > 0, "clock")
        require(all(event.reasons for event in status.open), "incident")
        if status.timezone:
            ZoneInfo(status.timezone)
        return status

    def incidents(self, now: float) -> list[Event]:
        """As of `now` by the wall clock, worst first. The groups that share an incident stand together."""
        events = [event for event in self.open if not _is_whole_input(event)]
        events += self._silent_input(now)
        worst: dict[str, float] = {}
        for event in events:
            worst[event.incident] = max(worst.get(event.incident, 0), event.severity)
        events.sort(key=lambda event: (-worst[event.incident], event.incident, -event.severity))
        return [replace(event, update="ongoing", time=self.newest or event.time) for event in events]

    def _silent_input(self, now: float) -> list[Event]:
        """`watch` cannot tell of this if it no longer runs."""
        severity = (now - self.grew) / self.patience
        told = [event for event in self.open if _is_whole_input(event)]
        if told or severity <= 1:
            return [replace(event, severity=max(event.severity, severity)) for event in told]
        since = self.newest or self.grew
        event = Event(None, "silent", 0, since, since, reasons=[Reason("silent", "", "", None)])
        return [replace(event, severity=severity, incident=own_id(event))]


def _is_whole_input(event: Event) -> bool:
    return event.kind == "silent" and event.group is None and not event.reasons[0].column
