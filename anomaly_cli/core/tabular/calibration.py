"""Scores of normal rows that the model had not seen, and the false-alarm rates that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import TINY, Floats

TAIL_POWER = 4  # past the highest score the tail is taken to fall like this power, slower than a Gaussian's


@dataclass(frozen=True)
class Calibration:
    """A fresh normal row exceeds the j-th highest of m `scores` with probability j / (m + 1)."""

    scores: Floats  # rising
    held_out: Floats | None = None  # of each training row, set aside or not. A model file does not keep them
    stepped: bool = False  # in a model file of format 1, a threshold is one of the scores and not between two

    @property
    def finest_rate(self) -> float:
        return 1 / (len(self.scores) + 1)

    def threshold(self, rate: float) -> float:
        rank = rate / self.finest_rate + TINY
        score = np.interp(
            len(self.scores) - (int(rank) if self.stepped else rank), np.arange(len(self.scores)), self.scores
        )
        if rank < 1:
            score += self._tail_scale * ((self.finest_rate / rate) ** (1 / TAIL_POWER) - 1)
        # Rounding must not lift a score above a threshold that it equals.
        return float(score + TINY * max(1, abs(score)))

    def normalised(self, scores: Floats) -> Floats:
        """−log₁₀ of the share of normal rows that score as high: the scale on which groups are compared."""
        knots, levels = self._knots
        beyond = np.log10(1 + np.maximum(scores - knots[-1], 0) / self._tail_scale)
        return np.asarray(np.interp(scores, knots, levels) + TAIL_POWER * beyond)

    def score_at(self, levels: Floats) -> Floats:
        """The inverse of `normalised`; past the highest score only to second order, to stay modest."""
        knots, own = self._knots
        beyond = np.maximum(levels - own[-1], 0) * np.log(10) / TAIL_POWER
        return np.asarray(np.interp(levels, own, knots) + self._tail_scale * (beyond + beyond**2 / 2))

    @cached_property
    def _knots(self) -> tuple[Floats, Floats]:
        first = np.flatnonzero(
            np.diff(self.scores, prepend=-np.inf) > TINY * np.maximum(1, np.abs(self.scores))
        )
        return self.scores[first], -np.log10((len(self.scores) - first) * self.finest_rate)

    @cached_property
    def _tail_scale(self) -> float:
        """From the mean excess of the top scores."""
        top = self.scores[-max(len(self.scores) // 20, 10) :]
        return TAIL_POWER * max(float(np.mean(top - top[0])), 1e-6 * max(1, abs(top[0])))


@dataclass(frozen=True)
class Fence:
    """Where rows begin to stand out of a scanned table."""

    lowest: float
    limit: float
    level: float  # −log₁₀ of the share of normal rows that pass the limit

    def normalised(self, scores: Floats) -> Floats:
        """The scale on which scanned groups are compared: 1 at each one's limit."""
        return (scores - self.lowest) / (self.limit - self.lowest)

    def score_at(self, levels: Floats) -> Floats:
        return self.lowest + (self.limit - self.lowest) * levels / self.level
