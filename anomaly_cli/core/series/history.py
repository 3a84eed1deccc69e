"""The rows that series are learnt from, in bounded memory. Histories of files can be merged."""

from collections.abc import Iterator

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, order_by_id
from anomaly_cli.core.groups import Groups, numbered
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.times import MINUTE, WEEK, Times

RECENT_CELLS = 3_000_000  # shared by the groups, within the bounds on rows below
RECENT_ROWS = (1024, 200_000)
SEASON_SPAN = 5 * WEEK


class History:
    """Of each group, the `recent` latest rows, and at most as many again from the five weeks before them.

    The older rows are the first of each interval of time, so the result does not depend on the rows' order.
    """

    def __init__(self, width: int, most: int = RECENT_ROWS[1]) -> None:
        self.ids: dict[str, int] = {}
        self.first_time, self.last_time = (np.inf, np.inf), (-np.inf, -np.inf)  # an instant and its clock
        self._width, self._most, self._held, self._settled = width, most, 0, 0
        # Group ids, and a table whose first two lines are the instants and the clock.
        self._parts: list[tuple[Array, Floats]] = [(np.zeros(0, np.int32), np.zeros((width + 2, 0)))]

    @property
    def recent(self) -> int:
        share = RECENT_CELLS // ((self._width + 2) * max(len(self.ids), 1))
        return min(max(share, RECENT_ROWS[0]), self._most)

    def add(self, values: Floats, groups: Groups | None, times: Times) -> None:
        """Rows with no time or no measurement are left out."""
        groups = groups or Groups.single(len(values))
        table, codes = np.vstack([times.instants, times.clock, values.T]), groups.codes
        if (missing := np.isnan(table)).any():
            usable = ~(missing[0] | missing[2:].all(axis=0))
            table, codes = table[:, usable], codes[usable]
        if len(codes):
            self.first_time = min(self.first_time, (*table[:2, table[0].argmin()].tolist(),))
            self.last_time = max(self.last_time, (*table[:2, table[0].argmax()].tolist(),))
            self._keep(codes, groups.names, table)

    def merge(self, later: "History") -> None:
        self.first_time = min(self.first_time, later.first_time)
        self.last_time = max(self.last_time, later.last_time)
        for ids, table in later._parts:
            self._keep(ids, list(later.ids), table)

    def series(self) -> Iterator[tuple[str, Floats, Times]]:
        """Each group's name, values and times, oldest first. Groups come in the order of their names."""
        self._compact()
        names = list(self.ids)
        for ids, table in sorted(self._parts[1:], key=lambda part: names[part[0][0]]):
            yield names[ids[0]], table[2:].T, Times(table[0], table[1])

    def _keep(self, codes: Ints, names: list[str], table: Floats) -> None:
        used = np.bincount(codes, minlength=len(names)) > 0
        ids = numbered([name for name, seen in zip(names, used, strict=True) if seen], self.ids)
        self._parts.append((ids.astype(np.int32)[used.cumsum()[codes] - 1], table))
        self._held += len(codes)
        if self._held > self._settled + self.recent * len(self.ids) * (0.5 if self._settled else 1.5):
            self._compact()

    def _compact(self) -> None:
        """Leaves one part for each group, after the empty one."""
        ids = np.concatenate([part[0] for part in self._parts])
        instants = np.concatenate([part[1][0] for part in self._parts])
        order = order_by_id(ids)
        groups = np.split(order, np.bincount(ids).cumsum()[:-1]) if len(ids) else []
        groups = [rows[self._kept(instants[rows])] for rows in groups]
        kept = np.concatenate([order[:0], *groups])
        table = np.empty((self._width + 2, len(kept)))
        for line in range(len(table)):
            np.concatenate([part[1][line] for part in self._parts]).take(kept, out=table[line], mode="clip")
        ends = np.cumsum([len(rows) for rows in groups], dtype=int)[:-1]
        parts = zip(np.split(ids[kept], ends), np.split(table, ends, axis=1), strict=True)
        self._parts[1:], self._held, self._settled = parts if groups else [], len(kept), len(kept)

    def _kept(self, instants: Floats) -> Ints:
        order = np.argsort(instants, kind="stable")
        older, recent = order[: -self.recent], order[-self.recent :]
        interval = MINUTE * 2 ** max(np.ceil(np.log2(SEASON_SPAN / MINUTE / self.recent)), 0)
        intervals = np.floor(instants[older] / interval)
        first = np.diff(intervals, prepend=-np.inf) > 0
        return np.append(older[first & (intervals * interval > instants[recent[0]] - SEASON_SPAN)], recent)
