"""Rows on their way to the monitor. Those of a log pass as they came; any others are put in order."""

import math
from collections.abc import Iterator

import numpy as np

from anomaly_cli.core.alerts.monitor import Monitor
from anomaly_cli.core.ordering import Timed, batch_rows, is_log, time_order

DOUBTFUL_BATCHES = 16  # so many of a few groups, in order, are the log of a fleet that has shrunk


class Backlog:
    """Memory is bounded while the rows are in order. Once they are not, all are held until `release`."""

    def __init__(self, monitor: Monitor, *, hold_all: bool = False) -> None:
        self._cadence, self._clock, self._hold_all = monitor.cadence, monitor.clock, hold_all
        self._batch = batch_rows(len(monitor.cadence.active), len(monitor.columns.owners))
        self._inputs: dict[int, list[Timed]] = {}
        self._rows, self._next_look = 0, float(self._batch)

    @property
    def is_empty(self) -> bool:
        return not self._rows

    def add(self, rows: Timed, source: int = 0) -> Iterator[Timed]:
        """Gives the rows that need wait no longer."""
        if not len(rows):
            return
        self._inputs.setdefault(source, []).append(rows)
        self._rows += len(rows)
        if self._rows >= self._next_look:
            yield from self.release_if_in_order()

    def release_if_in_order(self) -> Iterator[Timed]:
        if self._hold_all or not self._rows:
            return
        rows = self._joined()
        if not self._is_log(rows):
            self._next_look = np.inf
        elif self._has_few_groups(rows) and len(rows) < DOUBTFUL_BATCHES * self._batch:
            self._next_look = DOUBTFUL_BATCHES * self._batch
        else:
            self._clear()
            yield from (rows[part] for part in self.slices(rows))

    def release(self) -> Iterator[Timed]:
        """At the end of the input, or when a pipe is idle."""
        if not self._rows:
            return
        rows = self._joined()
        self._clear()
        order = None if self._is_log(rows) else time_order(rows)
        for part in self.slices(rows):
            yield rows[part if order is None else order[part]]

    def slices(self, rows: Timed) -> Iterator[slice]:
        """Of equal size, and under two batches each."""
        size = math.ceil(len(rows) / max(len(rows) // self._batch, 1))
        return (slice(start, start + size) for start in range(0, len(rows), max(size, 1)))

    def _is_log(self, rows: Timed) -> bool:
        return is_log(rows, self._cadence.usual_gap, since=self._clock.now)

    def _has_few_groups(self, rows: Timed) -> bool:
        """As the top of an input has that is sorted by group."""
        present = np.count_nonzero(np.bincount(rows.named.codes))
        span = np.fmax.reduce(rows.times.instants) - np.fmin.reduce(rows.times.instants)
        return bool(2 * present <= len(self._cadence.active) and span > self._cadence.usual_gap)

    def _joined(self) -> Timed:
        """The oldest input comes first, because a shell lists metrics.csv before metrics.csv.1."""
        inputs = sorted(self._inputs.values(), key=_start)
        return Timed.joined([part for parts in inputs for part in parts])

    def _clear(self) -> None:
        self._inputs, self._rows, self._next_look = {}, 0, self._batch


def _start(parts: list[Timed]) -> float:
    return float(np.fmin.reduce(parts[0].times.instants, initial=np.inf))
