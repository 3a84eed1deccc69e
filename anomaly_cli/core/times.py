"""When each row was measured."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
NEVER = -1e18  # before any time, and unlike minus infinity a number that can be stored and checked
WRITABLE = (-6e10, 2.5e11)  # the instants that a date can be written for
SHARED_TIMES = 0.1  # a series has fewer rows that share the time of the row before
STEADY_GAPS = 1 / 3  # and more gaps within a fifth of its step. Of random arrivals, 14% are
MOST_VOTERS = 100  # groups
FEW_CROSSINGS = 0.75  # as a share of those that chance would give


@dataclass(frozen=True)
class Times:
    """Seconds since 1970, and NaN for a row with no usable time."""

    instants: Floats  # these order the rows and measure durations
    clock: Floats  # what the wall clock read, which the seasons follow: the instant plus its UTC offset
    zoned: bool = False  # they were written with an offset, or as epoch numbers

    def __getitem__(self, rows: Mask | Ints | slice) -> "Times":
        return replace(self, instants=self.instants[rows], clock=self.clock[rows])

    @staticmethod
    def joined(parts: "Sequence[Times]") -> "Times":
        instants = np.concatenate([part.instants for part in parts])
        return Times(
            instants, np.concatenate([part.clock for part in parts]), any(part.zoned for part in parts)
        )


def iso(instant: float, offset: float, *, zoned: bool) -> str:
    """What a clock `offset` seconds ahead of UTC read, in ISO 8601; with that offset if `zoned`."""
    offset = round(offset)
    clock = datetime(1970, 1, 1) + timedelta(seconds=instant + offset)
    return (clock.replace(tzinfo=timezone(timedelta(seconds=offset))) if zoned else clock).isoformat()


def are_events(series: Iterable[tuple[Floats, Floats]]) -> bool:
    """Whether most rows are events, such as flights, requests or orders, and no samples of a series.

    Each group gives its instants, oldest first, and its values (rows, columns).
    """
    voters = sorted(
        (each for each in series if len(each[0]) > 2), key=lambda each: len(each[0]), reverse=True
    )
    votes = [(_are_events(*each), len(each[0])) for each in voters[:: len(voters) // MOST_VOTERS + 1]]
    return 2 * sum(rows for events, rows in votes if events) > sum(rows for _, rows in votes)


def _are_events(instants: Floats, values: Floats) -> bool:
    """A series has one row for each time, and either a steady step or values that follow each other."""
    gaps, values = np.diff(instants), np.nan_to_num(values)
    other_values = (values[1:] != values[:-1]).any(axis=1)  # an export that overlaps repeats whole rows
    if ((gaps == 0) & other_values).mean() > SHARED_TIMES:
        return True
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return True
    steps = np.quantile(gaps, [0.25, 0.5], method="lower")  # with many rows missing, the median is no step
    if any((np.abs(gaps - step) <= step / 5).mean() > STEADY_GAPS for step in steps):
        return False
    above = values > np.median(values, axis=0)
    above = above[:, above.any(axis=0)]
    # The runs test: independent rows cross their median 2 p (1 - p) of the time.
    crossings, share = (above[1:] != above[:-1]).mean(axis=0), above.mean(axis=0)
    following = crossings < FEW_CROSSINGS * 2 * share * (1 - share)
    return bool(2 * following.sum() <= len(following))
