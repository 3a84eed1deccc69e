"""How well scores and a threshold separate labelled rows. A figure that is undefined is None."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Curve:
    """Each distinct score, highest first, with the anomalies (tp) and normal rows (fp) at or above it."""

    scores: Floats
    tp: Ints
    fp: Ints

    @classmethod
    def of(cls, scores: Floats, anomalous: Mask) -> "Curve":
        ordered = np.sort(scores)
        first = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
        distinct = ordered[first]
        tp = np.bincount(np.searchsorted(distinct, np.sort(scores[anomalous])), minlength=len(first))[
            ::-1
        ].cumsum()
        return cls(distinct[::-1], tp, len(scores) - first[::-1] - tp)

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
        tp, fp = (int(self.tp[above - 1]), int(self.fp[above - 1])) if above else (0, 0)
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
