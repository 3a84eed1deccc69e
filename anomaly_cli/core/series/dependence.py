"""Whether rows follow one another, so that a series model would predict them better than a table's."""

import numpy as np

from anomaly_cli.core.series.windows import Array, quantiles, zero_filled

PERSISTENT, LAGS = 0.15, 24  # a correlation that is worth following, and where it is sought


def any_depends(panels: list[Array]) -> bool:
    """Each panel is (groups, features, rows), with NaN for no value."""
    # Laurent and Massart's bound on the χ² that one in 1,000 files of independent rows would reach.
    rarity = np.log(1000 * sum(2 * panel[..., 0].size for panel in panels))
    chance = LAGS + 2 * np.sqrt(LAGS * rarity) + 2 * rarity
    for panel in panels:
        rows = np.count_nonzero(~np.isnan(panel), axis=-1)
        if (_ljung_box(panel, rows) > np.maximum(chance, LAGS + PERSISTENT**2 * rows)).any():
            return True
    return False


def _ljung_box(residuals: Array, rows: Array) -> Array:
    """The portmanteau statistic of the signs and of the winsorised values: no outlier can sway either."""
    low, middle, high = (each[..., None] for each in quantiles(residuals, 0.05, 0.5, 0.95))
    centred, length = zero_filled(residuals.clip(low, high) - middle), residuals.shape[-1]
    both = np.stack([np.sign(centred), centred], dtype=float)
    both -= both.sum(axis=-1, keepdims=True) / np.maximum(rows[..., None], 1)
    both[:, np.isnan(residuals)] = 0
    lags = np.arange(min(LAGS, length // 4) + 1)
    products = np.stack([np.vecdot(both[..., lag:], both[..., : length - lag]) for lag in lags], axis=-1)
    correlations = products[..., 1:] / (products[..., :1] + 1e-9)
    pairs = np.maximum(rows[..., None] - lags[1:], 1)
    terms = np.where(lags[1:] <= rows[..., None] // 4, correlations**2 / pairs, 0)
    return np.asarray(rows * (rows + 2) * terms.sum(axis=-1))
