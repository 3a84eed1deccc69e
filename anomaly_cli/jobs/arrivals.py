"""The inputs of `watch` as batches of rows, each with a time, in the order in which they happened."""

import csv
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, Queue

import numpy as np
import pyarrow as pa

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.ordering import Timed, lagging, mostly_late
from anomaly_cli.core.series.cadence import MISSED_STEPS, Cadence
from anomaly_cli.core.words import listed
from anomaly_cli.tables.cells.times import read_times
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader, Rows
from anomaly_cli.tables.source import Source

TICK_SECONDS = 0.5  # a pipe that has been quiet for this long is idle
LONGEST_HOLD_SECONDS = 30


@dataclass(frozen=True)
class Arrival:
    """A block, without its text."""

    source: int
    rows: Timed  # the readable ones
    problems: list[str]
    after_problems: float  # the time of the row below the last unreadable one, or NaN


class Arrivals:
    """Blocks as they come. Those that are out of order are held until their input ends, or is idle."""

    def __init__(
        self, sources: Sequence[Source], read_options: ReadOptions, columns: Columns, cadence: Cadence
    ) -> None:
        self.sources, self.read_options, self.cadence = sources, read_options, cadence
        self.columns = replace(columns, by_found=False)
        self.slack = MISSED_STEPS * cadence.step
        self.first_lines: dict[int, int] = {}  # of each source's first row
        self.failure: Exception | None = None  # what ended the reading early
        self._live = False

    def __iter__(self) -> Iterator[list[Arrival]]:
        """An empty list whenever a pipe is idle."""
        queue: Queue[Arrival | None] = Queue(2)
        threading.Thread(target=self._feed, args=[queue], daemon=True).start()
        held: list[Arrival] = []
        while True:
            try:
                arrival = queue.get(timeout=TICK_SECONDS)
            except Empty:
                if self._live:
                    yield held
                    held = []
                continue
            if arrival is None:
                break
            if not held:
                deadline = time.monotonic() + LONGEST_HOLD_SECONDS
            held.append(arrival)
            overdue = self._live and time.monotonic() > deadline
            if overdue or (len(held) == 1 and self._is_in_order(arrival)):
                yield held
                held = []
        if held:
            yield held

    def _is_in_order(self, arrival: Arrival) -> bool:
        """A block with few of the groups may be the top of an input that is sorted by group."""
        rows = arrival.rows
        if arrival.source < len(self.sources) - 1 or (arrival.source and not self._live):
            return False
        if len(rows) < 3:
            return self._live or not (len(rows) and mostly_late(rows))
        present = len(np.flatnonzero(np.bincount(rows.named.codes)))
        partial = 2 * present <= len(self.cadence.active) and np.ptp(rows.times.instants) > self.slack
        return not (partial or mostly_late(rows) or lagging(rows, self.slack))

    def _feed(self, queue: "Queue[Arrival | None]") -> None:
        try:
            for number, source in enumerate(self.sources):
                self._live = source.is_stream
                if reader := self._open(source):
                    for line, arrival in reader.map(partial(_arrival, number)):
                        self.first_lines.setdefault(number, line)
                        queue.put(arrival)
        except Exception as error:
            self.failure = error
        queue.put(None)

    def _open(self, source: Source) -> RowReader | None:
        """A log that has just been rotated is empty, and its writer may not repeat the header."""
        if not (top := next(source.chunks(self.read_options.encoding, keep=True), b"")):
            return None
        options = self.read_options
        if options.header is None and not options.skip_lines and self._is_a_row(top):
            options = replace(options, header=False)
        reader = RowReader(source, options, self.columns, times="dates")
        if lacking := [name for name in self.columns.time if name in reader.lacking]:
            raise UserError(f"{source.name} has no time column {listed(lacking)}, which watch needs.")
        return reader

    def _is_a_row(self, top: bytes) -> bool:
        line, header = top.splitlines()[0].decode(errors="replace"), self.columns.header
        if self.columns.time[0] in line and not self.columns.time[0].isdigit():
            return False
        for cells in (next(csv.reader([line], delimiter=mark), []) for mark in ",;\t|"):
            if len(cells) == len(header):
                cell = pa.array([" ".join(cells[header.index(name)] for name in self.columns.time)])
                return bool(np.isfinite(read_times(cell, form=self.columns.time_format).instants[0]))
        return False


def _arrival(source: int, rows: Rows) -> tuple[int, Arrival]:
    timed, unreadable = rows.timed, rows.block.unreadable
    after = timed.times.instants[np.flatnonzero(unreadable).max(initial=0) + 1 :][:1]
    timed = timed[~unreadable] if unreadable.any() else timed
    return int(rows.block.lines[0]), Arrival(
        source, timed, rows.block.problems, float(np.append(after, np.nan)[0])
    )
