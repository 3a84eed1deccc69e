"""What is normal for one population of rows: its constants, its scaling and its detector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import FAR, TINY, Floats, Ints, Mask
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.tabular.calibration import Calibration, Fence
from anomaly_cli.core.tabular.detectors import DETECTORS
from anomaly_cli.core.tabular.detectors.one_sided import score_scaled, without_harmless
from anomaly_cli.core.tabular.detectors.protocol import Description, Detector
from anomaly_cli.core.tabular.features.moments import Moments
from anomaly_cli.core.tabular.features.scaling import Scaling
from anomaly_cli.core.tabular.features.tails import Tails
from anomaly_cli.core.tuning.thresholds import DEFAULT_RATE

ROUNDING = 1e-14  # 0.1 + 0.2 is the constant 0.3
MODERATE = 100  # deviations. Taking a larger value out of a sum would lose the rest to rounding
COLUMN_SHARE = 0.1  # of the false alarms, at most, may come from the tests of single columns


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
    tails: Tails | None = None  # of the varying features, to test each one alone
    # If groups share this baseline: for each row to be judged, the centre and the scale of its group.
    group_scaling: Scaling | None = None

    @classmethod
    def load(cls, stored: Stored, sides: Floats) -> "Baseline":
        varying = stored.array("varying", len(sides)) > 0
        width = int(varying.sum())
        centre, scale = stored.array("centre", width), stored.positive("scale", width)
        bend_shape = [width] if stored.parts["bend"].ndim else []  # a single number stands for every column
        bend = np.broadcast_to(stored.array("bend", *bend_shape), width)
        scaling = Scaling(centre, scale, bend if (bend > 0).all() else None)
        detector = DETECTORS[stored.parts["model"]].load(stored, width)

        low, high = stored.floats("low", len(sides)), stored.floats("high", len(sides))
        require(not np.isnan([low, high]).any(), "low or high")  # infinite where a group had no value
        offset, penalty = stored.number("offset"), float(stored.positive("penalty"))

        scores = stored.array("calibration", -1)
        require((scores[1:] >= scores[:-1]).all(), "calibration")
        require(len(scores) or stored.parts["by"] is None, "calibration")
        calibration = tails = None
        if len(scores):
            calibration = Calibration(scores, stepped=stored.parts["fitted_by_format_1"])
            tails = Tails.load(stored, width) if "tail_edge" in stored.parts else None
        return cls(low, high, varying, sides, scaling, detector, offset, penalty, calibration, tails=tails)

    def parts(self) -> dict[str, Any]:
        own = {
            "model": self.detector.name,
            "low": self.low,
            "high": self.high,
            "varying": self.varying,
            "offset": self.offset,
            "penalty": self.penalty,
            "calibration": self.calibration.scores if self.calibration else [],
            "centre": self.scaling.centre,
            "scale": self.scaling.scale,
            "bend": 0 if self.scaling.bend is None else self.scaling.bend,
        }
        return own | self.detector.parts() | (self.tails.parts() if self.tails else {})

    def describe(self) -> Description:
        return self.detector.describe(self.scaling, self.varying, self.low)

    @cached_property
    def _constants(self) -> Ints:
        return np.flatnonzero(~self.varying)

    @cached_property
    def _range(self) -> Floats:
        """The values within which no feature's own test has anything to say."""
        bounds = np.array([self.low, self.high])
        if self.tails:
            bounds[:, self.varying] = self.tails.bounds
        return bounds

    def score(self, features: Floats) -> Floats:
        features = self._within_group(features)
        scores = score_scaled(self.detector, self._scaled(features), self.sides[self.varying]) + self.offset
        scale = self.fence or self.calibration
        if self.tails and scale:
            rows, rarities = self._rarest_cells(features, self.tails)
            if not self.fence:
                rarities += np.log10(COLUMN_SHARE)
            scores[rows] = np.maximum(scores[rows], scale.score_at(rarities))
        elif len(self._constants):
            scores += self.penalty * self._breaks(features).sum(axis=1)
        return scores

    def _rarest_cells(self, features: Floats, tails: Tails) -> tuple[Ints, Floats]:
        """The rows that have a cell beyond its column's tail, and the rarity of the worst in each."""
        low, high = self._range
        rows = np.flatnonzero(((features < low) | (features > high)).any(axis=1))
        rarities = self._rarities(features[rows], tails).max(axis=1)
        return rows[rarities > 0], rarities[rarities > 0]

    def _within_group(self, features: Floats) -> Floats:
        return self.group_scaling.apply(features) if self.group_scaling else features

    def _scaled(self, features: Floats) -> Floats:
        return self.scaling.apply(features[:, self.varying] if len(self._constants) else features)

    def expected(self, features: Floats) -> Floats:
        """The expected value of each NaN."""
        return self._unscaled(self._completed(self._within_group(features))[1])

    def each_expected(self, features: Floats, wanted: Mask) -> Floats:
        """Each cell of the `wanted` features, as the rest of its row predicts it."""
        expectation, sides = self.detector.expectation, self.sides[self.varying]
        rows = self._scaled(self._within_group(features)).clip(-FAR, FAR)
        expected = expectation.leave_one_out(rows)
        # That takes no missing, huge or one-sided cells. Rows with any are filled in column by column.
        awkward = np.flatnonzero(~(np.abs(rows) < MODERATE).all(axis=1) | sides.any())
        for column in np.flatnonzero(wanted[self.varying]):
            others = rows[awkward]
            others[:, column] = np.nan
            filled = expectation.fill(without_harmless(others, sides, expectation))
            expected[awkward, column] = filled[:, column]
        return self._unscaled(expected)[:, wanted]

    def _unscaled(self, rows: Floats) -> Floats:
        """With the constants. A column that was never negative is not expected to be."""
        expected = np.tile(self.low, (len(rows), 1))
        values = self.scaling.undo(rows)
        values[np.abs(values) < TINY * self.scaling.scale] = 0  # or rounding would say "expected 1e-20"
        expected[:, self.varying] = values
        expected = np.where(self.low >= 0, np.maximum(expected, 0), expected)
        return self.group_scaling.undo(expected) if self.group_scaling else expected

    def blame(self, features: Floats, *, alone: bool = False) -> Floats:
        """How many deviations each cell is out, given the rest of its row or `alone`; 0 if harmless."""
        features, expectation = self._within_group(features), self.detector.expectation
        rows, filled = self._completed(features)
        if alone:
            deviations = expectation.deviations(filled)
        else:
            deviations = expectation.residuals(filled, np.arange(rows.shape[1]))
        sizes = np.where(np.abs(rows) < FAR, np.abs(deviations), np.inf)
        blame = np.empty(features.shape)
        blame[:, self.varying] = np.where(np.isnan(rows), 0, sizes)
        blame[:, self._constants] = 0 if self.tails else self.penalty * self._breaks(features)
        if self.tails and alone:
            np.maximum(blame, np.sqrt(2 * np.log(10) * self._rarities(features, self.tails)), out=blame)
        return blame

    def joint_blame(self, features: Floats, together: Mask) -> Floats:
        """The blame of some features as one. A category's indicators cannot change one at a time."""
        distances, features = self.detector.expectation.distances, self._within_group(features)
        without = np.where(together, np.nan, features)
        gain = distances(self._completed(features)[1]) - distances(self._completed(without)[1])
        return np.sqrt(np.maximum(gain, 0))

    def completed(self, features: Floats) -> Floats:
        """The scaled rows as the detector sees them, with 0 for each constant."""
        rows = np.zeros(features.shape)
        rows[:, self.varying] = self._completed(self._within_group(features))[1]
        return rows

    def _completed(self, features: Floats) -> tuple[Floats, Floats]:
        """The scaled rows with NaN for each harmless cell, and the same with every NaN filled in."""
        expectation = self.detector.expectation
        rows = without_harmless(self._scaled(features).clip(-FAR, FAR), self.sides[self.varying], expectation)
        return rows, expectation.fill(rows)

    def _rarities(self, features: Floats, tails: Tails) -> Floats:
        """−log₁₀ of the tail probability of each cell alone, or 0.

        Leaving a constant counts as rarer than any training row, and than the default false-alarm rate.
        """
        rarities, cells, breaks = np.empty(features.shape), features[:, self.varying], self._breaks(features)
        harmless = (cells - tails.median) * self.sides[self.varying] < 0
        rarities[:, self.varying] = np.where(harmless, 0, tails.rarities(cells))
        unseen = np.log10(max(tails.rows + 1, 1 / DEFAULT_RATE) / COLUMN_SHARE)
        rarities[:, self._constants] = np.where(breaks > 0, unseen + breaks, 0)
        return rarities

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
