"""How far rows stray from the patterns: at each hour, on each weekday, and round a job whose start wanders.

Errors and their sizes are (lines, days, slots).
"""

import numpy as np

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.series.expectation.folding import CLEAR, denoised, typical
from anomaly_cli.core.series.windows import Array, median, quantile
from anomaly_cli.core.times import DAY, HOUR

LEEWAY = 1.5 * HOUR  # a job that starts within this of its usual time is on time
FEWEST_DAYS = 5  # to tell a habit of some hour from an accident


def leeway(errors: Array) -> Array:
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


def hour_spread(sizes: Array) -> Array:
    """How far off the pattern is on its worse days, at each time of day."""
    if sizes.shape[1] < 2 or sizes.shape[2] == 1:
        return np.ones((len(sizes), sizes.shape[2]), np.float32)
    first, second = typical(sizes[:, ::2], 0.8), typical(sizes[:, 1::2], 0.8)
    return _relative(denoised(typical(sizes, 0.8), first - second), first, second)


def weekday_spread(sizes: Array, weekdays: Ints) -> Array:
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
