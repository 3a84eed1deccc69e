"""Means and spreads that can be merged (Chan, Golub and LeVeque, 1979).

Sums of squares are taken about the mean, so an offset of 1e10 costs no precision.
"""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask


@dataclass(frozen=True)
class Moments:
    """Of each column, over the cells that are present. Every array has shape (n,)."""

    count: Floats
    mean: Floats
    squares: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Moments":
        present = ~np.isnan(rows)
        count = present.sum(axis=0).astype(float)
        low, high = np.fmin.reduce(rows, initial=np.inf), np.fmax.reduce(rows, initial=-np.inf)
        complete = present.all()
        mean = (rows if complete else np.where(present, rows, 0)).sum(axis=0) / np.maximum(count, 1)
        deviations = rows - mean if complete else np.where(present, rows - mean, 0)
        return cls(count, mean, np.einsum("ij,ij->j", deviations, deviations), low, high)

    def __getitem__(self, columns: Mask) -> "Moments":
        parts = self.count, self.mean, self.squares, self.low, self.high
        return Moments(*(part[columns] for part in parts))

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        shift, share = other.mean - self.mean, other.count / np.maximum(count, 1)
        squares = self.squares + other.squares + shift**2 * (self.count * share)
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Moments(count, self.mean + shift * share, squares, low, high)

    @property
    def variance(self) -> Floats:
        return self.squares / np.maximum(self.count, 1)


@dataclass(frozen=True)
class Scatter:
    """Of complete rows: their number, their mean (n,) and the sum of products about it (n, n)."""

    count: float
    mean: Floats
    products: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Scatter":
        incomplete = np.isnan(rows).any(axis=1)
        rows = rows[~incomplete] if incomplete.any() else rows
        mean = rows.sum(axis=0) / max(len(rows), 1)
        deviations = rows - mean
        return cls(len(rows), mean, deviations.T @ deviations)

    def __getitem__(self, columns: Mask) -> "Scatter":
        return Scatter(self.count, self.mean[columns], self.products[np.ix_(columns, columns)])

    def __add__(self, other: "Scatter") -> "Scatter":
        count = self.count + other.count
        shift, share = other.mean - self.mean, other.count / max(count, 1)
        products = self.products + other.products + np.outer(shift, shift * (self.count * share))
        return Scatter(count, self.mean + shift * share, products)

    @property
    def covariance(self) -> Floats:
        return self.products / max(self.count, 1)
