"""Thresholds from labelled rows of both classes, or of only one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, positions_by_value
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.tuning.metrics import Curve
from anomaly_cli.core.tuning.thresholds import Goal, best_threshold

MARGIN = 0.01  # of the distance moved, by which a threshold clears the last row that it had to pass


@dataclass(frozen=True)
class RowFeedback:
    scores: Floats
    anomalous: Mask
    named: Groups
    goal: Goal
    lowest: float  # anomalies alone do not show what a lower threshold costs, so they take it no lower

    @cached_property
    def positions(self) -> dict[str, Ints]:
        return {self.named.names[code]: at for code, at in positions_by_value(self.named.codes)}

    @property
    def groups(self) -> list[str]:
        return sorted(self.positions)

    def best(self, groups: Sequence[str], current: float) -> float:
        everyone = len(groups) == len(self.positions)
        at = np.s_[:] if everyone else np.concatenate([self.positions[group] for group in groups])
        scores, anomalous = self.scores[at], self.anomalous[at]
        if anomalous.all():
            return self._catching(scores, current)
        if anomalous.any():
            # One group among many that cannot reach the precision asked for must at least not spoil it.
            with suppress(*[UserError] * (len(groups) == 1 < len(self.positions))):
                return best_threshold(Curve.of(scores, anomalous), self.goal)
        top = scores[~anomalous].max()
        return float(top + MARGIN * max(top - current, 1)) if top > current else current

    def mistakes(self, group: str, level: float) -> tuple[int, int]:
        at = self.positions[group]
        flagged, anomalous = self.scores[at] > level, self.anomalous[at]
        return int((flagged & ~anomalous).sum()), int((anomalous & ~flagged).sum())

    def _catching(self, scores: Floats, current: float) -> float:
        if self.goal.min_recall:
            scores = np.sort(scores)[-int(np.ceil(self.goal.min_recall * len(scores) - 1e-9)) :]
        else:
            scores = scores[scores > self.lowest]
        last = scores.min(initial=np.inf)
        return float(last - MARGIN * max(current - last, 1)) if last <= current else current
