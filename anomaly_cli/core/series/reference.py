"""From the chart's statistic to a tail probability, by a fading histogram of its recent values.

A fixed threshold cannot hold its rate as a system drifts, and one that always adapts swallows a long fault.
So a stretch that is mostly flagged stays out of the histogram, until it has lasted long enough to be normal.
"""

import numpy as np

from anomaly_cli.core.series.windows import Array, continued, last_places

MEMORY = 10_000  # rows
STRETCH = 32  # rows
BINS, BINS_PER_UNIT, UNIT = 320, 64, 0.2  # equally wide on the scale of ln(1 + statistic / UNIT)
WEIGHT = 1024  # of a fresh row. Whole numbers add up the same in any order
SHARES = np.array([0.5, 0.9, 0.99])
SUSTAINED = 0.5
# An incident takes this multiple of the 99th percentile, and more than this share of stretches peak at.
MARGIN, PEAK_SHARE = 1.25, 0.96


def histograms(stretches: Array, weights: Array) -> Array:
    """Of the rows and of their highest, for each group: shape (groups, 2, BINS)."""
    bins = np.minimum(np.log1p(stretches / UNIT) * BINS_PER_UNIT, BINS - 1).astype(int)
    bins += 2 * BINS * np.arange(len(bins))[:, None, None]
    counts = np.bincount(bins.ravel(), weights.repeat(bins.shape[2]), 2 * BINS * len(bins))
    counts += np.bincount(bins.max(axis=2).ravel() + BINS, weights.ravel(), len(counts))
    return (WEIGHT * counts).reshape(-1, 2, BINS).astype(np.int32)


def knots_of(counts: Array) -> Array:
    """For each group: the statistic at `SHARES`, and the one that opens an incident."""
    counts = counts[:, [0, 0, 0, 1]]
    totals = counts.cumsum(axis=2)
    wanted = np.append(SHARES, PEAK_SHARE)[:, None] * totals[..., -1:]
    knots = UNIT * np.expm1(
        np.clip((wanted - totals + counts) / np.maximum(counts, 1e-9), 0, 1).sum(axis=2) / BINS_PER_UNIT
    )
    middle, upper, top, peak = knots.T
    # With few rows the top is too low, so the tail is taken to be at least as long as a Gaussian's.
    top[:] = np.maximum(top, upper + np.maximum(0.8 * (upper - middle), UNIT / 4))
    peak[:] = np.maximum(peak, MARGIN * top)
    return np.asarray(knots)


def tail_scores(statistic: Array, knots: Array) -> Array:
    """−log₁₀ of the share of rows above: exact at the three quantiles, and exponential between and beyond."""
    middle, upper, top = (knots[:, [at]] for at in range(3))
    low = np.log10(2) * np.minimum(statistic / middle, 1)
    between = (1 - np.log10(2)) * np.clip((statistic - middle) / (upper - middle), 0, 1)
    return np.asarray(low + between + np.maximum(statistic - upper, 0) / (top - upper))


def follow_reference(
    statistic: Array, seen: int, acceptance: int, counts: Array, knots: Array, tail: Array, flagged_for: Array
) -> tuple[Array, Array]:
    """Each row's score, and its share of what opens an incident. The last four arguments are updated."""
    scores, strengths = np.empty((2, *statistic.shape))
    joined, done = continued(tail, statistic), 0
    while done < statistic.shape[1]:
        # The quantiles are refreshed less often as rows accrue, and each row matters less.
        epoch = min(max(STRETCH, 1 << max(seen.bit_length() - 4, 0)), 1024)
        rows = min(epoch - seen % epoch, statistic.shape[1] - done)
        part = np.s_[:, done : done + rows]
        scores[part], strengths[part] = tail_scores(statistic[part], knots), statistic[part] / knots[:, 3:]
        start, whole = STRETCH + done - seen % STRETCH, (seen % STRETCH + rows) // STRETCH
        if whole:
            stretches = joined[:, start : start + whole * STRETCH].reshape(-1, whole, STRETCH)
            flagged = (stretches > knots[:, 2, None, None]).mean(axis=2) > SUSTAINED
            calm = last_places(np.column_stack([np.ones(len(flagged), bool), ~flagged]))[:, 1:]
            lengths = np.arange(1, whole + 1) - calm + flagged_for[:, None] * (calm == 0)
            flagged_for[:] = lengths[:, -1]
            counts += histograms(stretches, ~flagged | (lengths * STRETCH > acceptance))
        seen, done = seen + rows, done + rows
        if seen % epoch == 0:
            counts -= (counts * (epoch / MEMORY)).astype(np.int32)
            knots[:] = knots_of(counts)
    return scores, strengths
