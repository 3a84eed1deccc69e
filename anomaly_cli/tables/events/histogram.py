"""Percentiles in bounded memory, from histograms whose bins widen with the value, as in HdrHistogram.

A bin is a float cut to its first bits. So every value is known to within 0.2%, a whole number up to 512
exactly, and histograms of parts add up to that of the whole, however it was cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, rounded, run_starts

BIN_BITS = 20  # a sign, 11 bits of exponent and 8 of fraction
BIN_MASK = (1 << BIN_BITS) - 1
DROPPED_BITS = 64 - BIN_BITS
ZERO = 1 << (BIN_BITS - 1)  # the bin of 0. Those of negative values lie below it
DIGITS = 4  # of a percentile: more would only show the bins


@dataclass(frozen=True)
class Histograms:
    """One for each cell, which is a bucket of one group. Only the bins that have values are held."""

    keys: Ints  # rising: a cell, and in the last BIN_BITS a bin
    counts: Ints

    @classmethod
    def of(cls, cells: Ints, values: Floats) -> "Histograms":
        if (missing := np.isnan(values)).any():
            cells, values = cells[~missing], values[~missing]
        keys = cells << BIN_BITS | _bins(values)
        keys.sort()
        starts = run_starts(keys)
        return cls(keys.take(starts), np.diff(starts, append=len(keys)))

    @classmethod
    def joined(cls, parts: "Sequence[Histograms]", new_cells: Sequence[Ints]) -> "Histograms":
        """`new_cells` has, for each part, the number that each of its cells is to have."""
        keys = np.concatenate([part._renumbered(cells) for part, cells in zip(parts, new_cells, strict=True)])
        order = np.argsort(keys, kind="stable")
        keys, counts = keys.take(order), np.concatenate([part.counts for part in parts]).take(order)
        starts = run_starts(keys)
        return cls(keys.take(starts), np.diff(_before_each(counts).take(np.append(starts, len(keys)))))

    def between(self, start: int, end: int) -> "Histograms":
        """Those of the cells from `start` up to `end`."""
        kept = slice(*self.keys.searchsorted([start << BIN_BITS, end << BIN_BITS]))
        return Histograms(self.keys[kept] - (start << BIN_BITS), self.counts[kept])

    def quantiles(self, cells: int, share: float) -> Floats:
        """Of each cell, between the two nearest values as numpy and pandas take it. NaN for one with none."""
        before_bin = _before_each(self.counts)
        before_cell = before_bin[self._edges(cells)]
        sizes = np.diff(before_cell)
        filled = sizes > 0
        ranks = share * (sizes[filled] - 1)

        def value_at(whole_ranks: Floats) -> Floats:
            places = before_bin.searchsorted(before_cell[:-1][filled] + whole_ranks.astype(int), "right") - 1
            return _values(self.keys[places] & BIN_MASK)

        below, above = value_at(np.floor(ranks)), value_at(np.ceil(ranks))
        quantiles = np.full(cells, np.nan)
        with np.errstate(all="ignore"):
            between = rounded(below + (above - below) * (ranks % 1), DIGITS)
        quantiles[filled] = np.where(np.isinf(above), above, np.where(np.isinf(below), below, between))
        return quantiles

    def _edges(self, cells: int) -> Ints:
        """Where the bins of each cell begin, and where the last one's end."""
        return self.keys.searchsorted(np.arange(cells + 1) << BIN_BITS)

    def _renumbered(self, new_cells: Ints) -> Ints:
        moves = (new_cells - np.arange(len(new_cells))) << BIN_BITS
        return np.asarray(self.keys + np.repeat(moves, np.diff(self._edges(len(new_cells)))))


def _before_each(counts: Ints) -> Ints:
    """The sum of the counts before each, and last that of all."""
    sums = np.zeros(len(counts) + 1, int)
    counts.cumsum(out=sums[1:])
    return sums


def _bins(values: Floats) -> Ints:
    """The bits of a positive float rise with it, so they can be rounded like an integer."""
    sizes = (np.abs(values).view(np.int64) + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS
    return np.asarray(ZERO + np.negative(sizes, out=sizes, where=values < 0))


def _values(bins: Ints) -> Floats:
    return np.asarray(np.copysign((np.abs(bins - ZERO) << DROPPED_BITS).view(np.float64), bins - ZERO))
