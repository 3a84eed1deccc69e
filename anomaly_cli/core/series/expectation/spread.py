"""How far rows stray from the patterns: at each hour, on each weekday, and round a job whose start wanders.

Errors and their sizes are (lines, days, slots).
"""

import numpy as np

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.series.expectation.folding import CLEAR, denoised, typical, typicals
from anomaly_cli.core.series.windows import Array, median, quantile
from anomaly_cli.core.times import DAY, HOUR

LEEWAY = 1.5 * HOUR  # a job that starts within this of its usual time is on time
FEWEST_DAYS = 5  # to tell a habit of some hour from an accident
BLOCKS = 96  # of a day, in which peaks are sought
BAD_DAY = 0.8  # the quantile of the days that a spread describes


def leeway(errors: Array) -> tuple[Array, Array]:
    """How far below and above the pattern a job may take each slot.

    Such a job is a sharp peak that comes near the slot on most days, though not always at it.
    """
    lines, days, each_day = errors.shape
    below, above = np.zeros((2, lines, each_day), np.float32)
    if each_day < 24 or days < FEWEST_DAYS:
        return below, above
    peaks = _peaks(np.abs(errors))
    reach = _reach(peaks)
    nearby = _widened(peaks, reach)
    most_days, bad_day = typicals(nearby, 0.4, BAD_DAY)
    habit = most_days > CLEAR * np.maximum(median(bad_day), 1e-3)[:, None]
    days_seen = np.count_nonzero(~np.isnan(peaks).all(axis=-1), axis=-1)
    found = np.flatnonzero(habit.any(axis=-1) & (days_seen >= FEWEST_DAYS))
    if not len(found):
        return below, above

    habit, most_days = habit[found], most_days[found]
    # An hour that is merely noisy has peaks too, but they do not stand alone.
    sizes = _peaks(typical(np.abs(errors[found])))
    around = np.stack([np.roll(sizes, by, axis=-1) for by in range(-reach, reach + 1)], axis=-1)
    habit &= most_days > 2 * CLEAR * quantile(around, 0.25)
    for heights, signed in ((below, _peaks(-errors[found])), (above, _peaks(errors[found]))):
        seen = _widened(np.fmax.reduce(signed, axis=1), max(reach // 3, 1)) > most_days / 2
        highest = np.maximum(typical(_widened(signed, reach), 0.95), 0)
        heights[found] = _by_slot(np.where(habit & seen, highest, 0), each_day)
    return below, above


def hour_spread(sizes: Array) -> Array:
    """How far off the pattern is on a bad day, at each time of day. A mild difference is left out."""
    lines, days, each_day = sizes.shape
    spread = np.ones((lines, each_day), np.float32)
    if days < 3 or each_day == 1:
        return spread
    first, second = typical(sizes[:, ::2], BAD_DAY), typical(sizes[:, 1::2], BAD_DAY)
    agreed = _agree(first, second)
    if agreed.any():
        spread[agreed] = _relative(denoised(typical(sizes[agreed], BAD_DAY), (first - second)[agreed]), 0.5)
    spread[spread.max(axis=-1) < 2 * spread.min(axis=-1)] = 1
    if days < FEWEST_DAYS:
        return spread
    scattered, worst = _scattered(sizes)
    return np.where(scattered[:, None], _by_slot(_relative(worst, 0.1), each_day), spread)


def _scattered(sizes: Array) -> tuple[Mask, Array]:
    """The lines whose worst rows are many times worse at some hours, and those rows' size in each block.

    A share of few requests is 0 all night but for a few rows, which no quantile of one slot sees. Widening
    the peaks and narrowing them again (a morphological closing) fills the gaps between such rows.
    """
    peaks = _peaks(sizes)
    reach = _reach(peaks)
    nearby = _widened(peaks, reach)
    whole, first, second = (
        -_widened(-typical(days, BAD_DAY), reach) for days in (nearby, nearby[:, ::2], nearby[:, 1::2])
    )
    highest, lowest = np.minimum(first, second).max(axis=-1), np.maximum(first, second).min(axis=-1)
    return highest > CLEAR**2 * lowest, whole.clip(lowest[:, None], highest[:, None])


def _peaks(values: Array) -> Array:
    """The largest in each block of a day."""
    blocks = min(values.shape[-1], BLOCKS)
    starts = np.arange(blocks) * values.shape[-1] // blocks
    ends = np.append(starts[1:], values.shape[-1]) - 1
    peaks: Array = values.take(starts, axis=-1)
    for later in range(1, (ends - starts).max() + 1):  # several times quicker than `reduceat`
        peaks = np.fmax(peaks, values.take(np.minimum(starts + later, ends), axis=-1))
    return peaks


def _by_slot(blocks: Array, each_day: int) -> Array:
    starts = np.arange(blocks.shape[-1] + 1) * each_day // blocks.shape[-1]
    return blocks.repeat(np.diff(starts), axis=-1)


def _reach(peaks: Array) -> int:
    """The leeway, in blocks."""
    blocks: int = peaks.shape[-1]
    return round(LEEWAY / DAY * blocks)


def _widened(values: Array, reach: int) -> Array:
    """The largest value within `reach` slots, round the clock."""
    padded = np.concatenate([values[..., values.shape[-1] - reach :], values, values[..., :reach]], axis=-1)
    covered = 1
    while covered <= 2 * reach:
        more = min(covered, 2 * reach + 1 - covered)
        padded, covered = np.fmax(padded[..., more:], padded[..., :-more]), covered + more
    return padded


def weekday_spread(sizes: Array, weekdays: Ints) -> Array:
    """For each day of the week, how far off the pattern is on a bad one."""
    if len(weekdays) < 8 * 7:
        return np.ones((len(sizes), 7), np.float32)
    days = quantile(sizes, BAD_DAY)
    weeks = np.pad(days, ((0, 0), (weekdays[0], 6 - weekdays[-1])), constant_values=np.nan)
    weeks = weeks.reshape(len(days), -1, 7)
    lines = _agree(typical(weeks[:, ::2], BAD_DAY), typical(weeks[:, 1::2], BAD_DAY))
    return np.where(lines[:, None], _relative(typical(weeks, BAD_DAY), 0.5), 1)


def _agree(first: Array, second: Array) -> Mask:
    """Whether what two halves of the days say is clearly correlated, by Fisher's z."""
    first, second = (half - half.mean(axis=-1, keepdims=True) for half in (first, second))
    correlation = np.vecdot(first, second) / np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.asarray(
        np.arctanh(correlation.clip(-0.999, 0.999)) * np.sqrt(max(first.shape[-1] - 3, 0)) > CLEAR
    )


def _relative(spread: Array, narrowest: float) -> Array:
    """About a mean of 1, and drawn towards it, so that no row is judged by a spread of nothing."""
    spread = np.maximum(spread, 0)
    relative = np.nan_to_num(spread / spread.mean(axis=-1, keepdims=True), nan=1)
    return np.asarray(narrowest + (1 - narrowest) * relative)
