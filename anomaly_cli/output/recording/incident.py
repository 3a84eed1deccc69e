"""An incident as a whole, however many lines and groups `watch` tells it in."""

from collections.abc import Iterable
from dataclasses import dataclass

from anomaly_cli.core.alerts.events import Event


@dataclass(frozen=True)
class Incident:
    rank: int  # 1 is the worst
    events: list[Event]  # the last line about each of its groups, worst first

    @property
    def worst(self) -> Event:
        return self.events[0]

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(event.group for event in self.events if event.group is not None))

    @property
    def span(self) -> tuple[float, float]:
        return min(event.start for event in self.events), max(map(last_instant, self.events))

    @property
    def is_open(self) -> bool:
        return any(event.outcome is None for event in self.events)


def ranked(incidents: Iterable[Iterable[Event]]) -> list[Incident]:
    """The most severe first, and of equals the earliest."""
    each = [sorted(events, key=_order) for events in incidents]
    each.sort(key=lambda events: _order(events[0]))
    return [Incident(rank, events) for rank, events in enumerate(each, 1)]


def _order(event: Event) -> tuple[float, float, str]:
    return -event.severity, event.start, event.group or ""


def last_instant(event: Event) -> float:
    return event.time if event.end is None else event.end
