"""A baseline as named arrays, and back again with every array checked. docs/model-file.md describes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.baseline import Baseline
from anomaly_cli.core.decision.calibration import Calibration
from anomaly_cli.core.detectors import Detector
from anomaly_cli.core.detectors.expectation import Clusters
from anomaly_cli.core.detectors.gaussian import Gaussian
from anomaly_cli.core.detectors.multivariate import Multivariate
from anomaly_cli.core.detectors.svdd.detector import Svdd, View
from anomaly_cli.core.detectors.svdd.kernels import MAX_DEGREE, Kernel, Linear, Poly, Rbf
from anomaly_cli.core.features.columns import Columns
from anomaly_cli.core.features.scaling import Scaling


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"bad {what}")


def arrays_of(baseline: Baseline) -> dict[str, Floats]:
    detector = baseline.detector
    parts = {name: getattr(baseline, name) for name in ("low", "high", "varying", "offset", "penalty")}
    parts |= vars(baseline.scaling) | {
        "calibration": baseline.calibration.scores if baseline.calibration else []
    }
    if isinstance(detector, Svdd):
        own = ("support_vectors", "alpha", "centre_norm", "radius_squared", "boundary", "nu")
        parts |= vars(detector.kernel) | vars(detector.view) | {name: getattr(detector, name) for name in own}
        parts |= {
            f"cluster_{name}": getattr(detector.expectation, name)
            for name in ("means", "shares", "covariance")
        }
    else:
        parts |= {
            name: getattr(detector, name)
            for name in ("mean", "variance", "covariance")
            if hasattr(detector, name)
        }
    return {name: np.asarray(part, float) for name, part in parts.items()}


def baseline_from(arrays: Mapping[str, Floats], model: str, kernel: str | None, columns: Columns) -> Baseline:
    """Raises ValueError or KeyError for arrays that do not make one."""
    read = _Reader(arrays)
    features = len(columns.owners)
    varying = read.array("varying", features) > 0
    width = int(varying.sum())
    scaling = Scaling(read.array("centre", width), read.positive("scale", width), read.number("bend"))
    detector: Detector
    if model == "gaussian":
        detector = Gaussian(read.array("mean", width), read.positive("variance", width))
    elif model == "multivariate":
        detector = Multivariate(read.array("mean", width), read.covariance("covariance", width))
    else:
        require(model == "svdd", "model")
        detector = _svdd(read, kernel, width)
    scores = read.array("calibration", arrays["calibration"].size)
    require((scores[1:] >= scores[:-1]).all() and (len(scores) or columns.by is None), "calibration")
    low, high = arrays["low"], arrays["high"]  # infinite where a group had no value
    require(low.shape == high.shape == (features,) and not np.isnan([low, high]).any(), "low or high")
    calibration = Calibration(scores) if len(scores) else None
    penalty = float(read.positive("penalty"))
    return Baseline(
        low, high, varying, columns.sides, scaling, detector, read.number("offset"), penalty, calibration
    )


class _Reader:
    def __init__(self, arrays: Mapping[str, Floats]) -> None:
        self.arrays = arrays

    def array(self, name: str, *shape: int) -> Floats:
        array = self.arrays[name]
        require(array.dtype == float and array.shape == shape and np.isfinite(array).all(), name)
        return array

    def number(self, name: str) -> float:
        return float(self.array(name))

    def positive(self, name: str, *shape: int) -> Floats:
        require(((array := self.array(name, *shape)) > 0).all(), name)
        return array

    def shares(self, name: str) -> Floats:
        require(abs((array := self.positive(name, self.arrays[name].size)).sum() - 1) < 1e-6, name)
        return array

    def covariance(self, name: str, width: int) -> Floats:
        matrix = self.array(name, width, width)
        rounding = 1e-9 * np.abs(matrix).max(initial=0)
        symmetric = (np.abs(matrix - matrix.T) <= rounding).all()
        require(symmetric and (np.linalg.eigvalsh(matrix) >= -rounding * width).all(), name)
        return matrix


def _svdd(read: _Reader, kernel_name: str | None, width: int) -> Svdd:
    kernel: Kernel = Linear()
    if kernel_name == "rbf":
        kernel = Rbf(float(read.positive("gamma")))
    elif kernel_name == "poly":
        require(read.number("degree") in range(1, MAX_DEGREE + 1), "degree")
        kernel = Poly(int(read.number("degree")))
    require(kernel.name == kernel_name, "kernel")
    stretch = read.array("stretch", *[width] * (2 if read.arrays["stretch"].ndim == 2 else 1))
    alpha, shares = read.shares("alpha"), read.shares("cluster_shares")
    clusters = Clusters(
        read.array("cluster_means", len(shares), width), shares, read.covariance("cluster_covariance", width)
    )
    norm, radius, boundary, nu = map(read.number, ("centre_norm", "radius_squared", "boundary", "nu"))
    vectors = read.array("support_vectors", len(alpha), width)
    return Svdd(
        kernel,
        View(stretch, read.array("shift", width)),
        vectors,
        alpha,
        norm,
        radius,
        boundary,
        nu,
        clusters,
    )
