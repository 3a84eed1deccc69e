"""The rows that series are learnt from, in bounded memory. Histories of files can be merged."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, positions_by_value
from anomaly_cli.core.groups import Groups, numbered
from anomaly_cli.core.times import DAY, MINUTE, WEEK, Times

RECENT_CELLS = 3_000_000  # shared by the groups, within the bounds on rows below
RECENT_ROWS = (1024, 200_000)
WAITING_CELLS = 1_000_000  # rows are dealt to their groups in batches of this size
WEEKS_SPAN = 5 * WEEK  # before the recent rows, for daily and weekly patterns
YEARS_SPAN = 3 * 366 * DAY  # and for holidays and the time of year


class History:
    """Of each group, the `recent` latest rows, and a sample of the older ones.

    The sample is at most as many rows again from the five weeks before them, and from 1 to 16 rows a day
    from the three years before them. Each is the first of an interval of time, so the result does not
    depend on the order of the rows.
    """

    def __init__(self, width: int, most: int = RECENT_ROWS[1]) -> None:
        """`width` is the features that a row will become."""
        self.ids: dict[str, int] = {}
        self.first_time, self.last_time = (np.inf, np.inf), (-np.inf, -np.inf)  # an instant and its clock
        self._width, self._most, self._rows_waiting = width, most, 0
        self._is_thinned = True
        # A table's first two lines are the instants and the clock. Each group has a list of them.
        # They are kept in C order: from any other, `take` copies the whole table for each group.
        self._tables: defaultdict[int, list[Floats]] = defaultdict(list)
        self._waiting: list[tuple[Ints, Floats]] = []  # with each row's group

    @property
    def recent(self) -> int:
        share = RECENT_CELLS // ((self._width + 2) * max(len(self.ids), 1))
        return min(max(share, RECENT_ROWS[0]), self._most)

    def add(self, values: Floats, groups: Groups | None, times: Times) -> None:
        """Rows with no time or no measurement are left out."""
        groups = groups or Groups.single(len(values))
        table, codes = np.empty((2 + values.shape[1], len(values))), groups.codes
        table[0], table[1], table[2:] = times.instants, times.clock, values.T
        if (missing := np.isnan(table)).any():
            usable = ~(missing[0] | missing[2:].all(axis=0))
            table, codes = table.compress(usable, axis=1), codes[usable]
        if len(codes):
            self.first_time = min(self.first_time, (*table[:2, table[0].argmin()].tolist(),))
            self.last_time = max(self.last_time, (*table[:2, table[0].argmax()].tolist(),))
            used = np.bincount(codes, minlength=len(groups.names)) > 0
            ids = numbered(list(compress(groups.names, used)), self.ids)
            self._wait((ids[used.cumsum()[codes] - 1], table))

    def merge(self, later: "History") -> None:
        self.first_time = min(self.first_time, later.first_time)
        self.last_time = max(self.last_time, later.last_time)
        ids = numbered(list(later.ids), self.ids)
        for group, tables in later._tables.items():
            self._wait(*((np.full(table.shape[1], ids[group]), table) for table in tables))
        self._wait(*((ids[own], table) for own, table in later._waiting))

    def series(self) -> Iterator[tuple[str, Floats, Times]]:
        """Each group's name, values and times, oldest first. Groups come in the order of their names."""
        if self._waiting or not self._is_thinned:
            self._deal(slack=0)
        for name, group in sorted(self.ids.items()):
            (table,) = self._tables[group]
            yield name, table[2:].T, Times(table[0], table[1])

    def _wait(self, *parts: tuple[Ints, Floats]) -> None:
        self._waiting += parts
        self._rows_waiting += sum(len(ids) for ids, _ in parts)
        if self._rows_waiting > min(WAITING_CELLS // (self._width + 2), self.recent * len(self.ids)):
            self._deal(slack=self.recent // 2)

    def _deal(self, slack: int) -> None:
        """Hand the waiting rows to their groups. Thin those that have grown by `slack` rows past `recent`."""
        if self._waiting:
            ids, table = (np.concatenate(each, axis=-1) for each in zip(*self._waiting, strict=True))
            self._waiting, self._rows_waiting = [], 0
            for group, at in positions_by_value(ids):
                self._tables[group].append(table.take(at, axis=1))
        recent, self._is_thinned = self.recent, not slack
        for tables in self._tables.values():
            rows = [table.shape[1] for table in tables]
            if not slack or sum(rows) > max(recent, min(rows[0], 3 * recent)) + slack:
                table = np.concatenate(tables, axis=1)
                tables[:] = [table.take(self._kept(table[0], table[1]), axis=1)]

    def _kept(self, instants: Floats, clock: Floats) -> Ints:
        """Spans are counted back from the oldest recent row, which no single wrong date can move far."""
        order = np.argsort(instants, kind="stable")
        older, recent = order[: -self.recent], order[-self.recent :]
        if not len(older):
            return recent
        # Each interval is a power of two of the finest, so that rows can be thinned again as groups appear.
        for_weeks = MINUTE * 2 ** max(np.ceil(np.log2(WEEKS_SPAN / MINUTE / self.recent)), 0)
        for_years = DAY / 2 ** np.clip(np.floor(np.log2(self.recent / 2 / (YEARS_SPAN / DAY))), 0, 4)
        kept = _firsts(instants[older], for_weeks, instants[recent[0]] - WEEKS_SPAN)
        # If only one row of a day is kept, that of noon says the most about it.
        kept |= _firsts(clock[older] + DAY / 2, for_years, clock[recent[0]] - YEARS_SPAN)
        return np.append(older[kept], recent)


def _firsts(times: Floats, interval: float, since: float) -> Mask:
    """The first row of each interval that begins after `since`."""
    intervals = np.floor(np.maximum.accumulate(times) / interval)
    return (np.diff(intervals, prepend=-np.inf) > 0) & (intervals * interval > since)
