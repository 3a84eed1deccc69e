"""Plain statistics of the deviations, which are averaged with equal weights.

No one of them suits every series, and a mean of many holds on series that it was not chosen for.
Deviations are in units, and begin with a tail of earlier rows. Each statistic is given for the last `rows`.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.series.detector import autoregression
from anomaly_cli.core.series.detector.memory import SHAPE_ROWS, Memory
from anomaly_cli.core.series.detector.profile import BLOCK, LONGEST_WINDOW, Profile
from anomaly_cli.core.series.windows import Array, continued, in_blocks, moving_means, moving_median_of_three

LOUD = 3.0  # units: five standard deviations of Gaussian noise. Beyond that, a size counts by its logarithm


SHAPES_IN_A_BLOCK = 2
BLOCKS_AT_A_TIME = 64


def softened(values: Array, unit: Array | float = 1.0) -> Array:
    """In units, and logarithmic beyond `LOUD` of them, so that one huge value cannot drown the rest."""
    return np.asarray(LOUD * np.arcsinh(values * (1 / (LOUD * unit))))


def sizes(deviations: Array, rows: int, profile: Profile, memory: Memory, blocks: Ints) -> Iterator[Array]:
    """Each of `STATISTICS` in turn, without its sign."""
    soft = softened(deviations[..., -rows - LONGEST_WINDOW :])
    means_of_deviations = moving_means(soft, LONGEST_WINDOW)
    for width in (1, 4, 16, LONGEST_WINDOW):
        yield np.abs(means_of_deviations[width][..., -rows:])

    local = softened(from_the_local_level(deviations, rows + 4), profile.inner[..., :1])
    yield np.abs(local[..., -rows:])
    yield np.abs(moving_means(local, 4)[4][..., -rows:])
    yield np.abs(np.diff(local)[..., -rows:])

    errors = autoregression.errors(deviations, rows + BLOCK, profile.slopes, profile.period)
    means = moving_means(np.abs(softened(errors, profile.inner[..., 1:])), BLOCK)
    for width in (1, 8, BLOCK):
        yield means[width][..., -rows:]

    yield _novelty(soft[..., -rows - SHAPE_ROWS + 1 :], memory.shapes, blocks)

    recent = means_of_deviations[4][..., -rows:]
    yield np.abs(profile.relations @ recent) if profile.relations.size else np.zeros_like(recent)


def from_the_local_level(deviations: Array, rows: int) -> Array:
    """That level is the remedian of the 27 rows before (Rousseeuw and Bassett, 1990): a quick median."""
    level = deviations[..., -rows - 27 : -1]
    for gap in (1, 3, 9):
        level = moving_median_of_three(level, gap)
    return np.asarray(deviations[..., -rows:] - level)


def _novelty(soft: Array, remembered: Array, blocks: Ints) -> Array:
    """The distance from the shape of the last few rows to the nearest of some earlier shapes.

    Each block leaves two behind: its last and its largest. So a burst that has been seen before is not new.
    """
    # (groups, features, rows of a shape, blocks, rows of a block)
    shapes = in_blocks(sliding_window_view(soft, soft.shape[-1] - SHAPE_ROWS + 1, axis=-1), BLOCK)
    norms = np.square(shapes).sum(axis=2)
    largest = np.take_along_axis(shapes, norms.argmax(axis=-1)[:, :, None, :, None], -1)
    left = np.concatenate([shapes[..., -1:], largest], axis=-1).reshape(*shapes.shape[:3], -1)
    known = continued(remembered, left, blocks * SHAPES_IN_A_BLOCK)

    # |a − b|² = |a|² + (−2b, |b|²)·(a, 1), which is one matrix product for each block.
    known = np.concatenate([-2 * known, np.square(known).sum(axis=2, keepdims=True)], axis=2)
    shapes = np.concatenate([shapes, np.ones_like(shapes[:, :, :1])], axis=2)
    earlier = sliding_window_view(known, remembered.shape[-1], axis=-1)[..., :-1:SHAPES_IN_A_BLOCK, :]
    norms += _least_products(np.moveaxis(earlier, 2, -1), np.moveaxis(shapes, 2, -2))
    return np.asarray(np.sqrt(np.maximum(norms, 0) / SHAPE_ROWS).reshape(*norms.shape[:2], -1))


def _least_products(left: Array, right: Array) -> Array:
    """Of `left @ right`, the least in each column. It goes by parts that fit the processor's cache."""
    shape = (*right.shape[:3], BLOCK)
    left, right = (each.reshape(-1, *each.shape[2:]) for each in (left, right))  # lines, blocks, matrix
    least = np.empty((len(right), *shape[2:]), np.float32)
    blocks = min(shape[2], BLOCKS_AT_A_TIME)
    lines = BLOCKS_AT_A_TIME // blocks
    for line, block in product(range(0, len(right), lines), range(0, shape[2], blocks)):
        part = np.s_[line : line + lines, block : block + blocks]
        products = np.empty((left.shape[2], *least[part].shape), np.float32)
        np.matmul(left[part], right[part], out=products.transpose(1, 2, 0, 3))
        products.min(axis=0, out=least[part])
    return least.reshape(shape)
