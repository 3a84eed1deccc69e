"""The SVDD dual (Tax and Duin, 2004), solved by decomposition.

With a = yα / C, where y is −1 for a negative example, and total = 1 / C = νm:

    minimise  ½ aᵀKa − ½ total Σ aᵢ Kᵢᵢ    subject to  lowᵢ ≤ aᵢ ≤ highᵢ,  Σ aᵢ = total.

A row's gradient falls as its distance from the centre grows. The KKT conditions hold when no row that
could lose weight has a higher gradient than a row that could gain some; the excess is their violation.
Each round works on the rows near the sphere, a block at a time, then measures the violation on all rows.
"""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.tabular.detectors.svdd.box import Box
from anomaly_cli.core.tabular.detectors.svdd.kernels import Kernel, Rbf
from anomaly_cli.core.tabular.detectors.svdd.matrix import Matrix, kernel_matrix

BLOCK = 96  # rows
# Tolerances for the KKT violation, as shares of the gradient's natural size (see `_size`).
ROUGH = 1e-2  # enough for a starting point, or for a model whose threshold is calibrated afterwards
RBF_RANGE = (1e-4, 1e-3)  # between these, 1e-3 in absolute terms: the objective is then good to about 1e-7
FINE = 1e-7  # required of the other kernels, whose few free rows make it cheap; RBF gets FINE_STEPS to try
FINE_STEPS = 30
ROUND_SHRINK = 0.25  # a round ends at this share of the violation, since other rows may now matter
MAX_ROUNDS = 200
NEIGHBOURLY = 0.02  # rows with a lower kernel value between them settle well enough apart
COARSE_FROM = 2000  # with more rows than this, start from the solution for a quarter of them
SPARE_ROWS = 300  # a round also watches this many rows on each side that look settled


@dataclass(frozen=True)
class Solution:
    alpha: Floats  # one signed weight a row, summing to 1
    centre_norm: float  # αᵀKα
    surface: float  # 2 Σ αᵢ K(z,xᵢ) − K(z,z) on the sphere; for RBF without the last term, which is 1
    slack: float  # how far below `surface` the remaining violation lets a row on the sphere lie


def solve(
    kernel: Kernel, rows: Floats, total: float, box: Box | None = None, *, rough: bool = False
) -> Solution:
    """The optimum for `total` = νm, which the box must allow. The default box is [0, 1]."""
    box = box or Box(np.zeros(len(rows)), np.ones(len(rows)))
    matrix, linear = kernel_matrix(kernel, rows), _linear_term(kernel, rows, total)
    weights = _start(kernel, rows, matrix, total, box) if total < box.high.sum() else box.high.copy()
    gradient = linear + matrix.sums(np.arange(len(rows)), weights)
    refined = rough
    for _ in range(MAX_ROUNDS):
        if not np.isfinite(gradient).all():
            raise UserError("the kernel's values overflow. Try a lower --degree, or leave out --no-scale.")
        centre_norm = float(weights @ (gradient - linear)) / total**2
        low, high = _interval(weights, gradient, box)
        size = _size(kernel, centre_norm, high, total)
        violation, fine = high - low, FINE * size
        required = np.clip(1e-3, *(size * np.array(RBF_RANGE))) if isinstance(kernel, Rbf) else fine
        required = ROUGH * size if rough else required
        if violation <= (required if refined else fine):
            free = box.free(weights)
            level = gradient[free].mean() if free.any() else (low + high) / 2 if low < np.inf else high
            slack = 2 * (max(violation, 0) + fine) / total
            return Solution(weights / total, centre_norm, float(2 * level / total), slack)
        active = _near_the_sphere(weights, gradient, box)
        if violation <= required:
            refined, target, steps = True, fine / 2, FINE_STEPS
        else:
            target, steps = max(0.8 * required, ROUND_SHRINK * violation), 100 + len(active) // 4
        moved = _descend(matrix[active], weights[active], gradient[active], box[active], target, steps)
        gradient += matrix.sums(active, moved - weights[active])
        weights[active] = moved
    raise UserError("the SVDD did not converge, so nothing was saved. Try another --nu or kernel width.")


def _linear_term(kernel: Kernel, rows: Floats, total: float) -> Floats:
    """A constant diagonal changes nothing, and would drown the small sums of a narrow RBF kernel."""
    return np.zeros(len(rows)) if isinstance(kernel, Rbf) else -total / 2 * kernel.diagonal(rows)


def _interval(weights: Floats, gradient: Floats, box: Box) -> tuple[float, float]:
    """The lowest gradient of a row that could gain weight, and the highest of one that could lose some."""
    rising, falling = box.slopes(weights, gradient)
    return rising.min(), -falling.min()


def _size(kernel: Kernel, centre_norm: float, level: float, total: float) -> float:
    """R² in the gradient's units or, if smaller, the RBF sum on the sphere; kept clear of rounding."""
    rbf = isinstance(kernel, Rbf)
    radius = total / 2 * (centre_norm + rbf) - level
    return max(min(radius, level) if rbf else radius, 1e-5 * abs(level))


def _lowest(values: Floats, number: int) -> Ints:
    return np.argpartition(values, number)[:number] if number < len(values) else np.arange(len(values))


def _start(kernel: Kernel, rows: Floats, matrix: Matrix, total: float, box: Box) -> Floats:
    """Full weight on the rows that lie farthest out."""
    if len(rows) > COARSE_FROM:
        guide = np.random.default_rng(0).permutation(len(rows))[: len(rows) // 4]
        alpha = solve(kernel, rows[guide], max(total / 4, 1), box[guide], rough=True).alpha
    else:
        guide = np.arange(0, len(rows), len(rows) // BLOCK + 1)
        alpha = np.full(len(guide), 1 / len(guide))
    order = np.argsort(_linear_term(kernel, rows, 1) + matrix.sums(guide, alpha))
    room, added = (box.high - box.low)[order], np.empty(len(rows))
    added[order] = total - box.low.sum() - (room.cumsum() - room)
    return np.clip(box.low + added, box.low, box.high)


def _near_the_sphere(weights: Floats, gradient: Floats, box: Box) -> Ints:
    """The free rows, and from each bound those most likely to leave it."""
    free, empty, full = map(np.flatnonzero, (box.free(weights), weights == box.low, weights == box.high))
    level = (
        np.median(gradient[free]) if len(free) > 10 else np.partition(gradient, len(full) - 1)[len(full) - 1]
    )
    misplaced = max(np.count_nonzero(gradient[empty] < level), np.count_nonzero(gradient[full] > level))
    number = SPARE_ROWS + 2 * min(int(misplaced), len(full) + len(free))
    return np.concatenate(
        [free, empty[_lowest(gradient[empty], number)], full[_lowest(-gradient[full], number)]]
    )


def _descend(
    matrix: Matrix, weights: Floats, gradient: Floats, box: Box, target: float, steps: int
) -> Floats:
    """Improve `weights` one block at a time, until the violation among these rows is within `target`."""
    from anomaly_cli.core.tabular.detectors.svdd.block_step import (
        improve_block,  # slow, and ν = 1 needs no OSQP
    )

    for _ in range(steps):
        low, high = _interval(weights, gradient, box)
        if high - low <= target:
            break
        block = _choose_block(matrix, weights, gradient, box)
        # A row far from violating only makes the block harder for OSQP.
        block = block[np.abs(gradient[block] - (low + high) / 2) <= high - low]
        moved = improve_block(matrix.cells(block, block), weights[block], gradient[block], box[block])
        gradient += matrix.sums(block, moved - weights[block])
        weights[block] = moved
    return weights


def _choose_block(matrix: Matrix, weights: Floats, gradient: Floats, box: Box) -> Ints:
    """The worst violators from each side, with all the free rows if they fit.

    If they do not, the worst row's neighbours come instead. They have nearly equal kernel
    rows, so their weights settle only when they are moved together.
    """
    gain, lose = box.slopes(weights, gradient)
    company = np.flatnonzero(box.free(weights))
    if len(company) > BLOCK * 3 // 4:
        level = np.median(gradient[company])
        violation = np.maximum(level - gain, -lose - level)
        company, worst = np.flatnonzero(violation >= 0), violation.argmax(0, keepdims=True)
        likeness = matrix.cells(company, worst)[:, 0]
        nearest = _lowest(-likeness, BLOCK * 3 // 4)
        company = company[nearest[likeness[nearest] > NEIGHBOURLY * matrix.cells(worst, worst).item()]]
    share = (BLOCK - len(company)) // 2
    return np.unique(np.concatenate([company, _lowest(gain, share), _lowest(lose, share)]))
