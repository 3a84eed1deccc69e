"""How well scores and a threshold separate labelled rows. A figure that is undefined is None."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, thinned

Figures = dict[str, float | None]
EVEN_POINTS = 2000


@dataclass(frozen=True)
class Curve:
    """Some distinct scores, highest first, with the anomalies (tp) and normal rows (fp) at or above each.

    They are those of the anomalies and their neighbours, where the curve turns, and a few from all along it.
    """

    scores: Floats
    tp: Ints
    fp: Ints
    every: Floats  # all the scores, rising

    @classmethod
    def of(cls, scores: Floats, anomalous: Mask) -> "Curve":
        every, odd = np.sort(scores), np.sort(scores[anomalous])
        beside = np.append(every.searchsorted(odd) - 1, every.searchsorted(odd, "right"))
        kept = [odd, every.take(beside, mode="clip"), thinned(every, EVEN_POINTS), every[-1:]]
        points = np.unique(np.concatenate(kept))[::-1]
        tp = len(odd) - odd.searchsorted(points)
        return cls(points, tp, len(every) - every.searchsorted(points) - tp, every)

    @property
    def anomalies(self) -> int:
        return int(self.tp[-1])

    @property
    def normals(self) -> int:
        return int(self.fp[-1])

    @property
    def precision(self) -> Floats:
        return self.tp / (self.tp + self.fp)

    @property
    def recall(self) -> Floats:
        return self.tp / self.anomalies

    def f_score(self, beta: float = 1.0) -> Floats:
        """(1 + β²) tp / (β² anomalies + flagged)."""
        return np.asarray((1 + beta**2) * self.tp / (beta**2 * self.anomalies + self.tp + self.fp))

    @cached_property
    def roc_auc(self) -> float | None:
        """The chance that an anomaly scores above a normal row, a tie counting half."""
        area = np.diff(self.fp, prepend=0) @ (self.tp - np.diff(self.tp, prepend=0) / 2)
        return _ratio(float(area), self.anomalies * self.normals)

    @cached_property
    def average_precision(self) -> float | None:
        return _ratio(float(np.diff(self.tp, prepend=0) @ self.precision), self.anomalies)

    def figures(self, threshold: float) -> Figures:
        above = np.count_nonzero(self.scores > threshold)
        tp = int(self.tp[above - 1]) if above else 0
        fp = len(self.every) - int(self.every.searchsorted(threshold, "right")) - tp
        fn, tn = self.anomalies - tp, self.normals - fp
        return {
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "tn": tn,
            "precision": _ratio(tp, tp + fp),
            "recall": _ratio(tp, tp + fn),
            "f1": _ratio(2 * tp, 2 * tp + fp + fn),
            "false_alarm_rate": _ratio(fp, fp + tn),
            "roc_auc": self.roc_auc,
            "average_precision": self.average_precision,
            "threshold": threshold,
        }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
