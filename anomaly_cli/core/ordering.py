"""Rows that have times, and the order in which to judge them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, order_by_id
from anomaly_cli.core.groups import Groups, numbered
from anomaly_cli.core.times import Times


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
        times = Times.joined([part.times for part in parts])
        groups = parts[0].groups and Groups.joined([part.named for part in parts])
        return Timed(np.concatenate([part.values for part in parts]), groups, times)


class Runs:
    """Rows sorted by group, each group in its own order, so that one array operation serves every group."""

    def __init__(self, ids: Ints) -> None:
        self.order = order_by_id(ids)
        self.ids = ids[self.order]
        self.first = np.flatnonzero(np.diff(self.ids, prepend=-1))
        self.last = np.flatnonzero(np.diff(self.ids, append=-1))
        self.present = self.ids[self.first]
        self.rank = np.arange(len(ids)) - np.repeat(self.first, self.last - self.first + 1)

    def previous(self, cells: Floats, before: Floats) -> Floats:
        """The cell above each sorted cell; at the top of a group, what is `before` it, by group."""
        above = np.roll(cells, 1, axis=0)
        above[self.first] = before[self.present]
        return above

    def steps(self, cells: Floats | Ints) -> Floats:
        """From each sorted cell to the next of its group."""
        return np.asarray(np.diff(cells)[self.rank[1:] > 0])

    def running_max(self, cells: Floats) -> Floats:
        """Within each group. Complex numbers compare by their real part first, which here is the group."""
        pairs = self.ids.astype(complex)
        pairs.imag = np.where(np.isnan(cells), -np.inf, cells)
        return np.maximum.accumulate(pairs).imag

    def unsorted(self, cells: Floats) -> Floats:
        result = np.empty_like(cells)
        result[self.order] = cells
        return result


def _changes(rows: Timed) -> Floats:
    """Of the time, from each row to the next of its group."""
    runs = Runs(rows.named.codes)
    return runs.steps(rows.times.instants[runs.order])


def is_chronological(rows: Timed) -> bool:
    return bool((_changes(rows) > 0).all())


def is_newest_first(rows: Timed, fewest: int = 0) -> bool:
    """Whether time goes backwards within the groups, and more often than one late row would make it."""
    changes = _changes(rows)
    return bool((changes < 0).sum() > max(3 * (changes > 0).sum(), fewest))


def is_shuffled(rows: Timed, fewest: int = 0) -> bool:
    """Whether time goes backwards, and many rows do not follow their group's last one in time.

    That may hold for an untidy log too, but there the lower half of the rows is the later one.
    """
    rows = rows[~np.isnan(rows.times.instants)]
    upper, lower = np.array_split(rows.times.instants, 2)
    if not len(lower) or (lower < np.median(upper)).mean() < 1 / 4:
        return False
    runs = Runs(rows.named.codes)
    ranks = np.unique(runs.ids + 1j * rows.times.instants[runs.order], return_inverse=True)[1]
    steps = runs.steps(ranks)
    return bool((steps < 0).sum() > fewest and ((steps < 0) | (steps > 1)).mean() > 1 / 4)


def mostly_before(rows: Timed, others: Timed) -> bool:
    """Whether most of these rows are no later than their group's newest among the `others`."""
    both = Timed.joined([others, rows])
    newest = np.full(len(both.named.names), -np.inf)
    np.fmax.at(newest, both.named.codes[: len(others)], others.times.instants)
    return bool((rows.times.instants <= newest[both.named.codes[len(others) :]]).mean() > 0.5)


def newest_so_far(rows: Timed) -> Floats:
    """At each row, the newest time that its group has had."""
    if (np.diff(rows.times.instants) >= 0).all():
        return rows.times.instants
    runs = Runs(rows.named.codes)
    return runs.unsorted(runs.running_max(rows.times.instants[runs.order]))


def lagging(rows: Timed, slack: float) -> float:
    """The share of rows whose group is more than `slack` seconds behind another, as if sorted by host."""
    own = newest_so_far(rows)
    return float((own < np.maximum.accumulate(own) - slack).mean())


def mostly_late(rows: Timed) -> bool:
    """As the rows of a newest-first input are, or of one that is sorted by something else."""
    return bool((rows.times.instants < newest_so_far(rows)).mean() >= 0.5)


def as_they_happened(rows: Timed, slack: float) -> Timed:
    """The rows in the order in which a log would have had them. Those of a log stay as they are."""
    if mostly_late(rows):
        rows = rows[::-1] if is_newest_first(rows) else rows
        return rows[np.argsort(rows.times.instants, kind="stable")]
    return rows[np.argsort(newest_so_far(rows), kind="stable")] if lagging(rows, slack) > 0.2 else rows
