"""Dates as whole days since 1970, and a history as one value for each of them."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.series.expectation.folding import running_median
from anomaly_cli.core.series.expectation.grids import Extent, Grid
from anomaly_cli.core.series.windows import Array, zero_filled
from anomaly_cli.core.times import DAY

SATURDAY, SUNDAY = 2, 3  # as days % 7: 1970 began on a Thursday
MONTH, YEAR = 2_629_746, 31_556_952  # in seconds, on average
LEVEL_DAYS = 3 * 7  # a day is compared with so many round it


def days_of(clock: Floats) -> Ints:
    return np.floor(zero_filled(clock) / DAY).astype(np.intp)


def year_of(day: int) -> int:
    return 1970 + int(np.datetime64(int(day), "D").astype("datetime64[Y]").astype(int))


def working(days: Ints) -> Array:
    return np.asarray((days % 7 != SATURDAY) & (days % 7 != SUNDAY))


@dataclass(frozen=True)
class Days:
    """The latest days of a panel, each cut into `slots`."""

    numbers: Ints
    slots: int
    grid: Grid

    @classmethod
    def latest(
        cls, clock: Floats, extent: Extent, most: int, slots: int = 1, hours: Ints | int = 0
    ) -> "Days":
        """`hours` is the slot of each row."""
        last = int(extent.last.max() // DAY) + 1  # the clock may be a day ahead of the instants, or behind
        numbers = np.arange(max(int(extent.first.min() // DAY) - 1, last - most), last + 1)
        places = (np.floor(clock / DAY) - numbers[0]) * slots + hours
        return cls(numbers, slots, Grid.of(places, len(numbers) * slots))

    def means(self, values: Array) -> Array:
        """(groups, features, rows) as (lines, days, slots)."""
        return self.grid.means(values).reshape(-1, len(self.numbers), self.slots)

    def departures(self, values: Array) -> Array:
        """The same, less the level of the days round each."""
        means = self.means(values)
        daily = means[..., 0] if self.slots == 1 else running_median(means, self.slots)[..., 0]
        return np.asarray(means - running_median(daily, LEVEL_DAYS)[..., None])
