"""What a row says beside the one before it: a gap in time, a counter's rate, a value that stands still.

Each line of a panel begins with the rows of its unfinished block, so its new rows are from `starts` on.
"""

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.series.cadence import NEXT_STEP
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK
from anomaly_cli.core.series.detector.rules import STUCK
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, forward_filled, last_places, median, quantile

FEWEST_RISES = 10  # of a counter. Fewer happen in a row by chance
RISES_FOR_A_FALL = 20  # a total that starts afresh each day has 23, if it is read hourly
RESTING_SHARE = 0.1  # of the rows


def longest_step(instants: Floats, step: Floats) -> Floats:
    """For each group, the longest interval that is no gap."""
    return np.asarray(NEXT_STEP * np.fmax(step, quantile(np.diff(instants), 0.99)))


def gaps(panel: Panel, starts: Ints, longest: Floats, memory: Memory) -> Mask:
    """(groups, rows): the rows that do not follow the one before. A step that lengthens is one gap."""
    lines, instants = np.arange(len(starts)), panel.times.instants
    intervals = instants - _previous(instants, starts, memory.instant)
    earlier = _previous(intervals, starts, memory.interval)
    memory.instant[:] = instants[lines, panel.lengths - 1]
    memory.interval[:] = intervals[lines, panel.lengths - 1]
    return np.asarray(
        np.isnan(intervals) | (intervals < 0) | (intervals > 2 * np.fmax(longest[:, None], earlier))
    )


def repeats(panel: Panel, starts: Ints, memory: Memory) -> Array:
    """How many rows just before each cell had the same value."""
    lines, places = np.arange(len(starts)), np.arange(panel.values.shape[-1], dtype=np.int32)
    changed = panel.values != _previous(panel.values, starts, memory.last_value)
    changed &= places >= starts[:, None, None]
    first_change = (starts[:, None] - 1 - memory.repeats).astype(np.int32)
    counts = places - np.maximum.accumulate(np.where(changed, places, first_change[..., None]), axis=-1)
    memory.last_value[:] = panel.values[lines, :, panel.lengths - 1]
    memory.repeats[:] = counts[lines, :, panel.lengths - 1]
    return np.asarray(counts)


def _previous(cells: Floats, starts: Ints, remembered: Floats) -> Floats:
    previous = np.roll(cells, 1, axis=-1)
    previous[np.arange(len(starts)), ..., starts] = remembered
    return previous


def look_like_counters(values: Floats) -> Mask:
    """A total rises, but for a few resets. A heap that is collected again and again falls only to a floor."""
    values = forward_filled(values)
    changes = np.diff(values)
    rises, falls = np.count_nonzero(changes > 0, axis=-1), np.count_nonzero(changes < 0, axis=-1)
    found = np.asarray(rises >= np.maximum(FEWEST_RISES, RISES_FOR_A_FALL * falls))
    if (doubtful := found & (falls >= FEWEST_RISES)).any():
        floors = median(np.where(changes[doubtful] < 0, values[doubtful][:, 1:], np.nan))
        found[doubtful] = floors <= 2 * np.nanmax(changes[doubtful], axis=-1)
    return found


def with_rates(panel: Panel, counter: Mask, longest: Floats, reading: Floats) -> Floats:
    """The values, with each counter's increase in a second in place of its total. `reading` moves on.

    There is no rate across a fall to below half, which is a reset or a wrap. Nor is there one across a missed
    sample or a change of the clock: an interval longer than both the `longest` and the one before it.
    """
    if not counter.any():
        return panel.values
    groups = np.nonzero(counter)[0]
    last_total, last_time, last_interval = reading[counter].T
    totals = np.column_stack([last_total, panel.values[counter]])
    times = np.column_stack([last_time, panel.times.instants[groups]])
    latest = last_places(np.isfinite(totals))
    known_totals, known_times = (np.take_along_axis(each, latest, -1) for each in (totals, times))
    intervals = np.column_stack([last_interval, times[:, 1:] - known_times[:, :-1]])
    known_intervals = np.take_along_axis(intervals, latest, -1)
    reading[counter] = np.column_stack([known_totals[:, -1], known_times[:, -1], known_intervals[:, -1]])

    total, before, interval = totals[:, 1:], known_totals[:, :-1], intervals[:, 1:]
    reset = (total < before) & (total < before / 2)
    in_step = (interval > 0) & (
        interval <= np.fmax(longest[groups, None], NEXT_STEP * known_intervals[:, :-1])
    )
    values = panel.values.copy()
    values[counter] = np.where(in_step & ~reset, (total - before) / interval, np.nan)
    return values


def stays(values: Floats, repeats: Array) -> tuple[Floats, Array]:
    """The value that each feature rests at, if any, and the rows after which any other is stuck.

    A sun panel rests at 0 every night, and is stuck if it repeats any other reading.
    """
    resting = median(np.where(repeats > 0, values, np.nan))
    at_rest = values == resting[..., None]
    resting[
        np.count_nonzero(at_rest, axis=-1) < RESTING_SHARE * np.count_nonzero(values == values, axis=-1)
    ] = np.nan
    moving = (values == values) & (values != resting[..., None])
    longest = np.where(moving, repeats, 0).max(axis=-1)
    changes = np.count_nonzero(moving & (repeats == 0), axis=-1)
    return resting, np.where(changes >= BLOCK, STUCK * (longest + 1), np.inf)
