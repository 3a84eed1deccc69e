"""Fitting that the two Gaussian detectors share."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.tabular.detectors import robust
from anomaly_cli.core.tabular.detectors.protocol import Detector, Fit
from anomaly_cli.core.tabular.features.moments import Scatter
from anomaly_cli.core.tabular.features.scaling import Scaling, resistant, spanning
from anomaly_cli.core.tabular.features.training_sample import TrainingSample

# A fold's spread takes this share from the full fit. Without it, a column that moves only
# in the held-out block would score 1e12 there, and push the threshold out of all reach.
FOLD_PRIOR = 0.1


class Density(Detector, Protocol):
    @property
    def log_determinant(self) -> float: ...


Family = Callable[[Floats, Floats], Density]  # from a mean and a covariance


def density_fit(scaling: Scaling, rows: Floats, detector: Density, refit: Callable[[Mask], Detector]) -> Fit:
    offset = np.log(scaling.scale * np.sqrt(2 * np.pi)).sum() + detector.log_determinant / 2
    return Fit(scaling, rows, detector, refit, float(offset))


def refitting(
    family: Family, filled: Floats, hidden: Floats, full: Floats, all_rows: float, kept: Mask | bool = True
) -> Callable[[Mask], Detector]:
    # With hundreds of columns, a fit on the sample is much noisier than one on all rows, and its
    # held-out scores too high. The fold then leans on the full fit until the two are alike.
    noise_allowed = 0.1 * len(filled) / max(len(full), 1) ** 1.5
    own = min(1 - FOLD_PRIOR, np.sqrt(max(len(filled) / all_rows, noise_allowed)))

    def refit(part: Mask) -> Detector:
        scatter = Scatter.of(filled[part & kept])
        return family(scatter.mean, own * (scatter.covariance + hidden) + (1 - own) * full)

    return refit


def robust_fit(family: Family, sample: TrainingSample) -> Fit:
    scaling = spanning(resistant(sample.rows), sample.moments)
    rows = scaling.apply(sample.rows)
    least = robust.least_variances(rows)
    filled, hidden = robust.filled_in(rows)
    kept = robust.bulk(filled, robust.RIDGE + least)
    scatter = Scatter.of(filled[kept])
    covariance = scatter.covariance + hidden
    if scatter.count <= 2 * len(covariance):  # too few rows are left to trust their correlations
        _, covariance = robust.central_moments(
            filled[kept], np.diag(hidden) + robust.RIDGE, 1 - robust.READMIT
        )
    np.fill_diagonal(covariance, np.maximum(np.diag(covariance), least))
    refit = refitting(family, filled, hidden, covariance, len(rows), kept)
    return density_fit(scaling, rows, family(scatter.mean, covariance), refit)
