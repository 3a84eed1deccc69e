"""A Gaussian with a full covariance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.tabular.detectors.clustering import completed
from anomaly_cli.core.tabular.detectors.density import density_fit, refitting, robust_fit
from anomaly_cli.core.tabular.detectors.expectation import EXACT, Clusters, one_cluster
from anomaly_cli.core.tabular.detectors.protocol import Description, Fit
from anomaly_cli.core.tabular.features.moments import Scatter
from anomaly_cli.core.tabular.features.scaling import Scaling, standard
from anomaly_cli.core.tabular.features.training_sample import TrainingSample
from anomaly_cli.core.tabular.settings import Settings


@dataclass(frozen=True)
class Multivariate:
    """−ln p(z) = ½ (z − mean)ᵀ Σ⁻¹ (z − mean) + ½ ln det 2πΣ. The score is the first term."""

    name: ClassVar[str] = "multivariate"
    is_density: ClassVar[bool] = True
    holds_matrix: ClassVar[bool] = True
    inverts_covariance: ClassVar[bool] = True
    boundary = np.inf

    mean: Floats
    covariance: Floats

    @classmethod
    def fit(cls, sample: TrainingSample, settings: Settings) -> Fit:
        if settings.robust:
            return robust_fit(cls, sample)
        scaling = standard(sample.moments)
        rows = scaling.apply(sample.rows)
        filled, hidden = completed(rows)
        if complete := sample.scatter:
            # Every complete row counts, and the sample's incomplete rows stand for all of those.
            scatter = Scatter(
                complete.count,
                scaling.apply(complete.mean),
                complete.products / np.outer(scaling.scale, scaling.scale),
            )
            part, others = Scatter.of(filled[np.isnan(rows).any(axis=1)]), sample.count - complete.count
            scatter += Scatter(others if part.count else 0, part.mean, part.covariance * others)
            effective_rows = scatter.count**2 / (complete.count + others**2 / max(part.count, 1))
        else:
            scatter, effective_rows = Scatter.of(filled), len(filled)
        detector = cls(scatter.mean, scatter.covariance + hidden)
        return density_fit(
            scaling, rows, detector, refitting(cls, filled, hidden, detector.covariance, effective_rows)
        )

    @classmethod
    def load(cls, stored: Stored, width: int) -> "Multivariate":
        return cls(stored.array("mean", width), stored.covariance("covariance", width))

    def parts(self) -> dict[str, Any]:
        return {"mean": self.mean, "covariance": self.covariance}

    def describe(self, scaling: Scaling, varying: Mask, constants: Floats) -> Description:
        mean, covariance = constants.copy(), np.zeros((len(varying), len(varying)))
        mean[varying] = scaling.undo(self.mean)
        covariance[np.ix_(varying, varying)] = self.covariance * np.outer(scaling.scale, scaling.scale)
        return Description({"mean": mean, "covariance": covariance}, relations=self.relations())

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
