"""Independent Gaussian columns."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Gaussian:
    """−ln p(z) = ½ Σ (z − mean)² / variance + ½ ln det 2πΣ. The score is the first term."""

    mean: Floats
    variance: Floats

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
        gaps = np.isnan(rows)
        return np.where(gaps, self.mean, rows) if gaps.any() else rows

    def residuals(self, rows: Floats, columns: Ints) -> Floats:
        return self.deviations(rows)[:, columns]

    def deviations(self, rows: Floats) -> Floats:
        return (rows - self.mean) / np.sqrt(self.variance)
