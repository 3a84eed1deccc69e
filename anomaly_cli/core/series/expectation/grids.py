"""Rows that came at any times, laid on a regular grid; and tables that are looked up by a place on one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, median
from anomaly_cli.core.times import DAY, MINUTE


@dataclass(frozen=True)
class Extent:
    """When each group was measured. Every array is (groups,)."""

    first: Floats
    last: Floats
    step: Floats  # the usual seconds between rows

    @property
    def span(self) -> Floats:
        return self.last - self.first + self.step

    @classmethod
    def of(cls, panel: Panel) -> "Extent":
        """A few misdated rows, far before or after the others, do not stretch it."""
        instants, final = panel.times.instants, panel.lengths - 1
        strays = np.minimum(final // 100 + 1, final // 2)
        groups = np.arange(len(final))
        early, late = instants[groups, strays], instants[groups, final - strays]
        reach = (late - early) / 4
        near = (instants >= (early - reach)[:, None]) & (instants <= (late + reach)[:, None])
        first = np.min(instants, axis=-1, where=near, initial=np.inf)
        last = np.max(instants, axis=-1, where=near, initial=-np.inf)

        latest = np.maximum(final[:, None] - np.arange(1000)[::-1], 0)
        intervals = np.diff(np.take_along_axis(instants, latest, axis=-1))
        step = np.nan_to_num(median(np.where(intervals > 0, intervals, np.nan)), nan=DAY)
        # Stamps often jitter round a step of whole seconds.
        return cls(first, last, np.where(step > MINUTE / 2, step.round(), step))


@dataclass(frozen=True)
class Grid:
    """The cell that each row falls in."""

    cells: Ints  # (groups, rows); `size` for a row that is off the grid
    size: int

    @classmethod
    def of(cls, places: Array, size: int) -> "Grid":
        """`places` are in cells from the start of the grid, and may be NaN."""
        return cls(np.where((places >= 0) & (places < size), places, size).astype(np.intp), size)

    def laid(self, values: Array) -> Array:
        """(groups, features, rows) as (lines, cells), with the last row in each cell, or NaN."""
        grid = np.full((len(values) * values.shape[1], self.size + 1), np.nan, values.dtype)
        grid.ravel()[self._flat(values.shape[1])] = values
        return grid[:, :-1]

    def means(self, values: Array) -> Array:
        """The same, with the mean of the rows in each cell."""
        cells, present = self._flat(values.shape[1]).ravel(), ~np.isnan(values).ravel()
        size = len(values) * values.shape[1] * (self.size + 1)
        sums = np.bincount(cells[present], values.ravel()[present], size)
        means = sums / np.bincount(cells[present], minlength=size)
        return means.reshape(-1, self.size + 1)[:, :-1].astype(np.float32)

    def at_rows(self, grid: Array) -> Array:
        """The reverse, with 0 for the rows that are off the grid."""
        padded = np.pad(grid.reshape(len(grid), -1), ((0, 0), (0, 1)))
        return padded.take(self._flat(len(grid) // len(self.cells)))

    def _flat(self, features: int) -> Ints:
        lines = np.arange(len(self.cells) * features).reshape(-1, features, 1)
        return lines * (self.size + 1) + self.cells[:, None]


@dataclass(frozen=True)
class Table:
    """An entry for each slot of a pattern, for the lines that have one. The others share an entry of 0."""

    index: Ints  # (groups, features): each line's place in `entries`
    entries: Array  # (lines that have the pattern + 1, slots)

    def __bool__(self) -> bool:
        return len(self.entries) > 1

    @cached_property
    def kept(self) -> Mask:
        return self.index > 0

    @classmethod
    def of(cls, entries: Array, shape: tuple[int, ...]) -> "Table":
        """From the entries of every line. `shape` is (groups, features)."""
        entries = entries.reshape(len(entries), -1)
        kept = entries.any(axis=-1)
        index = np.where(kept, kept.cumsum(), 0).reshape(shape)
        return cls(index, np.pad(entries[kept].astype(np.float32), ((1, 0), (0, 0))))

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "Table":
        return cls(np.zeros(shape, np.intp), np.zeros((1, 1), np.float32))

    @classmethod
    def joined(cls, parts: "Sequence[Table]", order: Ints) -> "Table":
        """Of the groups of all the parts, in that order."""
        slots = max(part.entries.shape[1] for part in parts)
        indexes, entries, count = [], [np.zeros((1, slots), np.float32)], 0
        for part in parts:
            indexes.append(np.where(part.kept, part.index + count, 0))
            entries.append(np.pad(part.entries[1:], ((0, 0), (0, slots - part.entries.shape[1]))))
            count += len(part.entries) - 1
        return cls(np.concatenate(indexes)[order], np.concatenate(entries))

    def plus(self, entries: Array) -> "Table":
        """With those of every line added."""
        return Table.of(self.entries[self.index.ravel()] + entries, self.index.shape)

    def at(self, groups: Ints, slots: Ints) -> Array:
        """`slots` is (groups, 1 or features, rows). The result broadcasts to (groups, features, rows)."""
        starts = self.index[groups, :, None] * self.entries.shape[1]
        if not starts.any():
            return np.zeros(starts.shape, np.float32)
        return np.asarray(self.entries.take(starts + slots))
