"""Which training rows the automatic SVDD learns from, and how much each of them counts."""

import numpy as np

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

    Those left out lie farthest outside the neighbourhood of their densest neighbour. None has an ordinary
    density ratio, as the rows of one host in a fleet do.
    """
    count, width = rows.shape
    distances = squared_distances(rows, rows).astype(np.float32)
    ranks = np.minimum([2, max(2, int(CROWD * count))], count - 1)
    nearest = np.sort(np.partition(distances, ranks[1], axis=1)[:, : ranks[1] + 1], axis=1)[:, ranks]
    reach = nearest[:, 1]
    anchor = np.where(distances <= reach[:, None], reach, np.inf).argmin(axis=1)
    outside = distances[np.arange(count), anchor] - reach[anchor]
    outside[(nearest < ORDINARY * np.median(nearest, axis=0)).all(axis=1)] = 0
    kept = outside <= max(TINY, np.sort(outside)[int(np.ceil((1 - contamination) * (count - 1)))])
    covered, isolated = kept.copy(), np.flatnonzero(~kept)
    near = distances[isolated] < CLUMP * width
    for at in np.flatnonzero(near.sum(axis=1) > 1):
        if not covered[isolated[at]]:
            kept[isolated[at]] = True
            covered |= near[at]
    return np.asarray(kept)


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
