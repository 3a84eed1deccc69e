"""Rows that have times, and the order in which to judge them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.arrays import Floats, Ints, Mask, order_by_id, run_starts
from anomaly_cli.core.groups import Groups, numbered
from anomaly_cli.core.times import NEVER, Times

BATCH_CELLS, BATCH_ROWS_A_GROUP = (1 << 19, 1 << 21), 500
FEWEST_STEPS_BACK = 3  # fewer are late rows, in however short an input
CATCHING_UP_SHARE = 1 / 6  # of a group's rows, to show that it is no stray stretch
MOST_WITNESSES = 15
SORTED_WINDOWS = 1 << 15  # at a time


@dataclass(frozen=True)
class Timed:
    values: Floats
    groups: Groups | None
    times: Times

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Mask | Ints | slice) -> "Timed":
        return Timed(self.values[rows], self.groups and self.groups[rows], self.times[rows])

    @property
    def named(self) -> Groups:
        return self.groups or Groups.single(len(self))

    @property
    def blank(self) -> Mask:
        """The rows that have no measurement."""
        return np.asarray(np.isnan(self.values).all(axis=1))

    def dated(self, instant: float, clock: float) -> "Timed":
        """Each row with no time gets that of the row above. Above the first stands the time given."""
        untimed = np.isnan(self.times.instants)
        if not untimed.any():
            return self
        above = np.maximum.accumulate(np.where(untimed, 0, np.arange(1, len(self) + 1)))
        instants = np.append(instant, self.times.instants)[above]
        clocks = np.append(clock, self.times.clock)[above]
        return Timed(self.values, self.groups, Times(instants, clocks, self.times.zoned))

    def ids(self, known: dict[str, int]) -> Ints:
        """Each row's group as its id among the `known` ones, to which new ones are added as they appear."""
        groups = self.named
        first = np.full(len(groups.names), len(self))
        first[groups.codes[::-1]] = np.arange(len(self))[::-1]
        used = np.argsort(first)[: (first < len(self)).sum()]
        first[used] = numbered([groups.names[code] for code in used.tolist()], known)
        return first[groups.codes]

    @staticmethod
    def joined(parts: "Sequence[Timed]") -> "Timed":
        if len(parts) == 1:
            return parts[0]
        times = Times.joined([part.times for part in parts])
        groups = parts[0].groups and Groups.joined([part.named for part in parts])
        return Timed(np.concatenate([part.values for part in parts]), groups, times)


class Runs:
    """Rows sorted by group, each group in its own order, so that one array operation serves every group.

    `cells` are in that sorted order. `before` has an entry for each group: what came before its first row.
    """

    def __init__(self, ids: Ints) -> None:
        self.order = order_by_id(ids)
        self.ids = ids[self.order]
        self.first = run_starts(self.ids)
        self.last = np.flatnonzero(np.diff(self.ids, append=-1))
        self.present = self.ids[self.first]
        self.rank = np.arange(len(ids)) - np.repeat(self.first, self.last - self.first + 1)

    def previous(self, cells: Floats, before: Floats) -> Floats:
        """The cell above each cell."""
        above = np.roll(cells, 1, axis=0)
        above[self.first] = before[self.present]
        return above

    def carried(self, cells: Floats | Ints, marked: Mask, before: Floats) -> Floats:
        """At each row, the cell of its group's last marked row so far."""
        places = np.arange(len(cells))
        source = np.maximum.accumulate(np.where(marked, places, -1))
        return np.where(places - source <= self.rank, cells[source], before[self.ids])

    def latest(self, cells: Floats, rows: Ints, before: Floats) -> Floats:
        """For some rows, the cells up to each, newest first. `before` is (groups, length), and likewise."""
        back = np.arange(before.shape[1])
        earlier = back - self.rank[rows, None] - 1  # how far into `before`; negative within the cells
        own = cells[np.maximum(rows[:, None] - back, 0)]
        return np.where(earlier < 0, own, before[self.ids[rows, None], np.maximum(earlier, 0)])

    def steps(self, cells: Floats | Ints) -> Floats:
        """From each cell to the next of its group."""
        return np.asarray(np.diff(cells)[self.rank[1:] > 0])

    def running_max(self, cells: Floats) -> Floats:
        """Within each group. Complex numbers compare by their real part first, which here is the group."""
        if (self.steps(cells) >= 0).all():
            return cells
        pairs = self.ids.astype(complex)
        pairs.imag = np.where(np.isnan(cells), -np.inf, cells)
        return np.maximum.accumulate(pairs).imag

    def unsorted(self, cells: Floats) -> Floats:
        result = np.empty_like(cells)
        result[self.order] = cells
        return result


def batch_rows(groups: int, features: int) -> int:
    """How many rows to take at a time: enough to show their order, and to be worth each group's overhead."""
    least, most = (max(cells // (features + 2), 1) for cells in BATCH_CELLS)
    return min(max(BATCH_ROWS_A_GROUP * groups, least), most)


def _changes(rows: Timed) -> Floats:
    """Of the time, from each row to the next of its group."""
    runs = Runs(rows.named.codes)
    return runs.steps(rows.times.instants[runs.order])


def is_newest_first(rows: Timed) -> bool:
    changes = _changes(rows)
    return bool(np.count_nonzero(changes < 0) > 3 * np.count_nonzero(changes > 0))


def steps_back(rows: Timed) -> int:
    """How many rows are older than the one before them in their group."""
    if (np.diff(rows.times.instants) >= 0).all():
        return 0
    return int(np.count_nonzero(_changes(rows) < 0))


def is_roughly_in_order(rows: Timed) -> bool:
    """Whether most rows lie within a tenth of the input from where their times would put them."""
    return bool(np.median(np.abs(time_order(rows) - np.arange(len(rows)))) < len(rows) / 10)


def is_log(rows: Timed, leap: float, since: float = NEVER) -> bool:
    """Whether the rows may have been written in this order as they came, late and repeated ones too.

    If not, they have been sorted by something else, and should be judged in the order of their times.
    Rows from before `since`, the time that earlier inputs had reached, are late in any order.
    `leap` is the longest usual gap.
    """
    instants = rows.times.instants
    if (np.diff(instants) >= 0).all():
        return True
    timed = np.flatnonzero(~np.isnan(instants))
    pairs = rows.named.codes[timed] + 1j * instants[timed]
    _, firsts = np.unique(pairs, return_index=True)  # by group and time, without the repeats
    distinct = np.sort(firsts)
    codes, instants = rows.named.codes[timed[distinct]], instants[timed[distinct]]
    if _is_shuffled(codes, ranks=np.argsort(firsts)):
        return False
    return not _starts_over(codes, instants, leap, since)


def _is_shuffled(codes: Ints, ranks: Ints) -> bool:
    """Newest first, or sorted by a column. `ranks` are the rows' places when sorted by group and time.

    A late row, or a stretch of them, makes one step back and two skips forward. A file that is sorted
    by a column of few values passes through time once for each value, and skips all the way.
    """
    runs = Runs(codes)
    steps = runs.steps(ranks[runs.order])
    back, skips = np.count_nonzero(steps < 0), np.count_nonzero(steps > 1)
    newest_first = back >= FEWEST_STEPS_BACK and back > len(steps) * 3 / 4
    often_back = back >= 2 * FEWEST_STEPS_BACK and back > len(steps) / 3
    return bool(newest_first or often_back or skips > 3 * back + FEWEST_STEPS_BACK)


def _starts_over(codes: Ints, instants: Floats, leap: float, since: float) -> bool:
    """Whether half the groups fall behind and catch up, as when sorted by group or joined in the wrong order.

    A host that is steadily late never catches up, and one that fills a gap does so alone.
    """
    recent = instants > since
    if not recent.any():
        return False
    runs = Runs(codes[recent])
    lead_in = np.full(2 * witnesses(len(np.unique(codes))), NEVER)
    now = np.maximum.accumulate(agreed_times(lead_in, instants, leap))
    now, own = now[recent][runs.order], instants[recent][runs.order]
    moved, clock_moved = np.diff(own, prepend=NEVER), np.diff(now, prepend=NEVER)
    catching_up = (runs.rank > 0) & (own < now) & (moved > 0) & (clock_moved == 0)
    shares = np.add.reduceat(catching_up, runs.first, dtype=int) / (runs.last - runs.first + 1)
    return bool(2 * np.count_nonzero(shares > CATCHING_UP_SHARE) >= len(shares))


def witnesses(groups: int) -> int:
    """How many rows must agree with one that leaps forward."""
    return min(max(groups, 1), MOST_WITNESSES)


def agreed_times(lead_in: Floats, own: Floats, leap: float) -> Floats:
    """At each row, the latest time that can be reached without a leap from the median of the last few.

    `lead_in` has an even number of times from before the first row, or NEVER where there were none.
    """
    times, size = np.append(lead_in, own), len(lead_in) + 1
    leaps = np.cumsum(np.abs(np.diff(times, prepend=times[0])) > leap)
    doubtful = np.flatnonzero(leaps[size - 1 :] > leaps[: len(own)])
    agreed = own.copy()
    for rows in np.array_split(doubtful, len(doubtful) // SORTED_WINDOWS + 1):
        windows = np.sort(sliding_window_view(times, size)[rows], axis=1)
        upper = windows[:, size // 2 :]
        reached = np.logical_and.accumulate(np.diff(upper, axis=1) <= leap, axis=1).sum(axis=1)
        agreed[rows] = upper[np.arange(len(rows)), reached]
    # The very first rows have too few before them, so the earliest so far will do.
    unsettled = np.count_nonzero(agreed[:size] == NEVER)
    earliest = np.minimum.accumulate(np.where(times == NEVER, np.inf, times)[: 2 * size])
    agreed[:unsettled] = earliest[size - 1 :][:unsettled]
    return agreed


def time_order(rows: Timed) -> Ints:
    """The rows' places, oldest first. One with no time stays beside the row above it."""
    instants = rows.dated(NEVER, NEVER).times.instants
    if is_newest_first(rows):  # and so are the rows that have one time
        return len(rows) - 1 - np.argsort(instants[::-1], kind="stable")
    return np.argsort(instants, kind="stable")


def mostly_before(rows: Timed, others: Timed) -> bool:
    """Whether most of these rows are no later than their group's newest among the `others`."""
    both = Timed.joined([others, rows])
    newest = np.full(len(both.named.names), -np.inf)
    np.fmax.at(newest, both.named.codes[: len(others)], others.times.instants)
    return bool((rows.times.instants <= newest[both.named.codes[len(others) :]]).mean() > 0.5)
