"""What one baseline is learnt from."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.tabular.features.moments import Moments, Scatter


@dataclass(frozen=True)
class TrainingSample:
    count: int
    rows: Floats  # a sample, in file order
    moments: Moments
    scatter: Scatter | None  # of all the complete rows, where the sample does not hold them

    @classmethod
    def of(cls, rows: Floats) -> "TrainingSample":
        return cls(len(rows), rows, Moments.of(rows), None)

    def restricted(self, columns: Mask) -> "TrainingSample":
        moments = Moments(*(field[columns] for field in vars(self.moments).values()))
        full = self.scatter
        scatter = full and Scatter(full.count, full.mean[columns], full.products[np.ix_(columns, columns)])
        return TrainingSample(
            self.count, self.rows if columns.all() else self.rows[:, columns], moments, scatter
        )
