"""From the statistics to a score, by the peaks that each series has had in its earlier blocks.

Rows that score high come in runs, so one block in ten holds the highest 1% or so of the rows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK
from anomaly_cli.core.series.windows import Array, continued, in_blocks, quantiles

USUAL = 0.9  # the quantile that is a usual size, or a usual peak
# What Gaussian noise scores at its median peak and at its usual peak. Beyond, the tail is exponential.
AT_THE_MEDIAN, AT_THE_USUAL = 1.2, 1.9
LEAST_RATIO = 1.1  # of the usual peak to the median one, as in Gaussian noise
FLAGGED = 2.0  # the score of one normal row in a hundred
Y = 0.0


@dataclass(frozen=True)
class Reference:
    """(groups, rows): what each row's statistic is compared with."""

    median: Array
    usual: Array


def norm(cells: Array) -> Array:
    """One statistic for each row, which hears both one loud column and many quiet ones."""
    squares = np.square(cells[:, 0])
    for feature in range(1, cells.shape[1]):  # in a fixed order, so that no shape of array changes a sum
        squares += np.square(cells[:, feature])
    return np.asarray(np.sqrt(squares))


def references(statistic: Array, faulty: Array, memory: Memory, blocks: Ints) -> tuple[Reference, Reference]:
    """By all earlier blocks, and as that stood a day before. A block with a `faulty` row is left out.

    Scores go by the older one, so that a long fault does not raise its own threshold.
    """
    peaks = in_blocks(np.where(faulty, np.nan, statistic), BLOCK).max(axis=-1)
    earlier = sliding_window_view(continued(memory.peaks, peaks, blocks)[:, :-1], memory.peaks.shape[-1], -1)
    latest = usual_peaks(earlier, memory.value.shape[1])
    older = continued(memory.references, latest, blocks)[..., : latest.shape[-1]]
    older = np.where(np.isnan(older), latest, older)
    return Reference(*_by_row(latest)), Reference(*_by_row(older))


def usual_peaks(peaks: Array, width: int) -> Array:
    """(groups, 2, …): the median and the usual one. With no peaks, every feature may be at its usual size."""
    median, usual = quantiles(peaks, 0.5, USUAL)
    median = np.maximum(np.nan_to_num(median, nan=width**0.5), 1 / LEAST_RATIO)
    return np.stack(
        [median, np.fmax(usual, LEAST_RATIO * median) * (1 + Y / (1 + (~np.isnan(peaks)).sum(-1)))], axis=1
    ).astype(np.float32)


def _by_row(by_block: Array) -> Array:
    return np.repeat(by_block.swapaxes(0, 1), BLOCK, axis=-1)


def tail_scores(statistic: Array, reference: Reference) -> Array:
    """−log₁₀ of the share of normal rows whose statistic is as high."""
    below = AT_THE_MEDIAN * np.minimum(statistic / reference.median, 1) ** 3
    above = np.maximum(statistic - reference.median, 0) / (reference.usual - reference.median)
    return np.asarray(below + (AT_THE_USUAL - AT_THE_MEDIAN) * above)


def unflagged(scores: Array) -> Array:
    """In the same order, but all below `FLAGGED`."""
    return np.minimum(
        scores, FLAGGED - (FLAGGED - AT_THE_USUAL) * AT_THE_USUAL / np.maximum(scores, AT_THE_USUAL)
    )
