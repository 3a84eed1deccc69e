"""Training files to all that is kept of their rows, and from that to a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.model import Model
from anomaly_cli.core.series.fitting import train_with_time
from anomaly_cli.core.series.history import History
from anomaly_cli.core.tabular.fitting.summary import Summary, summary_for
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.times import are_events
from anomaly_cli.jobs.stages.fit_options import FitOptions
from anomaly_cli.jobs.stages.runner import Runner, run_here
from anomaly_cli.tables.columns.labels import Label
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import Dependence, RowReader, Rows
from anomaly_cli.tables.source import Source

MISDATED_SHARE = 0.01  # of the rows, at most, may be taken for dated ahead
SLICES = 1000  # of the span of --last, in which the times of the rows are counted


@dataclass
class Training:
    summary: Summary
    history: History  # empty without a time column
    anomalous: int = 0
    unreadable: int = 0
    blank: int = 0  # rows with no measurement
    earlier: int = 0  # than --last
    ahead: int = 0  # dated far beyond the end of the history
    lacking: list[str] = field(default_factory=list)  # columns that an input did without
    incomplete: set[int] = field(default_factory=set)  # the columns with a missing value
    semicolon_decimal: str | None = None

    def merge(self, later: "Training") -> None:
        self.summary.merge(later.summary)
        self.history.merge(later.history)
        self.anomalous += later.anomalous
        self.unreadable += later.unreadable
        self.blank += later.blank
        self.earlier += later.earlier
        self.ahead += later.ahead
        self.lacking = list(dict.fromkeys(self.lacking + later.lacking))
        self.incomplete |= later.incomplete
        self.semicolon_decimal = self.semicolon_decimal or later.semicolon_decimal

    @cached_property
    def are_events(self) -> bool:
        """Whether the rows are flights, requests or orders, and no samples of a series."""
        recent = slice(-self.history.recent, None)
        return are_events(
            (times.instants[recent], values[recent]) for _, values, times in self.history.series()
        )

    def model(
        self,
        columns: Columns,
        options: FitOptions,
        train_table: Callable[[], Model],
        *,
        scan: Settings | None = None,
    ) -> Model:
        """`train_table` fits the table model, which is used unless time does better."""
        model = train_with_time(
            self.summary,
            self.history,
            columns,
            train_table,
            by_time=False if options.by_time is None and self.are_events else options.by_time,
            detector=(scan or options.settings) if options.textbook else None,
            scan=scan is not None,
        )
        complete = [name for at, name in enumerate(columns.names) if at not in self.incomplete]
        columns = replace(model.columns, complete=complete, semicolon_decimal=self.semicolon_decimal)
        return options.cutoff.apply(replace(model, columns=columns, options=options.stored))


@dataclass(frozen=True)
class TrainingReader:
    read_options: ReadOptions
    columns: Columns
    settings: Settings
    label: Label | None = None
    keep: bool = False  # a pipe will be read again
    span: tuple[float, float] | None = None  # only rows after its start, and up to its end, count

    def of_the_last(self, seconds: float, sources: Sequence[Source], run: Runner) -> "TrainingReader":
        """Where the history ends takes a reading of its own."""
        files = run(TrainingReader._time_slices, [(source, seconds / SLICES) for source in sources], self)
        if not (slices := [each for file in files for each in file]):
            return self
        newest, rows = (np.concatenate(each) for each in zip(*slices, strict=True))
        end = end_of_history(newest, rows, seconds) if len(rows) else np.inf
        return replace(self, span=(end - seconds, end))

    def _time_slices(self, source: Source, width: float) -> list[tuple[Floats, Ints]]:
        """For each block: the newest time in each slice of time that has rows, and how many it has."""

        def sliced(rows: Rows) -> tuple[Floats, Ints]:
            instants = rows.timed.times.instants
            instants = np.sort(instants[~np.isnan(instants)])
            last = np.flatnonzero(np.diff(instants // width, append=np.inf))
            return instants[last], np.diff(last, prepend=-1)

        return list(RowReader(source, self.read_options, self.columns, keep=True, times="order").map(sliced))

    def files(self, sources: Sequence[Source], run: Runner = run_here) -> Training:
        parts = run(TrainingReader._file, [(source, number) for number, source in enumerate(sources)], self)
        total = next(parts)
        for part in parts:
            total.merge(part)
        return total

    def _file(self, source: Source, number: int) -> Training:
        columns = self.columns
        times: Dependence = "order" if columns.time else "none"
        reader = RowReader(source, self.read_options, columns, self.label, keep=self.keep, times=times)
        summary = summary_for(
            self.settings, len(columns.owners), grouped=columns.by is not None, file_number=number
        )
        training = Training(summary, History(len(columns.owners)), lacking=reader.lacking)
        for rows in reader:
            self._add(training, rows)
        return training

    def _add(self, training: Training, rows: Rows) -> None:
        readable = rows.block.readable()
        used, anomalous = readable & ~rows.anomalous, readable & rows.anomalous
        training.unreadable += int((~readable).sum())
        training.anomalous += int(anomalous.sum())
        training.semicolon_decimal = rows.block.semicolon_decimal
        if self.span:
            start, end = self.span
            recent, ahead = rows.timed.times.instants > start, rows.timed.times.instants > end
            training.earlier += int((used & ~recent).sum())
            training.ahead += int((used & ahead).sum())
            used &= recent & ~ahead

        at = slice(None) if used.all() else used
        values, groups = rows.values[at], rows.groups and rows.groups[at]
        training.incomplete.update(np.flatnonzero(np.isnan(values).any(axis=0)).tolist())
        before = training.summary.count
        training.summary.add(self.columns.features(values), groups)
        training.blank += len(values) - (training.summary.count - before)
        if anomalous.any():
            features = self.columns.features(rows.values[anomalous])
            training.summary.add_anomalies(features, rows.groups and rows.groups[anomalous])
        if rows.times and self.columns.time:
            training.history.add(values, groups, rows.times[at])


def end_of_history(times: Floats, rows: Ints, span: float) -> float:
    """The newest of these times, which have so many `rows` each, less a few that a wrong clock set far ahead.

    Those lie beyond a gap that is twice as long as any in the body of the history, or half the `span`.
    """
    order = np.argsort(times)
    times, rows = times[order], rows[order]
    gaps, rows_before = np.diff(times), rows.cumsum()[:-1]
    few = max(MISDATED_SHARE * rows.sum(), 1)
    in_the_tail = rows.sum() - rows_before <= few
    usual = gaps[(rows_before > few) & ~in_the_tail & (gaps > 0)]
    if not len(usual):
        return float(times[-1])
    too_long = max(min(2 * usual.max(), span / 2), 5 * np.median(usual))
    jumps = np.flatnonzero(in_the_tail & (gaps > too_long))
    return float(times[jumps[0] if len(jumps) else -1])
