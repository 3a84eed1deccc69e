"""Telling the bulk of the rows from those that would drag a Gaussian along.

Rows are scaled by `scaling.resistant`. The trimming is the concentration step of Rousseeuw and
Van Driessen (1999), with a ridge, shrunk correlations and fixed starts.
"""

import numpy as np

from anomaly_cli.core.arrays import FAR, TINY, Floats, Mask, mostly_zero, squared_norms
from anomaly_cli.core.tabular.detectors.clustering import completed
from anomaly_cli.core.tabular.detectors.expectation import one_cluster
from anomaly_cli.core.tabular.folds import FOLDS

RIDGE = 0.003  # on each variance, so that an exact relation among the kept rows does not decide alone
CORE = 0.6  # --robust starts from this share of the rows: a quarter may be anomalies, with a margin
READMIT = 0.002  # and takes back all but this tail of the Gaussian, which leaves clean data its textbook fit
WILD = 6  # a cell this many deviations out does not teach how to fill missing values
STEPS = 10
CENTRE = 0.75  # of a scanned table: more than 70%, so that a second cluster of 30% reaches into the fit
FENCE_ALARMS = 0.05  # false alarms expected in a whole clean Gaussian table
FENCE_QUANTILES = 0.5, 0.95  # which show how heavy the tail is
FENCE_FEW = 12  # extra caution about heavy tails in short tables


def least_variances(rows: Floats) -> Floats:
    """A column that is mostly one value has no spread in the central rows, so it keeps its scale."""
    return mostly_zero(rows).astype(float)


def filled_in(rows: Floats) -> tuple[Floats, Floats]:
    """As `completed`, without letting outliers steer it."""
    rows = rows.clip(-np.sqrt(FAR), np.sqrt(FAR))
    return completed(rows, np.where(np.abs(rows) > WILD, np.nan, rows))


def central_moments(rows: Floats, ridge: Floats, share: float) -> tuple[Floats, Floats]:
    """The moments of a Gaussian whose central `share` is `rows`. Correlations shrink by their own noise."""
    count, width = rows.shape
    mean = rows.mean(axis=0)
    rows = rows - mean
    consistency = share / _chi2_cdf(width + 2, chi2(width, 1 - share))  # makes up for the trimmed tail
    covariance = rows.T @ rows / count * consistency
    variance = np.diag(covariance) * (1 + TINY) + ridge
    squares = (covariance**2 / np.outer(variance, variance))[~np.eye(width, dtype=bool)]
    noise = ((1 - squares) ** 2).sum() / max(count - 1, 1)
    covariance *= 1 - noise / squares.sum() if noise < squares.sum() else 0
    np.fill_diagonal(covariance, variance)
    return mean, covariance


def _distances(rows: Floats, fitted: Floats, ridge: Floats, share: float) -> Floats:
    return one_cluster(*central_moments(fitted, ridge, share)).distances(rows)


def trim(rows: Floats, share: float, ridge: Floats) -> Mask:
    """Refit on the nearest `share` of the rows until they stay the same, from two starts.

    The start that leaves the other rows farthest away wins. The usual least determinant
    would favour a tight clump of anomalies.
    """
    last = int(np.ceil(share * len(rows))) - 1

    def concentrate(distances: Floats) -> tuple[float, Mask]:
        kept = np.zeros(len(rows), bool)
        for _ in range(STEPS):
            before, kept = kept, distances <= np.partition(distances, last)[last] * (1 + TINY)
            if (kept == before).all():
                break
            distances = _distances(rows, rows[kept], ridge, share)
        return round(np.log1p(distances[~kept]).sum(), 6), kept

    radii = squared_norms(rows)
    tamed = rows / np.sqrt(np.maximum(radii, rows.shape[1]))[:, None]
    turned = rows @ np.linalg.eigh(tamed.T @ tamed)[1]  # the second start follows the correlations
    turned = (turned - np.median(turned, axis=0)) ** 2
    starts = (radii, (turned / (np.median(turned, axis=0) + ridge)).sum(axis=1))
    return max(map(concentrate, starts), key=lambda found: found[0])[1]


def bulk(rows: Floats, ridge: Floats) -> Mask:
    """The rows that --robust learns from."""
    core = kept = trim(rows, CORE, ridge)
    share = CORE
    for _ in range(STEPS):
        distances = _distances(rows, rows[kept], ridge, share)
        # Rows outside a fit lie farther from it than those inside, by about this much.
        optimism = max(1, _held_out_total(rows[kept], ridge, share) / max(distances[kept].sum(), TINY))
        before = kept
        kept = core | (distances <= optimism * chi2(rows.shape[1], READMIT))
        share = 1 - READMIT
        if (kept == before).all():
            break
    return kept


def _held_out_total(rows: Floats, ridge: Floats, share: float) -> float:
    """The sum of the rows' squared distances, each from a fit without its fold."""
    total, folds = 0.0, np.arange(len(rows)) % FOLDS
    for fold in np.unique(folds):
        held = folds == fold
        if not held.all():
            total += _distances(rows[held], rows[~held], ridge, share).sum()
    return total


def fence(squared: Floats, width: int, table_rows: int) -> float:
    """The squared distance beyond which a row stands out of a table that `squared` is a sample of.

    The normal rows grow outwards until the next one lies beyond what their own tail predicts.
    For Gaussian rows that is a χ² cut; a heavier tail moves it out.
    """
    distances, count = np.sqrt(np.sort(squared)), len(squared)
    far = np.sqrt(chi2(width, FENCE_ALARMS / table_rows))
    normal = int(np.ceil(CENTRE * count))
    while True:
        middle, high = np.quantile(distances[:normal], FENCE_QUANTILES)
        chi_middle, chi_high = np.sqrt([chi2(width, 1 - q * normal / (count + 1)) for q in FENCE_QUANTILES])
        spread = (high - middle) / (chi_high - chi_middle)
        limit = max(far, middle + (far - chi_middle) * spread * max(1, spread) ** (FENCE_FEW / count))
        if (inside := int(np.searchsorted(distances, limit, side="right"))) <= normal:
            return float(limit**2)
        normal = inside


def chi2(width: int, tail: float) -> float:
    """The χ² value that is exceeded with probability `tail`."""
    from scipy.special import chdtri  # a tenth of a second, which a small `score` must not pay

    return float(chdtri(max(width, 1), tail))


def _chi2_cdf(width: int, value: float) -> float:
    from scipy.special import chdtr

    return float(chdtr(width, value))
