"""The bounds on the weights of the SVDD dual, and the optimality conditions that they set."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Box:
    """low ≤ weight ≤ high: [0, c] for a row to enclose, [−c, 0] for one to keep out. c is of order 1."""

    low: Floats
    high: Floats

    def __getitem__(self, rows: Ints) -> "Box":
        return Box(self.low[rows], self.high[rows])

    def free(self, weights: Floats) -> Mask:
        return (weights > self.low) & (weights < self.high)

    def slopes(self, weights: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """The objective's slope as each weight rises, and as it falls; infinite at a bound.

        The KKT violation is minus the sum of their minima: the gain from a trade between the worst pair.
        """
        rising = np.where(weights < self.high, gradient, np.inf)
        return rising, np.where(weights > self.low, -gradient, np.inf)

    def project(self, point: Floats, total: float) -> Floats:
        """The nearest point of the box with the sum `total`: clip(point − t), piecewise linear in t."""
        knots = np.concatenate([point - self.high, point - self.low])
        order = np.argsort(knots)
        knots, slopes = knots[order], np.where(order < len(point), 1, -1).cumsum()
        removed = np.append(0, np.cumsum(slopes[:-1] * np.diff(knots)))
        moved = point - np.interp(self.high.sum() - total, removed, knots)
        moved = np.where(moved < self.low + 1e-12, self.low, moved)
        moved = np.where(moved > self.high - 1e-12, self.high, moved)
        free = self.free(moved)
        moved[free] += (total - moved.sum()) / max(free.sum(), 1)
        return moved.clip(self.low, self.high)
