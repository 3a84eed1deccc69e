"""What is normal for one population of rows: its constants, its scaling and its detector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.decision.calibration import Calibration, Fence
from anomaly_cli.core.detectors import DETECTORS
from anomaly_cli.core.detectors.expectation import Expectation
from anomaly_cli.core.detectors.protocol import Description, Detector
from anomaly_cli.core.features.moments import Moments
from anomaly_cli.core.features.scaling import Scaling
from anomaly_cli.core.stored import Stored, require

ROUNDING = 1e-14  # 0.1 + 0.2 is the constant 0.3
FAR = 1e100  # scaled values are cut off here where their products must stay finite


def varying_columns(moments: Moments) -> Mask:
    return (moments.high - moments.low > ROUNDING * np.abs(moments.mean)) & (moments.variance > 0)


@dataclass(frozen=True)
class Baseline:
    """The detector sees the `varying` features. The rest are constants; leaving one adds a `penalty`."""

    low: Floats  # each feature's range in training
    high: Floats
    varying: Mask
    sides: Floats  # see `Columns.sides`
    scaling: Scaling
    detector: Detector
    offset: float  # the logarithm of a density's normalising constant
    penalty: float
    calibration: Calibration | None  # a classic SVDD needs none
    fence: Fence | None = None  # for `scan`

    @classmethod
    def load(cls, stored: Stored, sides: Floats) -> "Baseline":
        varying = stored.array("varying", len(sides)) > 0
        width = int(varying.sum())
        scaling = Scaling(
            stored.array("centre", width), stored.positive("scale", width), stored.number("bend")
        )
        detector = DETECTORS[stored.parts["model"]].load(stored, width)
        scores = stored.array("calibration", -1)
        require(
            (scores[1:] >= scores[:-1]).all() and (len(scores) or stored.parts["by"] is None), "calibration"
        )
        low, high = stored.parts["low"], stored.parts["high"]  # infinite where a group had no value
        require(low.shape == high.shape == sides.shape and not np.isnan([low, high]).any(), "low or high")
        offset, penalty = stored.number("offset"), float(stored.positive("penalty"))
        calibration = Calibration(scores) if len(scores) else None
        return cls(low, high, varying, sides, scaling, detector, offset, penalty, calibration)

    def parts(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("low", "high", "varying", "offset", "penalty")}
        own |= {
            "model": self.detector.name,
            "calibration": self.calibration.scores if self.calibration else [],
        }
        return own | vars(self.scaling) | self.detector.parts()

    def describe(self) -> Description:
        return self.detector.describe(self.scaling, self.varying, self.low)

    @cached_property
    def _constants(self) -> Ints:
        return np.flatnonzero(~self.varying)

    def score(self, features: Floats) -> Floats:
        scores = score_scaled(self.detector, self.scaled(features), self.sides[self.varying]) + self.offset
        if len(self._constants) and (breaks := self._breaks(features)).any():
            scores += self.penalty * breaks.sum(axis=1)
        return scores

    def scaled(self, features: Floats) -> Floats:
        return self.scaling.apply(features[:, self.varying] if len(self._constants) else features)

    def expected(self, features: Floats) -> Floats:
        """The expected value of each NaN. A column that was never negative is not expected to be."""
        expected = np.tile(self.low, (len(features), 1))
        values = self.scaling.undo(self._completed(features)[1])
        values[np.abs(values) < 1e-9 * self.scaling.scale] = 0  # or rounding would say "expected 1e-20"
        expected[:, self.varying] = values
        return np.where(self.low >= 0, np.maximum(expected, 0), expected)

    def blame(self, features: Floats, *, alone: bool = False) -> Floats:
        """How many deviations each cell is out, given the rest of its row or `alone`; 0 if harmless."""
        blame, expectation = np.empty(features.shape), self.detector.expectation
        rows, filled = self._completed(features)
        out = (
            expectation.deviations(filled)
            if alone
            else expectation.residuals(filled, np.arange(rows.shape[1]))
        )
        blame[:, self.varying] = np.where(
            np.isnan(rows), 0, np.where(np.abs(rows) < FAR, np.abs(out), np.inf)
        )
        blame[:, self._constants] = self.penalty * self._breaks(features)
        return blame

    def joint_blame(self, features: Floats, together: Mask) -> Floats:
        """The blame of some features as one. A category's indicators cannot change one at a time."""
        distances = self.detector.expectation.distances
        without = np.where(together, np.nan, features)
        gain = distances(self._completed(features)[1]) - distances(self._completed(without)[1])
        return np.sqrt(np.maximum(gain, 0))

    def completed(self, features: Floats) -> Floats:
        """The scaled rows as the detector sees them, with 0 for each constant."""
        rows = np.zeros(features.shape)
        rows[:, self.varying] = self._completed(features)[1]
        return rows

    def _completed(self, features: Floats) -> tuple[Floats, Floats]:
        expectation = self.detector.expectation
        rows = _without_harmless(self.scaled(features).clip(-FAR, FAR), self.sides[self.varying], expectation)
        return rows, expectation.fill(rows)

    def _breaks(self, features: Floats) -> Floats:
        """0 where a constant is kept; otherwise 1 or more, growing with the distance."""
        at = self._constants
        low, high, sides, cells = self.low[at], self.high[at], self.sides[at], features[:, at]
        known = low <= high  # a group may have had no value at all in a column
        above, below = np.where(known & (sides >= 0), high, FAR), np.where(known & (sides <= 0), low, -FAR)
        excess = np.fmax(np.fmax(cells - above, below - cells), 0)
        size = np.where(known, np.abs(high), 0)
        broken = excess > ROUNDING * size
        breaks = np.zeros(cells.shape)
        if broken.any():
            breaks[broken] = 1 + np.log1p((excess / np.where(size > 0, size, 1))[broken])
        return breaks


def score_scaled(detector: Detector, rows: Floats, sides: Floats) -> Floats:
    return detector.score(detector.expectation.fill(_without_harmless(rows, sides, detector.expectation)))


def _without_harmless(rows: Floats, sides: Floats, expectation: Expectation) -> Floats:
    """NaN for each one-sided cell that lies on the harmless side of its expected value.

    The first test is against the two-sided columns alone, so that one wild value cannot excuse another.
    """
    if not len(at := np.flatnonzero(sides)):
        return rows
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
        active = active[(harmless.any(axis=1) | (turn == 0)) & ((~np.isnan(cells)).sum(axis=1) > 1)]
    return rows
