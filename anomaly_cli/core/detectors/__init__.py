"""A detector scores complete rows of scaled columns. Higher is more anomalous."""

from typing import Protocol

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.detectors.expectation import Expectation


class Detector(Protocol):
    @property
    def expectation(self) -> Expectation: ...

    def score(self, rows: Floats) -> Floats: ...
