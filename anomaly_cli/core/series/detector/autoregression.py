"""A forecast that needs no clock: a robust regression on the last rows, and on those a cycle back."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.series.detector.profile import CYCLE_LAGS, LAGS, RECENT_LAGS
from anomaly_cli.core.series.windows import Array, quantile

ROWS_FOR_A_SLOPE = 12  # the usual rule for a regression. A short history gets fewer lags
FITTED_ROWS = 1024


def errors(values: Array, rows: int, slopes: Array, period: Ints) -> Array:
    """For the last `rows`."""
    left = values[..., -rows:].copy()
    term = np.empty_like(left)
    for at, earlier in enumerate(_lagged(values, rows, period)):
        left -= np.multiply(slopes[..., at, None], earlier, out=term)
    return left


def _lagged(values: Array, rows: int, period: Ints) -> list[Array]:
    lagged = [values[..., -rows - lag : -lag] for lag in range(1, RECENT_LAGS + 1)]
    if period.any():
        groups, features = np.indices(period.shape)
        starts = values.shape[-1] - rows - 1 - np.maximum(period, CYCLE_LAGS)
        back = sliding_window_view(values, rows + CYCLE_LAGS - 1, axis=-1)[groups, features, starts]
        lagged += [back[..., lag : lag + rows] for lag in range(CYCLE_LAGS)]
    return lagged


def fit(values: Array, present: Array, period: Ints) -> Array:
    """Least squares, and then again with Cauchy's weights. `present` marks the last rows that may be used."""
    rows = present.shape[-1]
    every = -(-rows // FITTED_ROWS)
    past = np.stack([each[..., ::every] for each in _lagged(values, rows, period)], axis=-2)
    now, present = values[..., -rows::every], present[..., ::every]
    lags = np.arange(past.shape[-2])
    affordable = np.maximum(present.sum(axis=-1, keepdims=True) // ROWS_FOR_A_SLOPE, 2)
    past[(lags >= affordable) | ((lags >= RECENT_LAGS) & (period[..., None] == 0))] = 0
    weights = present.astype(np.float32)
    for _ in range(2):
        weighted = past * weights[..., None, :]
        gram = (weighted @ past.swapaxes(-1, -2)).astype(float)
        ridge = 1e-4 * np.trace(gram, axis1=-2, axis2=-1) / LAGS + 1e-9  # only so that there is an answer
        slopes = np.linalg.solve(gram + ridge[..., None, None] * np.eye(len(lags)), weighted @ now[..., None])
        left = np.where(
            present, np.abs(now - (slopes.swapaxes(-1, -2).astype(np.float32) @ past)[..., 0, :]), np.nan
        )
        weights = np.nan_to_num(1 / (1 + (left / (3 * quantile(left, 0.9)[..., None] + 1e-9)) ** 2))
    return np.pad(slopes[..., 0], [(0, 0), (0, 0), (0, LAGS - len(lags))]).astype(np.float32)
