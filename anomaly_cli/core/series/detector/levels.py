"""Where a series is now, and how noisy: running medians of its earlier residuals.

A median passes over whatever lasts less than half its window, and takes up in full what lasts longer.
So an outage leaves the level alone, and a deploy becomes the new normal.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.series.detector.profile import BLOCK, Pace
from anomaly_cli.core.series.windows import (
    Array,
    continued,
    count_true,
    in_blocks,
    median,
    nearer_zero,
    zero_filled,
)

NOISIER = 2.0  # times the noise of training. Up to that, a change in it may be chance


def stretch_medians(residuals: Array, remembered: Array, blocks: Ints, pace: Pace) -> Array:
    """The remembered medians, followed by the new ones. Each group has finished so many `blocks`."""
    return continued(remembered, median(in_blocks(residuals, pace.stretch)), blocks * BLOCK // pace.stretch)


def level(medians: Array, pace: Pace) -> Array:
    """For each row, from the stretches before its own."""
    windows = sliding_window_view(medians[..., :-1], pace.level_stretches, axis=-1)
    return np.repeat(zero_filled(median(windows)), pace.stretch, axis=-1)


def steady_change(medians: Array, pace: Pace) -> Array:
    """For each row, how far the series moves in a quarter of the level's window, if it has kept one way.

    That is the least of the three changes from quarter to quarter. A step makes no more than two.
    """
    quarter = pace.level_stretches // 4
    quarters = median(sliding_window_view(medians[..., :-1], quarter, axis=-1))
    changes = quarters[..., quarter:] - quarters[..., :-quarter]
    steady = nearer_zero(changes[..., 2 * quarter :], changes[..., quarter:-quarter])
    steady = nearer_zero(steady, changes[..., : -2 * quarter])
    new = medians.shape[-1] - pace.level_stretches
    return np.repeat(zero_filled(steady[..., -new:]), pace.stretch, axis=-1)


def block_jitters(residuals: Array) -> Array:
    """The mean size of a change from one row to the next, in each block."""
    sizes = np.abs(np.diff(in_blocks(residuals, BLOCK)))
    missing = np.isnan(sizes)
    return np.asarray(zero_filled(sizes).sum(axis=-1) / (BLOCK - 1 - count_true(missing)))


def noise(jitters: Array, usual: Array, remembered: Array, blocks: Ints) -> Array:
    """For each row, how many times as noisy as in training the blocks before it were. It is at least 1."""
    windows = sliding_window_view(continued(remembered, jitters, blocks)[..., :-1], remembered.shape[-1], -1)
    every = windows.shape[-1] // 32 + 1  # a median of fewer is as good, and quicker
    ratios = median(windows[..., ::every]) / usual[..., None]
    return np.repeat(np.where(ratios > NOISIER, ratios, 1), BLOCK, axis=-1)
