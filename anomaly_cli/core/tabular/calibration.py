"""Scores of normal rows that the model had not seen, and the false-alarm rates that follow from them.

The rarity of a score is −log₁₀ of the share of normal rows that score as high: 2 is one in a hundred.
"""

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
        place = len(self.scores) - (int(rank) if self.stepped else rank)
        score = np.interp(place, np.arange(len(self.scores)), self.scores)
        if rank < 1:
            score += self._tail_scale * ((self.finest_rate / rate) ** (1 / TAIL_POWER) - 1)
        # Rounding must not lift a score above a threshold that it equals.
        return float(score + TINY * max(1, abs(score)))

    def normalised(self, scores: Floats) -> Floats:
        """The rarity of each score: the scale on which groups are compared."""
        knots, rarities = self._knots
        beyond = np.log10(1 + np.maximum(scores - knots[-1], 0) / self._tail_scale)
        return np.asarray(np.interp(scores, knots, rarities) + TAIL_POWER * beyond)

    def score_at(self, rarities: Floats) -> Floats:
        """The inverse of `normalised`; past the highest score only to second order, to stay modest."""
        knots, own = self._knots
        beyond = np.maximum(rarities - own[-1], 0) * np.log(10) / TAIL_POWER
        return np.asarray(np.interp(rarities, own, knots) + self._tail_scale * (beyond + beyond**2 / 2))

    @cached_property
    def _knots(self) -> tuple[Floats, Floats]:
        """The distinct scores, and their rarities."""
        rounding = TINY * np.maximum(1, np.abs(self.scores))
        first = np.flatnonzero(np.diff(self.scores, prepend=-np.inf) > rounding)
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
    rarity: float  # of the limit

    def normalised(self, scores: Floats) -> Floats:
        """The scale on which scanned groups are compared: 1 at each one's limit."""
        return (scores - self.lowest) / (self.limit - self.lowest)

    def score_at(self, rarities: Floats) -> Floats:
        return self.lowest + (self.limit - self.lowest) * rarities / self.rarity
