"""How well scores separate labelled rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes

from anomaly_cli.core.arrays import Floats, Ints, Mask, thinned
from anomaly_cli.core.tuning.metrics import Curve
from anomaly_cli.output.charts.axes import label_scores
from anomaly_cli.output.charts.canvas import ANOMALOUS, FAINT, INK, NORMAL
from anomaly_cli.output.charts.score_axis import ScoreAxis

POINTS = 1000


@dataclass(frozen=True)
class Evaluation:
    scores: Floats
    anomalous: Mask
    curve: Curve
    threshold: float

    @cached_property
    def figures(self) -> dict[str, float | None]:
        return self.curve.figures(self.threshold)

    @cached_property
    def _scale(self) -> ScoreAxis:
        return ScoreAxis.around(self.scores, self.threshold)

    @cached_property
    def _shown(self) -> Ints:
        """Of the curve's points, some where it turns and some from all along it."""
        turns, every = np.flatnonzero(np.diff(self.curve.tp, prepend=0)), np.arange(len(self.curve.tp))
        return np.unique(np.concatenate([thinned(turns, POINTS), thinned(every, POINTS), every[-1:]]))

    def classes(self, axes: Axes) -> None:
        end = float(self._scale.place(np.array(self._scale.high)))
        for name, rows, colour in (
            ("normal", ~self.anomalous, NORMAL),
            ("anomalous", self.anomalous, ANOMALOUS),
        ):
            counts, edges = np.histogram(self._scale.place(self.scores[rows]), 50, (0, end))
            shares, label = 100 * counts / max(rows.sum(), 1), f"{rows.sum():,} {name}"
            axes.stairs(shares, edges, fill=name == "normal", color=colour, alpha=0.8, label=label)
        axes.set(title="Scores by class", ylabel="% of the class")
        self._mark_threshold(axes)
        axes.legend()

    def precision_recall(self, axes: Axes) -> None:
        axes.set(title="Precision against recall", xlabel="recall", ylabel="precision")
        if self.curve.anomalies:
            recall, precision = self.curve.recall[self._shown], self.curve.precision[self._shown]
            name = f"average precision {self.curve.average_precision:.3f}"
            axes.step(np.append(0, recall), np.append(precision[0], precision), color=NORMAL, label=name)
            self._mark_point(axes, "recall", "precision")

    def roc(self, axes: Axes) -> None:
        axes.set(title="Recall against false alarms", xlabel="false-alarm rate", ylabel="recall")
        if self.curve.roc_auc is not None:
            false, recall = self.curve.fp[self._shown] / self.curve.normals, self.curve.recall[self._shown]
            axes.plot(
                np.append(0, false),
                np.append(0, recall),
                color=NORMAL,
                label=f"ROC-AUC {self.curve.roc_auc:.3f}",
            )
            axes.plot([0, 1], [0, 1], ":", color=FAINT, label="guessing")
            self._mark_point(axes, "false_alarm_rate", "recall")

    def f1(self, axes: Axes) -> None:
        axes.set(title="F1 against threshold", ylabel="F1", ylim=(0, 1.02))
        if self.curve.anomalies:
            places = self._scale.place(self.curve.scores[self._shown])
            axes.step(places, self.curve.f_score()[self._shown], where="post", color=NORMAL)
            axes.set_title(f"F1 against threshold: {self.figures['f1']:.3f} at the one in use")
        self._mark_threshold(axes)

    def _mark_point(self, axes: Axes, across: str, up: str) -> None:
        axes.plot(self.figures[across] or 0, self.figures[up] or 0, "o", color=INK, label="at the threshold")
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.legend()

    def _mark_threshold(self, axes: Axes) -> None:
        cut = float(self._scale.place(np.array(self.threshold)))
        axes.axvline(cut, color=INK, linestyle="--", linewidth=1, label=f"threshold {self.threshold:.4g}")
        label_scores(axes.xaxis, self._scale)
