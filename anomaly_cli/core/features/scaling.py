"""Columns on a common scale, so that no result depends on their units."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.features.moments import Moments

BEND = 4.0  # the automatic SVDD sees values beyond about this many deviations on a logarithmic scale
CLIP = 4.0  # and takes deviations after clipping at this multiple of their 90th percentile
LEAST = 1e-100  # of the plain deviation: a scale must not underflow
BURST = 10  # in a column that is mostly one value, a departure of this many typical ones sets no scale


@dataclass(frozen=True)
class Scaling:
    """u = (x − centre) / scale; then z = bend · asinh(u / bend), or z = u if `bend` is 0."""

    centre: Floats
    scale: Floats
    bend: float = 0.0

    def apply(self, rows: Floats) -> Floats:
        z = rows - self.centre
        z /= self.scale
        return self.bend * np.arcsinh(z / self.bend) if self.bend else z

    def undo(self, z: Floats) -> Floats:
        return self.centre + self.scale * (self.bend * np.sinh(z / self.bend) if self.bend else z)


@dataclass(frozen=True)
class Affine:
    """What the kernel sees of a scaled row: z · matrix + shift. The matrix may be given as its diagonal."""

    matrix: Floats
    shift: Floats

    def __call__(self, rows: Floats) -> Floats:
        return (rows @ self.matrix if self.matrix.ndim == 2 else rows * self.matrix) + self.shift


def standard(moments: Moments) -> Scaling:
    return Scaling(moments.mean, np.sqrt(moments.variance))


def clipped(rows: Floats, moments: Moments) -> Scaling:
    """The median, and a deviation that outliers cannot inflate. Ties at the median do not set the clip."""
    centre, scale = moments.mean.copy(), np.sqrt(moments.variance)
    for column, values in enumerate(rows.T):
        centre[column], deviations, sizes = _about_the_median(values, centre[column])
        if len(sizes):
            limit = CLIP * sizes[int(0.9 * (len(sizes) - 1))]
            scale[column] = max(deviations.clip(-limit, limit).std(), LEAST * scale[column])
    return Scaling(centre, scale, BEND)


def resistant(rows: Floats, moments: Moments) -> Scaling:
    """The median and the MAD. A column that is mostly one value is scaled by its usual departures."""
    centre, scale = moments.mean.copy(), np.sqrt(moments.variance)
    for column, values in enumerate(rows.T):
        centre[column], deviations, sizes = _about_the_median(values, centre[column])
        if len(sizes):
            typical, share = sizes[(len(sizes) - 1) // 2], len(sizes) / len(deviations)
            usual = sizes[sizes <= BURST * typical]
            shrink = np.clip((100 * share) ** 2, 0.1, 1)  # well under 1% of rows, any departure is odd
            scale[column] = 1.4826 * typical if share > 0.5 else (usual.mean() + 4 * usual.std()) * shrink
    return Scaling(centre, scale)


def _about_the_median(values: Floats, otherwise: float) -> tuple[float, Floats, Floats]:
    """The median of the values present, their deviations from it, and the non-zero sizes of those, sorted."""
    values = np.sort(values[~np.isnan(values)])
    median = (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2 if len(values) else otherwise
    deviations = values - median
    return median, deviations, np.sort(np.abs(deviations[deviations != 0]))
