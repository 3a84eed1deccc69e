"""Incidents as a stage of the Monitor: forecasts in, events out."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.incidents.life import Life
from anomaly_cli.core.alerts.incidents.policy import Policy
from anomaly_cli.core.alerts.incidents.readings import Readings, Row
from anomaly_cli.core.alerts.incidents.spikes import Spikes
from anomaly_cli.core.alerts.incidents.state import State, Trouble
from anomaly_cli.core.alerts.incidents.symptom import Phase
from anomaly_cli.core.alerts.rules import NO_RULES, Rules
from anomaly_cli.core.arrays import Ints, Mask, order_by_id

if TYPE_CHECKING:
    from anomaly_cli.core.series.forecasts import Forecasts
    from anomaly_cli.core.series.learnt import Series


class Incidents:
    """Gives the same events however the forecasts are cut into calls."""

    def __init__(
        self,
        series: Series,
        memory: Mapping[str, Any] | None = None,
        *,
        lasting: float = 0,
        rules: Rules = NO_RULES,
    ) -> None:
        """`memory` may be of another model. Raises ValueError, TypeError or KeyError if it is bad."""
        self._series, self._rules = series, rules
        self._state = State.recall(memory) if memory else State()
        self._troubles = self._state.troubles
        self._policy = Policy.of(series.step or series.cadence.step, len(series.names))
        self._lasting = lasting
        self._life: Life | None = None  # it needs the columns, which come with the first rows
        if self._state.fit_id != series.fit_id:
            self._state.fit_id = series.fit_id
            for trouble in self._troubles.values():
                for symptom in trouble.symptoms.values():
                    symptom.course.note_refit()
        self.abnormal: Mask = np.zeros(0, bool)  # of the rows that were last followed

    def memory(self) -> dict[str, Any]:
        return self._state.memory()

    @property
    def ongoing(self) -> list[Event]:
        return self._state.ongoing()

    @property
    def groups(self) -> list[str]:
        """Those of which anything is remembered."""
        return list(self._troubles | self._state.limits.hours)

    def accept(self, names: Iterable[str | None], row: int, time: float) -> list[Event]:
        """Close the incidents of these groups as the new normal."""
        events = []
        for name in names:
            trouble = self._troubles.get(name or "")
            if trouble and trouble.incident:
                events.append(trouble.event("new_normal", row, time))
                trouble.incident = None
                for symptom in trouble.firing:
                    symptom.phase = Phase.ACCEPTED
        return events

    def forget(self, names: Iterable[str], row: int, time: float) -> list[Event]:
        """For groups that are gone, whose incidents would never close."""
        names = list(names)
        events = self.accept(names, row, time)
        for name in names:
            self._troubles.pop(name, None)
            self._state.limits.hours.pop(name, None)
        return events

    def follow(self, forecasts: Forecasts) -> list[Event]:
        """In the order of their rows."""
        self.abnormal = np.zeros(len(forecasts.scores), bool)
        if not len(forecasts.scores):
            return []
        if self._life is None:
            spikes = Spikes(self._series, forecasts.columns, self._policy)
            self._life = Life(self._state, self._policy, spikes, self._rules, self._lasting)
        events: list[Event] = []
        for row in self._troubled_rows(Readings(forecasts, self._series, self._rules, self._state.limits)):
            trouble = self._troubles.get(row.group) or Trouble(row.group, row.time)
            self._troubles[row.group] = trouble
            events += self._life.step(trouble, row)
            self.abnormal[row.number] = trouble.is_abnormal
            if not trouble.symptoms and not trouble.incident:
                del self._troubles[row.group]
        return events

    def _troubled_rows(self, readings: Readings) -> Iterator[Row]:
        """Each alarming row, and those of its group after it until that is calm again."""
        codes, names = readings.groups.codes, readings.groups.names
        is_troubled = np.array([name in self._troubles for name in names], bool)
        is_alarming = readings.judged & (readings.row_severity > 1)
        if not is_troubled.any() and not is_alarming.any():
            return
        firsts, following = _chained(codes, np.flatnonzero(readings.judged))
        waiting = np.union1d(np.flatnonzero(is_alarming), firsts[is_troubled[codes[firsts]]]).tolist()
        while waiting:  # a sorted list is a heap
            row = readings.row(heapq.heappop(waiting))
            yield row
            next_row = following.item(row.number)
            if row.group in self._troubles and next_row >= 0 and not is_alarming[next_row]:
                heapq.heappush(waiting, next_row)


def _chained(codes: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Among `rows`: the first of each group, and for every row the next of its group, or −1."""
    rows = rows[order_by_id(codes[rows])]
    is_first = np.diff(codes[rows], prepend=-1) != 0
    following = np.full(len(codes), -1)
    following[rows[:-1]] = np.where(is_first[1:], -1, rows[1:])
    return rows[is_first], following
