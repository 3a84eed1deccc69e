"""The numbers that decide when an incident opens, is told again, and closes."""

import math
from dataclasses import dataclass

from anomaly_cli.core.times import DAY, MINUTE, WEEK

SEVERAL = 3  # times as severe, times what was expected, groups at once: the manual's "several" and "a few"
HOLD = 0.8  # the severity that keeps an incident open. It is under 1, so that one at the edge does not flap
CALM_ROWS = 16  # close an incident. Faults come in bursts, and a lull between two is no all-clear
BAR_GROWTH = 0.1  # the power of the number of series by which the bar rises, as the peak of their noise does
FEWEST_ROWS_A_DAY = 10
MOST_ROWS_A_DAY = DAY // MINUTE


@dataclass(frozen=True)
class Policy:
    """Those numbers, for one model."""

    step: float  # in seconds
    calm_rows: int
    settling_rows: int  # a column that has gone no farther in this many, about a day's, has settled
    bar: float  # the severity at which one group alone opens an incident
    quorum: int  # this many groups that are abnormal together need no more than a severity of 1

    @staticmethod
    def of(step: float, groups: int) -> "Policy":
        step = step or MINUTE
        calm_rows = min(max(round(WEEK / step), SEVERAL), CALM_ROWS)  # fewer for days and months
        if step <= MINUTE:
            calm_rows *= 2
        settling_rows = min(max(round(DAY / step), FEWEST_ROWS_A_DAY), MOST_ROWS_A_DAY)
        # In a large fleet, chance alone brings a few groups together.
        quorum = max(min(SEVERAL, groups), round(math.sqrt(groups) / 2))
        return Policy(step, calm_rows, settling_rows, max(groups, 1) ** BAR_GROWTH, quorum)
