"""Times for people to read."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.times import DAY, MINUTE, Times

SHORTEST_MONTH, SHORTEST_YEAR = 28 * DAY, 365 * DAY


@dataclass(frozen=True)
class Clock:
    """What the wall clock read at any instant, going by the UTC offsets of some rows."""

    changes: Floats  # the instants, rising, from which each offset holds
    offsets: Floats

    @classmethod
    def of(cls, times: Times) -> "Clock":
        """At least one row must have a time."""
        known = times[np.isfinite(times.instants)]
        instants, rows = np.unique(known.instants, return_index=True)
        offsets = np.rint(known.clock[rows] - instants)
        changed = np.diff(offsets, prepend=np.inf) != 0
        return cls(instants[changed], offsets[changed])

    def read(self, instants: Floats) -> Floats:
        latest = np.maximum(self.changes.searchsorted(instants, "right") - 1, 0)
        return np.asarray(instants + self.offsets[latest])


def period(span: Floats, step: float = 0) -> str:
    """Such as `Wed 11 Mar 2026, 08:00 to 09:30`, or `Mar 2026` for monthly rows; nothing if not known."""
    if np.isnan(span).any():
        return ""
    first, last = (datetime(1970, 1, 1) + timedelta(seconds=int(end)) for end in span)
    start, end = _date(first, step), _date(last, step)
    if step < SHORTEST_MONTH and (span.astype(int) % DAY).any():
        end = _hour(last, step) if first.date() == last.date() else f"{end}, {_hour(last, step)}"
        start = f"{start}, {_hour(first, step)}"
    return start if first == last or start == end else f"{start} to {end}"


def _date(time: datetime, step: float) -> str:
    if step >= SHORTEST_YEAR:
        return str(time.year)
    if step >= SHORTEST_MONTH:
        return f"{time:%b %Y}"
    return f"{time:%a} {time.day} {time:%b %Y}"


def _hour(time: datetime, step: float) -> str:
    return f"{time:%H:%M}" if step >= MINUTE else f"{time:%H:%M:%S}".removesuffix(":00")
