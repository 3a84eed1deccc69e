"""One step of the SVDD decomposition: OSQP proposes new weights for a block, and we check them.

OSQP's signal handling is global and its solvers are reused here, so only one thread may call this.
"""

from functools import cache
from typing import Any

import numpy as np
import osqp
from scipy.sparse import csc_matrix

from anomaly_cli.core.arrays import Floats, Ints

BLOCK = 128
PADDING = 32  # blocks are padded to a multiple of this, because setting a solver up costs more than solving
ACCURACY = (
    0.03  # relative to the gap: a rough answer soon beats an exact one, since other blocks will move it
)
RHO = 0.2
SETTINGS = {
    "rho": RHO,
    "adaptive_rho": False,  # each change would factor the matrix again
    "scaling": 0,
    "polishing": False,
    "warm_starting": False,
    "eps_rel": 0,
    "max_iter": 100,
    "check_termination": 5,
    "check_dualgap": False,
    "verbose": False,
}


def improve_block(matrix: Floats, weights: Floats, gradient: Floats) -> tuple[Floats, float]:
    """Weights with the same sum and a lower objective, and the gain. Some pair must violate optimality."""
    up = int(np.where(weights < 1, gradient, np.inf).argmin())
    down = int(np.where(weights > 0, gradient, -np.inf).argmax())
    gap = gradient[down] - gradient[up]
    # Steps sum to zero, so centring changes nothing but the conditioning.
    means = matrix.mean(axis=0)
    matrix = matrix - means - means[:, None] + means.mean()
    free = (weights > 0) & (weights < 1)
    gradient = gradient - (gradient[free].mean() if free.any() else gradient[up] + gap / 2)

    # Trading weight between the worst pair always gains, so the method converges whatever OSQP says.
    paired = weights.copy()
    trade = min(1 - weights[up], weights[down])
    paired[up] = 1 if trade == 1 - weights[up] else weights[up] + trade
    paired[down] -= trade
    proposals = (_propose(matrix, weights, gradient, gap), paired)
    return max(
        (_best_on_the_way(matrix, weights, gradient, end) for end in proposals), key=lambda found: found[1]
    )


def _best_on_the_way(matrix: Floats, weights: Floats, gradient: Floats, end: Floats) -> tuple[Floats, float]:
    """The line search. It goes all the way if that is nearly best, so that weights reach their bounds."""
    step = end - weights
    slope, bend = gradient @ step, step @ matrix @ step
    if not slope < 0:
        return weights, 0.0
    if slope + 0.6 * bend <= 0:
        return end, float(-slope - bend / 2)
    return np.clip(weights - slope / bend * step, 0, 1), float(slope**2 / bend / 2)


def _propose(matrix: Floats, weights: Floats, gradient: Floats, gap: float) -> Floats:
    # OSQP's rho acts as a brake on the step. It suits the mean of the step that the curvature
    # suggests and the box itself, which is what limits a step when the matrix is nearly singular.
    unit = np.sqrt(gap / max(np.trace(matrix) / len(matrix), gap))
    size = len(weights)
    padded = -(-size // PADDING) * PADDING
    solver, triangle = _solver(padded)
    # Padding is held at zero by a steep cost. Equal bounds would make OSQP factor the matrix twice.
    quadratic, linear, bounds = np.eye(padded) * 1e12, np.zeros(padded), np.zeros((2, padded + 1))
    bounds[:, size:-1] = [[-1], [1]]
    quadratic[:size, :size] = matrix * (unit / gap)
    linear[:size] = gradient / gap
    bounds[:, :size] = -weights / unit, (1 - weights) / unit
    solver.update(Px=quadratic.ravel()[triangle], q=linear, l=bounds[0], u=bounds[1])
    solver.update_settings(eps_abs=ACCURACY * np.sqrt(unit))
    result = solver.solve(raise_error=False)
    # Adding the multipliers pushes rows past the bounds that hold them, so that they land on them exactly.
    point = weights + unit * (result.x[:size] + result.y[:size] / RHO)
    return _project(point, weights.sum()) if np.isfinite(point).all() else weights


@cache
def _solver(size: int) -> tuple[Any, Ints]:
    """A solver for a dense block with a box and a sum, and where its upper triangle lies in a flat matrix."""
    quadratic = csc_matrix(np.triu(np.ones((size, size)) + np.eye(size)))
    constraints = csc_matrix(np.vstack([np.eye(size), np.full(size, size**-0.5)]))
    ones = np.append(np.ones(size), 0)
    solver = osqp.OSQP(algebra="builtin")
    solver.setup(quadratic, np.zeros(size), constraints, -ones, ones, **SETTINGS)
    return solver, np.flatnonzero(np.tri(size))


def _project(point: Floats, total: float) -> Floats:
    """The nearest point of the box with the sum `total`: clip(point − t), piecewise linear in t."""
    knots = np.concatenate([point - 1, point])
    order = np.argsort(knots)
    knots, slopes = knots[order], np.where(order < len(point), 1, -1).cumsum()
    removed = np.append(0, np.cumsum(slopes[:-1] * np.diff(knots)))
    moved = np.clip(point - np.interp(len(point) - total, removed, knots), 0, 1)
    moved[moved < 1e-12], moved[moved > 1 - 1e-12] = 0, 1
    free = (moved > 0) & (moved < 1)
    moved[free] += (total - moved.sum()) / max(free.sum(), 1)
    return np.asarray(moved.clip(0, 1))
