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
SHARES = np.array([0.5, 0.9, 0.993])  # the stretches that stay out make up the rest of the 1%
SUSTAINED = 0.9  # the flagged share of such a stretch
WINSOR = 1.25  # other rows count as at most this times the threshold, so that a burst cannot lift it far
ACCEPTED = 1.5  # times the rows that the levels take, which should have their turn first


def histogram(stretches: Array, weights: Array) -> Array:
    """For each group, from its stretches of rows and a weight for each of those."""
    bins = np.minimum(np.log1p(stretches / UNIT) * BINS_PER_UNIT, BINS - 1).astype(int)
    bins += BINS * np.arange(len(bins))[:, None, None]
    counts = np.bincount(bins.ravel(), weights.repeat(bins.shape[2]), BINS * len(bins))
    return (WEIGHT * counts).reshape(-1, BINS).astype(np.int32)


def knots_of(counts: Array) -> Array:
    """For each group, the statistic at `SHARES`."""
    totals = counts.cumsum(axis=1)[:, None]
    filled = (SHARES[:, None] * totals[..., -1:] - totals) / np.maximum(counts[:, None], 1e-9) + 1
    knots = UNIT * np.expm1(filled.clip(0, 1).sum(axis=2) / BINS_PER_UNIT)
    middle, upper, top = knots.T
    # With few rows the top is too low, so the tail is taken to be at least as long as a Gaussian's.
    top[:] = np.maximum(top, upper + np.maximum(0.8 * (upper - middle), UNIT / 4))
    return np.asarray(knots)


def tail_scores(statistic: Array, knots: Array) -> Array:
    """−log₁₀ of the share of rows above: exact at the three quantiles, and exponential between and beyond."""
    middle, upper, top = (knots[:, [at]] for at in range(3))
    low = np.log10(2) * np.minimum(statistic / middle, 1)
    between = (1 - np.log10(2)) * np.clip((statistic - middle) / (upper - middle), 0, 1)
    return np.asarray(low + between + np.maximum(statistic - upper, 0) / (top - upper))


def follow_reference(
    statistic: Array, seen: int, acceptance: int, counts: Array, knots: Array, tail: Array, flagged_for: Array
) -> Array:
    """Each row's score. The last four arguments are updated."""
    scores = np.empty(statistic.shape)
    joined, done = continued(tail, statistic), 0
    while done < statistic.shape[1]:
        # The quantiles are refreshed less often as rows accrue, and each row matters less.
        epoch = min(max(STRETCH, 1 << max(seen.bit_length() - 4, 0)), 1024)
        rows = min(epoch - seen % epoch, statistic.shape[1] - done)
        part = np.s_[:, done : done + rows]
        scores[part] = tail_scores(statistic[part], knots)
        start, whole = STRETCH + done - seen % STRETCH, (seen % STRETCH + rows) // STRETCH
        if whole:
            stretches = joined[:, start : start + whole * STRETCH].reshape(-1, whole, STRETCH)
            flagged = (stretches > knots[:, 2, None, None]).mean(axis=2) > SUSTAINED
            calm = last_places(np.column_stack([np.ones(len(flagged), bool), ~flagged]))[:, 1:]
            lengths = np.arange(1, whole + 1) - calm + flagged_for[:, None] * (calm == 0)
            flagged_for[:] = lengths[:, -1]
            accepted = lengths * STRETCH > acceptance * ACCEPTED
            most = np.where(accepted, np.inf, WINSOR * knots[:, 2:3])[..., None]
            counts += histogram(np.minimum(stretches, most), ~flagged | accepted)
        seen, done = seen + rows, done + rows
        if seen % epoch == 0:
            counts -= (counts * (epoch / MEMORY)).astype(np.int32)
            knots[:] = knots_of(counts)
    return scores
