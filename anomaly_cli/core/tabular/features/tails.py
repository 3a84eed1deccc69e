"""The two tails of each column: where its normal values end, and how unlikely a value beyond them is.

A value's deviation d from the median is measured as s = (d / unit)^power, with a power for each tail that
makes s about exponential. If the last k values exceed the one before them by σ on average, a new value that
passes the edge does so by more than g with the generalised Pareto probability (1 + g / kσ)^−k. A spacing
between training values that is too wide by that measure ends the tail, and what lies beyond it is outliers.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import FAR, TINY, Floats, Ints, Mask, medians
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.tabular.features.scaling import RARE_STEP

TAIL_VALUES = 30  # k
POWERS = 0.25, 2.0  # from a very skewed tail to a Gaussian one
CLUMP_WIDTH = 0.1  # values or rows lie together within this share of their deviation


def few(rows: int) -> int:
    """So many rows can be mistakes. More than that, all alike, are a pattern."""
    return max(3, rows // 200)


@dataclass(frozen=True)
class Tails:
    """The arrays but `median` have shape (2n,): the n low tails, then the n high ones."""

    median: Floats
    edge: Floats  # the deviation of the last normal value
    unit: Floats
    power: Floats
    excess: Floats  # σ
    count: Floats  # k
    rows: float
    caution: float = 1.0  # rarities are divided by this, where held-out rows showed them to be too high

    @classmethod
    def of(cls, rows: Floats, contamination: float, significance: float, *, patterns: bool) -> "Tails":
        """With `patterns`, neither a clump nor the only value besides the median is an outlier."""
        median, mistakes = medians(rows), few(len(rows))
        falling, sparse = _deviations(rows, median)
        sizes = np.count_nonzero(falling, axis=0)
        unit, power = _shape(falling, sizes)
        most = min(max(mistakes, int(contamination * len(rows))), len(rows) // 3)  # outliers in one tail

        # Each value is tried as the edge. Equal ones count once, or counts would seem to end at a wall.
        repeated = np.diff(falling, axis=0, prepend=np.inf) >= 0
        distinct = _falling(np.where(repeated, 0, falling))[: most + TAIL_VALUES + 1]
        edges = _Edges.of(distinct, unit, power, most)
        rank = np.arange(most + 1)[:, None]

        # Rank r has 1 / r(r + 1) of the risk.
        after_a_gap = edges.surprise > np.log10(1 + len(sizes) * rank * (rank + 1) / significance)
        measured = edges.values_below >= rank.clip(1, TAIL_VALUES)
        innermost = falling[most]
        if patterns:
            innermost = np.maximum(innermost, _outermost_clump(falling, mistakes, most))
        else:
            measured |= sparse & (sizes <= mistakes // 2)
        ends = after_a_gap & measured & (distinct[: most + 1] >= innermost)
        last = np.where(ends, rank, 0).max(axis=0), np.arange(len(sizes))
        count = edges.count[last].astype(float)
        return cls(median, distinct[last], unit, power, edges.excess[last], count, len(rows))

    @classmethod
    def load(cls, stored: Stored, width: int) -> "Tails":
        edge = stored.array("tail_edge", 2 * width)
        require((edge >= 0).all(), "tail_edge")
        unit, power, excess, count = (
            stored.positive(f"tail_{name}", 2 * width) for name in ("unit", "power", "excess", "count")
        )
        rows, caution = (float(stored.positive(f"tail_{name}")) for name in ("rows", "caution"))
        return cls(stored.array("tail_median", width), edge, unit, power, excess, count, rows, caution)

    def parts(self) -> dict[str, Any]:
        return {f"tail_{name}": getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def bounds(self) -> Floats:
        """The lowest and the highest normal values."""
        return np.asarray(self.median + self.edge.reshape(2, -1) * [[-1], [1]])

    def outside(self, rows: Floats) -> Mask:
        deviations, (below, above) = rows - self.median, self.edge.reshape(2, -1)
        return np.asarray((deviations < -below) | (deviations > above))

    def above(self, rows: Floats) -> Mask:
        return self.outside(rows) & (rows > self.median)

    def rarities(self, rows: Floats) -> Floats:
        """For each cell outside the edges, −log₁₀ of the share of normal rows that have one so far out."""
        row, column = np.nonzero(self.outside(rows))
        deviations, rarities = rows[row, column] - self.median[column], np.zeros(rows.shape)
        tail = np.where(deviations > 0, column + len(self.median), column)
        s, edge = np.minimum([np.abs(deviations), self.edge[tail]] / self.unit[tail], FAR) ** self.power[tail]
        passing = max(len(self.edge), 1) / (self.rows + 1)  # the chance of passing any edge
        rarities[row, column] = _surprise(s - edge, self.excess[tail], self.count[tail]) - np.log10(passing)
        return np.asarray(rarities.clip(0) / self.caution)


@dataclass(frozen=True)
class _Edges:
    """What each tail would be if it ended at its value of each rank. Shape (ranks, tails)."""

    values_below: Ints  # that the tail is fitted to
    excess: Floats  # σ
    count: Ints  # k
    surprise: Floats  # the rarity of the gap up to the next value

    @classmethod
    def of(cls, distinct: Floats, unit: Floats, power: Floats, most: int) -> "_Edges":
        s = np.minimum(distinct / unit, FAR) ** power
        rank, tail = np.arange(most + 1)[:, None], np.arange(distinct.shape[1])
        below = np.clip(np.count_nonzero(distinct, axis=0) - rank, 0, TAIL_VALUES)
        edge, start = s[: most + 1], s[rank + below, tail]
        sums = s[::-1].cumsum(axis=0)[::-1]
        mean = (sums[: most + 1] - sums[rank + below, tail]) / below.clip(1)
        excess = np.where(below, (mean - start).clip(TINY), RARE_STEP**-power)
        count = np.where(below, below, TAIL_VALUES)
        # In an exponential tail, spacing times rank has one mean.
        spacings = -np.diff(edge, axis=0, prepend=edge[:1]) * rank
        return cls(below, excess, count, _surprise(spacings, excess + rank * (edge - start) / count, count))


def _outermost_clump(falling: Floats, mistakes: int, most: int) -> Floats:
    """In each tail, the largest deviation that more than `mistakes` values nearly share, or 0."""
    clumped = falling[mistakes:][:most] >= (1 - CLUMP_WIDTH) * falling[:most]
    return np.asarray(falling[:most].max(axis=0, initial=0, where=clumped))


def _deviations(rows: Floats, median: Floats) -> tuple[Floats, Mask]:
    """Each tail's deviations in falling order and then zeros, and whether its column is mostly the median."""
    deviations = np.nan_to_num(rows - median, copy=False)
    sparse = 2 * np.count_nonzero(deviations, axis=0) < len(rows)
    if len(rows) < TAIL_VALUES:  # too few to tell the two tails apart
        sides = [_falling(np.abs(deviations))] * 2
    else:
        deviations.sort(axis=0)
        sides = [-deviations[: len(rows) // 2 + 1], deviations[::-1][: len(rows) // 2 + 1]]
    return np.pad(np.hstack(sides).clip(0), ((0, 2 * TAIL_VALUES), (0, 0))), np.tile(sparse, 2)


def _falling(values: Floats) -> Floats:
    return np.sort(values, axis=0)[::-1]


def _shape(falling: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Each tail's middle deviation, and its power: Weibull's exponent, squared for the curve farther out."""
    ranks = np.array([sizes // 2, np.maximum(sizes // 10, few(0))])
    unit, far = np.take_along_axis(falling, ranks, axis=0)
    hazards = np.log((sizes + 1) / (ranks + 1))
    with np.errstate(all="ignore"):
        power = np.nan_to_num(np.log(hazards[1] / hazards[0]) / np.log(far / unit), nan=POWERS[1]) ** 2
    power = np.clip(power, POWERS[0], np.minimum(POWERS[1], 1 + sizes / (2 * TAIL_VALUES)))
    other = np.roll(unit, len(unit) // 2)  # for a side that has no values
    return np.select([unit > 0, other > 0], [unit, other], 1), np.where(sizes < 4 * few(0), 1, power)


def _surprise(gaps: Floats, excess: Floats, count: Floats | Ints) -> Floats:
    return np.asarray(count * np.log10(1 + gaps / (count * excess)))
