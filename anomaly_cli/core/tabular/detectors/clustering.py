"""Fitting `Clusters` to rows that may have missing values."""

import numpy as np

from anomaly_cli.core.arrays import Floats, positions_by_value, squared_distances, squared_norms, thinned
from anomaly_cli.core.tabular.detectors.expectation import Clusters, one_cluster
from anomaly_cli.core.tabular.features.moments import Moments, Scatter

EM_ROWS, EM_STEPS, EM_SETTLED = 4000, 15, 2e-3
FITTED_ROWS = 2000
CLUSTER_COUNTS = (1, 2, 3, 5, 8, 16, 32)
COUNTING_COLUMNS = 250  # the number of clusters is chosen on so many, since each try inverts a covariance
CLUSTER_ROWS = 20  # the fewest rows to a cluster, on average
RIDGE = 1e-3  # a column may be constant within every cluster


def completed(rows: Floats, trusted: Floats | None = None) -> tuple[Floats, Floats]:
    """The rows filled in by a Gaussian, and the covariance per row that the filling leaves out.

    The Gaussian is fitted by EM (Dempster, Laird and Rubin, 1977), to the `trusted` rows if given.
    A covariance taken pair by pair would be quicker, but is often not positive definite.
    """
    width = rows.shape[1]
    if not np.isnan(rows).any():
        return rows, np.zeros((width, width))
    some = thinned(rows if trusted is None else trusted, max(EM_ROWS, 4 * width))
    complete, moments = Scatter.of(rows if trusted is None else trusted), Moments.of(some)
    if complete.count > 2 * width:  # these show an exact relation, which EM keeps but would be slow to find
        gaussian = one_cluster(complete.mean, complete.covariance)
    else:
        gaussian = one_cluster(moments.mean, np.diag(moments.variance))
    for _ in range(EM_STEPS):
        filled, before = Scatter.of(gaussian.fill(some)), gaussian.covariance
        gaussian = one_cluster(filled.mean, filled.covariance + gaussian.uncertainty(some) / len(some))
        if np.abs(gaussian.covariance - before).max() < EM_SETTLED:
            break
    share = np.isnan(rows).mean() / max(np.isnan(some).mean(), 1e-300)
    return gaussian.fill(rows), gaussian.uncertainty(some) / len(some) * share


def fit_clusters(rows: Floats) -> Clusters:
    """As many clusters as the rows give evidence for."""
    complete = rows[~np.isnan(rows).any(axis=1)]
    if len(complete) >= min(len(rows) / 2, FITTED_ROWS / 2):
        return _best_clusters(thinned(complete, FITTED_ROWS))
    rows = thinned(rows, FITTED_ROWS)
    first = _best_clusters(np.where(np.isnan(rows), Moments.of(rows).mean, rows))
    return _best_clusters(_best_clusters(first.fill(rows)).fill(rows))


def _best_clusters(rows: Floats) -> Clusters:
    """k-means for each count, judged by the Bayesian information criterion."""
    if rows.shape[1] > COUNTING_COLUMNS:
        some = thinned(rows.T, COUNTING_COLUMNS).T
        nearest = _best_clusters(some).costs(some).argmin(axis=1)
        return _k_means(rows, np.array([rows[at].mean(axis=0) for _, at in positions_by_value(nearest)]))
    counts = [count for count in CLUSTER_COUNTS if count == 1 or count * CLUSTER_ROWS <= len(rows)]
    seeds = _spread_out(rows, counts[-1])

    def criterion(clusters: Clusters) -> float:
        costs = clusters.costs(rows)
        lowest = costs.min(axis=1)
        misfit = (
            lowest - 2 * np.log(np.exp((lowest[:, None] - costs) / 2).sum(axis=1)) + clusters.log_determinant
        )
        return float(misfit.sum() + (clusters.means.size + len(clusters.means)) * np.log(len(rows)))

    return min((_k_means(rows, seeds[:count]) for count in counts), key=criterion)


def _spread_out(rows: Floats, count: int) -> Floats:
    """k-means++ seeds (Arthur and Vassilvitskii, 2007)."""
    nearest, chosen = np.full(len(rows), 1e300), []
    for draw in np.random.default_rng(0).random(count):
        odds = nearest.cumsum()
        chosen.append(rows[np.searchsorted(odds, draw * odds[-1])])
        nearest = np.minimum(nearest, squared_norms(rows - chosen[-1]))
    return np.array(chosen)


def _k_means(rows: Floats, means: Floats) -> Clusters:
    for _ in range(4 if len(means) > 1 else 1):
        members = np.eye(len(means))[squared_distances(rows, means).argmin(axis=1)]
        sizes = members.sum(axis=0)
        members, sizes = members[:, sizes > 0], sizes[sizes > 0]
        means = members.T @ rows / sizes[:, None]
    within = rows - members @ means
    covariance = within.T @ within / len(rows)
    # With few rows to a column, correlations are mostly noise.
    ridge = np.diag(np.diag(covariance) * rows.shape[1] / len(rows) + RIDGE)
    return Clusters(means, sizes / len(rows), covariance + ridge)
