"""Rows on their way to the monitor. Those of a log pass as they came; any others are put in order."""

from collections.abc import Iterator

import numpy as np

from anomaly_cli.core.alerts.arrival.clock import Clock
from anomaly_cli.core.ordering import GATHERED_CELLS, Timed, is_log, time_order
from anomaly_cli.core.series.cadence import Cadence

MOST_DOUBTFUL_CELLS = 1 << 23  # so many of a few groups, in order, are a log of a fleet that has shrunk
SLICE_CELLS = 1 << 19  # are passed on at a time


class Backlog:
    """Memory is bounded while the rows are in order. Once they are not, all are held until `release`."""

    def __init__(self, cadence: Cadence, clock: Clock, *, hold_all: bool = False) -> None:
        self._cadence, self._clock, self._hold_all = cadence, clock, hold_all
        self._inputs: dict[int, list[Timed]] = {}
        self._cells, self._next_look = 0, float(GATHERED_CELLS)

    @property
    def is_empty(self) -> bool:
        return not self._cells

    def add(self, rows: Timed, source: int = 0) -> Iterator[Timed]:
        """Gives the rows that need wait no longer."""
        if not len(rows):
            return
        self._inputs.setdefault(source, []).append(rows)
        self._cells += rows.cells
        if self._cells >= self._next_look:
            yield from self.release_if_in_order()

    def release_if_in_order(self) -> Iterator[Timed]:
        if self._hold_all or not self._cells:
            return
        rows = self._joined()
        if not self._is_log(rows):
            self._next_look = np.inf
        elif self._has_few_groups(rows) and rows.cells < MOST_DOUBTFUL_CELLS:
            self._next_look = MOST_DOUBTFUL_CELLS
        else:
            self._clear()
            yield from (rows[part] for part in slices(rows))

    def release(self) -> Iterator[Timed]:
        """At the end of the input, or when a pipe is idle."""
        if not self._cells:
            return
        rows = self._joined()
        self._clear()
        order = None if self._is_log(rows) else time_order(rows)
        for part in slices(rows):
            yield rows[part if order is None else order[part]]

    def _is_log(self, rows: Timed) -> bool:
        return is_log(rows, self._cadence.step, since=self._clock.now)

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
        self._inputs, self._cells, self._next_look = {}, 0, GATHERED_CELLS


def slices(rows: Timed) -> Iterator[slice]:
    size = max(SLICE_CELLS // rows.values.shape[1], 1)
    return (slice(start, start + size) for start in range(0, len(rows), size))


def _start(parts: list[Timed]) -> float:
    return float(np.fmin.reduce(parts[0].times.instants, initial=np.inf))
