"""Support vector data description: the smallest sphere round the rows in a kernel's feature space."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, squared_norms
from anomaly_cli.core.detectors.expectation import Clusters
from anomaly_cli.core.detectors.svdd.kernels import Kernel, Rbf, kernel_sums
from anomaly_cli.core.errors import UserError

MAX_EXPONENT = 1e10  # γ‖x‖² beyond this leaves the kernel's exponent fewer than six correct decimals


@dataclass(frozen=True)
class View:
    """What the kernel sees of a scaled row: z · stretch + shift. The stretch is a matrix, or a diagonal."""

    stretch: Floats
    shift: Floats

    def __call__(self, rows: Floats) -> Floats:
        return (rows @ self.stretch if self.stretch.ndim == 2 else rows * self.stretch) + self.shift


@dataclass(frozen=True)
class Svdd:
    """The score is d²(x) = K(x,x) − 2 Σ αᵢ K(x,xᵢ) + αᵀKα or, for RBF, −ln Σ αᵢ K(x,xᵢ)."""

    kernel: Kernel
    view: View
    support_vectors: Floats  # (s, n), as the kernel sees them
    alpha: Floats  # (s,)
    centre_norm: float  # αᵀKα
    radius_squared: float
    boundary: float  # the score on the sphere, with the solver's tolerance on the normal side
    nu: float
    expectation: Clusters

    @cached_property
    def _right(self) -> Floats:
        return np.ascontiguousarray(self.kernel.right(self.support_vectors))

    @property
    def dual_objective(self) -> float:
        return self.centre_norm - float(self.alpha @ self.kernel.diagonal(self.support_vectors))

    def score(self, rows: Floats) -> Floats:
        rows = self.view(rows)
        left = self.kernel.left(rows)
        if isinstance(self.kernel, Rbf):
            return -self.kernel.log_sums(left, self._right, self.alpha)
        return (
            self.kernel.diagonal(rows)
            - 2 * kernel_sums(self.kernel, left, self._right, self.alpha)
            + self.centre_norm
        )


def fit_svdd(
    rows: Floats, kernel: Kernel, view: View, nu: float, expectation: Clusters, *, rough: bool
) -> Svdd:
    """ν below 1/m is a hard margin, the same problem as ν = 1/m."""
    from anomaly_cli.core.detectors.svdd.solver import (
        solve,  # OSQP takes longer to import than a small file does to score
    )

    rows = view(rows)
    rbf = isinstance(kernel, Rbf)
    if isinstance(kernel, Rbf) and kernel.gamma * squared_norms(rows).max() > MAX_EXPONENT:
        raise UserError(
            "the kernel is far too narrow for the spread of the columns. Widen it, or leave out --no-scale."
        )
    solution = solve(kernel, rows, max(nu * len(rows), 1), rough=rough)
    used = solution.alpha > 0
    radius_squared = max(solution.centre_norm + rbf - solution.surface, 0)
    boundary = -np.log((solution.surface - solution.slack) / 2) if rbf else radius_squared + solution.slack
    return Svdd(
        kernel,
        view,
        rows[used],
        solution.alpha[used],
        solution.centre_norm,
        radius_squared,
        float(boundary),
        nu,
        expectation,
    )
