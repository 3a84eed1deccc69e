"""A bounded random sample of rows, kept in file order."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, positions_by_value
from anomaly_cli.core.groups import Groups, numbered


class Sample:
    """Of each group, the rows with the lowest random keys: the same however the rows were batched.

    A group keeps up to `most` rows. Many groups share a `budget`, down to `least` rows each.
    """

    def __init__(self, width: int, most: int, budget: int = 0, least: int = 0) -> None:
        self.most, self.budget, self.least = most, budget or most, least
        self.ids: dict[str, int] = {}
        self._cutoffs: Floats = np.zeros(0)
        self._parts: list[tuple[Floats, Ints, Floats]] = [
            (np.zeros(0), np.zeros(0, int), np.zeros((0, width)))
        ]
        self._held = self._settled = 0

    def add(self, keys: Floats, rows: Floats, groups: Groups | None = None) -> None:
        groups = groups or Groups.single(len(keys))
        ids = self._ids_of(groups.names)[groups.codes]
        self._keep(keys, ids, rows)

    def merge(self, later: "Sample") -> None:
        keys, ids, rows = later.compact()
        self._keep(keys, self._ids_of(list(later.ids))[ids], rows)

    @property
    def rows(self) -> Floats:
        return self.compact()[2]

    @property
    def groups(self) -> Groups:
        """Of `rows`."""
        return Groups(self.compact()[1], list(self.ids))

    def by_group(self) -> dict[str, Ints]:
        """Where each group is in `rows`, by name."""
        names = list(self.ids)
        return dict(sorted((names[group], at) for group, at in positions_by_value(self.compact()[1])))

    def _ids_of(self, names: list[str]) -> Ints:
        ids = numbered(names, self.ids)
        self._cutoffs = np.append(self._cutoffs, np.ones(len(self.ids) - len(self._cutoffs)))
        return ids

    def _keep(self, keys: Floats, ids: Ints, rows: Floats) -> None:
        low = np.flatnonzero(keys < self._cutoffs[ids])
        self._parts.append((keys[low], ids[low], np.ascontiguousarray(rows[low])))
        self._held += len(low)
        if self._held > max(self.budget, self._settled) * 3 // 2:
            self.compact()

    def compact(self) -> tuple[Floats, Ints, Floats]:
        keys = np.concatenate([part[0] for part in self._parts])
        ids = np.concatenate([part[1] for part in self._parts])
        kept, sizes = np.ones(len(keys), bool), np.bincount(ids)
        quota = min(self.most, max(self.least, self.budget // max(int(np.count_nonzero(sizes)), 1)))
        if sizes.max(initial=0) > quota:
            for group, at in positions_by_value(ids):
                if len(at) > quota:
                    self._cutoffs[group] = np.partition(keys[at], quota)[quota]
            kept = keys < self._cutoffs[ids]
        if len(self._parts) > 1 or not kept.all():
            pieces = np.split(kept, np.cumsum([len(part[0]) for part in self._parts[:-1]]))
            rows = [self._parts.pop(0)[2].compress(piece, axis=0) for piece in pieces]
            self._parts = [(keys[kept], ids[kept], np.concatenate(rows))]
        self._held = self._settled = int(kept.sum())
        return self._parts[0]


class GroupSample(Sample):
    """Also each group's range, over all of its rows."""

    def __init__(self, width: int, most: int, budget: int, least: int) -> None:
        super().__init__(width, most, budget, least)
        self._lows = np.zeros((2 * width, 0))  # for each column, then for its negative

    def add(self, keys: Floats, rows: Floats, groups: Groups | None = None) -> None:
        assert groups is not None
        super().add(keys, rows, groups)
        self._lower(self._ids_of(groups.names)[groups.codes], chain(rows.T, -rows.T))

    def merge(self, later: Sample) -> None:
        assert isinstance(later, GroupSample)
        super().merge(later)
        self._lower(self._ids_of(list(later.ids)), later._lows)

    def ranges(self, names: list[str]) -> Floats:
        """The lowest and the highest values: shape (2, groups, columns)."""
        low, negated = np.split(self._lows[:, self._ids_of(names)], 2)
        return np.array([low.T, -negated.T])

    def _lower(self, ids: Ints, columns: Iterable[Floats]) -> None:
        if more := len(self.ids) - self._lows.shape[1]:
            self._lows = np.pad(self._lows, ((0, 0), (0, more)), constant_values=np.inf)
        for lows, column in zip(self._lows, columns, strict=True):
            lower = np.flatnonzero(column < lows[ids])
            np.minimum.at(lows, ids[lower], column[lower])
