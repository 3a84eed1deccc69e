"""Whether rows that are labelled normal still resemble what a model takes for normal.

A threshold tuned on rows that do not would lie above all of them, and so above most real anomalies.
False alerts are flagged too, but as the tail of normal they pile up just above the threshold.
"""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats

FAR_RATE = 1e-6
PILE = 0.2  # in a tail, the lowest tenth lies well within this share of the way to the highest tenth


@dataclass(frozen=True)
class Landmarks:
    """On a model's scale of scores."""

    usual: float  # the threshold for the default false-alarm rate
    current: float
    far: float  # the threshold for `FAR_RATE`
    fewest: int  # rows, for their distribution to say anything

    def wholly_apart(self, scores: Floats) -> bool:
        low, high = np.quantile(scores, [0.1, 0.9])
        cut = max(self.usual, self.current)
        return bool(low > self.far or (len(scores) >= self.fewest and low - cut > PILE * max(high - cut, 0)))

    def mostly_apart(self, scores: Floats) -> bool:
        """Most are flagged, but not all, as they would be in a list of alerts."""
        return len(scores) >= self.fewest and bool(0.5 < (scores > self.usual).mean() < 0.98)
