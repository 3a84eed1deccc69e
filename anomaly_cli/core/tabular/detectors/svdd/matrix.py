"""The kernel matrix of some rows, as the solver sees it: held if it is small, else computed as needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.tabular.detectors.svdd.kernels import Kernel, kernel_sums

HELD_ROWS = 2000  # 32 MB


@dataclass(frozen=True)
class Computed:
    kernel: Kernel
    rows: Floats

    def __getitem__(self, rows: Ints) -> "Computed":
        return Computed(self.kernel, self.rows[rows])

    @cached_property
    def _left(self) -> Floats:
        return self.kernel.left(self.rows)

    def cells(self, rows: Ints | slice, columns: Ints | slice) -> Floats:
        return self.kernel.finish(self._left[rows] @ self.kernel.right(self.rows[columns]))

    def sums(self, columns: Ints, weights: Floats) -> Floats:
        """The product of some columns with their weights."""
        used = np.flatnonzero(weights)
        return kernel_sums(
            self.kernel, self._left, self.kernel.right(self.rows[columns[used]]), weights[used]
        )


@dataclass(frozen=True)
class Held:
    whole: Floats
    places: Ints  # of these rows in it

    def __getitem__(self, rows: Ints) -> "Held":
        return Held(self.whole, self.places[rows])

    def cells(self, rows: Ints, columns: Ints) -> Floats:
        return self.whole[np.ix_(self.places[rows], self.places[columns])]

    def sums(self, columns: Ints, weights: Floats) -> Floats:
        if 4 * len(columns) < len(self.whole):
            return np.asarray(weights @ self.whole[self.places[columns]])[self.places]
        spread = np.bincount(
            self.places[columns], weights, len(self.whole)
        )  # cheaper than a copy of most rows
        return np.asarray(spread @ self.whole)[self.places]


Matrix = Computed | Held


def kernel_matrix(kernel: Kernel, rows: Floats) -> Matrix:
    matrix = Computed(kernel, rows)
    if len(rows) > HELD_ROWS:
        return matrix
    with np.errstate(over="ignore", invalid="ignore"):  # the solver refuses what overflows
        return Held(matrix.cells(np.s_[:], np.s_[:]), np.arange(len(rows)))
