"""Silence as a stage of the Monitor: rows in, events out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.arrival.clock import Ticks
from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.silence.columns import follow_columns
from anomaly_cli.core.alerts.silence.departures import Departure
from anomaly_cli.core.alerts.silence.gaps import Jump
from anomaly_cli.core.alerts.silence.groups import Change, Reports, follow_groups
from anomaly_cli.core.alerts.silence.patience import Patience
from anomaly_cli.core.alerts.silence.records import GONE, REPORTING, SILENT, silence_event
from anomaly_cli.core.alerts.silence.roll import Roll
from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.ordering import Runs, Timed
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.times import NEVER


class Silence:
    """Of groups and columns."""

    def __init__(self, patience: Patience, memory: Mapping[str, Any] | None = None) -> None:
        self._patience = patience
        self.roll = Roll(patience, memory)
        self.departures: list[Departure] = []  # among the rows that were last followed

    def memory(self) -> dict[str, Any]:
        return self.roll.memory()

    def follow(self, rows: Timed, ticks: Ticks, jumps: list[Jump]) -> list[Event]:
        """No group is to blame for a jump of the clock, so after each the waiting starts afresh."""
        events = self._dropped_events(GONE, float(ticks.credible[0]))
        self.roll.dropped, self.departures = [], []
        ids, jump_at = self.roll.ids_of(rows), {jump.row: jump for jump in jumps}
        for start, end in pairwise(sorted({0, *jump_at, len(rows)})):
            if start in jump_at:
                self._restart(jump_at[start], float(ticks.now[start]))
            part = slice(start, end)
            for event in self._follow(rows[part], ids[part], ticks[part], start):
                events.append(replace(event, row=start + event.row))
        return sorted(events, key=lambda event: (event.row, event.key, event.outcome is not None))

    def _follow(self, rows: Timed, ids: Ints, ticks: Ticks, first_row: int) -> Iterator[Event]:
        roll, patience, sole_column = self.roll, self._patience, self.roll.sole_column
        self._expect_once_history_is_over(ticks)
        measured = np.flatnonzero(~rows.blank)
        runs = Runs(ids[measured])
        at = measured[runs.order]
        # The history's last report says nothing of a replay of that history.
        newest = np.where(roll.groups.latest == NEVER, NEVER, roll.groups.since)
        reports = Reports(runs, at, np.maximum(runs.running_max(ticks.credible[at]), newest[runs.ids]))

        for column, change in follow_columns(
            roll.columns, roll.limits, patience, reports, ticks, rows.values
        ):
            yield self._event(change, column, roll.column_names[column], ticks.now[change.row])
        for change in follow_groups(roll.groups, roll.limits, patience, reports, ticks):
            time = float(ticks.now[change.row])
            if change.status == REPORTING:  # the clock may not have believed this row yet
                time = max(time, float(ticks.credible[change.row]))
            if change.told:
                yield self._event(change, None, sole_column, time)
            if change.status == GONE:
                self.departures.append(
                    Departure(roll.limits.names[change.group], first_row + change.row, time)
                )
                if roll.groups.status[change.group] == GONE:
                    yield from self._close_columns(change.group, change.row, time)

    def _expect_once_history_is_over(self, ticks: Ticks) -> None:
        groups, row = self.roll.groups, ticks.now.searchsorted(self._patience.cadence.end, "right")
        if row < len(ticks):
            groups.heard[(groups.heard == NEVER) & (groups.since > NEVER)] = ticks.now[row]

    def _restart(self, jump: Jump, now: float) -> None:
        groups, columns = self.roll.groups, self.roll.columns
        waited_for = (groups.status == REPORTING) & (groups.heard > NEVER)
        groups.heard[waited_for] = now
        groups.since[waited_for] = np.minimum(groups.since[waited_for], now)
        groups.due[groups.status == SILENT] += jump.end - jump.start
        filling = columns.status == REPORTING
        columns.filled[filling] = np.minimum(columns.filled[filling], now)

    def open_events(self, now: float) -> list[Event]:
        roll, events = self.roll, self._dropped_events(SILENT, now)
        for group in np.flatnonzero(roll.groups.status == SILENT).tolist():
            events.append(self._group_event(group, SILENT, now))
        for group, column in np.argwhere(roll.columns.status == SILENT).tolist():
            events.append(self._column_event(group, column, SILENT, 0, now))
        return events

    def accept(self, event: Event, now: float) -> Event:
        """Close an open silence as the new normal."""
        roll, (name, start, column) = self.roll, event.key
        dropped = [each for each in roll.dropped if (each.group, each.start, each.column) == event.key]
        if dropped:
            roll.dropped.remove(dropped[0])
        elif column and column != roll.sole_column:
            roll.columns.status[roll.ids[name or ""], roll.column_names.index(column)] = GONE
        else:
            roll.groups.status[roll.ids[name or ""]] = GONE
        return replace(event, outcome="new_normal", time=max(now, start), end=max(now, start))

    def _close_columns(self, group: int, row: int, time: float) -> Iterator[Event]:
        for column in np.flatnonzero(self.roll.columns.status[group] == SILENT).tolist():
            self.roll.columns.status[group, column] = GONE
            yield self._column_event(group, column, GONE, row, time)

    def _group_event(self, group: int, status: int, time: float) -> Event:
        groups = self.roll.groups
        change = Change(group, status, 0, groups.since[group], groups.due[group])
        return self._event(change, None, self.roll.sole_column, time)

    def _column_event(self, group: int, column: int, status: int, row: int, time: float) -> Event:
        start = self.roll.columns.filled[group, column]
        change = Change(group, status, row, start, start + self.roll.limits.seconds[group, 1 + column])
        return self._event(change, column, self.roll.column_names[column], time)

    def _event(self, change: Change, column: int | None, name: str, time: float) -> Event:
        limits = self.roll.limits
        seconds = limits.seconds[change.group, 0 if column is None else 1 + column]
        overdue = (time - change.due) / seconds if np.isfinite(seconds) else 0
        reason = Reason("silent", name, "", float(limits.steps[change.group]))
        group = limits.names[change.group]
        return silence_event(group, reason, change.status, change.row, time, change.start, overdue)

    def _dropped_events(self, status: int, time: float) -> list[Event]:
        step = self._patience.cadence.step
        return [
            silence_event(each.group, Reason("silent", each.column, "", step), status, 0, time, each.start, 0)
            for each in self.roll.dropped
        ]
