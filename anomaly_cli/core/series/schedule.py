"""The hours of the week in which a series reports. A shop that closes at night is not silent then."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.times import DAY, MINUTE, WEEK

SLOT = 15 * MINUTE
DAY_SLOTS, WEEK_SLOTS = DAY // SLOT, WEEK // SLOT
ALWAYS = np.ones(WEEK_SLOTS, bool)
LONGEST_SPAN = 8 * WEEK  # of the history that a schedule is learnt from
FEWEST_DAYS, FEWEST_WEEKS = 3, 2  # that show a slot to be closed
CLOSED_SHARE = 0.75  # of those days or weeks


@dataclass(frozen=True)
class Schedules:
    """Times are by the local clock. `which` picks a schedule for each of them."""

    open_slots: Mask  # (schedules, WEEK_SLOTS), from a Thursday's midnight as 1970 began

    def open_seconds(self, which: Ints, clock: Floats) -> Floats:
        """How long it has been open since 1970."""
        weeks, within_week = np.divmod(clock, WEEK)
        slots = np.minimum(within_week // SLOT, WEEK_SLOTS - 1).astype(int)
        whole_slots = weeks * self._open_before[which, -1] + self._open_before[which, slots]
        within_slot = np.where(self.open_slots[which, slots], within_week % SLOT, 0)
        return np.asarray(whole_slots * SLOT + within_slot)

    def wait(self, which: Ints, clock: Floats, seconds: Floats) -> Floats:
        """How long it takes from `clock` until it has been open for so many more seconds."""
        waits = seconds.copy()
        closes = (self._open_before[which, -1] < WEEK_SLOTS) & np.isfinite(seconds)
        which, clock = which[closes], clock[closes]
        whole_slots, within_slot = np.divmod(self.open_seconds(which, clock) + seconds[closes], SLOT)
        weeks, nth = np.divmod(whole_slots, self._open_before[which, -1])
        slots = self._nth_open[which, nth.astype(int)].astype(float)
        waits[closes] = weeks * WEEK + slots * SLOT + within_slot - clock
        return waits

    @cached_property
    def _open_before(self) -> Ints:
        """(schedules, WEEK_SLOTS + 1): the number of open slots before each slot."""
        return np.pad(self.open_slots.cumsum(axis=1, dtype=np.int16), ((0, 0), (1, 0)))

    @cached_property
    def _nth_open(self) -> Ints:
        return np.argsort(~self.open_slots, axis=1, kind="stable").astype(np.int16)


def learn_schedule(starts: Floats, ends: Floats, first: float, last: float) -> Mask:
    """The open slots of a series that ran from `first` to `last`, with gaps from `starts` to `ends`.

    A slot is closed if it nearly always lay in a gap: on that day of the week or, with too few weeks, on
    any day. Gaps that mostly fall in other slots come by chance, and make no schedule.
    """
    slots = np.arange(max(first, last - LONGEST_SPAN) // SLOT, last // SLOT).astype(int)
    middles = (slots + 0.5) * SLOT
    in_gap = np.sort(starts).searchsorted(middles) > np.sort(ends).searchsorted(middles)

    days, daily_share = _share_in_gaps(slots % DAY_SLOTS, in_gap, DAY_SLOTS)
    weeks, weekly_share = _share_in_gaps(slots % WEEK_SLOTS, in_gap, WEEK_SLOTS)
    closed_daily = np.tile((days >= FEWEST_DAYS) & (daily_share >= CLOSED_SHARE), 7)
    closed = np.where(weeks >= FEWEST_WEEKS, weekly_share >= CLOSED_SHARE, closed_daily)

    explained = np.count_nonzero(in_gap & closed[slots % WEEK_SLOTS])
    if closed.all() or explained <= np.count_nonzero(in_gap) / 3:
        return ALWAYS
    return ~closed


def _share_in_gaps(slots: Ints, in_gap: Mask, length: int) -> tuple[Ints, Floats]:
    """For each slot of a day or a week: how often it has come round, and the share of those in a gap."""
    times = np.bincount(slots, minlength=length)
    return times, np.bincount(slots[in_gap], minlength=length) / np.maximum(times, 1)
