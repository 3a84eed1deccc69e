"""Scores of normal rows that the model had not seen, and the false-alarm rates that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, thinned

FOLDS = 5
# Neighbouring rows are near copies, so blocks are held out, not single rows. Five long blocks would
# hold whole hosts out of a sorted file, and blind the model; so many short ones are dealt into the folds.
BLOCKS, BLOCK_ROWS = (25, 100), 20
# Three times the lag makes a drift's squared step about nine times as large at most; more is a leap.
LEAP = 12
TAIL_POWER = 4  # past the highest score the tail is taken to fall like this power, slower than a Gaussian's
TIE_MARGIN = 1e-9  # rounding must not lift a score above a threshold that it equals


def deal_folds(rows: Floats) -> Ints:
    count = len(rows)
    blocks = min(count, int(np.clip(count // BLOCK_ROWS, *BLOCKS)))
    if part := _part_of_a_run(rows, count // blocks):
        blocks = count // part
    return np.arange(count) * blocks // count % FOLDS


def _part_of_a_run(rows: Floats, longest: int) -> int | None:
    """If the file is many short, steady runs, as when sorted by host: a length well within one of them.

    The median step between rows then hardly grows with the lag, until most steps cross into another run.
    """
    lags = np.unique((1.3 ** np.arange(np.log(longest) / np.log(1.3) + 1)).astype(int))
    starts = thinned(np.arange(len(rows) - 3 * lags[-1]), 301)
    if len(starts) < 100:
        return None
    first = rows[starts]
    steps = [np.fmax((rows[starts + lag] - first) ** 2, 0).sum(axis=1) for lag in (*lags, *3 * lags)]
    near, far = np.sort(steps)[:, len(starts) // 2].reshape(2, -1)
    noise = near[0]
    leaps = (lags > 2) & (near < 2 * noise) & (far - noise > LEAP * np.maximum(near - noise, noise / 4))
    return next(map(int, lags[leaps]), None)


@dataclass(frozen=True)
class Calibration:
    """A fresh normal row exceeds the j-th highest of m `scores` with probability j / (m + 1)."""

    scores: Floats  # rising
    held_out: Floats | None = None  # of each training row, set aside or not. A model file does not keep them

    @property
    def finest_rate(self) -> float:
        return 1 / (len(self.scores) + 1)

    def threshold(self, rate: float) -> float:
        rank = int(rate / self.finest_rate + 1e-9)
        score = self.scores[-min(max(rank, 1), len(self.scores))]
        if not rank:
            score += self._tail_scale * ((self.finest_rate / rate) ** (1 / TAIL_POWER) - 1)
        return float(score + TIE_MARGIN * max(1, abs(score)))

    def normalised(self, scores: Floats) -> Floats:
        """−log₁₀ of the share of normal rows that score as high: the scale on which groups are compared."""
        knots, levels = self._knots
        beyond = np.log10(1 + np.maximum(scores - knots[-1], 0) / self._tail_scale)
        return np.asarray(np.interp(scores, knots, levels) + TAIL_POWER * beyond)

    @cached_property
    def _knots(self) -> tuple[Floats, Floats]:
        first = np.flatnonzero(
            np.diff(self.scores, prepend=-np.inf) > TIE_MARGIN * np.maximum(1, np.abs(self.scores))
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

    def normalised(self, scores: Floats) -> Floats:
        """The scale on which scanned groups are compared: 1 at each one's limit."""
        return (scores - self.lowest) / (self.limit - self.lowest)
