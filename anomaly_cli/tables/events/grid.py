"""A row for each bucket and group, also for those that had no event."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Events
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.times import DAY
from anomaly_cli.tables.events.measuring import Measured, Measuring
from anomaly_cli.tables.events.totals import COUNT, FIRST, LAST, OFFSET, Totals

MOST_EMPTY = 20_000  # buckets in a row with no event at all. The rest of such a gap is passed over
BLOCK_CELLS = 1 << 18
FOREVER = 1 << 60  # a bucket that never comes
# The input is taken to begin or end inside a bucket if it leaves more of it empty than usual: by this share,
# and by so many of the gaps between its events, which chance does once in e⁵ = 150 times.
CUT_SHARE, CUT_GAPS = 0.04, 5


def far(every: float) -> float:
    """Seconds by which an event must lie apart from the others to be taken for misdated."""
    return max(DAY, 100 * every)


@dataclass(frozen=True)
class BucketRows:
    rows: Timed
    partial: Mask  # the input begins or ends inside that bucket, so it cannot be judged

    @property
    def whole(self) -> Timed:
        return self.rows[~self.partial]


@dataclass
class Grid:
    """Gives the same rows however the buckets are cut into calls. A group begins with its first event."""

    known: Sequence[str] = ()  # groups that have rows from the start, and for good
    forgets: bool = True  # other groups end once they have been empty for long
    next: int | None = None  # the first bucket that has not been given
    busy: int = 0  # the last one that had an event
    offset: float = 0.0  # from UTC, of that event
    last_seen: dict[str, int] = field(default_factory=dict)  # the other groups, and their last busy buckets

    def buckets(self, busy: Ints, until: int) -> tuple[Ints, Ints]:
        """The runs of buckets that are due, as their starts and lengths."""
        starts = np.unique(busy if self.next is None else np.append(self.busy, busy))
        ends = np.minimum(np.append(starts[1:], until), starts + MOST_EMPTY + 1)
        starts = starts if self.next is None else np.maximum(starts, self.next)
        return starts, np.maximum(ends - starts, 0)

    def rows(
        self, measuring: Measuring, measured: Measured, until: int, *, ends: bool
    ) -> Iterator[BucketRows]:
        """Of the buckets before `until`. With `ends`, the input ends in the last one."""
        totals = measured.totals
        if self.next is None and not len(totals.buckets):
            return
        partial = []
        if self.next is None and begins_inside(totals, measuring.events):
            partial.append(totals.buckets[0])
        if ends and len(totals.buckets) and ends_inside(totals, measuring.events):
            partial.append(totals.buckets[-1])
        starts, lengths = self.buckets(totals.buckets, until)
        buckets = np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)
        names = sorted({*self.known, *self.last_seen, *totals.groups.names})
        size = max(BLOCK_CELLS // (max(len(names), 1) * measured.values.shape[1]), 1)
        for start in range(0, len(buckets), size):
            yield self._block(measuring, measured, buckets[start : start + size], names, partial)
        self.next = until

    def _block(
        self, measuring: Measuring, measured: Measured, buckets: Ints, names: list[str], partial: list[int]
    ) -> BucketRows:
        totals, columns = measured.totals, measuring.columns
        cells = totals.cells_between(buckets[0], buckets[-1] + 1)
        places = {name: place for place, name in enumerate(names)}
        group = np.array([places[name] for name in totals.groups.names], int)[totals.groups.codes[cells]]
        bucket = buckets.searchsorted(totals.buckets[cells])

        values = np.full((len(buckets), len(names), len(columns.names)), np.nan)
        values[:, :, columns.names.index("count")] = 0
        values[bucket, group] = measured.values[cells]
        times = measuring.starts(buckets, self._offsets(len(buckets), bucket, totals.figures[OFFSET][cells]))
        self.busy = int(buckets[bucket[-1]]) if len(bucket) else self.busy
        lifetime = far(measuring.every) // measuring.every if self.forgets else FOREVER / 2
        rows, codes = np.nonzero(self._present(buckets, names, bucket, group, lifetime))
        groups = Groups(codes, names) if columns.by else None
        return BucketRows(Timed(values[rows, codes], groups, times[rows]), np.isin(buckets, partial)[rows])

    def _offsets(self, buckets: int, bucket: Ints, offsets: Floats) -> Floats:
        """An empty bucket has that of the last event before it."""
        own = np.full(buckets, np.inf)
        np.minimum.at(own, bucket, offsets)
        last_busy = np.maximum.accumulate(np.where(np.isfinite(own), np.arange(buckets), -1))
        filled = np.where(last_busy < 0, self.offset, own[last_busy])
        self.offset = float(filled[-1])
        return filled

    def _present(self, buckets: Ints, names: list[str], bucket: Ints, group: Ints, lifetime: float) -> Mask:
        """Shape (buckets, groups): whether each has a row."""
        known = set(self.known)
        seen = np.full((len(buckets), len(names)), -FOREVER)
        seen[bucket, group] = buckets[bucket]
        before = [FOREVER if name in known else self.last_seen.get(name, -FOREVER) for name in names]
        seen = np.maximum(np.maximum.accumulate(seen), before)
        present = buckets[:, None] - seen <= lifetime
        self.last_seen = {
            name: int(last)
            for name, last, stays in zip(names, seen[-1], present[-1], strict=True)
            if stays and name not in known
        }
        return np.asarray(present)


def begins_inside(totals: Totals, events: Events) -> bool:
    first = totals.buckets == totals.buckets[0]
    empty = totals.figures[FIRST][first].min()
    return _is_cut(empty, events.usual_start, totals.figures[COUNT][first].sum(), events.every)


def ends_inside(totals: Totals, events: Events) -> bool:
    last = totals.buckets == totals.buckets[-1]
    empty = events.every - totals.figures[LAST][last].max()
    return _is_cut(empty, events.every - events.usual_end, totals.figures[COUNT][last].sum(), events.every)


def _is_cut(empty: float, usually_empty: float, count: float, every: float) -> bool:
    gap = (every - empty) / count
    return bool(empty - usually_empty > max(CUT_SHARE * every, CUT_GAPS * gap))


def without_misdated(measured: Measured, every: float) -> Measured:
    """Less the few events that lie far before or after all the rest, as one from 1970 does."""
    buckets, counts = measured.totals.buckets, measured.totals.figures[COUNT]
    few = max(counts.sum() / 100, 1)
    after_gap = np.flatnonzero(np.diff(buckets) * every > far(every)) + 1
    before = counts.cumsum()[after_gap - 1]
    start = after_gap[before <= few].max(initial=0)
    end = after_gap[(counts.sum() - before <= few) & (after_gap > start)].min(initial=len(buckets))
    if (start, end) == (0, len(buckets)):
        return measured
    return measured.between(buckets[start], buckets[end - 1] + 1)
