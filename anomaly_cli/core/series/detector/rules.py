"""The five rules that open an incident. Each gives every cell a severity, which opens one above 1."""

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.series.detector.memory import RECORD_WINDOWS, Memory
from anomaly_cli.core.series.detector.profile import BLOCK, LONGEST_WINDOW
from anomaly_cli.core.series.windows import Array, continued, in_blocks, moving_means, windows_at, zero_filled

RULES = ("peak", "outlier", "record", "drift", "stuck")
PEAK = 1.5  # times the usual peak
OUTLIER = 4.0  # units: six and a half standard deviations of Gaussian noise
UNMATCHED = 1.7  # times the second-worst deviation so far
RECORD = 8.0  # a record must widen the range by this, over the root of the rows behind it
DRIFT = 2.0  # times the usual size of the longest mean, in each of three half days running
STUCK = 10  # times the longest that a value stayed in training
RN = 0.5
CAPROWS = 9600
RG = 0.6


def peak(cells: Array, statistic: Array, usual: Array) -> Array:
    """The row stands out from the series' earlier peaks, so a bursty series takes a larger burst."""
    shares = cells / np.maximum(cells.max(axis=1, keepdims=True), 1e-9)
    return np.asarray(shares * (statistic / (PEAK * usual))[:, None])


def outlier(sizes: Array, least: Array, memory: Memory, blocks: Ints) -> Array:
    """One cell is far out, and at most one earlier block came near it. A mean would dilute it."""
    peaks = in_blocks(sizes, BLOCK).max(axis=-1)
    worst = _highest_so_far(memory.farthest[:, 0], peaks, blocks)
    second_worst = _highest_so_far(memory.farthest[:, 1], np.minimum(peaks, worst), blocks)
    return np.asarray(
        sizes / np.repeat(np.maximum(least[..., None], UNMATCHED * second_worst), BLOCK, axis=-1)
    )


def record(scaled: Array, slack: Array, sides: Floats, memory: Memory, blocks: Ints) -> Array:
    """The value, or its mean over some rows, is clearly beyond all earlier ones, whatever their hour.

    `slack` (groups, features, windows) is how far rounding and plain noise may take it past a record.
    """
    rows = scaled.shape[-1]
    means = moving_means(continued(memory.scaled, scaled, blocks * BLOCK), LONGEST_WINDOW)
    rows_behind = np.minimum(memory.rows[:, None] // BLOCK * BLOCK + np.arange(rows), CAPROWS)
    margin = (RECORD / np.sqrt(rows_behind[:, None] + 1)).astype(np.float32)
    severity = np.zeros_like(scaled)
    for at, width in enumerate(RECORD_WINDOWS):
        mean = in_blocks(means[width][..., -rows:], BLOCK)
        high = _highest_so_far(memory.records[:, 2 * at], np.fmax.reduce(mean, axis=-1), blocks)[..., None]
        low = -_highest_so_far(memory.records[:, 2 * at + 1], -np.fmin.reduce(mean, axis=-1), blocks)[
            ..., None
        ]
        above = np.where(sides[:, None, None] < 0, 0, mean - high)
        below = np.where(sides[:, None, None] > 0, 0, low - mean)
        needed = in_blocks(margin, BLOCK) * (high - low) + slack[..., at, None, None]
        np.fmax(severity, (np.maximum(above, below) / needed).reshape(scaled.shape), out=severity)
    # Of many features, some are always at a record.
    telling = np.sort(severity, axis=1)[:, -1 - severity.shape[1] // 8, None]
    return np.asarray(np.log2(1 + np.minimum(severity, telling)))


def drift(steady_change: Array, usual: Array) -> Array:
    """The series keeps moving one way, however slowly beside its noise from row to row."""
    return np.asarray(np.abs(steady_change) / (DRIFT * usual))


def stuck(repeats: Array, stuck_after: Array) -> Array:
    """A value that always moved has stood still."""
    return np.asarray(np.log2(1 + repeats / stuck_after[..., None], dtype=np.float32))


def worst(severities: list[Array], size: Array) -> tuple[Array, Array]:
    """Each cell's severity, and the place in `RULES` of the rule that gives it.

    Most rules count by logarithms, or against earlier faults. So that a taller spike always ranks higher,
    a cell that opens an incident is at least as severe as its `size`.
    """
    by_rule = zero_filled(np.stack(severities))
    severity = by_rule.max(axis=0)
    return np.where(severity > 1, np.maximum(severity, size), severity), by_rule.argmax(axis=0)


def _highest_so_far(remembered: Array, by_block: Array, blocks: Ints) -> Array:
    """Before each block. NaN until there is one."""
    highest = np.fmax.accumulate(np.concatenate([remembered, by_block], axis=-1), axis=-1)
    remembered[...] = windows_at(highest, blocks, 1)
    return highest[..., :-1]
