"""The inputs of `watch` as blocks of numbers, read on a thread so that an idle pipe can be noticed."""

import csv
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, Queue

import numpy as np
import pyarrow as pa

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.words import listed
from anomaly_cli.tables.cells.times import read_times
from anomaly_cli.tables.columns.measurements import reason_to_leave_out
from anomaly_cli.tables.columns.names import earlier_output
from anomaly_cli.tables.growing import Bookmark, Log, headers_with
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader, Rows
from anomaly_cli.tables.source import Source

TICK_SECONDS = 0.25
SAMPLE_ROWS = 200  # tell whether a column is a measurement


@dataclass(frozen=True)
class Arrival:
    """A block, without its text."""

    source: int
    first_line: int
    rows: Timed  # the readable ones
    problems: list[str]
    after_problems: Timed  # the row below the last unreadable one, if there is one
    unknown: list[str]  # measurements that the training file did not have


class Arrivals:
    def __init__(
        self,
        sources: Sequence[Source],
        read_options: ReadOptions,
        columns: Columns,
        bookmarks: Mapping[str, Bookmark] | None,
    ) -> None:
        """With `bookmarks`, even empty ones, the sources may still grow."""
        self._sources, self._earlier = sources, bookmarks
        self._read_options = replace(read_options, growing=True)
        self._columns = replace(columns, by_found=False)
        self._is_live = False
        self.bookmarks: dict[str, Bookmark] = {}  # complete once all has been read
        self.failure: Exception | None = None  # what ended the reading early

    def __iter__(self) -> Iterator[Arrival | None]:
        """None for each tick in which a pipe has brought nothing."""
        queue: Queue[Arrival | None] = Queue(2)
        threading.Thread(target=self._feed, args=[queue], daemon=True).start()
        while True:
            try:
                arrival = queue.get(timeout=TICK_SECONDS)
            except Empty:
                if self._is_live:
                    yield None
                continue
            if arrival is None:
                return
            yield arrival

    def _feed(self, queue: "Queue[Arrival | None]") -> None:
        try:
            for number, source in enumerate(self._sources):
                self._is_live = source.is_stream
                for arrival in self._read(number, source):
                    queue.put(arrival)
        except Exception as error:
            self.failure = error
        queue.put(None)

    def _read(self, number: int, source: Source) -> Iterator[Arrival]:
        columns, convert = self._columns, partial(self._arrival, number)
        if source.table(self._read_options):
            yield from self._reader(source, self._read_options).map(convert)
            return
        bookmark = None if self._earlier is None else self._earlier.get(source.name, Bookmark())
        log: Log | None = Log(
            source, bookmark, headers_with([*columns.time, *columns.by_columns], columns.names)
        )
        while log:
            first_line = None
            if reader := self._open(log):
                for arrival in reader.map(convert):
                    first_line = first_line or arrival.first_line
                    yield arrival
            self.bookmarks[source.name] = log.bookmark(first_line)
            log = log.rest()

    def _open(self, log: Log) -> RowReader | None:
        """A log that has just been rotated is empty, and its writer may not repeat the header."""
        options = self._read_options
        if not (top := next(log.chunks(options.encoding, keep=True), b"")):
            return None
        if not log.starts_at_the_top:
            options = replace(options, skip_lines=0)
        if options.header is None and not options.skip_lines and self._is_a_row(top):
            options = replace(options, header=False)
        return self._reader(log, options)

    def _reader(self, source: Source, options: ReadOptions) -> RowReader:
        reader = RowReader(source, options, self._columns, times="dates")
        if lacking := [name for name in self._columns.time if name in reader.lacking]:
            raise UserError(f"{source.name} has no time column {listed(lacking)}, which watch needs.")
        return reader

    def _is_a_row(self, top: bytes) -> bool:
        columns, line = self._columns, top.splitlines()[0].decode(errors="replace")
        if columns.time[0] in line and not columns.time[0].isdigit():
            return False
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter), [])
            if len(cells) == len(columns.header):
                time = " ".join(cells[columns.header.index(name)] for name in columns.time)
                return bool(np.isfinite(read_times(pa.array([time]), form=columns.time_format).instants[0]))
        return False

    def _arrival(self, source: int, rows: Rows) -> Arrival:
        timed, block = rows.timed, rows.block
        below = np.flatnonzero(block.unreadable).max(initial=0) + 1
        readable = timed[~block.unreadable] if block.unreadable.any() else timed
        after_problems = timed[below : below + 1]
        return Arrival(
            source, int(block.lines[0]), readable, block.problems, after_problems, self._unknown(rows)
        )

    def _unknown(self, rows: Rows) -> list[str]:
        layout, used = rows.block.layout, set(rows.positions.values())
        known = {*self._columns.header, *earlier_output(layout.names)}
        others = [at for at, name in enumerate(layout.names) if at not in used and name not in known]
        if not (others and layout.has_header):
            return []
        sample = rows.block.take(np.flatnonzero(~rows.block.unreadable)[:SAMPLE_ROWS])
        unknown = []
        for at, texts in zip(others, sample.texts(others), strict=True):
            cells = [cell.strip() for cell in texts.to_pylist() if cell and cell.strip()]
            if cells and reason_to_leave_out(layout.names[at], cells) is None:
                unknown.append(layout.names[at])
        return unknown
