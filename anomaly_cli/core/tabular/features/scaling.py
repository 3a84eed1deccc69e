"""Columns on a common scale, so that no result depends on their units."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import FAR, TINY, Floats, Ints, lower_quantiles, medians, mostly_zero
from anomaly_cli.core.tabular.features.moments import Moments

USUAL, CLIP = 0.9, 4.0  # the quantile of a usual departure; a deviation is taken after clipping at so many
# In a column that is mostly one value, a usual departure counts as so many deviations; in `resistant`, fewer.
RARE_STEP, RESISTANT_STEP = 5.0, 3.0
BEND = 6.0  # values beyond about this many deviations are seen on a logarithmic scale,
TAIL = 0.995  # and sooner if that is needed to bring this quantile within reach


@dataclass(frozen=True)
class Scaling:
    """u = (x − centre) / scale; then z = bend · asinh(u / bend), or z = u without a `bend`."""

    centre: Floats
    scale: Floats
    bend: Floats | None = None

    def __getitem__(self, rows: Ints) -> "Scaling":
        """Of one that has a centre and a scale for each row."""
        return Scaling(self.centre[rows], self.scale[rows])

    def apply(self, rows: Floats) -> Floats:
        z = rows - self.centre
        z /= self.scale
        if self.bend is not None:
            z /= self.bend
            np.arcsinh(z, out=z)
            z *= self.bend
        return z

    def undo(self, z: Floats) -> Floats:
        return self.centre + self.scale * (z if self.bend is None else self.bend * np.sinh(z / self.bend))


@dataclass(frozen=True)
class Affine:
    """What the kernel sees of a scaled row: z · matrix + shift. The matrix may be given as its diagonal."""

    matrix: Floats
    shift: Floats

    def __call__(self, rows: Floats) -> Floats:
        return (rows @ self.matrix if self.matrix.ndim == 2 else rows * self.matrix) + self.shift


def standard(moments: Moments) -> Scaling:
    return Scaling(moments.mean, np.sqrt(moments.variance))


def clipped(rows: Floats) -> Scaling:
    """The median, and a deviation that outliers cannot inflate nor ties deflate. 0 for a constant."""
    centre, deviations, departures = _about_the_median(rows)
    (usual,) = lower_quantiles(departures, USUAL)
    spread = np.sqrt(Moments.of(deviations.clip(-CLIP * usual, CLIP * usual)).variance)
    return Scaling(centre, np.maximum(spread, usual / RARE_STEP))


def resistant(rows: Floats) -> Scaling:
    """The median and its absolute deviation, which nearly half of the rows cannot inflate."""
    centre, deviations, departures = _about_the_median(rows)
    (usual,) = lower_quantiles(departures, USUAL)
    return Scaling(
        centre, np.where(mostly_zero(deviations), usual / RESISTANT_STEP, 1.4826 * medians(departures))
    )


def spanning(linear: Scaling, moments: Moments) -> Scaling:
    """A column that varied only outside the sample is scaled by its range."""
    return Scaling(
        linear.centre, np.where(linear.scale > 0, linear.scale, (moments.high - moments.low) / RARE_STEP)
    )


def bent(linear: Scaling, rows: Floats, reach: float) -> Scaling:
    """Johnson's S_U transform, for each column strong enough to end its tail `reach` deviations out."""
    scale = linear.scale
    inner, outer, end = lower_quantiles(np.abs(rows - linear.centre) / scale, 0.75, 0.95, TAIL)
    # A few outliers are no tail: it ends no farther out than the values nearer the centre suggest.
    end = np.minimum(end, np.where(inner > 0, outer**2 / inner.clip(TINY), end)).clip(TINY, FAR)
    bend = np.full(len(scale), BEND)
    for _ in range(10):
        bend = np.minimum(BEND, reach / np.arcsinh(end / bend))
    return Scaling(linear.centre, scale, bend)


def _about_the_median(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """The medians, the deviations from them, and the sizes of those with NaN for 0."""
    median = (medians(rows) - medians(-rows)) / 2
    deviations = rows - median
    return median, deviations, np.where(deviations == 0, np.nan, np.abs(deviations))
