"""What time it is, going by the rows. One wrong clock must not move it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.hashing import name_checksums
from anomaly_cli.core.ordering import Timed, agreed_times, witnesses
from anomaly_cli.core.series.cadence import Cadence
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY, NEVER, WRITABLE

SET_BACK_ROWS = 30  # in a row that are behind the clock, from most of the groups, set it back


@dataclass(frozen=True)
class Ticks:
    """The clock at each of some rows."""

    now: Floats
    offsets: Floats  # of the row's local clock from UTC
    own: Floats  # the row's own time
    credible: Floats  # that, or the clock's if it is far ahead

    def __len__(self) -> int:
        return len(self.now)

    def __getitem__(self, rows: slice) -> "Ticks":
        return Ticks(self.now[rows], self.offsets[rows], self.own[rows], self.credible[rows])


@dataclass(frozen=True)
class LeadIn:
    """What came before some rows."""

    now: float
    times: Floats  # of the rows that have a say in the time at the first; NEVER where there were none


class Clock:
    """It follows the newest row, but takes a leap forward only once most of the last few rows have.

    So a misdated row is judged like any other, and makes no group silent. If most groups go on from an
    earlier time, as when it was the collector's clock that leapt, the clock goes back to them.
    """

    def __init__(self, cadence: Cadence, offset: float, memory: Mapping[str, Any] | None = None) -> None:
        self._leap = cadence.usual_gap
        self._groups = len(cadence.active)
        self._window = 2 * witnesses(self._groups) + 1
        self.now, self.offset = NEVER, offset
        self.recent = np.zeros(0)  # the times of the last rows
        self._rows_behind, self._groups_behind = 0, np.zeros(0)  # since the last row that was on time
        if memory is not None:
            stored = Stored(memory)
            self.now, self.offset = stored.number("now"), stored.number("offset")
            self.recent = stored.array("recent", -1)
            self._rows_behind = int(stored.number("rows_behind"))
            self._groups_behind = stored.array("groups_behind", -1)
            require(are_times(np.append(self.recent, self.now)) and abs(self.offset) < DAY, "clock")
            require(0 <= self._rows_behind < 1e18, "clock")

    def memory(self) -> dict[str, Any]:
        return {
            "now": np.array(self.now),
            "offset": np.array(self.offset),
            "recent": self.recent,
            "rows_behind": np.array(float(self._rows_behind)),
            "groups_behind": self._groups_behind,
        }

    @property
    def newest(self) -> float:
        """Like `now`, but counting a last row that is just a leap ahead, such as Monday's after Friday's."""
        last = float(self.recent[-1]) if len(self.recent) else NEVER
        return last if self.now < last < self.now + 4 * self._leap else self.now

    @property
    def lead_in(self) -> LeadIn:
        """Of the next rows."""
        return LeadIn(self.now, np.append(np.full(self._window, NEVER), self.recent)[1 - self._window :])

    def follow(self, rows: Timed) -> Ticks:
        own = rows.times.instants
        agreed = agreed_times(self.lead_in.times, own, self._leap)
        self.recent = np.append(self.recent, own[-self._window :])[-self._window :]
        now, start = np.empty(len(own)), 0
        while True:
            now[start:] = np.maximum(np.maximum.accumulate(agreed[start:]), self.now)
            if (row := self._set_back_at(rows[start:], now[start:])) is None:
                break
            start += row
            self.now = agreed[start] = own[start]
        offsets = rows.times.clock - own
        self.now, self.offset = float(now[-1]), float(offsets[-1])
        return Ticks(now, offsets, own, np.where(own > now + self._leap, now, own))

    def _set_back_at(self, rows: Timed, now: Floats) -> int | None:
        """The first row by which most groups have been behind the clock for long."""
        behind = rows.times.instants < now - self._leap
        stretches = np.flatnonzero(np.diff(behind, prepend=False, append=False)).reshape(-1, 2)
        starts, ends = stretches.T
        matters = (ends - starts >= SET_BACK_ROWS) | (starts == 0) | (ends == len(rows))
        carried = self._rows_behind, self._groups_behind
        self._rows_behind, self._groups_behind = 0, np.zeros(0)
        for start, end in stretches[matters].tolist():
            count, known = carried if start == 0 else (0, np.zeros(0))
            names = np.append(known, name_checksums(rows.named[start:end]))
            groups, firsts = np.unique(names, return_index=True)
            if len(groups) > self._groups // 2:
                most_groups_at = np.sort(firsts)[self._groups // 2] - len(known)
                row = start + max(most_groups_at, SET_BACK_ROWS - 1 - count, 0)
                if row < end:
                    return int(row)
            if end == len(rows):
                self._rows_behind, self._groups_behind = count + end - start, groups
        return None


def are_times(instants: Floats) -> bool:
    """Whether a stored value can be written as a date, or stands for no time."""
    return bool(((instants == NEVER) | ((instants > WRITABLE[0]) & (instants < WRITABLE[1]))).all())
