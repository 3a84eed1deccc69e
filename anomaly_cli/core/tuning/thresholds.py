"""Where normal ends, and choosing that from labelled rows."""

from dataclasses import dataclass, field

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.tuning.metrics import Curve

DEFAULT_RATE = 0.01
ORIGINS = ("rate", "given", "sphere", "tuned")  # of a saved threshold; `scan` has its own


@dataclass(frozen=True)
class Threshold:
    value: float
    origin: str
    rate: float | None = None  # the false-alarm rate that was asked for
    groups: dict[str, float] = field(default_factory=dict)  # those that were tuned apart, and their own

    def offsets(self, groups: Groups | None) -> Floats | float:
        """What to take off each row's score, so that one comparison with `value` serves every group."""
        if groups is None or not self.groups:
            return 0.0
        own: Floats = np.array([self.groups.get(name, self.value) for name in groups.names])
        return (own - self.value)[groups.codes]


@dataclass(frozen=True)
class Goal:
    beta: float = 1.0
    min_precision: float | None = None
    min_recall: float | None = None


def best_threshold(curve: Curve, goal: Goal) -> float:
    """The best of all distinct cuts, placed between two scores. Of equal cuts, the one with fewest alarms.

    A floor on precision asks for the highest recall, and one on recall for the highest precision.
    """
    precision, recall = curve.precision, curve.recall
    if goal.min_precision:
        if precision.max() < goal.min_precision:
            raise UserError(f"no threshold reaches that precision; the best is {precision.max():.4g}.")
        merit = np.where(precision >= goal.min_precision, recall, -1)
    else:
        merit = (
            np.where(recall >= goal.min_recall, precision, -1)
            if goal.min_recall
            else curve.f_score(goal.beta)
        )
    cut = int(merit.argmax())
    flagged = curve.scores[cut]
    passed = curve.scores[cut + 1] if cut + 1 < len(curve.scores) else flagged - max(1, abs(flagged))
    # Halfway to a score of a million would be out of reach of every lesser anomaly.
    room = max(passed - curve.scores[-1], 1)
    return float(passed + min((flagged - passed) / 2, room))
