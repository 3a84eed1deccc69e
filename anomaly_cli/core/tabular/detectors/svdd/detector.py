"""Support vector data description: the smallest sphere round the rows in a kernel's feature space."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask, squared_norms
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.tabular.detectors.expectation import Clusters
from anomaly_cli.core.tabular.detectors.protocol import Description, Fit
from anomaly_cli.core.tabular.detectors.svdd import fitting
from anomaly_cli.core.tabular.detectors.svdd.kernels import (
    MAX_DEGREE,
    Kernel,
    Linear,
    Poly,
    Precision,
    Rbf,
    kernel_sums,
)
from anomaly_cli.core.tabular.features.scaling import Affine, Scaling
from anomaly_cli.core.tabular.features.training_sample import TrainingSample
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.words import count

MAX_EXPONENT = 1e10  # γ‖x‖² beyond this leaves the kernel's exponent fewer than six correct decimals
SINGLE_EXPONENT = 200  # in single precision this one leaves four
SINGLE_VECTORS = 512  # with fewer support vectors, single precision gains little
SCALARS = ("centre_norm", "radius_squared", "boundary", "nu")


@dataclass(frozen=True)
class Svdd:
    """The score is d²(x) = K(x,x) − 2 Σ αᵢ K(x,xᵢ) + αᵀKα or, for RBF, −ln Σ αᵢ K(x,xᵢ)."""

    name: ClassVar[str] = "svdd"
    is_density: ClassVar[bool] = False
    holds_matrix: ClassVar[bool] = True
    inverts_covariance: ClassVar[bool] = False

    kernel: Kernel
    whitening: Affine
    support_vectors: Floats  # (s, n), as the kernel sees them
    alpha: Floats  # (s,)
    centre_norm: float  # αᵀKα
    radius_squared: float
    boundary: float  # the score on the sphere, with the solver's tolerance on the normal side
    nu: float
    expectation: Clusters
    precision: Precision = "double"  # of its scores

    @classmethod
    def fit(cls, sample: TrainingSample, settings: Settings) -> Fit:
        return (fitting.classic if settings.classic else fitting.automatic)(sample, settings, fit_svdd)

    @classmethod
    def load(cls, stored: Stored, width: int) -> "Svdd":
        kernel = _stored_kernel(stored)
        shape = (width, width) if stored.parts["stretch"].ndim == 2 else (width,)
        whitening = Affine(stored.array("stretch", *shape), stored.array("shift", width))
        alpha = stored.shares("alpha")
        vectors = stored.array("support_vectors", len(alpha), width)
        norm, radius, boundary, nu = map(stored.number, SCALARS)
        shares = stored.shares("cluster_shares")
        clusters = Clusters(
            stored.array("cluster_means", len(shares), width),
            shares,
            stored.covariance("cluster_covariance", width),
            has_rivals=not stored.parts["fitted_by_format_1"],
        )
        precision = _stored_precision(stored)
        return cls(kernel, whitening, vectors, alpha, norm, radius, boundary, nu, clusters, precision)

    def parts(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("support_vectors", "alpha", *SCALARS)}
        own |= {"single": self.precision != "double", "interpolated": self.precision == "interpolated"}
        own |= {
            f"cluster_{name}": getattr(self.expectation, name) for name in ("means", "shares", "covariance")
        }
        own |= {"kernel": self.kernel.name, "stretch": self.whitening.matrix, "shift": self.whitening.shift}
        return own | asdict(self.kernel)

    def describe(self, scaling: Scaling, varying: Mask, constants: Floats) -> Description:
        chosen, vectors = asdict(self.kernel) | {"nu": self.nu}, len(self.alpha)
        words = "".join(f", {name} {value:.4g}" for name, value in chosen.items())
        dual = self.centre_norm - float(self.alpha @ self.kernel.diagonal(self.support_vectors))
        found = {"support_vectors": vectors, "radius_squared": self.radius_squared, "dual_objective": dual}
        words = f"{self.kernel.name} kernel{words}, {count(vectors, 'support vector')}"
        return Description({"kernel": self.kernel.name} | chosen | found, words)

    @cached_property
    def _right(self) -> Floats:
        return self.kernel.right(self.support_vectors)

    def score(self, rows: Floats) -> Floats:
        rows = self.whitening(rows)
        left = self.kernel.left(rows)
        if isinstance(self.kernel, Rbf):
            return -self.kernel.log_sums(left, self._right, self.alpha, self.precision)
        return (
            self.kernel.diagonal(rows)
            - 2 * kernel_sums(self.kernel, left, self._right, self.alpha)
            + self.centre_norm
        )


def _stored_kernel(stored: Stored) -> Kernel:
    name = stored.parts["kernel"]
    if name == Rbf.name:
        return Rbf(float(stored.positive("gamma")))
    if name == Poly.name:
        require(stored.number("degree") in range(1, MAX_DEGREE + 1), "degree")
        return Poly(int(stored.number("degree")))
    require(name == Linear.name, "kernel")
    return Linear()


def _stored_precision(stored: Stored) -> Precision:
    single = "single" in stored.parts and stored.number("single")
    interpolated = "interpolated" in stored.parts and stored.number("interpolated")
    if not single:
        return "double"
    return "interpolated" if interpolated else "single"


def fit_svdd(
    rows: Floats,
    kernel: Kernel,
    whitening: Affine,
    nu: float,
    expectation: Clusters,
    weights: Floats | None,
    exact: bool = True,
) -> Svdd:
    """The rows have had the `whitening`. ν below 1/m is a hard margin, the same problem as ν = 1/m.

    With `weights`, which multiply α, a rough solution is enough: the threshold is calibrated afterwards.
    Unless it must be `exact`, it scores by interpolation where that is both faster and safe.
    """
    from anomaly_cli.core.tabular.detectors.svdd.solver import solve  # `score` has no use for it

    rbf = isinstance(kernel, Rbf)
    exponent = kernel.gamma * squared_norms(rows).max() if isinstance(kernel, Rbf) else 0
    if exponent > MAX_EXPONENT:
        raise UserError(
            "the kernel is far too narrow for the spread of the columns. Widen it, or leave out --no-scale."
        )
    solution = solve(kernel, rows, max(nu * len(rows), 1), rough=weights is not None)
    used = solution.alpha > 0
    radius_squared = max(solution.centre_norm + (1 if rbf else 0) - solution.surface, 0)
    boundary = -np.log((solution.surface - solution.slack) / 2) if rbf else radius_squared + solution.slack
    vectors, alpha, norm = rows[used], solution.alpha[used], solution.centre_norm
    if weights is not None:
        alpha = alpha * weights[used] / (alpha @ weights[used])
    quick = not exact and len(alpha) >= SINGLE_VECTORS and exponent <= SINGLE_EXPONENT
    scalars = norm, radius_squared, float(boundary), nu
    precision: Precision = "interpolated" if quick else "double"
    return Svdd(kernel, whitening, vectors, alpha, *scalars, expectation, precision)
