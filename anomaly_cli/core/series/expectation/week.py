"""What follows the clock: the daily and weekly patterns, and how far rows stray from them at each hour."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.series.expectation.folding import (
    CLEAR,
    denoised,
    pattern_of_kinds,
    running_median,
    typical,
)
from anomaly_cli.core.series.expectation.grids import Extent, Grid, Table
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, median, quantile, zero_filled
from anomaly_cli.core.times import DAY, HOUR, WEEK

SATURDAY, SUNDAY = 2, 3  # days are counted from 1970, which began on a Thursday
LEEWAY = 1.5 * HOUR  # a job that starts within this of its usual time is on time
FEWEST_DAYS = 5  # to tell a habit of some hour from an accident


@dataclass(frozen=True)
class Week:
    """A day has `each_day` slots. Times are on the wall clock."""

    each_day: int
    phase: Floats  # (groups,): added to the clock, it puts rows in the middle of their slots
    daily: Table
    weekly: Table  # added to that, for each slot of a week
    above: Table  # for each slot of a day, how far over the pattern a job that wanders may take a row
    below: Table
    hour_spread: Table  # less 1, for each slot of a day
    weekday_spread: Table  # less 1, for each day of a week

    def slots(self, groups: Ints, clock: Floats) -> Ints:
        """Of a week: (groups, 1, rows)."""
        places = _places(zero_filled(clock), self.phase[groups], self.each_day)
        return places.astype(np.intp)[:, None] % (7 * self.each_day)

    def centre(self, groups: Ints, slots: Ints) -> Array:
        return np.asarray(self.daily.at(groups, slots % self.each_day) + self.weekly.at(groups, slots))

    def spread(self, groups: Ints, slots: Ints) -> Array:
        days, hours = np.divmod(slots, self.each_day)
        return np.asarray(
            (1 + self.hour_spread.at(groups, hours)) * (1 + self.weekday_spread.at(groups, days))
        )


def learn_week(panel: Panel, extent: Extent, scaled: Array, each_day: int) -> tuple[Week, Array, bool]:
    """Also each row's centre as learnt from other days, and whether any pattern is beyond chance."""
    shape = scaled.shape[:2]
    phase = _phase(panel.times.clock, np.minimum(extent.step, DAY / each_day))
    grid, weekdays = _latest_days(panel, extent, phase, each_day)
    days = grid.laid(scaled).reshape(-1, len(weekdays), each_day)
    days = days - _levels(days)

    def shown(period: float, repeats: float) -> Array:
        """The lines whose history is fine and long enough for a pattern."""
        able = (extent.step < period / 1.9) & (extent.span >= repeats * period - extent.step / 2)
        return np.flatnonzero(able.repeat(shape[1]))

    rest, errors, proven = days.copy(), days.copy(), False
    daily, weekly = np.zeros((2, len(days), 7, each_day), np.float32)
    weekend = np.isin(np.arange(7), (SATURDAY, SUNDAY)).astype(np.intp)
    for entries, kinds, lines in (
        (daily, np.zeros(7, np.intp), shown(DAY, 2)),
        (weekly, weekend, shown(WEEK, 1)),
        (weekly, np.arange(7), shown(WEEK, 1.5)),
    ):
        if len(lines):
            found = pattern_of_kinds(rest[lines], kinds[weekdays], kinds.max() + 1)
            errors[lines] = np.where(found.held_out != 0, rest[lines] - found.held_out, errors[lines])
            rest[lines] -= found.entries[:, kinds[weekdays]]
            entries[lines] += found.entries[:, kinds]
            proven |= bool(found.proven.any())

    above, below = _leeway(errors), _leeway(-errors)
    sizes = np.abs(errors - errors.clip(-below[:, None], above[:, None]))
    tables = daily[:, 0], weekly, above, below, _hour_spread(sizes) - 1, _weekday_spread(sizes, weekdays) - 1
    week = Week(each_day, phase, *(Table.of(entries, shape) for entries in tables))
    groups = np.arange(shape[0])
    centre = week.centre(groups, week.slots(groups, panel.times.clock))
    return week, centre + grid.at_rows(zero_filled(rest - errors)), proven


def _places(clock: Floats, phase: Floats, each_day: int) -> Floats:
    """Slots since 1970."""
    return np.asarray(np.floor((clock + phase[:, None]) * (each_day / DAY)))


def _phase(clock: Floats, step: Floats) -> Floats:
    """From the circular mean of where in a step the rows fall."""
    turns = clock[:, :: clock.shape[1] // 256 + 1] / step[:, None] % 1
    turn = np.angle(np.nansum(np.exp(2j * np.pi * turns), axis=-1)) / (2 * np.pi)
    return np.asarray(step * (0.75 - (turn + 0.25) % 1))


def _latest_days(panel: Panel, extent: Extent, phase: Floats, each_day: int) -> tuple[Grid, Ints]:
    """A grid of days by slots, and the weekday of each day. A group that ended early is moved by weeks."""
    places = _places(panel.times.clock, phase, each_day)
    inside = (panel.times.instants >= extent.first[:, None]) & (panel.times.instants <= extent.last[:, None])
    first = np.min(places, axis=-1, where=inside, initial=np.inf) // each_day
    last = np.max(places, axis=-1, where=inside, initial=-np.inf) // each_day
    moved = (last.max() - last) // 7 * 7
    most = max(6 * 7, places.shape[1] // each_day + 7)  # the days before those are too thin to be of use
    start = max((first + moved).min(), last.max() + 1 - most)
    days = np.arange(int(start), int(last.max()) + 1)
    return Grid.of(places + ((moved - start) * each_day)[:, None], len(days) * each_day), days % 7


def _levels(days: Array) -> Array:
    """For each day, the median of the days round it, so that a change of level does not blur a pattern."""
    if days.shape[-1] == 1:
        return running_median(days[..., 0], 3 * 7)[..., None]
    overall = median(days.reshape(len(days), -1))
    levels = median(days - typical(days)[:, None]) + overall[:, None]
    return running_median(levels, 7)[..., None]


def _leeway(errors: Array) -> Array:
    """For each slot, the height of a peak that comes near it on most days, though not always at it."""
    lines, _, each_day = errors.shape
    leeway = np.zeros((lines, each_day), np.float32)
    if each_day < 24 or errors.shape[1] < FEWEST_DAYS:
        return leeway
    blocks = min(each_day, 96)
    starts = np.arange(blocks) * each_day // blocks
    peaks = np.fmax.reduceat(errors, starts, axis=-1)
    nearby = _widened(peaks, round(LEEWAY / DAY * blocks))
    most_days, high = typical(nearby, 0.4), typical(nearby, 0.9)
    habit = most_days > CLEAR * np.maximum(median(most_days), 1e-3)[:, None]
    habit &= (np.count_nonzero(~np.isnan(peaks).all(axis=-1), axis=-1) >= FEWEST_DAYS)[:, None]
    seen = _widened(np.fmax.reduce(peaks, axis=1), 1) > most_days / 2
    return np.where(habit & seen, high, 0).repeat(np.diff(starts, append=each_day), axis=-1)


def _widened(values: Array, reach: int) -> Array:
    """The largest value within `reach` slots, round the clock."""
    for _ in range(reach):
        values = np.fmax(values, np.fmax(np.roll(values, 1, axis=-1), np.roll(values, -1, axis=-1)))
    return values


def _hour_spread(sizes: Array) -> Array:
    """How far off the pattern is on its worse days, at each time of day."""
    if sizes.shape[1] < 2 or sizes.shape[2] == 1:
        return np.ones((len(sizes), sizes.shape[2]), np.float32)
    first, second = typical(sizes[:, ::2], 0.8), typical(sizes[:, 1::2], 0.8)
    return _relative(denoised(typical(sizes, 0.8), first - second), first, second)


def _weekday_spread(sizes: Array, weekdays: Ints) -> Array:
    if len(weekdays) < 4 * 7:
        return np.ones((len(sizes), 7), np.float32)
    days = quantile(sizes, 0.8)
    weeks = np.pad(days, ((0, 0), (weekdays[0], 6 - weekdays[-1])), constant_values=np.nan)
    weeks = weeks.reshape(len(days), -1, 7)
    return _relative(typical(weeks, 0.8), typical(weeks[:, ::2], 0.8), typical(weeks[:, 1::2], 0.8))


def _relative(spread: Array, first: Array, second: Array) -> Array:
    """The spread about a mean of 1, if two halves of the days agree on it.

    It is taken halfway to its mean, so that no hour is judged by a spread of nothing.
    """
    first, second = (half - half.mean(axis=-1, keepdims=True) for half in (first, second))
    correlation = np.vecdot(first, second) / np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    agreed = np.arctanh(correlation.clip(-0.999, 0.999)) * np.sqrt(max(spread.shape[-1] - 3, 0)) > CLEAR
    spread = np.maximum(spread, 0)
    relative = np.nan_to_num(spread / spread.mean(axis=-1, keepdims=True), nan=1)
    return np.where(agreed[:, None], (1 + relative) / 2, 1)
