"""Which training rows the automatic SVDD learns from, and how much each of them counts."""

import numpy as np
from numpy.typing import NDArray

from anomaly_cli.core.arrays import TINY, Floats, Ints, Mask, positions_by_value, squared_distances
from anomaly_cli.core.tabular.detectors.clustering import CLUSTER_ROWS
from anomaly_cli.core.tabular.detectors.expectation import Clusters

# More rows than this together are part of normal: above 2% of anomalies, below a 3% nightly job.
CROWD = 0.025
CLUMP = 0.3  # rows within this squared distance for each column are alike
# An ordinary row's squared distances to its second neighbour, and to a crowd, are within these multiples
# of the median row's.
ORDINARY = 1.3, 5.0
APART = 6.0  # clusters that are so many deviations from each other are different modes


def worth_learning(rows: Floats, contamination: float) -> Mask:
    """All but the isolated rows. One row of a small outlying clump stays, to make it rare but not unknown.

    The rows of one host in a fleet have an ordinary density, and so are not isolated.
    """
    count, width = rows.shape
    distances = squared_distances(rows, rows).astype(np.float32)
    isolation = _isolation(distances)
    last_kept = int(np.ceil((1 - contamination) * (count - 1)))
    kept = isolation <= max(TINY, np.sort(isolation)[last_kept])

    isolated = np.flatnonzero(~kept)
    alike = distances[isolated] < CLUMP * width
    represented = kept.copy()
    for at in np.flatnonzero(alike.sum(axis=1) > 1):
        if not represented[isolated[at]]:
            kept[isolated[at]] = True
            represented |= alike[at]
    return np.asarray(kept)


def _isolation(distances: NDArray[np.float32]) -> NDArray[np.float32]:
    """How far each row lies outside the neighbourhood of its densest neighbour; 0 at an ordinary density."""
    count = len(distances)
    second, crowd = np.minimum([2, max(2, int(CROWD * count))], count - 1)
    nearest = np.sort(np.partition(distances, crowd, axis=1)[:, : crowd + 1], axis=1)[:, [second, crowd]]
    radius = nearest[:, 1]  # of each row's neighbourhood, which holds a crowd
    densest = np.where(distances <= radius[:, None], radius, np.inf).argmin(axis=1)
    isolation = distances[np.arange(count), densest] - radius[densest]
    ordinary = (nearest < ORDINARY * np.median(nearest, axis=0)).all(axis=1)
    return np.where(ordinary, 0, isolation)


def modes(rows: Floats, clusters: Clusters) -> Ints:
    """The mode of each row. Clusters that touch are one mode, and less than a crowd joins the largest."""
    means = clusters.means @ clusters.whitener
    touching = (squared_distances(means, means) < APART**2).astype(float)
    first = (np.linalg.matrix_power(touching, len(means)) > 0).argmax(axis=1)
    distances = squared_distances(rows @ clusters.whitener, means)
    mode, width = first[distances.argmin(axis=1)], rows.shape[1]
    # Only rows within three deviations of χ² count, so that strays do not make up a crowd.
    sizes = np.bincount(mode, distances.min(axis=1) < width + 3 * np.sqrt(2 * width))
    return np.where(sizes[mode] > max(CROWD * len(rows), CLUSTER_ROWS), mode, sizes.argmax())


def mode_weights(rows: Floats, mode: Ints, gamma: float) -> Floats:
    """Weights that lift a sparse mode's lower quartile of density to the largest mode's."""
    weights, sizes = np.ones(len(rows)), np.bincount(mode)
    if sizes.max() == len(rows):
        return weights
    densities = np.ones(len(sizes))
    for own, at in positions_by_value(mode):
        sums = np.exp(-gamma * squared_distances(rows[at], rows[at])).sum(axis=1)
        densities[own] = max(np.quantile(sums, 0.25) - 1, 1e-12)  # less each row's own term
    return np.asarray(np.clip(densities[sizes.argmax()] / densities[mode], 1, sizes.max() / sizes[mode]))
