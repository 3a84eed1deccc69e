"""One cause, one incident: groups that open together, and for the same reason, get one id."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from anomaly_cli.core.alerts import records
from anomaly_cli.core.alerts.events import Event, Shared, cause_of, own_id
from anomaly_cli.core.alerts.incidents.policy import SEVERAL
from anomaly_cli.core.alerts.records import Instant
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.stored import require
from anomaly_cli.core.times import DAY

if TYPE_CHECKING:
    from anomaly_cli.core.series.learnt import Series


@dataclass
class Whole:
    """An incident, with all its groups."""

    start: Instant
    end: Instant
    joined: Instant  # when its latest group opened
    paged: Instant  # when it last opened or worsened as a whole
    reminded: Instant
    causes: list[str] = field(default_factory=list)
    groups: dict[str, bool] = field(default_factory=dict)  # whether each is still open
    still_open: int = 0
    changed: int = 0  # those that closed as the new normal
    worst: list[Event] = field(default_factory=list)
    told_groups: int = 0
    told_severity: float = 0.0


@dataclass
class Ledger:
    wholes: dict[str, Whole] = field(default_factory=dict)  # by id
    ids: dict[str, str] = field(default_factory=dict)  # of each open incident of a group, by its `own_id`


class Sharing:
    def __init__(self, series: Series, columns: Columns, memory: Mapping[str, Any] | None = None) -> None:
        """Raises ValueError, TypeError or KeyError if the memory is bad."""
        self._columns = columns
        self._window = SEVERAL * (series.step or series.cadence.step)
        ledger: Ledger = records.loaded(Ledger, memory["ledger"]) if memory else Ledger()
        self._wholes, self._ids = ledger.wholes, ledger.ids
        require(set(self._ids.values()) == set(self._wholes), "incident")

    def memory(self) -> dict[str, Any]:
        return {"ledger": records.dumped(Ledger(self._wholes, self._ids))}

    def named(self, events: Iterable[Event]) -> list[Event]:
        """Those of incidents that are open, with their ids."""
        return [replace(event, incident=self._ids.get(own_id(event), own_id(event))) for event in events]

    def follow(self, events: Iterable[Event], groups: int) -> list[Event]:
        """Takes every event once, in order. `groups` is how many there are in all.

        That one more group has worsened as others just did is left out, since each such line is a page.
        """
        followed = [self._follow(event, groups) for event in events]
        return [
            each for each in followed if each.update != "worsened" or not each.shared or each.shared.is_news
        ]

    def _follow(self, event: Event, fleet: int) -> Event:
        own = own_id(event)
        causes = [cause_of(reason, event.group, self._columns) for reason in event.reasons]
        if event.group is not None and event.event == "opened":
            self._ids[own] = self._join(event, causes) or self._found(event, own)
        event = replace(event, incident=self._ids.get(own, own))
        if own not in self._ids:  # the whole input, which has nobody to share with
            return event
        whole = self._wholes[event.incident]
        is_news = self._update(whole, event, causes)
        if event.outcome:
            del self._ids[own]
            if not whole.still_open:
                del self._wholes[event.incident]
        if len(whole.groups) == 1:
            return event
        groups = whole.still_open if event.update else len(whole.groups)
        worst = [event] if event.update else whole.worst
        end = whole.end if event.outcome else None
        shared = Shared(
            is_news, groups, max(fleet, len(whole.groups)), whole.changed, worst, whole.start, end
        )
        return replace(event, shared=shared)

    def _join(self, event: Event, causes: list[str]) -> str | None:
        """The id of an incident with one of these causes, that began or last spread a few steps ago.

        One that is several times as severe must come in the same step, or a blip could hide an outage.
        """
        for incident, whole in reversed(self._wholes.items()):
            apart = min(abs(event.time - whole.joined), abs(event.start - whole.start))
            is_worse = len(whole.groups) == 1 and event.severity > SEVERAL * whole.told_severity
            window = self._window / SEVERAL if is_worse else self._window
            is_alike = any(cause in whole.causes for cause in causes)
            if apart <= window and is_alike and event.group not in whole.groups:
                return incident
        return None

    def _found(self, event: Event, incident: str) -> str:
        self._wholes[incident] = Whole(event.start, event.start, event.time, event.time, event.time)
        return incident

    def _update(self, whole: Whole, event: Event, causes: list[str]) -> bool:
        """Gives whether the event is news about the whole."""
        assert event.group is not None
        others = [each for each in whole.worst if each.group != event.group]
        whole.worst = sorted([*others, event], key=lambda each: each.severity, reverse=True)[:SEVERAL]
        whole.start = min(whole.start, event.start)
        whole.end = max(whole.end, event.end or event.start)
        if event.outcome:
            whole.groups[event.group] = False
            whole.still_open -= 1
            if event.outcome == "new_normal":
                whole.changed += 1
            return not whole.still_open
        if event.update == "ongoing":
            is_news = event.time - whole.reminded > max(DAY / 2, self._window)
            if is_news:
                whole.reminded = event.time
            return is_news

        is_news = causes[0] not in whole.causes or event.severity > SEVERAL * whole.told_severity
        if event.update == "worsened":
            is_news |= abs(event.time - whole.paged) > SEVERAL * self._window
        else:
            whole.groups[event.group] = True
            whole.still_open += 1
            whole.joined = event.time
            is_news |= len(whole.groups) >= SEVERAL * whole.told_groups
        whole.causes += [cause for cause in causes if cause not in whole.causes]
        if is_news:
            whole.paged, whole.told_groups = event.time, len(whole.groups)
            whole.told_severity = whole.worst[0].severity
        return is_news
