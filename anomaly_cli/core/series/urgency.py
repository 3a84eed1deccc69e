"""What opens an incident: a peak over a threshold that the series' own earlier peaks set.

One flagged row in a hundred is no incident. There are two charts, for sudden change and for slow, and each
is compared with the highest points of earlier stretches of rows. So a bursty series takes a larger burst.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.series.chart import Statistic, combined, mean_size
from anomaly_cli.core.series.reference import MEMORY, STRETCH, SUSTAINED
from anomaly_cli.core.series.windows import Array, blocks, continued, quantile

SUDDEN = Statistic.ROW, Statistic.RECENT, Statistic.STEP, Statistic.JITTER
KEPT = MEMORY // STRETCH
USUAL_PEAK = 0.9  # the quantile of the stretches' peaks
MARGINS = np.array([1.75, 2.2], np.float32)  # times that, for the sudden chart and the slow one
# Some statistic must also be this many scales out. Gaussian noise reaches 1.8 once in 100,000 rows.
LEAST = np.array([1.8, 1.5], np.float32)
# A cell this many times farther out than any in training needs less of a margin: so many times less, and
# less again among many columns, whose noise it would drown in.
LONE, LONE_MARGIN = 1.3, 1.5


def offset(sizes: list[Array]) -> Array:
    """How far each feature has been off its long level for many rows, and still is."""
    return np.asarray(np.minimum(sizes[Statistic.LASTING.at], 1.5 * sizes[Statistic.OFFSET.at]))


def charts(sizes: list[Array], both: Array, scales: Array, extremes: Array) -> tuple[Array, Array]:
    """The two charts, and the largest statistic behind each: both of shape (groups, 2, rows).

    In the sudden one, a column that is given to `extremes` counts for less. The slow one is the distance
    between the two levels, as far as the latest rows bear it out.
    """
    apart = np.abs(both[:, 1] - both[:, 0]) / scales[:, :, Statistic.LASTING.at].mean(axis=1)[..., None]
    sudden = [sizes[kind.at] for kind in SUDDEN]
    slow = np.fmin(apart, offset(sizes))
    lines = combined(mean_size(sudden) / np.sqrt(extremes[..., None])), combined(slow)
    return np.stack(lines, axis=1), np.stack([np.max(sudden, axis=(0, 2)), slow.max(axis=1)], axis=1)


def start_peaks(lines: Array, faulty: Array, peaks: Array, unfinished: Array) -> None:
    """From the training rows."""
    peaks[:] = np.nan
    continued(peaks, _finished(lines, faulty, 0, unfinished)[0])


def follow_peaks(lines: Array, flagged: Array, seen: int, peaks: Array, unfinished: Array) -> Array:
    """The usual peak of each chart, as each row meets it. `peaks` has those of the latest stretches."""
    finished, spans = _finished(lines, flagged, seen, unfinished)
    usual = quantile(
        sliding_window_view(continued(peaks, finished), KEPT, -1)[..., : len(spans), :], USUAL_PEAK
    )
    return np.repeat(usual, spans, -1)


def _finished(lines: Array, flagged: Array, seen: int, unfinished: Array) -> tuple[Array, Array]:
    """The peaks of the stretches that end here, NaN in a long fault; and the rows here of every stretch.

    `unfinished` (groups, 3) has the two peaks of the current stretch, and its number of flagged rows.
    """
    starts, spans, whole = blocks(seen, flagged.shape[-1], STRETCH)
    highest, counts = np.maximum.reduceat(lines, starts, -1), np.add.reduceat(flagged, starts, -1, int)
    highest[..., 0] = np.maximum(highest[..., 0], unfinished[:, :2])
    counts[:, 0] += unfinished[:, 2].astype(int)
    unfinished[:] = np.column_stack([highest[..., -1], counts[:, -1]]) * (whole < len(starts))
    return np.where(counts[:, None] > SUSTAINED * STRETCH, np.nan, highest)[..., :whole], spans


def urgency(lines: Array, largest: Array, usual: Array, lone: Array, scores: Array) -> Array:
    """Each row's share of what opens an incident. `lone` is each cell's share of its extreme."""
    sudden, slow = np.fmin(lines / (usual * MARGINS[:, None]), largest / LEAST[:, None]).swapaxes(0, 1)
    sudden = np.maximum(
        sudden, np.minimum(lone.max(axis=1) / LONE, LONE_MARGIN * lone.shape[1] ** 0.125 * sudden)
    )
    return np.asarray(np.maximum(sudden * (scores > 2), slow))
