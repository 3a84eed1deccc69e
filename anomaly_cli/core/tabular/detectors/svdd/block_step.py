"""One step of the SVDD decomposition: OSQP proposes new weights for a block, and we check them."""

import threading
from functools import cache
from typing import Any

import numpy as np
import osqp
from scipy.sparse import csc_matrix

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.tabular.detectors.svdd.box import Box

PADDING = 32  # blocks are padded to a multiple of this, because setting a solver up costs more than solving
ACCURACY = 0.03  # of the KKT violation: rough and soon beats exact, since other blocks will move the answer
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
_lock = threading.Lock()  # OSQP's signal handling is global, and its solvers are reused here


def improve_block(matrix: Floats, weights: Floats, gradient: Floats, box: Box) -> Floats:
    """Weights with the same sum and a lower objective. Some pair must violate optimality."""
    up, down = (int(slopes.argmin()) for slopes in box.slopes(weights, gradient))
    violation, free = gradient[down] - gradient[up], box.free(weights)
    # Steps sum to zero, so centring changes nothing but the conditioning.
    means = matrix.mean(axis=0)
    matrix = matrix - means - means[:, None] + means.mean()
    gradient = gradient - (gradient[free].mean() if free.any() else gradient[up] + violation / 2)

    def line_search(end: Floats) -> tuple[Floats, float]:
        """A point and its gain. It goes all the way if nearly best, so that weights reach their bounds."""
        step = end - weights
        slope, bend = gradient @ step, step @ matrix @ step
        if not slope < 0:
            return weights, 0.0
        if slope + 0.6 * bend <= 0:
            return end, float(-slope - bend / 2)
        return np.clip(weights - slope / bend * step, box.low, box.high), float(slope**2 / bend / 2)

    # Trading weight between the worst pair always gains, so the method converges whatever OSQP says.
    paired, room, spare = weights.copy(), box.high[up] - weights[up], weights[down] - box.low[down]
    paired[up] = box.high[up] if room <= spare else weights[up] + spare
    paired[down] = box.low[down] if spare <= room else weights[down] - room
    proposals = _propose(matrix, weights, gradient, box, violation), paired
    return max(map(line_search, proposals), key=lambda found: found[1])[0]


def _propose(matrix: Floats, weights: Floats, gradient: Floats, box: Box, violation: float) -> Floats:
    # OSQP's rho acts as a brake on the step. It suits the mean of the step that the curvature
    # suggests and the box itself, which is what limits a step when the matrix is nearly singular.
    unit = np.sqrt(violation / max(np.trace(matrix) / len(matrix), violation))
    size = len(weights)
    padded = -(-size // PADDING) * PADDING
    # Padding is held at zero by a steep cost. Equal bounds would make OSQP factor the matrix twice.
    quadratic, linear, bounds = np.eye(padded) * 1e12, np.zeros(padded), np.zeros((2, padded + 1))
    bounds[:, size:-1] = [[-1], [1]]
    quadratic[:size, :size] = matrix * (unit / violation)
    linear[:size] = gradient / violation
    bounds[:, :size] = (box.low - weights) / unit, (box.high - weights) / unit
    with _lock:
        solver, triangle = _solver(padded)
        solver.update(Px=quadratic.ravel()[triangle], q=linear, l=bounds[0], u=bounds[1])
        solver.update_settings(eps_abs=ACCURACY * np.sqrt(unit))
        result = solver.solve(raise_error=False)
        # Adding the multipliers pushes rows past the bounds that hold them, to land on them exactly.
        point = weights + unit * (result.x[:size] + result.y[:size] / RHO)
    return box.project(point, weights.sum()) if np.isfinite(point).all() else weights


@cache
def _solver(size: int) -> tuple[Any, Ints]:
    """A solver for a dense block with a box and a sum, and where its upper triangle lies in a flat matrix."""
    quadratic = csc_matrix(np.triu(np.ones((size, size)) + np.eye(size)))
    constraints = csc_matrix(np.vstack([np.eye(size), np.full(size, size**-0.5)]))
    ones = np.append(np.ones(size), 0)
    solver = osqp.OSQP(algebra="builtin")
    solver.setup(quadratic, np.zeros(size), constraints, -ones, ones, **SETTINGS)
    return solver, np.flatnonzero(np.tri(size))
