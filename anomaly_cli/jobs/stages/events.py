"""Files of events to one source of their buckets, which the other stages take like any series."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import run_starts
from anomaly_cli.core.columns import Columns, log_unit, size_counts
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import check_group_count
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.words import count, duration_words, listed
from anomaly_cli.jobs.stages.runner import Runner, run_here
from anomaly_cli.tables.events.grid import BucketRows, Grid, without_misdated
from anomaly_cli.tables.events.measuring import Measured, Measuring
from anomaly_cli.tables.events.stream import Buckets
from anomaly_cli.tables.events.table import BucketSource
from anomaly_cli.tables.events.totals import FIRST, LAST, Totals
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader, Rows
from anomaly_cli.tables.source import Source

MAX_ROWS = 50_000_000  # buckets times groups
WORTH_MERGING = 1 << 20  # numbers, in the totals of open buckets


def rows_for(
    model: Model, sources: Sequence[Source], read_options: ReadOptions, run: Runner = run_here
) -> Sequence[Source]:
    """The sources of the rows that the model scores: these, or for a model of events their buckets.

    A single pipe is answered as its buckets end. Files may hold their events in any order.
    """
    if model.columns.events is None or isinstance(sources[0], BucketSource):
        return sources
    reader = EventReader(Measuring(model.columns), read_options)
    if len(sources) == 1 and sources[0].is_stream:
        return [reader.live(sources[0], model.group_names)]
    return [reader.files(sources, run).source(sources[0].name, model.columns, Grid(model.group_names))]


def notes_of(sources: Sequence[Source]) -> list[str]:
    """On the events that are in no bucket, once the sources have been read."""
    return [note for source in sources if isinstance(source, BucketSource) for note in source.notes()]


def training_buckets(
    columns: Columns, sources: Sequence[Source], read_options: ReadOptions, run: Runner
) -> BucketSource:
    """Its `columns` are these, with what the events show of their buckets."""
    assert columns.events is not None
    read = EventReader(Measuring(columns), read_options).files(sources, run)
    totals, values = read.measured.totals, read.measured.values
    starts = run_starts(totals.buckets)
    if len(starts) < 2:
        every = duration_words(columns.events.every)
        raise UserError(
            f"the events of {sources[0].name} fill {count(len(starts), 'bucket')} of {every}. "
            "Try a shorter --every."
        )
    events = replace(
        columns.events,
        first_time=float(totals.buckets[0] * columns.events.every),
        usual_start=float(np.median(np.minimum.reduceat(totals.figures[FIRST], starts)[1:])),
        usual_end=float(np.median(np.maximum.reduceat(totals.figures[LAST], starts)[:-1])),
    )
    log_units = {
        name: log_unit(size_counts(values[:, columns.names.index(name)])) for name in columns.log_units
    }
    return read.source(
        sources[0].name, replace(columns, events=events, log_units=log_units), Grid(forgets=False)
    )


@dataclass
class LeftOut:
    """Events that are in no bucket."""

    unreadable: int = 0
    untimed: int = 0
    misdated: int = 0

    def add(self, other: "LeftOut") -> None:
        self.unreadable += other.unreadable
        self.untimed += other.untimed

    def notes(self) -> list[str]:
        kinds = {
            "that could not be read.": self.unreadable,
            "with no usable time. See --time-format.": self.untimed,
            "dated far from all the rest.": self.misdated,
        }
        return [f"left out {count(events, 'event')} {kind}" for kind, events in kinds.items() if events]


@dataclass(frozen=True)
class ReadEvents:
    measured: Measured
    left_out: LeftOut

    def source(self, name: str, columns: Columns, grid: Grid) -> BucketSource:
        measuring, totals = Measuring(columns), self.measured.totals
        until = int(totals.buckets[-1]) + 1 if len(totals.buckets) else 0
        buckets, groups = (
            int(grid.buckets(totals.buckets, until)[1].sum()),
            len({*grid.known, *totals.groups.names}),
        )
        if buckets * groups > MAX_ROWS:
            raise UserError(
                f"{count(buckets, 'bucket')} for {count(groups, 'group')} are more than the limit of "
                f"{MAX_ROWS:,} rows. Check the dates, or try a longer --every."
            )

        def rows() -> Iterator[BucketRows]:
            return replace(grid, last_seen={}).rows(measuring, self.measured, until, ends=True)

        return BucketSource(name, columns, rows, self.left_out.notes)


@dataclass
class FileTotals:
    """Of one file. The buckets from `start` up to `end` are measured; the others may yet gain events."""

    measured: list[Measured]
    open: list[Totals]
    left_out: LeftOut
    start: int = 0
    end: int = 0

    def has_measured_any_of(self, totals: Totals) -> bool:
        return bool(((totals.buckets >= self.start) & (totals.buckets < self.end)).any())

    def take_until(self, end: int) -> Totals:
        """The open totals from `start` up to a new `end`, for the caller to measure."""
        over = Totals.joined([part.between(self.start, end) for part in self.open])
        before = [part.between(-np.inf, self.start) for part in self.open]
        after = [part.between(end, np.inf) for part in self.open]
        self.open, self.end = [part for part in before + after if len(part.buckets)], end
        return over

    def clashes_with(self, other: "FileTotals") -> bool:
        share_buckets = max(self.start, other.start) < min(self.end, other.end)
        return (
            share_buckets
            or any(map(self.has_measured_any_of, other.open))
            or any(map(other.has_measured_any_of, self.open))
        )


@dataclass(frozen=True)
class EventReader:
    measuring: Measuring
    read_options: ReadOptions

    def files(self, sources: Sequence[Source], run: Runner) -> ReadEvents:
        """Buckets are measured on the way, to free their totals. If one gains events, all is read again."""
        files: list[FileTotals] = []
        for file in run(EventReader._file, [(source, True) for source in sources], self):
            if file is None or any(map(file.clashes_with, files)):
                again = run(EventReader._file, [(source, False) for source in sources], self)
                return self._joined(filter(None, again))
            files.append(file)
        return self._joined(files)

    def _joined(self, files: Iterable[FileTotals]) -> ReadEvents:
        measured, still_open, left_out = [], [self.measuring.no_totals()], LeftOut()
        for file in files:
            measured += file.measured
            still_open = _merged([*still_open, *file.open])
            left_out.add(file.left_out)
        every_cell = Measured.joined([*measured, self.measuring.measured(Totals.joined(still_open))])
        credible = without_misdated(every_cell, self.measuring.every)
        left_out.misdated = every_cell.totals.events - credible.totals.events
        check_group_count(len(credible.totals.groups.names))
        return ReadEvents(credible, left_out)

    def _file(self, source: Source, on_the_way: bool) -> FileTotals | None:
        """None if a bucket that was measured `on_the_way` gains events."""
        file, before = FileTotals([], [], LeftOut()), None
        patience = int(self.measuring.events.lateness // self.measuring.every) + 1
        for totals, left_out in self._reader(source, keep=on_the_way).map(self._totals):
            if file.has_measured_any_of(totals):
                return None
            file.left_out.add(left_out)
            file.open = _merged([*file.open, totals])
            check_group_count(max(len(part.groups.names) for part in file.open))
            if not (on_the_way and len(totals.buckets)):
                continue
            middle = int(totals.buckets[len(totals.buckets) // 2])
            if before is None:  # another file may end where this one begins
                file.start = file.end = middle + patience + 1
            elif (end := min(before, middle) - patience) > file.end:
                file.measured.append(self.measuring.measured(file.take_until(end)))
            before = middle
        return file

    def live(self, source: Source, groups: Sequence[str]) -> BucketSource:
        buckets, left_out = Buckets(self.measuring.columns, groups, live=True), LeftOut()

        def rows() -> Iterator[BucketRows]:
            for events, own in self._reader(source, keep=False).map(_usable):
                left_out.add(own)
                yield from buckets.update(events)
            yield from buckets.finish()

        table = BucketSource(
            source.name, self.measuring.columns, rows, lambda: [*left_out.notes(), *buckets.take_notes()]
        )
        table.is_stream = True
        return table

    def _reader(self, source: Source, *, keep: bool) -> RowReader:
        reader = RowReader(source, self.read_options, self.measuring.source, keep=keep, times="dates")
        if lacking := [name for name in self.measuring.source.time if name in reader.lacking]:
            raise UserError(f"{source.name} has no time column {listed(lacking)}, which its events need.")
        return reader

    def _totals(self, rows: Rows) -> tuple[Totals, LeftOut]:
        events, left_out = _usable(rows)
        return self.measuring.totals(events), left_out


def _usable(rows: Rows) -> tuple[Timed, LeftOut]:
    readable = rows.block.readable()
    usable = readable & ~np.isnan(rows.timed.times.instants)
    left_out = LeftOut(unreadable=int((~readable).sum()), untimed=int((readable & ~usable).sum()))
    return rows.timed if usable.all() else rows.timed[usable], left_out


def _merged(parts: list[Totals]) -> list[Totals]:
    """As one, if the later parts outgrow the first. Merging each as it comes would take quadratic time."""
    later = sum(part.size for part in parts[1:])
    return [Totals.joined(parts)] if later > max(parts[0].size, WORTH_MERGING) else parts
