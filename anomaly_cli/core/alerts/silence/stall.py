"""A whole input that has stopped growing, which only the wall clock can show."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.arrival.clock import are_times
from anomaly_cli.core.alerts.silence.records import OUTCOMES, REPORTING
from anomaly_cli.core.stored import require
from anomaly_cli.core.times import NEVER

ALIKE = 1.25  # of two deliveries in a rhythm, the longer covers at most this many times the other


@dataclass
class Stall:
    """A delivery is the new rows of one run, or those between two pauses of a pipe."""

    status: float = REPORTING
    start: float = NEVER  # of the last stall: the time of the newest row
    grew: float = NEVER  # the wall clock at the last delivery
    reached: float = NEVER  # the time of the rows then
    span: float = 0.0  # the time that its rows covered
    rhythm: float = 0.0  # the time between deliveries: an hourly export is not late after ten minutes

    @staticmethod
    def restored(memory: Mapping[str, Any]) -> "Stall":
        stall = Stall(**{name: float(memory[name]) for name in asdict(Stall())})
        require(
            stall.status in OUTCOMES and are_times(np.array([stall.start, stall.grew, stall.reached])),
            "stall",
        )
        require(0 <= stall.span < np.inf and 0 <= stall.rhythm < np.inf, "stall")
        return stall

    def memory(self) -> dict[str, Any]:
        return asdict(self)

    def delivered(self, wall_clock: float, now: float) -> None:
        """It takes two alike to make a rhythm, so one run that catches up on a week makes none."""
        span = max(now - self.reached, 0)
        if max(span, self.span) <= ALIKE * min(span, self.span):
            self.rhythm = float(np.clip(wall_clock - self.grew, 0, span))
        else:
            self.rhythm = min(self.rhythm, span)
        self.grew, self.reached, self.span = wall_clock, now, span
