"""Each feature in a unit of its own, with its steady trend taken off."""

from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import HUGE, Columns
from anomaly_cli.core.series.expectation.dates.days import YEAR
from anomaly_cli.core.series.expectation.grids import Extent, Grid
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, median, quantile, quantiles, zero_filled
from anomaly_cli.core.times import DAY, WEEK, Times

LARGEST = 1e9  # of a scaled value, so that its square is far from overflow in single precision
PARTS = 16  # of a history, which are compared to find a trend or growth
FEWEST_PARTS = 6  # fewer rise one after another by chance
ANSCOMBE = 3 / 8
PART_CELLS = 128  # rows that stand for a part


@dataclass(frozen=True)
class Scale:
    """scaled = (warped − `middle` − `slope` × (instant − `origin`)) / `unit`

    Warped is asinh(value / `knee`) where there is a knee, which is a logarithm that also takes 0.
    A count of events is `rooted`, which makes its noise the same at every rate (Anscombe, 1948).
    Elsewhere it is the value. The arrays are (groups, features), but `origin` is (groups,).
    """

    knee: Floats
    middle: Floats
    slope: Floats
    origin: Floats
    unit: Floats
    constant: Mask
    rooted: Mask

    def scaled(self, groups: Ints, times: Times, values: Floats) -> Array:
        with np.errstate(over="ignore"):
            deviations = _warped(values, self.knee[groups], self.rooted[groups]) - self._trend(groups, times)
            deviations /= self.unit[groups, :, None]
            scaled = deviations.astype(np.float32)
        return scaled.clip(-LARGEST, LARGEST, out=scaled)

    def unscaled(self, groups: Ints, times: Times, scaled: Array) -> Floats:
        values: Floats = scaled * self.unit[groups, :, None] + self._trend(groups, times)
        knee, rooted = self.knee[groups], self.rooted[groups]
        values[rooted] = np.maximum(np.maximum(values[rooted], 0) ** 2 - ANSCOMBE, 0)
        with np.errstate(over="ignore"):
            values[knee > 0] = np.sinh(values[knee > 0]) * knee[knee > 0, None]
        return values

    def _trend(self, groups: Ints, times: Times) -> Floats:
        middle, slope = self.middle[groups, :, None], self.slope[groups, :, None]
        if not slope.any():
            return middle
        elapsed = zero_filled(times.instants - self.origin[groups, None])
        return np.asarray(middle + slope * elapsed[:, None])


def learn_scale(panel: Panel, extent: Extent, columns: Columns) -> Scale:
    shape, groups = panel.values.shape[:2], np.arange(len(panel.values))
    parts, elapsed = _parts(panel, extent)
    names = np.array(columns.names, object)[columns.owners]
    may_warp = ~np.isin(names, [*columns.levels, *columns.log_units])
    knee = np.where(may_warp, _knee(panel, parts, extent, np.isin(names, columns.averages)), 0)
    rooted = (names == columns.event_count) & may_warp & (knee == 0)
    slope = _steady_slope(_warped(parts, knee, rooted), elapsed)
    zeros = np.zeros(shape)
    scale = Scale(knee, zeros, slope, extent.last, np.ones(shape), np.zeros(shape, bool), rooted)

    deviations = _warped(panel.values, knee, rooted) - scale._trend(groups, panel.times)
    middle = zero_filled(median(deviations))
    sizes = np.abs(deviations - middle[..., None])
    usual = zero_filled(quantile(sizes, 0.9))
    rounding = 1e-13 * (np.abs(middle) + np.abs(slope) * extent.span[:, None]) + 1e-100
    unit = np.where(usual > rounding, usual, zero_filled(np.fmax.reduce(sizes, axis=-1)))
    constant = unit <= rounding
    # A constant has no usual deviation, so any change that would be written down must come out as large.
    unit = np.where(constant, np.where(np.abs(middle) > 1e-100, np.abs(middle), 1) / 10_000, unit)
    return replace(
        scale, middle=middle, unit=np.where(constant & (slope != 0), 1e4 * rounding, unit), constant=constant
    )


def _warped(values: Floats, knee: Floats, rooted: Mask) -> Floats:
    if not knee.any() and not rooted.any():
        return values
    warped, lines = values.copy(), knee > 0
    warped[rooted] = np.sqrt(values[rooted] + ANSCOMBE)
    warped[lines] = np.arcsinh((values[lines].T / knee[lines]).T.clip(-HUGE, HUGE))
    return warped


def _parts(panel: Panel, extent: Extent) -> tuple[Floats, Floats]:
    """Some rows from each part of the history, and their seconds from its end: (groups, ·, parts, cells).

    A part is whole days, weeks or years if there are enough, so that no pattern is taken for a trend.
    """
    length = extent.span / PARTS
    for period in (DAY, WEEK, YEAR):
        whole = period * np.ceil(extent.span / period / PARTS)
        length = np.where(extent.span > (FEWEST_PARTS + 0.99) * period, whole, length)
    elapsed = panel.times.instants - extent.last[:, None]
    places = PARTS + (elapsed - extent.step[:, None] / 2) / length[:, None]
    unfinished = np.maximum(PARTS - np.floor((extent.span + extent.step / 2) / length), 0)
    grid = Grid.of(np.where(places >= unfinished[:, None], places, -1) * PART_CELLS, PARTS * PART_CELLS)
    shape = (len(elapsed), -1, PARTS, PART_CELLS)
    return grid.laid(panel.values).reshape(shape), grid.laid(elapsed[:, None]).reshape(shape)


def _steady_slope(parts: Floats, elapsed: Floats) -> Floats:
    """The change in a second, if nine in ten of the steps from part to part agree with it."""
    elapsed = np.where(np.isnan(parts), np.nan, elapsed)
    intervals = np.diff(median(elapsed))
    slopes = np.diff(median(parts)) / intervals
    low, slope, high = quantiles(slopes, 0.1, 0.5, 0.9)
    count = np.count_nonzero(~np.isnan(slopes), axis=-1)
    # Noise often gives a few steps one sign, but seldom one size.
    alike = np.abs(slope) > 2 * median(np.abs(slopes - slope[..., None]))
    steady = ((low > 0) | (high < 0)) & alike & (count >= FEWEST_PARTS)
    if not steady.any():
        return np.zeros(slope.shape)
    # The median of a part is far more exact once the part is level.
    slope += median(np.diff(median(parts - slope[..., None, None] * elapsed)) / intervals)
    return np.where(steady, slope, 0)


def _knee(panel: Panel, parts: Floats, extent: Extent, averages: Mask) -> Floats:
    """Where swings grow with the level, about the size of the noise; elsewhere 0.

    This is Tukey's spread-versus-level plot: the slope of log swing on log level, from part to part, is 1
    if they are in proportion and 0 if not. Figures for days or months nearly always are, so for them it
    takes evidence to say no; for finer rows it takes evidence, and two months of it, to say yes.
    The `averages` of events, such as of sizes or durations, are always judged so.
    """
    coarse = (extent.step > 0.9 * DAY)[:, None]
    long_enough = coarse | (extent.span > 8 * WEEK)[:, None]
    if not long_enough.any() and not averages.any():
        return np.zeros(parts.shape[:2])
    low, level, high = quantiles(parts, 0.1, 0.5, 0.9)
    x, y = np.log(level), np.log(high - low)
    usable = np.isfinite(x + y)
    count = usable.sum(axis=-1, keepdims=True)
    x, y = (
        np.where(usable, each - each.sum(axis=-1, where=usable, keepdims=True) / count, 0) for each in (x, y)
    )
    slope = np.vecdot(x, y) / np.vecdot(x, x)
    left = y - slope[..., None] * x
    error = np.sqrt(np.vecdot(left, left) / (count[..., 0] - 2) / np.vecdot(x, x))
    grows = np.where(coarse, ~(slope + 2 * error < 0.5), slope - 2 * error > 0.5)

    noise = median(np.abs(np.diff(panel.values, 2)))
    # Where the noise is tiny, the bend that a logarithm gives to a straight trend would drown it.
    noisy = noise > median(level) / 100
    positive = ~(np.fmin.reduce(low, axis=-1) < 0) & (np.fmin.reduce(level, axis=-1) > 0)
    # A weekly pattern passes for noise here. The knee is for values near zero, so it lies below the rest.
    lowest = np.fmin.reduce(low, axis=-1)
    knee = np.where(lowest > 0, np.minimum(noise, lowest), noise)
    return np.where((grows & long_enough | averages) & noisy & positive, knee, 0)
