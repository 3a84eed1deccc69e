"""From events to their totals, and from the totals of a bucket to its measures."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from anomaly_cli.core.arrays import Floats, Ints, Mask, rounded
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.times import DAY, HOUR, WEEK, Times
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.cells.distinct import canonical
from anomaly_cli.tables.cells.zones import instants_in, utc_offsets
from anomaly_cli.tables.columns.names import as_in_header
from anomaly_cli.tables.events.measures import OTHER, Measure, parse_measure
from anomaly_cli.tables.events.totals import COUNT, FIRST, LAST, OFFSET, Figure, Totals

COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
FIRST_MONDAY = 4 * DAY  # of 1970, on which a week begins
SUM_DIGITS = 12  # the last ones depend on the order of the additions
SHARE_DIGITS = 6


@dataclass(frozen=True)
class Measured:
    """The cells that have events and are complete, in the order of their buckets."""

    totals: Totals  # with only the figures that every bucket has
    values: Floats  # (cells, measures)

    @staticmethod
    def joined(parts: "Sequence[Measured]") -> "Measured":
        """No cell may be in two parts."""
        buckets = np.concatenate([part.totals.buckets for part in parts])
        order = np.argsort(buckets, kind="stable")
        groups = Groups.joined([part.totals.groups for part in parts])
        figures = {
            figure: np.concatenate([part.totals.figures[figure] for part in parts])[order]
            for figure in parts[0].totals.figures
        }
        values = np.concatenate([part.values for part in parts])
        return Measured(Totals(buckets[order], groups[order], figures, {}), values[order])

    def between(self, start: float, end: float) -> "Measured":
        """Of the buckets from `start` up to `end`."""
        return Measured(self.totals.between(start, end), self.values[self.totals.cells_between(start, end)])


class Measuring:
    """For a model whose `columns` are named as its measures are written."""

    def __init__(self, columns: Columns) -> None:
        assert columns.events is not None
        self.columns, self.events, self.every = columns, columns.events, columns.events.every
        self.source = columns.events.source
        self.measures = [parse_measure(name) for name in columns.names]
        self._sources = source_names(self.measures, self.source.names)
        shares = [measure for measure in self.measures if measure.function == "share"]
        self._levels = dict(zip(shares, levels_of(shares), strict=True))
        self._origin = 0 if self.every % WEEK else FIRST_MONDAY

    def positions(self, times: Times) -> Floats:
        """Seconds on the line that is cut into buckets.

        Long buckets follow the clock, so that a day is one even if it has 23 hours. Short ones only start
        with it, so that the hour that is repeated in autumn is two.
        """
        if self.every > HOUR:
            return times.clock - self._origin
        offsets = (times.clock - times.instants).round()
        return times.instants + offsets % self.every if offsets.any() else times.instants

    def starts(self, buckets: Ints, offsets: Floats) -> Times:
        """When buckets begin. `offsets` are those from UTC that their events were written with."""
        positions, zone = buckets * float(self.every) + self._origin, self.columns.timezone
        if self.every > HOUR:
            instants = instants_in(positions, zone) if zone else positions - offsets
            return Times(instants, positions, self.columns.zoned)
        instants = positions - offsets % self.every
        return Times(
            instants, instants + (utc_offsets(instants, zone) if zone else offsets), self.columns.zoned
        )

    def totals(self, events: Timed) -> Totals:
        """Every event has a time."""
        positions = self.positions(events.times)
        buckets = np.floor(positions / self.every)
        into = positions - buckets * self.every
        offsets = (events.times.clock - events.times.instants).round()
        figures = {COUNT: np.ones(len(events)), FIRST: into, LAST: into, OFFSET: offsets}
        histograms = {}
        for measure in self.measures:
            if measure.function == "count":
                continue
            name = self._sources[measure]
            cells = events.values[:, self.source.names.index(name)]
            if measure.function == "share":
                figures["sum", measure.name] = self._matches(measure, name, cells).astype(float)
            elif measure.function == "quantile":
                histograms[name] = cells
            else:
                figures[_missing(name)] = np.isnan(cells).astype(float)
                if measure.function != "missing":
                    figures[_own_figure(measure, name)] = cells
        return Totals.of(buckets.astype(int), events.named, figures, histograms)

    def no_totals(self) -> Totals:
        nothing = np.zeros(0)
        return self.totals(Timed(np.zeros((0, len(self.source.names))), None, Times(nothing, nothing)))

    def measured(self, totals: Totals) -> Measured:
        with np.errstate(all="ignore"):
            values = np.column_stack([self._measure(measure, totals) for measure in self.measures])
        common = {figure: totals.figures[figure] for figure in (COUNT, FIRST, LAST, OFFSET)}
        return Measured(Totals(totals.buckets, totals.groups, common, {}), values)

    def _measure(self, measure: Measure, totals: Totals) -> Floats:
        count = totals.figures[COUNT]
        if measure.function == "count":
            return count
        name = self._sources[measure]
        if measure.function == "share":
            return rounded(totals.figures["sum", measure.name] / count, SHARE_DIGITS)
        if measure.function == "quantile":
            return totals.histograms[name].quantiles(len(count), measure.quantile)
        missing = totals.figures[_missing(name)]
        if measure.function == "missing":
            return rounded(missing / count, SHARE_DIGITS)
        values = totals.figures[_own_figure(measure, name)]
        if measure.function in ("sum", "mean"):
            values = values / (count - missing) if measure.function == "mean" else values
            values = np.where(np.isfinite(values), rounded(values, SUM_DIGITS), values)
        return np.where(missing < count, values, np.nan)

    def _matches(self, measure: Measure, name: str, cells: Floats) -> Mask:
        """A missing value matches nothing. A column of text holds each cell's place among its `levels`."""
        value = measure.number or 0.0
        if (levels := self.source.levels.get(name)) is not None:
            value = len(levels) if measure.value == OTHER else levels.index(self._levels[measure])
        return np.asarray(COMPARISONS[measure.operator](cells, value) & ~np.isnan(cells))


def source_names(measures: Sequence[Measure], names: Sequence[str]) -> dict[Measure, str]:
    """Which of these columns each measure is of, if it is of any."""
    found = {}
    for measure in measures:
        if measure.column:
            try:
                (found[measure],) = as_in_header([measure.column], names, "the input")
            except UserError as error:
                raise UserError(f"--measure {quoted(measure.name)}: {error}") from error
    return found


def levels_of(shares: Sequence[Measure]) -> list[str]:
    """The value of each, as the cells of a column of text are compared with it."""
    return list(canonical(pa.array([share.value for share in shares], pa.string())).to_pylist())


def _missing(column: str) -> Figure:
    return "sum", f"missing in {column}"


def _own_figure(measure: Measure, column: str) -> Figure:
    return "sum" if measure.function == "mean" else measure.function, f"values of {column}"
