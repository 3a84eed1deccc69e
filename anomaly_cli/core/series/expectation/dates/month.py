"""The day of the month, such as a run on the 1st or on the last working day."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.series.expectation.dates.days import Days, working
from anomaly_cli.core.series.expectation.folding import Learnt, pattern_of_kinds
from anomaly_cli.core.series.expectation.grids import Table
from anomaly_cli.core.series.windows import Array

FEWEST_MONTHS = 3
COUNTINGS = 4  # see `countings`
KINDS = 32  # of day in each counting: the last is for days that it does not count


@dataclass(frozen=True)
class Month:
    entries: Table  # for each counting, kind of day and slot of a day

    @property
    def slots(self) -> int:
        """Of a day: those of the daily pattern, or 1."""
        return int(self.entries.entries.shape[1]) // (COUNTINGS * KINDS)

    def centre(self, groups: Ints, days: Ints, hours: Ints) -> Array:
        kinds = countings(days) + KINDS * np.arange(COUNTINGS)[:, None, None]
        places = kinds * self.slots + hours % self.slots
        return np.asarray(np.sum([self.entries.at(groups, each[:, None]) for each in places], axis=0))


def countings(days: Ints) -> Ints:
    """From 0: the days since the month's start and until its end; then the same in working days."""
    distinct, places = np.unique(days, return_inverse=True)
    dates = distinct.astype("datetime64[D]")
    month = dates.astype("datetime64[M]")
    start, end = month.astype(dates.dtype), (month + 1).astype(dates.dtype)
    plain = np.array([dates - start, end - dates]).astype(np.intp)
    worked = np.array([np.busday_count(start, dates), np.busday_count(dates, end)])
    plain[1] -= 1
    worked[1] -= 1
    return np.concatenate([plain, np.where(working(distinct), worked, KINDS - 1)])[:, places]


def learn_month(days: Days, rest: Array, able: Mask) -> Learnt[Month]:
    """Each line takes the counting that predicts it best, and then perhaps a second one."""
    departures = days.departures(rest)
    entries = np.zeros((len(departures), COUNTINGS, KINDS, days.slots), np.float32)
    optimism, kinds, proven = np.zeros_like(departures), countings(days.numbers), False
    lines = np.flatnonzero(able)
    for _ in range(2):
        if not len(lines):
            break
        counted = np.where((kinds == KINDS - 1)[:, None, :, None], np.nan, departures[lines])
        patterns = [pattern_of_kinds(counted[way], kinds[way], KINDS) for way in range(COUNTINGS)]
        gains = np.array([pattern.gain for pattern in patterns])
        for way, pattern in enumerate(patterns):
            best = (gains.argmax(axis=0) == way) & (gains[way] > 0)
            fitted = pattern.entries[best][:, kinds[way]]
            entries[lines[best], way] += pattern.entries[best]
            departures[lines[best]] -= fitted
            optimism[lines[best]] += pattern.held_out[best] - fitted
            proven |= bool(pattern.proven[best].any())
        lines = lines[gains.max(axis=0) > 0]
    return Learnt(Month(Table.of(entries, rest.shape[:2])), days.grid.at_rows(optimism), proven)
