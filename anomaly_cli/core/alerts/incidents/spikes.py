"""The spikes that a fleet is known to have.

A burst that one host has once a year comes every few weeks in a fleet of twenty. No host's own history shows
how tall such bursts get, but the fleet's does.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from anomaly_cli.core.alerts.events import measure_of
from anomaly_cli.core.alerts.incidents.policy import Policy
from anomaly_cli.core.columns import Columns

if TYPE_CHECKING:
    from anomaly_cli.core.series.learnt import Series

TALLER = 2  # than the usual spike. That is as rare as a record, and the tail of such spikes is long


class Spikes:
    def __init__(self, series: Series, columns: Columns, policy: Policy) -> None:
        self._series, self.columns, self._policy = series, columns, policy
        self._bars: dict[str, float] = {}

    def bar(self, group: str, column: str) -> float:
        """The severity that a spike must pass to open an incident in one group alone."""
        if self._policy.bar == 1:
            return 1.0
        measure = measure_of(column, group, self.columns)
        if measure not in self._bars:
            self._bars[measure] = self._policy.bar * max(TALLER * self._usual(measure, column), 1)
        return self._bars[measure]

    def _usual(self, measure: str, column: str) -> float:
        """The severity that the spikes of several groups have reached. That of one or two may be faults."""
        profile, feature = self._series.profile, self.columns.starts[self.columns.names.index(column)]
        alike = [measure_of(column, group, self.columns) == measure for group in self._series.names]
        tallest = np.sort(profile.spike[alike, feature] / profile.outlier[alike, feature])
        spikes = tallest[tallest > 1]
        return float(spikes[-self._policy.quorum]) if len(spikes) >= self._policy.quorum else 0.0
