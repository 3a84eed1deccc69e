"""Independent Gaussian columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.tabular.detectors.density import FOLD_PRIOR, density_fit, robust_fit
from anomaly_cli.core.tabular.detectors.expectation import EXACT
from anomaly_cli.core.tabular.detectors.protocol import Description, Fit
from anomaly_cli.core.tabular.features.moments import Moments
from anomaly_cli.core.tabular.features.scaling import Scaling, standard
from anomaly_cli.core.tabular.features.training_sample import TrainingSample
from anomaly_cli.core.tabular.settings import Settings


@dataclass(frozen=True)
class Gaussian:
    """−ln p(z) = ½ Σ (z − mean)² / variance + ½ ln det 2πΣ. The score is the first term."""

    name: ClassVar[str] = "gaussian"
    is_density: ClassVar[bool] = True
    holds_matrix: ClassVar[bool] = False
    inverts_covariance: ClassVar[bool] = False
    boundary = np.inf

    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, mean: Floats, covariance: Floats) -> "Gaussian":
        return cls(mean, np.maximum(np.diag(covariance), EXACT))

    @classmethod
    def fit(cls, sample: TrainingSample, settings: Settings) -> Fit:
        if settings.robust:
            return robust_fit(cls.of, sample)
        scaling = standard(sample.moments)
        rows = scaling.apply(sample.rows)

        def refit(part: Mask) -> Gaussian:
            moments = Moments.of(rows[part])
            return cls(moments.mean, (1 - FOLD_PRIOR) * moments.variance + FOLD_PRIOR)

        return density_fit(scaling, rows, cls(np.zeros(rows.shape[1]), np.ones(rows.shape[1])), refit)

    @classmethod
    def load(cls, stored: Stored, width: int) -> "Gaussian":
        return cls(stored.array("mean", width), stored.positive("variance", width))

    def parts(self) -> dict[str, Any]:
        return {"mean": self.mean, "variance": self.variance}

    def describe(self, scaling: Scaling, varying: Mask, constants: Floats) -> Description:
        mean, variance = constants.copy(), np.zeros(len(varying))
        mean[varying], variance[varying] = scaling.undo(self.mean), self.variance * scaling.scale**2
        return Description({"mean": mean, "variance": variance})

    @property
    def expectation(self) -> "Gaussian":
        return self

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.variance).sum())

    def score(self, rows: Floats) -> Floats:
        return self.distances(rows) / 2

    def distances(self, rows: Floats) -> Floats:
        return np.asarray(np.square(rows - self.mean) @ (1 / self.variance))

    def fill(self, rows: Floats) -> Floats:
        missing = np.isnan(rows)
        return np.where(missing, self.mean, rows) if missing.any() else rows

    def leave_one_out(self, rows: Floats) -> Floats:
        return np.tile(self.mean, (len(rows), 1))

    def residuals(self, rows: Floats, columns: Ints) -> Floats:
        return self.deviations(rows)[:, columns]

    def deviations(self, rows: Floats) -> Floats:
        return (rows - self.mean) / np.sqrt(self.variance)

    def rivals(self, rows: Floats, sides: Floats) -> Iterator[tuple["Gaussian", Ints]]:
        return iter(())
