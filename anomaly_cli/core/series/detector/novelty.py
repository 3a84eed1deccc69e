"""How far the shape of the last few rows lies from the nearest of some earlier shapes.

A series begins with the rows that its first shape needs. Shapes are (groups, features, rows of a shape, …).
"""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.series.detector.profile import BLOCK, SHAPE_ROWS
from anomaly_cli.core.series.windows import Array, continued, in_blocks

SHAPES_IN_A_BLOCK = 2
BLOCKS_AT_A_TIME = 256  # whose products fit the processor's cache
CACHE_LINE = 16  # numbers


def shapes_of(series: Array) -> Array:
    return sliding_window_view(series, series.shape[-1] - SHAPE_ROWS + 1, axis=-1)


def among_recent(series: Array, remembered: Array, blocks: Ints) -> Array:
    """Each block leaves two shapes behind, its last and its largest. So a second burst is nothing new."""
    norms = _squared_norms(series)
    places = np.empty((*in_blocks(norms, BLOCK).shape[:-1], SHAPES_IN_A_BLOCK), np.intp)
    places[..., 0], places[..., 1] = BLOCK - 1, in_blocks(norms, BLOCK).argmax(axis=-1)
    places += np.arange(0, norms.shape[-1], BLOCK)[:, None]
    left = np.take_along_axis(shapes_of(series), places.reshape(*series.shape[:2], 1, -1), axis=-1)
    known = _as_factors(continued(remembered, left, blocks * SHAPES_IN_A_BLOCK))
    earlier = sliding_window_view(known, remembered.shape[-1], axis=-1)[..., :-1:SHAPES_IN_A_BLOCK, :]
    return _distances(series, norms, earlier)


def among_fixed(series: Array, known: Array) -> Array:
    norms, factors = _squared_norms(series), _as_factors(known)[..., None, :]
    shape = (*factors.shape[:3], norms.shape[-1] // BLOCK, known.shape[-1])
    return _distances(series, norms, np.broadcast_to(factors, shape))


def _squared_norms(series: Array) -> Array:
    return np.asarray(shapes_of(np.square(series)).sum(axis=2))


def _as_factors(known: Array) -> Array:
    """|a − b|² = |a|² + (−2b, |b|²)·(a, 1), which is one matrix product for each block."""
    return np.concatenate([-2 * known, np.square(known).sum(axis=2, keepdims=True)], axis=2)


def _distances(series: Array, norms: Array, factors: Array) -> Array:
    """From each shape to the nearest of the known ones, whose `factors` are given for each block."""
    shapes = np.empty((*series.shape[:2], SHAPE_ROWS + 1, norms.shape[-1]), np.float32)
    shapes[:, :, :-1], shapes[:, :, -1] = shapes_of(series), 1
    left, right = np.moveaxis(factors, 2, -1), np.moveaxis(in_blocks(shapes, BLOCK), 2, -2)
    left, right = (each.reshape(-1, *each.shape[2:]) for each in (left, right))  # lines, blocks, matrix
    squares = _least_products(left, right).reshape(norms.shape)
    squares += norms
    squares *= 1 / SHAPE_ROWS
    return np.asarray(np.sqrt(squares.clip(0, np.inf, out=squares), out=squares))


def _least_products(left: Array, right: Array) -> Array:
    """`(left @ right).min(axis=-2)`, a few blocks at a time."""
    least = np.empty((*right.shape[:2], BLOCK), np.float32)
    blocks = min(least.shape[1], BLOCKS_AT_A_TIME)
    lines = BLOCKS_AT_A_TIME // blocks
    # Rows that lie a power of two apart would compete for the same lines of the cache.
    room = np.empty((left.shape[2], lines * blocks * BLOCK + CACHE_LINE), np.float32)
    for line, block in product(range(0, len(least), lines), range(0, least.shape[1], blocks)):
        part = np.s_[line : line + lines, block : block + blocks]
        products = room[:, : least[part].size].reshape(-1, *least[part].shape)
        np.matmul(left[part], right[part], out=products.transpose(1, 2, 0, 3))
        products.min(axis=0, out=least[part])
    return least
