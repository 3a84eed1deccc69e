"""Columns in which only high values matter, or only low ones. `sides` is 1, −1 or 0 for each column."""

import numpy as np

from anomaly_cli.core.arrays import FAR, Floats
from anomaly_cli.core.tabular.detectors.expectation import Expectation
from anomaly_cli.core.tabular.detectors.protocol import Detector


def score_scaled(detector: Detector, rows: Floats, sides: Floats) -> Floats:
    return detector.score(detector.expectation.fill(without_harmless(rows, sides, detector.expectation)))


def without_harmless(rows: Floats, sides: Floats, expectation: Expectation) -> Floats:
    """NaN for each one-sided cell that lies on the harmless side of its expected value.

    Harmless values can make a row resemble the wrong cluster, so the one nearest without them is tried too.
    """
    if not sides.any():
        return rows
    best = _blanked(rows, sides, expectation)
    for rival, at in expectation.rivals(rows, sides):
        other = _blanked(rows[at], sides, rival)
        new, old = (expectation.distances(expectation.fill(each)) for each in (other, best[at]))
        best[at[new < old]] = other[new < old]
    return best


def _blanked(rows: Floats, sides: Floats, expectation: Expectation) -> Floats:
    """The first test is against the two-sided columns alone, so that one wild value cannot excuse another."""
    at = np.flatnonzero(sides)
    sides = sides[at]
    rows, others = rows.copy(), rows.copy()
    others[:, at] = np.nan
    active, signs = np.arange(len(rows)), rows[:, at] - expectation.fill(others)[:, at]
    for turn in range(len(at)):
        if turn:
            signs = expectation.residuals(expectation.fill(rows[active]), at)
        cells = rows[np.ix_(active, at)]
        harmless = (signs * sides < 0) & (np.abs(cells) < FAR)
        cells[harmless] = np.nan
        rows[np.ix_(active, at)] = cells
        changed = harmless.any(axis=1) | (turn == 0)
        several_left = np.count_nonzero(~np.isnan(cells), axis=1) > 1
        active = active[changed & several_left]
    return rows
