"""Everything that is learnt. `Expectation` adds what can be done with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from anomaly_cli.core.arrays import Mask
from anomaly_cli.core.series.expectation.cycles import Cycles
from anomaly_cli.core.series.expectation.dates.countries import Calendar
from anomaly_cli.core.series.expectation.dates.holidays import Holidays, unlearnt_holidays
from anomaly_cli.core.series.expectation.dates.month import Month
from anomaly_cli.core.series.expectation.grids import Table
from anomaly_cli.core.series.expectation.scale import Scale
from anomaly_cli.core.series.expectation.week import Week
from anomaly_cli.core.series.windows import Array


@dataclass(frozen=True)
class Parts:
    scale: Scale
    week: Week
    month: Month
    holidays: Holidays
    year: Table  # an entry for each date
    cycles: Cycles
    offset: Array  # (groups, features): the median of what the patterns leave
    step: float  # the usual seconds between rows
    utc_day: int | None  # a day of training, if clocks that the stamps do not show may have changed since
    proven: bool  # some pattern or trend is beyond chance

    @property
    def seasonal(self) -> list[Mask]:
        """The lines with a daily, a weekly, a monthly and a yearly pattern. A wandering job is daily."""
        week = self.week
        daily = week.daily.kept | week.above.kept | week.below.kept
        return [daily, week.weekly.kept, self.month.entries.kept, self.year.kept]

    @classmethod
    def blank(cls, groups: int, width: int) -> Self:
        """It expects 0 of every line, at any time."""
        shape = groups, width
        zeros, none = np.zeros(shape), Table.blank(shape)
        nowhere = np.zeros(shape, bool)
        return cls(
            Scale(zeros, zeros, zeros, np.zeros(groups), np.ones(shape), nowhere, nowhere),
            Week(1, np.zeros(groups), none, none, none, none, none, none),
            Month(none),
            unlearnt_holidays(Calendar.of(None, {}), shape),
            none,
            Cycles(np.zeros(groups), zeros, np.ones(shape, np.intp), none),
            offset=np.zeros(shape, np.float32),
            step=1.0,
            utc_day=None,
            proven=False,
        )
