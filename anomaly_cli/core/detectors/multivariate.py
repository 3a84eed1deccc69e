"""A Gaussian with a full covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.detectors.expectation import EXACT, Clusters, one_cluster


@dataclass(frozen=True)
class Multivariate:
    """−ln p(z) = ½ (z − mean)ᵀ Σ⁻¹ (z − mean) + ½ ln det 2πΣ. The score is the first term."""

    mean: Floats
    covariance: Floats

    @cached_property
    def expectation(self) -> Clusters:
        return one_cluster(self.mean, self.covariance)

    @property
    def log_determinant(self) -> float:
        return self.expectation.log_determinant

    def score(self, rows: Floats) -> Floats:
        return self.expectation.distances(rows) / 2

    def relations(self) -> list[tuple[int, Floats]]:
        """Each exact relation w · (z − mean) = 0, solved for a column (w = 1) that no other involves."""
        deviations, values, vectors = self.expectation.spectrum
        relations, pivots = vectors.T[values <= EXACT], []
        for at in range(len(relations)):
            pivots.append(int(np.abs(relations[at]).argmax()))
            solved = relations[at] / relations[at, pivots[-1]]
            relations -= np.outer(relations[:, pivots[-1]], solved)
            relations[at] = solved
        relations[np.abs(relations) < 1e-6] = 0
        return [
            (pivot, row / deviations * deviations[pivot])
            for pivot, row in zip(pivots, relations, strict=True)
        ]
