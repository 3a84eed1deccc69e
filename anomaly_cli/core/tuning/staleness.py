"""Whether rows that are labelled normal still resemble what a model takes for normal.

A threshold tuned on rows that do not would lie above all of them, and so above most real anomalies.
False alerts are flagged too, but as the tail of normal they pile up at the threshold: nine in ten are
within a factor of 10 of its rate. Scores here are −log₁₀ of a tail probability.
"""

import numpy as np

from anomaly_cli.core.arrays import Floats

USUAL, FAR = 2, 6  # one normal row in a hundred, and in a million


def wholly_apart(scores: Floats, threshold: float, fewest: int) -> bool:
    """Hardly any is near the threshold. Fewer than `fewest` rows must be far out to show it."""
    return bool(np.quantile(scores, 0.1) > (max(threshold, USUAL) + 0.5 if len(scores) >= fewest else FAR))


def mostly_apart(scores: Floats, threshold: float, fewest: int) -> bool:
    """Most stand out, and they reach too high or too low for a list of alerts."""
    if len(scores) < fewest:
        return False
    low, middle = np.quantile(scores, [0.1, 0.5])
    return bool(middle > max(threshold, USUAL) + 1 or (middle > USUAL and low < USUAL - 0.5))
