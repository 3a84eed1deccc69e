"""The rows of a series, as its charts need them."""

from dataclasses import dataclass, fields

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.output.findings import slices


@dataclass(frozen=True)
class Readings:
    groups: Ints
    instants: Floats
    clock: Floats
    severity: Floats  # of the row's worst column
    abnormal: Mask  # whether an incident counts the row
    # Shape (rows, columns). A counter's are rates in a second.
    observed: Floats
    expected: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, forecasts: Forecasts, groups: Ints, abnormal: Mask) -> "Readings":
        times, severity = forecasts.times, forecasts.severity.max(axis=1)
        values = forecasts.observed, forecasts.expected, forecasts.low, forecasts.high
        return cls(groups, times.instants, times.clock, severity, abnormal, *values)

    @classmethod
    def empty(cls, width: int) -> "Readings":
        none, cells = np.zeros(0), np.zeros((0, width))
        return cls(np.zeros(0, int), none, none, none, np.zeros(0, bool), cells, cells, cells, cells)

    @classmethod
    def joined(cls, parts: "list[Readings]") -> "Readings":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: Mask | Ints) -> "Readings":
        return Readings(*(getattr(self, field.name)[rows] for field in fields(self)))

    def between(self, first: float, last: float) -> Mask:
        return (self.instants >= first) & (self.instants <= last)

    def outline(self, most: int) -> Ints:
        """At most so many rows, or one a group, that keep every peak: the worst of each slice of time."""
        number = max(most // (int(self.groups.max()) + 1), 1)
        cells = self.groups * number + slices(self.instants, number)
        worst_first = np.argsort(-self.severity, kind="stable")
        return np.asarray(worst_first[np.unique(cells[worst_first], return_index=True)[1]])
