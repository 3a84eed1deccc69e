"""Kernels, and weighted sums of them that never hold more than one tile of the kernel matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from anomaly_cli.core.arrays import Floats, squared_norms
from anomaly_cli.core.parallel import CPUS, tile_pool

TILE_CELLS = 1 << 16  # 512 KB: a tile stays in the L2 cache between its product and its `exp`
TILE_WIDTH = 512
CELLS_FOR_THREADS = 1 << 18  # below this, handing work to threads costs more than it saves
LN2 = float(np.log(2))
MAX_DEGREE = 10
# Exponents are raised to a floor, since denormal results are up to 50 times slower. Sums near it are redone.
FLOOR, UNDERFLOW = -1000, 1e-280  # to base 2
SINGLE_FLOOR, SINGLE_UNDERFLOW = -70, 1e-24  # to base e
SINGLE_HEIGHT, MARGIN = 272, 8  # rows to a tile, and blank ones at each end
# In the bits of a single-precision number: those of 1, and what doubling it adds to them.
BITS_OF_ONE, BITS_OF_DOUBLING = 127 << 23, 1 << 23
OVERSHOOT = 1 / (2 * LN2**2)  # straight lines between the powers of two are 4% too high on average

Precision = Literal["double", "single", "interpolated"]


@dataclass(frozen=True)
class Rbf:
    """K(x,y) = exp(−γ‖x−y‖²). Rows must be centred, or the expanded square loses precision."""

    name: ClassVar[str] = "rbf"
    gamma: float

    def left(self, rows: Floats) -> Floats:
        """`left(x) @ right(y)` is the exponent, to base 2 for speed. The norms are two extra columns."""
        return np.column_stack([rows, squared_norms(rows), np.ones(len(rows))])

    def right(self, rows: Floats) -> Floats:
        right = np.column_stack([rows, np.full(len(rows), -0.5), -squared_norms(rows) / 2])
        right *= 2 * self.gamma / LN2
        return right.T

    def finish(self, products: Floats) -> Floats:
        return np.exp2(products, out=products)

    def diagonal(self, rows: Floats) -> Floats:
        return np.ones(len(rows))

    def may_underflow(self, left: Floats, right: Floats) -> bool:
        """By the triangle inequality."""
        norms = self.gamma / LN2 * left[:, -2].max(initial=0), -right[-1].min(initial=0)
        return bool(np.sqrt(norms).sum() ** 2 > -FLOOR)

    def log_sums(self, left: Floats, right: Floats, weights: Floats, precision: Precision) -> Floats:
        """ln Σᵢ wᵢ K(x, yᵢ), also for rows so far away that the sum underflows."""

        def shifted(products: Floats) -> Floats:
            peak = products.max(axis=1)
            products -= peak[:, None]
            return np.asarray(peak * LN2 + np.log(self.finish(_floored(products, FLOOR)) @ weights))

        if precision == "double":
            sums, least = kernel_sums(self, left, right, weights), UNDERFLOW
        else:
            sums = _single_sums(self, left, right, weights, interpolated=precision == "interpolated")
            least = SINGLE_UNDERFLOW
        logs = np.log(np.maximum(sums, UNDERFLOW))
        if (far := ~(sums > least)).any():
            logs[far] = _by_tiles(shifted, left[far], right)
        return logs


@dataclass(frozen=True)
class Poly:
    """K(x,y) = (x·y + 1)^degree."""

    name: ClassVar[str] = "poly"
    degree: int

    def left(self, rows: Floats) -> Floats:
        return np.column_stack([rows, np.ones(len(rows))])

    def right(self, rows: Floats) -> Floats:
        return self.left(rows).T

    def finish(self, products: Floats) -> Floats:
        powers = products
        for _ in range(self.degree - 1):  # many times faster than `pow`
            powers = powers * products
        return powers

    def diagonal(self, rows: Floats) -> Floats:
        return self.finish(squared_norms(rows) + 1)


@dataclass(frozen=True)
class Linear:
    """K(x,y) = x·y."""

    name: ClassVar[str] = "linear"

    def left(self, rows: Floats) -> Floats:
        return rows

    def right(self, rows: Floats) -> Floats:
        return rows.T

    def finish(self, products: Floats) -> Floats:
        return products

    def diagonal(self, rows: Floats) -> Floats:
        return squared_norms(rows)


Kernel = Rbf | Poly | Linear


def kernel_sums(kernel: Kernel, left: Floats, right: Floats, weights: Floats) -> Floats:
    """Σᵢ wᵢ K(x, yᵢ) for each row x, from `kernel.left(x)` and `kernel.right(y)`."""
    if isinstance(kernel, Linear):
        return left @ (right @ weights)
    if kernel == Poly(2) and len(weights) > len(right):  # a quadratic form, of a size that the columns set
        return np.asarray(np.einsum("ij,ij->i", left @ ((right * weights) @ right.T), left))

    narrow = isinstance(kernel, Rbf) and kernel.may_underflow(left, right)

    def weighted(part: Floats, products: Floats) -> Floats:
        return kernel.finish(_floored(products, FLOOR) if narrow else products) @ part

    sums, strips = np.zeros(len(left)), -(-len(weights) // TILE_WIDTH)
    for strip in range(strips):
        part = slice(strip * len(weights) // strips, (strip + 1) * len(weights) // strips)
        sums += _by_tiles(partial(weighted, weights[part]), left, right[:, part])
    return sums


def _single_sums(kernel: Rbf, left: Floats, right: Floats, weights: Floats, *, interpolated: bool) -> Floats:
    """An RBF's `kernel_sums` in single precision, where the order of a sum shows in the result.

    So that a row's place makes no difference, all tiles have one shape, the rows lie along the processor's
    vectors, and they keep off the ends, which OpenBLAS adds up in another order.

    `interpolated` takes exp as a straight line from each power of two to the next, which is within 4% and
    needs no more than a cast: the exponents are scaled to be the bits of their results (Schraudolph, 1999).
    """
    unit, origin = (BITS_OF_DOUBLING / LN2, BITS_OF_ONE) if interpolated else (1, 0)
    vectors = right.T * LN2 * unit
    vectors[:, -1] += origin  # it meets the column of ones
    vectors = vectors.astype(np.float32)
    short = (weights / OVERSHOOT if interpolated else weights).astype(np.float32)
    # Support vectors come from the centre outwards, so only the last few can be far enough for the floor.
    radii = np.maximum.accumulate(np.sqrt(-right[-1] * LN2))  # √γ ‖y‖ at most, up to each

    def sums(rows: Floats) -> Floats:
        tile, used = np.zeros((SINGLE_HEIGHT + 2 * MARGIN, len(right)), np.float32), MARGIN + len(rows)
        tile[MARGIN:used] = rows
        exponents = vectors @ tile.T
        reach = np.sqrt(-SINGLE_FLOOR - 1) - np.sqrt(kernel.gamma * rows[:, -2].max())
        near = np.count_nonzero(radii < reach)  # by the triangle inequality
        _floored(exponents[near:], origin + SINGLE_FLOOR * unit)
        if interpolated:
            terms = exponents.astype(np.int32).view(np.float32)
        else:
            terms = np.exp(exponents, out=exponents)
        return np.asarray(short @ terms)[MARGIN:used]

    return _in_threads(sums, left, SINGLE_HEIGHT, len(weights))


def _floored(exponents: NDArray[Any], floor: float) -> NDArray[Any]:
    return exponents.clip(floor, np.inf, out=exponents)  # four times as fast as `maximum`


def _by_tiles(reduce: Callable[[Floats], Floats], left: Floats, right: Floats) -> Floats:
    """`reduce(left @ right)`, a few rows at a time."""
    if len(right) < TILE_WIDTH:  # a thin product is faster so; a thick one would not repay the copy
        right = np.ascontiguousarray(right)
    width = right.shape[1]
    return _in_threads(lambda rows: reduce(rows @ right), left, max(TILE_CELLS // width, 1), width)


def _in_threads(function: Callable[[Floats], Floats], rows: Floats, height: int, width: int) -> Floats:
    """A value for each row, from tiles of `height` rows and `width` cells to a row."""
    result = np.empty(len(rows))

    def work(starts: range) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # the caller caps what overflows
            for start in starts:
                result[start : start + height] = function(rows[start : start + height])

    starts = range(0, len(rows), height)
    if len(rows) * width < CELLS_FOR_THREADS:
        work(starts)
    else:
        list(tile_pool.map(work, (starts[thread::CPUS] for thread in range(CPUS))))
    return result
