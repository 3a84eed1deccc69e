"""The time of year: by the day, the week or the month, whichever the rows come at."""

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.series.expectation.dates.days import MONTH, YEAR, days_of
from anomaly_cli.core.series.expectation.folding import Learnt, Pattern, pattern_of, running_median
from anomaly_cli.core.series.expectation.grids import Extent, Grid, Table
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.times import DAY, WEEK

FEWEST_YEARS = 2
MOST_YEARS = 10  # seasons change, so older ones mislead
DATES = 366
_LENGTHS = np.array([31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_STARTS = _LENGTHS.cumsum() - _LENGTHS
# For rows that are at least so far apart, the slot of each date.
_SLOTS = {
    0.9 * MONTH: np.arange(12).repeat(_LENGTHS),
    0.7 * WEEK: np.arange(DATES) * 52 // DATES,
    0: np.arange(DATES),
}


def years_and_dates(days: Ints) -> tuple[Ints, Ints]:
    """Years since 1970, and each date's place in a leap year."""
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    years, month = np.divmod(months.astype(np.intp), 12)
    return years, _STARTS[month] + (dates - months).astype(np.intp)


def learn_year(clock: Floats, extent: Extent, rest: Array) -> Learnt[Table]:
    """The table has an entry for each date."""
    entries = np.zeros((*rest.shape[:2], DATES), np.float32)
    optimism, proven = np.zeros(rest.shape, np.float32), False
    waiting = (extent.span > FEWEST_YEARS * YEAR - WEEK) & (extent.step < YEAR / 1.9)
    for least, slot_of in _SLOTS.items():
        groups = np.flatnonzero(waiting & (extent.step > least))
        waiting[groups] = False
        if not len(groups):
            continue
        slots = int(slot_of[-1]) + 1
        grid = _by_year(clock[groups], extent.last[groups], extent.span[groups].max(), slot_of)
        found = _pattern(grid.means(rest[groups]), slots)
        entries[groups] = found.entries[:, 0, slot_of].reshape(len(groups), -1, DATES)
        optimism[groups] = grid.at_rows(found.held_out - found.entries[:, :, None])
        proven |= bool(found.proven.any())
    return Learnt(Table.of(entries.reshape(-1, DATES), rest.shape[:2]), optimism, proven)


def _by_year(clock: Floats, last: Floats, span: float, slot_of: Ints) -> Grid:
    count, slots = min(int(span / YEAR) + 1, MOST_YEARS) + 1, int(slot_of[-1]) + 1
    years, dates = years_and_dates(days_of(clock))
    years -= years_and_dates(days_of(last + DAY / 2))[0][:, None] - count + 1
    return Grid.of(np.where(np.isnan(clock), -1, years * slots + slot_of[dates]), count * slots)


def _pattern(values: Array, slots: int) -> Pattern:
    """The level is the median of the year round each slot: first as it is, then less the pattern so found."""
    shape = len(values), 1, values.shape[-1] // slots, slots
    alternate, seasons = np.arange(shape[2]) % 2 == 0, np.zeros(1, np.float32)
    stride = max(slots // 26, 1)  # a level is slow, and a median of fewer values far quicker
    for _ in range(2):
        levels = running_median((values - seasons)[:, ::stride], slots // stride | 1)
        departures = values - levels.repeat(stride, axis=-1)[:, : values.shape[-1]]
        found = pattern_of(departures.reshape(shape), alternate)
        seasons = np.tile(found.entries[:, 0], shape[2])
    return found
