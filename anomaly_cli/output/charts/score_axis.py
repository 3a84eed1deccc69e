"""An axis on which ordinary scores and enormous ones can both be read."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, thinned


@dataclass(frozen=True)
class ScoreAxis:
    """Linear from `low` to about the threshold, then logarithmic. Scores past `high` are drawn at it."""

    low: float
    high: float
    unit: float

    @classmethod
    def around(cls, scores: Floats, threshold: float) -> "ScoreAxis":
        low = min(scores.min(initial=threshold), threshold)
        usual = np.quantile(thinned(scores, 10_000), 0.9) - low if len(scores) else 0
        unit = min(size for size in (threshold - low, 4 * usual, 1e100 if threshold > low else 1) if size > 0)
        high = max(min(scores.max(initial=threshold), low + 1e6 * unit), threshold + unit / 10)
        return cls(float(low - unit / 50), float(high), float(unit))

    def place(self, scores: Floats) -> Floats:
        return np.arcsinh((np.minimum(scores, self.high) - self.low) / self.unit)

    def ticks(self, number: int = 7) -> list[float]:
        """Round scores, about evenly placed."""
        places = np.linspace(0, np.arcsinh((self.high - self.low) / self.unit), number)
        scores = self.low + self.unit * np.sinh(places)
        steps = 10 ** np.floor(np.log10(self.unit * np.cosh(places) * min(places[1], 0.9)))
        ticks = np.unique(np.minimum(np.round(scores / steps), self.high // steps) * steps + 0.0)
        ticks = ticks[ticks > self.low]
        return list(ticks[np.diff(self.place(ticks), prepend=-np.inf) > places[1] / 2].tolist())
