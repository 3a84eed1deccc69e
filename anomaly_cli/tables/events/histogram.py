"""Percentiles in bounded memory, from histograms whose bins widen with the value, as in HdrHistogram.

A bin is a float cut to its first bits. So every value is known to within 0.2%, a whole number up to 512
exactly, and histograms of parts add up to that of the whole, however it was cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, rounded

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
        present = ~np.isnan(values)
        keys = cells[present] << BIN_BITS | _bins(values[present])
        return cls(*np.unique(keys, return_counts=True))

    @classmethod
    def joined(cls, parts: "Sequence[Histograms]", new_cells: Sequence[Ints]) -> "Histograms":
        """`new_cells` has, for each part, the number that each of its cells is to have."""
        keys = np.concatenate([part._renumbered(cells) for part, cells in zip(parts, new_cells, strict=True)])
        order = np.argsort(keys, kind="stable")
        keys, counts = keys[order], np.concatenate([part.counts for part in parts])[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        return cls(keys[starts], np.add.reduceat(counts, starts))

    def __getitem__(self, cells: Mask) -> "Histograms":
        kept = cells[self.keys >> BIN_BITS]
        part = Histograms(self.keys[kept], self.counts[kept])
        return Histograms(part._renumbered(cells.cumsum() - 1), part.counts)

    def quantiles(self, cells: int, share: float) -> Floats:
        """Of each cell, between the two nearest values as numpy and pandas take it. NaN for one with none."""
        sizes = np.bincount(self.keys >> BIN_BITS, self.counts, cells).astype(int)
        filled = sizes > 0
        ranks = share * (sizes[filled] - 1)
        before, ends = (sizes.cumsum() - sizes)[filled], self.counts.cumsum()
        below, above = (
            _values(self.keys[ends.searchsorted(before + whole(ranks).astype(int), "right")] & BIN_MASK)
            for whole in (np.floor, np.ceil)
        )
        quantiles = np.full(cells, np.nan)
        with np.errstate(all="ignore"):
            between = rounded(below + (above - below) * (ranks % 1), DIGITS)
        quantiles[filled] = np.where(np.isinf(above), above, np.where(np.isinf(below), below, between))
        return quantiles

    def _renumbered(self, new_cells: Ints) -> Ints:
        moves = (new_cells - np.arange(len(new_cells))) << BIN_BITS
        return np.asarray(self.keys + moves.take(self.keys >> BIN_BITS))


def _bins(values: Floats) -> Ints:
    """The bits of a positive float rise with it, so they can be rounded like an integer."""
    sizes = (np.abs(values).view(np.int64) + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS
    return np.where(values < 0, ZERO - sizes, ZERO + sizes)


def _values(bins: Ints) -> Floats:
    return np.asarray(np.copysign((np.abs(bins - ZERO) << DROPPED_BITS).view(np.float64), bins - ZERO))
