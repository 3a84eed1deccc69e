"""What a cell is expected to be, given the rest of its row.

This one notion fills missing values, picks the columns to blame, and tells a column's harmless side.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Protocol

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, positions_by_value, squared_distances, squared_norms

# An eigenvalue of the correlation matrix below this is an exact relation, and is raised to it: high
# enough that rounding breaks no relation, low enough that a break of 1e-5 deviations is flagged.
EXACT = 1e-12
BATCH_CELLS = 1 << 19


class Expectation(Protocol):
    def distances(self, rows: Floats) -> Floats:
        """How unexpected each complete row is: −2 ln p, plus a constant."""

    def fill(self, rows: Floats) -> Floats:
        """The rows with each NaN replaced by its expected value."""

    def leave_one_out(self, rows: Floats) -> Floats:
        """For complete rows: what `fill` would give for each cell, if that alone were missing."""

    def residuals(self, rows: Floats, columns: Ints) -> Floats:
        """For complete rows: each cell less its expected value, in conditional standard deviations."""

    def deviations(self, rows: Floats) -> Floats:
        """For complete rows: how far out each cell is on its own, whatever the rest of its row."""

    def rivals(self, rows: Floats, sides: Floats) -> Iterator[tuple["Expectation", Ints]]:
        """Parts of the distribution that may suit some rows better, once their harmless sides are ignored."""


@dataclass(frozen=True)
class Clusters:
    """Gaussian clusters with one covariance. A row's expected values come from the cluster that fits it best.

    With P the inverse covariance, the cells M are expected at z_M − P_MM⁻¹ [P (z − mean)]_M, for any z_M.
    """

    means: Floats  # (k, n)
    shares: Floats  # (k,)
    covariance: Floats  # (n, n)
    has_rivals: bool = True  # not in a model file of format 1

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats, Floats]:
        """The standard deviations, and the eigenvalues and eigenvectors of the correlation matrix."""
        deviations = np.sqrt(np.maximum(np.diag(self.covariance), EXACT))
        values, vectors = np.linalg.eigh(self.covariance / np.outer(deviations, deviations))
        return deviations, np.maximum(values, EXACT), vectors

    @cached_property
    def whitener(self) -> Floats:
        deviations, values, vectors = self.spectrum
        return vectors / np.sqrt(values) / deviations[:, None]

    @cached_property
    def precision(self) -> Floats:
        return self.whitener @ self.whitener.T

    @property
    def log_determinant(self) -> float:
        deviations, values, _ = self.spectrum
        return float(2 * np.log(deviations).sum() + np.log(values).sum())

    def costs(self, rows: Floats) -> Floats:
        """Squared Mahalanobis distance − 2 ln share, for each row and cluster."""
        costs = squared_distances(rows @ self.whitener, self.means @ self.whitener)
        costs -= 2 * np.log(self.shares)
        return costs

    def distances(self, rows: Floats) -> Floats:
        if len(self.means) == 1:
            return squared_norms((rows - self.means[0]) @ self.whitener)
        return np.asarray(self.costs(rows).min(axis=1))

    def fill(self, rows: Floats) -> Floats:
        missing = np.isnan(rows)
        if not missing.any():
            return rows
        filled = np.ascontiguousarray(np.where(missing, 0, rows))
        pulled_means = self.precision @ self.means.T
        for at, columns in _equally_incomplete(missing, len(self.means)):
            pulled_rows = np.take_along_axis(filled[at] @ self.precision, columns, 1)
            pulls = pulled_rows[..., None] - pulled_means[columns]  # (rows, missing cells, clusters)
            steps = np.linalg.solve(self._missing_precisions(columns), pulls)
            best = np.zeros(len(at), int)
            if len(self.means) > 1:
                best = (self.costs(filled[at]) - (pulls * steps).sum(axis=1)).argmin(axis=1)
            filled[at[:, None], columns] = -steps[np.arange(len(at)), :, best]
        return filled

    def leave_one_out(self, rows: Floats) -> Floats:
        diagonal = np.diag(self.precision)
        expected, lowest = np.empty(rows.shape), np.full(rows.shape, np.inf)
        for mean, cost in zip(self.means, self.costs(rows).T, strict=True):
            errors = (rows - mean) @ self.precision / diagonal
            without = cost[:, None] - errors**2 * diagonal  # the cluster's cost, had the cell been missing
            expected = np.where(without < lowest, rows - errors, expected)
            lowest = np.minimum(lowest, without)
        return expected

    def uncertainty(self, rows: Floats) -> Floats:
        """The sum of the rows' conditional covariances: the spread that filling them in leaves out."""
        width = len(self.covariance)
        total = np.zeros(width * width)
        for _, columns in _equally_incomplete(np.isnan(rows), 1):
            cells = (columns[:, :, None] * width + columns[:, None, :]).ravel()
            total += np.bincount(cells, np.linalg.inv(self._missing_precisions(columns)).ravel(), len(total))
        return total.reshape(width, width)

    def residuals(self, rows: Floats, columns: Ints) -> Floats:
        unit = self.precision[:, columns] / np.sqrt(np.diag(self.precision)[columns])
        pulls, pulled_means = rows @ unit, self.means @ unit
        if len(self.means) == 1:
            return np.asarray(pulls - pulled_means)
        costs = self.costs(rows)
        lowest, everyone = costs.min(axis=1), np.arange(len(rows))
        for column in range(len(columns)):
            each = pulls[:, [column]] - pulled_means[:, column]
            without = costs - each**2  # each cluster's cost, had this cell been missing
            best = without.argmin(axis=1)
            pulls[:, column] = np.copysign(
                np.sqrt(np.abs(lowest - without[everyone, best])), each[everyone, best]
            )
        return pulls

    def deviations(self, rows: Floats) -> Floats:
        nearest = reduce(np.minimum, (np.abs(rows - mean) for mean in self.means))
        return np.asarray(nearest / self.spectrum[0])

    def rivals(self, rows: Floats, sides: Floats) -> Iterator[tuple["Clusters", Ints]]:
        if self.has_rivals and len(self.means) > 1:
            costs = [
                squared_norms(np.where((rows - mean) * sides >= 0, rows - mean, 0) / self.spectrum[0])
                for mean in self.means
            ]
            for cluster, at in positions_by_value(np.argmin(costs, axis=0)):
                yield one_cluster(self.means[cluster], self.covariance), at

    def _missing_precisions(self, columns: Ints) -> Floats:
        return self.precision[columns[:, :, None], columns[:, None, :]]


def _equally_incomplete(missing: Mask, clusters: int) -> Iterator[tuple[Ints, Ints]]:
    """Batches of rows that miss equally many values, and which ones, so that one call solves them all."""
    for number, rows in positions_by_value(missing.sum(axis=1, dtype=np.int16)):
        if number:
            size = max(BATCH_CELLS // (number * (number + clusters) + missing.shape[1]), 1)
            for at in np.split(rows, range(size, len(rows), size)):
                yield at, np.flatnonzero(missing[at]).reshape(-1, number) % missing.shape[1]


def one_cluster(mean: Floats, covariance: Floats) -> Clusters:
    return Clusters(mean[None], np.ones(1), covariance)
