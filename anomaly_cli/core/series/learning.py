"""Learning the profiles of series that were measured at the same times, and their memory at the end of it."""

from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.columns import HUGE
from anomaly_cli.core.series import counters, levels, records, seasons
from anomaly_cli.core.series.calibration import calibrate
from anomaly_cli.core.series.profile import CAP, Context, Memory, Profile
from anomaly_cli.core.series.windows import Array, median, quantile, quantiles, zero_filled
from anomaly_cli.core.times import DAY, WEEK, Times

FEWEST_ROWS = 20  # for a profile
TESTED_ROWS = 2000
PAUSE = 3  # times the intervals' 99th percentile
CONSTANT_CAP = 100  # a constant has no unit, so any change of it counts as this many


@dataclass(frozen=True)
class Learnt:
    profile: Profile
    memory: Memory
    residuals: Array  # held out, and in spreads; NaN in an outage
    latest: Array  # some rows less their trend and seasons, but not their level
    seasonal: bool  # beyond doubt


def usual_step(instants: Floats) -> float:
    intervals = np.diff(instants)
    return max(float(median(intervals[intervals > 0])), 1e-6) if intervals.any() else DAY


def learn(values: Floats, times: Times, recent: int, context: Context, donors: Array) -> Learnt:
    """Only the `recent` last rows are consecutive. A short history may borrow a pattern from the `donors`."""
    values, last = np.where(np.abs(values) < HUGE, values, np.nan), np.s_[..., -recent:]
    profile, memory = Profile.blank(*values.shape[:2]), Memory.blank(*values.shape[:2])
    instants = times.instants[last]
    step, intervals = usual_step(instants), np.diff(instants)
    profile.step[:], profile.origin[:] = step, instants[-1]
    profile.pause[:] = PAUSE * max(step, float(quantile(intervals, 0.99)))
    profile.block[:] = levels.block_rows(step, len(instants))
    profile.phase[:] = seasons.phase(times.clock[-1000:], min(step, DAY / context.each_day))
    memory.seen[:], memory.times[:] = len(instants), instants[-2:]
    memory.repeats[..., 0], memory.readings[:] = np.nan, np.nan
    paused = np.append(False, intervals > profile.pause[0])

    repeats = records.follow_repeats(values[last], memory.repeats)
    profile.counter[:] = (context.counters > 0) | (context.counters == 0) & counters.look_like_counters(
        values
    )
    if profile.counter.any():
        rates = counters.rates(values, times.instants[None], np.inf, memory.readings)
        rates[last][..., 1:][..., intervals > profile.pause[0] / 2] = np.nan
        values = np.where(profile.counter[..., None], rates, values)

    slots = seasons.slots_of(times.clock, profile.phase[0], context.each_day)
    young = np.ptp(times.instants) < 2 * WEEK
    scaled = _detrended(profile, values, times.instants)
    found = seasons.fit_seasons(scaled, slots, context.each_day, donors if young else donors[:0])
    profile = replace(profile, periods=found.periods, centre=found.centre, spread=found.spread.copy())
    residuals, shape = (scaled - found.held_out)[last], seasons.at_slots(found.spread, slots[None][last])
    standard = calibrate(profile, memory, values[last], residuals, shape, paused[None], context)

    # A value that is the usual one, such as no errors, may well stay for longer than it ever has.
    mostly_one = (scaled[last] == 0).mean(axis=-1) >= 0.5
    profile.longest_repeat[:] = np.where(mostly_one, CAP, (repeats * ~np.isnan(standard)).max(axis=-1))
    shown = seasons.at_slots(profile.centre, slots[None][last]) + zero_filled(residuals)
    records.start_records(shown, memory.record_tail, memory.records)
    return Learnt(profile, memory, standard, residuals[..., -TESTED_ROWS:].copy(), found.proven)


def _detrended(profile: Profile, values: Floats, instants: Floats) -> Array:
    """The values about their trend or median, in a unit that single precision can hold."""
    profile.slope[:] = zero_filled(seasons.trend(values, instants))
    if profile.slope.any():
        values = values - profile.slope[..., None] * (instants - profile.origin[0])
    profile.middle[:] = zero_filled(median(values))
    values = values - profile.middle[..., None]
    unit, largest = zero_filled(np.stack(quantiles(np.abs(values), 0.9, 1)))
    unit = np.where(unit > 0, unit, np.fmax(largest, np.fmax.reduce(np.abs(values), axis=-1)))
    rounding = 1e-9 * np.abs(profile.middle) + 1e-12 * np.abs(profile.slope) * np.ptp(instants)
    profile.unit[:] = np.maximum(np.maximum(unit, rounding), 1e-100)
    profile.cap[:] = np.where(unit > rounding, CAP, CONSTANT_CAP)
    cap = profile.cap[..., None]
    return np.asarray((values / profile.unit[..., None]).astype(np.float32).clip(-cap, cap))
