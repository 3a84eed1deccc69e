"""What follows the clock: the daily and weekly patterns, and how far rows stray from them at each hour."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.series.expectation.dates.days import LEVEL_DAYS, SUNDAY, days_of, working
from anomaly_cli.core.series.expectation.folding import Learnt, pattern_of_kinds, running_median, typical
from anomaly_cli.core.series.expectation.grids import Extent, Grid, Table
from anomaly_cli.core.series.expectation.spread import hour_spread, leeway, weekday_spread
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, median, zero_filled
from anomaly_cli.core.times import DAY, WEEK

CELLS_AT_A_TIME = 1 << 20  # a group with hundreds of features would otherwise take gigabytes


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

    @cached_property
    def patterned(self) -> Mask:
        return self.daily.kept | self.weekly.kept

    def slots(self, groups: Ints, clock: Floats) -> Ints:
        """Of a week: (groups, 1, rows)."""
        places = _places(zero_filled(clock), self.phase[groups], self.each_day)
        return places.astype(np.intp)[:, None] % (7 * self.each_day)

    def centre(self, groups: Ints, slots: Ints) -> Array:
        return np.asarray(self.daily.at(groups, slots % self.each_day) + self.weekly.at(groups, slots))

    def plus(self, weeks: Array) -> "Week":
        """With patterns of (groups, features, slots of a week) added."""
        days = weeks.reshape(-1, 7, self.each_day)
        daily = np.median(days, axis=1)
        weekly = (days - daily[:, None]).reshape(len(days), -1)
        return replace(self, daily=self.daily.plus(daily), weekly=self.weekly.plus(weekly))

    def to_sunday(self, groups: Ints, clock: Floats) -> Array:
        """What a Sunday adds to the centre, at the same time of day."""
        sunday = clock + (SUNDAY - days_of(clock) % 7) * DAY
        then, now = (self.weekly.at(groups, self.slots(groups, each)) for each in (sunday, clock))
        return np.asarray(then - now)

    def spread(self, groups: Ints, slots: Ints) -> Array:
        days, hours = np.divmod(slots, self.each_day)
        return np.asarray(
            (1 + self.hour_spread.at(groups, hours)) * (1 + self.weekday_spread.at(groups, days))
        )


@dataclass(frozen=True)
class _Lines:
    """What the days of some lines show."""

    tables: list[Array]  # the entries of those of a `Week`
    optimism: Array  # see `Learnt`
    proven: bool


def learn_week(panel: Panel, extent: Extent, scaled: Array, each_day: int) -> Learnt[Week]:
    shape = scaled.shape[:2]
    phase = _phase(panel.times.clock, np.minimum(extent.step, DAY / each_day))
    grid, weekdays = _latest_days(panel, extent, phase, each_day)
    days = grid.laid(scaled).reshape(-1, len(weekdays), each_day)
    steps, spans = extent.step.repeat(shape[1]), extent.span.repeat(shape[1])

    size = CELLS_AT_A_TIME // grid.size + 1
    slices = (slice(start, start + size) for start in range(0, len(days), size))
    parts = [_learn_lines(days[lines], weekdays, steps[lines], spans[lines]) for lines in slices]
    tables = (np.concatenate(entries) for entries in zip(*(part.tables for part in parts), strict=True))
    week = Week(each_day, phase, *(Table.of(entries, shape) for entries in tables))
    optimism = grid.at_rows(np.concatenate([part.optimism for part in parts]))
    return Learnt(week, optimism, any(part.proven for part in parts) or bool(week.above or week.below))


def _learn_lines(days: Array, weekdays: Ints, steps: Floats, spans: Floats) -> _Lines:
    """First what all days share, then what weekends add to that, then what each weekday adds."""
    rest = days - _levels(days)
    optimism = np.zeros_like(rest)
    proven = np.zeros(len(rest), bool)

    def take_out(kinds: Ints, period: float, repeats: float) -> Array:
        """The entries for each weekday, for the lines whose history is fine and long enough."""
        lines = np.flatnonzero((steps < period / 1.9) & (spans >= repeats * period - steps / 2))
        entries = np.zeros((len(rest), 7, days.shape[-1]), np.float32)
        if len(lines):
            found = pattern_of_kinds(rest[lines], kinds[weekdays], kinds.max() + 1)
            entries[lines] = found.entries[:, kinds]
            proven[lines] |= found.proven
            kept = found.entries.any(axis=(1, 2))
            lines, held_out = lines[kept], found.held_out[kept]
            fitted = entries[lines][:, weekdays]
            optimism[lines] = np.where(held_out != 0, held_out - fitted, optimism[lines])
            rest[lines] -= fitted
        return entries

    daily = take_out(np.zeros(7, np.intp), DAY, 2)[:, 0]
    below, above = leeway(rest)
    # Such a job must not pass for a weekly one where its starts happen to agree.
    excused = rest.clip(-below[:, None], above[:, None]) if below.any() or above.any() else 0
    rest -= excused
    weekly = take_out(working(np.arange(7)).astype(np.intp), WEEK, 1)
    weekly += take_out(np.arange(7), WEEK, 1.5)

    sizes = np.abs(rest + excused - optimism)
    tables = [daily, weekly, above, below, hour_spread(sizes) - 1, weekday_spread(sizes, weekdays) - 1]
    return _Lines(tables, optimism, bool(proven.any()))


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
        return running_median(days[..., 0], LEVEL_DAYS)[..., None]
    overall = median(days.reshape(len(days), -1))
    levels = median(days - typical(days)[:, None]) + overall[:, None]
    return running_median(levels, 7)[..., None]
