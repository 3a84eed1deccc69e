"""What one baseline is learnt from."""

from dataclasses import dataclass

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
        rows = self.rows if columns.all() else self.rows[:, columns]
        scatter = self.scatter[columns] if self.scatter else None
        return TrainingSample(self.count, rows, self.moments[columns], scatter)
