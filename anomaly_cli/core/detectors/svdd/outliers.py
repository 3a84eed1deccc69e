"""Anomalies among the training rows: keeping them out of the automatic SVDD, and out of a calibration."""

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, squared_distances, squared_norms
from anomaly_cli.core.features.moments import Moments
from anomaly_cli.core.features.scaling import clipped

# More rows than this together are part of normal: above 2% of anomalies, below a 3% nightly job.
CROWD = 0.025
CLUMP = 0.3  # rows within this squared distance for each column are alike
JUMP, APART = 3, 0.1  # a clump ends where twice the neighbours lie so many times as far, and at least so far
GROSS = 0.04  # gross anomalies are looked for in this top share
# At most this share is dropped, so a wrong call lifts 1% of false alarms to no more than 2.5%.
DISCOUNT = 0.015


def worth_learning(rows: Floats, contamination: float) -> Mask:
    """All but the isolated rows. One row of a small outlying clump stays, to make it rare but not unknown.

    A row's neighbourhood holds `CROWD` of the rows, or two rows where small clumps are common. The
    rows left out are those that lie farthest outside the neighbourhood of their densest neighbour.
    """
    count, width = rows.shape
    distances = squared_distances(rows, rows).astype(np.float32)
    neighbours = max(2, int(CROWD * count))
    last = min(2 * neighbours, count - 1)
    nearest = np.sort(np.partition(distances, last, axis=1)[:, : last + 1], axis=1)
    if _in_small_clumps(nearest.astype(float), width).mean() > 1 / 3:  # as in a fleet of distinct hosts
        neighbours, contamination = 2, min(contamination, CROWD)
    reach = nearest[:, min(neighbours, last)]
    anchor = np.where(distances <= reach[:, None], reach, np.inf).argmin(axis=1)
    outside = distances[np.arange(count), anchor] - reach[anchor]
    kept = outside <= max(1e-9, np.sort(outside)[int(np.ceil((1 - contamination) * (count - 1)))])
    covered, doubtful = kept.copy(), np.flatnonzero(~kept)
    near = distances[doubtful] < CLUMP * width
    for at in np.flatnonzero(near.sum(axis=1) > 1):
        if not covered[doubtful[at]]:
            kept[doubtful[at]] = True
            covered |= near[at]
    return np.asarray(kept)


def _in_small_clumps(nearest: Floats, width: int) -> Mask:
    """From each row's rising squared distances to its neighbours. Exact copies do not count as a clump."""
    outer = nearest[:, 4::2]
    inner = nearest[:, 2 : 2 + outer.shape[1]]
    return np.asarray(((outer > JUMP * inner) & (outer > APART * width) & (inner > 1e-9)).any(axis=1))


def gross(rows: Floats, scores: Floats) -> Ints:
    """The far, scattered rows, in any units. A tight clump or a whole crowd of far rows is part of normal."""
    scaling = clipped(rows, Moments.of(rows))
    rows = np.nan_to_num((rows - scaling.centre) / np.where(scaling.scale > 0, scaling.scale, 1)).clip(
        -1e100, 1e100
    )
    radii = squared_norms(rows)
    far = np.flatnonzero(_beyond_the_tail(radii, 2) | _beyond_the_tail(scores, 6))
    if not len(far) or np.quantile(radii, 0.85) == np.median(
        radii
    ):  # mostly ties: there is no tail to extend
        return far[:0]
    nearness = squared_distances(rows[far], rows[far]) / np.maximum(radii[far, None], 1e-300)
    clump = (nearness <= 0.05**2).sum(axis=1) > max(3, 0.005 * len(rows))
    crowd = (nearness <= 0.7**2).sum(axis=1) > CROWD * len(rows)
    far = far[~clump & ~crowd]
    worst_first: Ints = far[np.argsort(-scores[far])]
    return worst_first[: int(DISCOUNT * len(rows))]


def _beyond_the_tail(values: Floats, power: float) -> Mask:
    """The largest top group that lies wholly past a power-law tail through the values below it."""
    ordered = np.sort(values)
    first = np.arange(len(values) - int(GROSS * len(values)), len(values))
    middle, upper, top = (ordered[(share * first).astype(int)] for share in (0.5, 0.85, 0.96))
    with np.errstate(all="ignore"):
        past = (upper > middle) & (
            ordered[first] > middle + (top - middle) * ((top - middle) / (upper - middle)) ** power
        )
    return np.asarray(values >= ordered[first[past]].min(initial=np.inf))
