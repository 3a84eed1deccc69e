"""Moving windows and order statistics along the last axis."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]  # mostly single precision, which is twice as fast and ample for a residual
QUANTILE_ROWS = 8192  # a quantile is taken of about this many rows, evenly spread
SHORT = 10


def moving_means(values: Array, longest: int) -> dict[int, Array]:
    """The means of the last 1, 2, 4 … `longest` values, from each place that has so many.

    Each is the mean of two shorter ones, so a result does not depend on where the input was cut.
    """
    means, width = {1: values}, 1
    while width < longest:
        means[2 * width] = means[width][..., width:] + means[width][..., :-width]
        means[2 * width] *= 0.5
        width *= 2
    return means


def moving_max(values: Array, width: int) -> Array:
    """The highest of the last `width` values, from each place that has so many. It is a power of two."""
    reach = 1
    while reach < width:
        values = np.maximum(values[..., reach:], values[..., :-reach])
        reach *= 2
    return values


def moving_median_of_three(values: Array, gap: int) -> Array:
    """Of each value and of those `gap` and twice `gap` places before it."""
    first, second, third = values[..., : -2 * gap], values[..., gap:-gap], values[..., 2 * gap :]
    return np.asarray(np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third)))


def continued(tail: Array, values: Array, advance: Array) -> Array:
    """The values after the `tail` of earlier ones. Each group's tail then moves on by its `advance`."""
    joined = np.concatenate([tail, values], axis=-1, dtype=tail.dtype)
    tail[...] = windows_at(joined, advance, tail.shape[-1])
    return joined


def windows_at(values: Array, starts: Array, length: int) -> Array:
    """For each group, `length` values from its own start."""
    return np.asarray(sliding_window_view(values, length, axis=-1)[np.arange(len(values)), ..., starts, :])


def in_blocks(values: Array, length: int) -> Array:
    """(…, rows) as (…, blocks, length)."""
    return values.reshape(*values.shape[:-1], -1, length)


def last_places(marked: Array) -> Array:
    """For each place, the latest marked one up to it, or 0."""
    return np.maximum.accumulate(marked * np.arange(marked.shape[-1], dtype=np.int32), axis=-1)


def forward_filled(values: Array) -> Array:
    present = ~np.isnan(values)
    return values if present.all() else np.take_along_axis(values, last_places(present), axis=-1)


def zero_filled(values: Array) -> Array:
    missing = np.isnan(values)
    return np.where(missing, 0, values) if missing.any() else values


def count_true(marked: Array) -> Array:
    """Along the last axis. The narrower the counter, the faster."""
    return np.asarray(marked.view(np.uint8).sum(axis=-1, dtype=np.min_scalar_type(marked.shape[-1])))


def quantiles(values: Array, *shares: float) -> list[Array]:
    """Of the values that are not NaN, or NaN if there are none. Many times faster than `nanquantile`."""
    if not values.shape[-1]:
        return [np.full(values.shape[:-1], np.nan, values.dtype) for _ in shares]
    values = values[..., :: 2 * (values.shape[-1] // (2 * QUANTILE_ROWS)) + 1]
    ordered = _sorted_along_first_axis(values)
    last = np.array(len(ordered) - 1, np.float32)
    if np.isnan(ordered[-1]).any():
        last = np.maximum(last - count_true(np.isnan(values)), 0, dtype=np.float32)

    def at(place: Array) -> Array:
        places = place.astype(np.intp)
        if not place.ndim:
            return np.asarray(ordered[places])
        lines = ordered.reshape(len(ordered), -1)
        return np.asarray(lines[places.ravel(), np.arange(places.size)].reshape(places.shape))

    def quantile_at(place: Array) -> Array:
        below = np.floor(place)
        low, high = at(below), at(np.ceil(place))
        return np.asarray(low + (high - low) * (place - below))

    return [quantile_at(np.float32(share) * last) for share in shares]


def _sorted_along_first_axis(values: Array) -> Array:
    """The last axis is sorted, with NaN at its end, and moved to the front.

    numpy sorts one line at a time. Many short ones are quicker all at once, by odd-even transposition.
    """
    length = values.shape[-1]
    if length > SHORT or values.size < 4096:
        (ordered := np.array(values, order="C")).sort()
        return np.moveaxis(ordered, -1, 0)
    ordered = np.array(np.moveaxis(values, -1, 0), order="C")
    for turn in range(length):
        lower, upper = ordered[turn % 2 : -1 : 2], ordered[turn % 2 + 1 :: 2]
        least = np.fmin(lower, upper)
        np.maximum(lower, upper, out=upper)
        lower[...] = least
    return ordered


def quantile(values: Array, share: float) -> Array:
    return quantiles(values, share)[0]


def median(values: Array) -> Array:
    return quantile(values, 0.5)


def nearer_zero(first: Array, second: Array) -> Array:
    """The smaller of two that agree in sign, and otherwise 0: the minmod function."""
    return np.asarray(np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), 0)))
