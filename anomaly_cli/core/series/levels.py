"""Where a series is now: running medians of the means of blocks of rows, carried along a steady drift.

A median passes over whatever lasts less than half its window, and takes up in full what lasts longer.
So an outage leaves the long level alone, and a deploy becomes the new normal.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.series.windows import Array, blocks, continued, forward_filled, median, steady_change
from anomaly_cli.core.times import HOUR

WINDOW = 17  # blocks
LONG = 4  # a block of the long level is this many of the short one
KEPT = 64  # the drift is judged on this many long blocks
NOISIER = 1.2  # times the usual noise: less is within its ordinary changes
SHORT_SPAN, FEWEST_ROWS = 6 * HOUR, 24  # a change enters the short level after this long, and so many rows


def block_rows(step: float, rows: int) -> int:
    """A level waits for no more than twice the `rows` of the history, which says nothing about longer."""
    return int(max(FEWEST_ROWS, min(SHORT_SPAN / step, 2 * rows))) // (WINDOW // 2)


def acceptance_rows(block: int) -> int:
    """How long a change must last to become normal."""
    return block * LONG * (WINDOW // 2)


def follow_levels(residuals: Array, seen: int, block: int, means: Array, sums: Array) -> tuple[Array, Array]:
    """The short and the long level that each row meets, after `seen` earlier rows.

    `means` (…, WINDOW + KEPT) holds the latest blocks, and `sums` (…, 2, 2) the unfinished ones.
    """
    rows = residuals.shape[-1]
    short, spans, ages = _means(residuals, seen, block, means[..., :WINDOW], sums[..., 0, :])
    long, long_spans, long_ages = _means(residuals, seen, block * LONG, means[..., WINDOW:], sums[..., 1, :])
    levels = [np.repeat(median(short), spans, -1), np.repeat(median(long[..., -WINDOW:]), long_spans, -1)]
    lag = WINDOW // 2  # a day, so that the change is free of any daily pattern
    if (drift := steady_change(long[..., lag:] - long[..., :-lag]) / (lag * block * LONG)).any():
        drift = np.repeat(drift, long_spans, -1)
        levels[0] += drift * ages[:rows]
        levels[1] += drift * long_ages[:rows]
    return levels[0], levels[1]


def follow_noise(sizes: Array, seen: int, block: int, means: Array, sums: Array) -> Array:
    """How many times its usual noise each row meets: 1, unless it has grown for as long as a level takes."""
    windows, spans, _ = _means(sizes, seen, block * LONG, means, sums)
    noise = median(windows)
    return (
        np.repeat(np.where(noise > NOISIER, noise, 1), spans, -1)
        if (noise > NOISIER).any()
        else np.ones(1, np.float32)
    )


def _means(values: Array, seen: int, length: int, means: Array, sums: Array) -> tuple[Array, Array, Array]:
    """The means before each block, its number of rows here, and each row's lead on a window's middle."""
    rows, begun = values.shape[-1], seen % length
    starts, spans, whole = blocks(seen, rows, length)
    if (missing := np.isnan(values)).any():
        values, counts = np.where(missing, 0, values), np.add.reduceat(~missing, starts, -1, float)
    else:
        counts = spans + np.zeros((*values.shape[:-1], 1))
    totals = np.stack([np.add.reduceat(values, starts, -1, float), counts], axis=-2)
    totals[..., 0] += sums
    sums[...] = totals[..., whole] if whole < len(starts) else 0
    joined = forward_filled(continued(means, totals[..., 0, :whole] / totals[..., 1, :whole]))
    means[...] = joined[..., whole:]
    ages = (np.arange(begun, begun + rows) % length + WINDOW * length / 2).astype(np.float32)
    return sliding_window_view(joined, means.shape[-1], axis=-1)[..., : len(starts), :], spans, ages
