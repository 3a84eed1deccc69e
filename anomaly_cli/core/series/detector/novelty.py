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
BLOCKS_AT_A_TIME = 64  # whose products fit the processor's cache


def shapes_of(series: Array) -> Array:
    return sliding_window_view(series, series.shape[-1] - SHAPE_ROWS + 1, axis=-1)


def among_recent(series: Array, remembered: Array, blocks: Ints) -> Array:
    """Each block leaves two shapes behind, its last and its largest. So a second burst is nothing new."""
    shapes = in_blocks(shapes_of(series), BLOCK)
    norms = np.square(shapes).sum(axis=2)
    largest = np.take_along_axis(shapes, norms.argmax(axis=-1)[:, :, None, :, None], -1)
    left = np.concatenate([shapes[..., -1:], largest], axis=-1).reshape(*shapes.shape[:3], -1)
    known = _as_factors(continued(remembered, left, blocks * SHAPES_IN_A_BLOCK))
    earlier = sliding_window_view(known, remembered.shape[-1], axis=-1)[..., :-1:SHAPES_IN_A_BLOCK, :]
    return _distances(shapes, norms, earlier)


def among_fixed(series: Array, known: Array) -> Array:
    shapes = in_blocks(shapes_of(series), BLOCK)
    factors = _as_factors(known)[..., None, :]
    for_each_block = np.broadcast_to(factors, (*factors.shape[:3], shapes.shape[3], known.shape[-1]))
    return _distances(shapes, np.square(shapes).sum(axis=2), for_each_block)


def _as_factors(known: Array) -> Array:
    """|a − b|² = |a|² + (−2b, |b|²)·(a, 1), which is one matrix product for each block."""
    return np.concatenate([-2 * known, np.square(known).sum(axis=2, keepdims=True)], axis=2)


def _distances(shapes: Array, norms: Array, factors: Array) -> Array:
    """From each shape to the nearest of the known ones, whose `factors` are given for each block."""
    padded = np.concatenate([shapes, np.ones_like(shapes[:, :, :1])], axis=2)
    left, right = np.moveaxis(factors, 2, -1), np.moveaxis(padded, 2, -2)
    left, right = (each.reshape(-1, *each.shape[2:]) for each in (left, right))  # lines, blocks, matrix
    least = np.empty((*right.shape[:2], BLOCK), np.float32)
    blocks = min(least.shape[1], BLOCKS_AT_A_TIME)
    lines = BLOCKS_AT_A_TIME // blocks
    for line, block in product(range(0, len(least), lines), range(0, least.shape[1], blocks)):
        part = np.s_[line : line + lines, block : block + blocks]
        products = np.empty((left.shape[2], *least[part].shape), np.float32)
        np.matmul(left[part], right[part], out=products.transpose(1, 2, 0, 3))
        products.min(axis=0, out=least[part])
    squares = np.maximum(norms + least.reshape(norms.shape), 0)
    return np.asarray(np.sqrt(squares / SHAPE_ROWS).reshape(*norms.shape[:2], -1))
