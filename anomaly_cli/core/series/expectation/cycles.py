"""A steady period that follows no calendar, such as a job every 100 minutes."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, positions_by_value
from anomaly_cli.core.series.expectation.folding import Learnt, pattern_of
from anomaly_cli.core.series.expectation.grids import Extent, Grid, Table
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, quantiles, zero_filled
from anomaly_cli.core.times import MINUTE

SEARCHED_ROWS = 16_384
LONGEST_PERIOD = 512  # rows, of a cycle that the detector follows. Each series must then remember so many
PROMINENCE = 0.4  # of a peak of the autocorrelation, over the trough before it
STEADY = 0.8  # of the first peak; see `_refined`
AS_HIGH = 0.03  # peaks that differ by less are equally good


@dataclass(frozen=True)
class Cycles:
    start: Floats  # (groups,): an instant at which each cycle began
    period: Floats  # (groups, features): in seconds, or 0. One whose phase wanders has no entries
    slots: Ints  # (groups, features): of a cycle
    entries: Table

    @property
    def longest_followed(self) -> int:
        """In slots, of those that have entries; or 0."""
        return int(self.slots[self.entries.kept & (self.slots <= LONGEST_PERIOD)].max(initial=0))

    def centre(self, groups: Ints, instants: Floats) -> Array:
        if not self.entries.kept[groups].any():
            return np.zeros((1, 1, 1), np.float32)
        return self.entries.at(groups, self.slots_at(groups, instants))

    def slots_at(self, groups: Ints, instants: Floats) -> Ints:
        """(groups, features, rows), and 0 for a line that has no entries."""
        lines = np.nonzero(self.entries.kept[groups])
        elapsed = zero_filled(instants - self.start[groups, None])[lines[0]]
        slots = np.zeros((len(groups), self.period.shape[1], instants.shape[1]), np.intp)
        count = self.slots[groups][lines][:, None]
        slots[lines] = (
            np.floor(elapsed * (count / self.period[groups][lines][:, None])).astype(np.intp) % count
        )
        return slots


def learn_cycles(panel: Panel, extent: Extent, rest: Array) -> Learnt[Cycles]:
    """Of what the other patterns leave."""
    shape = rest.shape[:2]
    size = min(SEARCHED_ROWS, rest.shape[-1])
    start = extent.last - (size - 0.5) * extent.step
    places = (panel.times.instants - start[:, None]) / extent.step[:, None]
    grid = Grid.of(places, size)
    regular = grid.laid(rest)
    lags, steady = _periods(regular)

    period = lags.reshape(shape) * extent.step[:, None]
    # Only a clock keeps its phase for weeks. A heartbeat or a motor may seem to for some minutes.
    round_period = (period % MINUTE == 0) | (MINUTE % period == 0)
    timed = (extent.step[:, None] >= MINUTE) | round_period & (extent.span[:, None] > 10 * period)
    slots = np.where(steady & timed.ravel(), lags.round().astype(np.intp), 1)
    entries = np.zeros((len(lags), slots.max()), np.float32)
    optimism, proven = np.zeros(regular.shape, np.float32), False
    for count, lines in positions_by_value(slots):
        if count > 1:
            entries[lines, :count], optimism[lines], sure = _folded(regular[lines], lags[lines], count)
            proven |= sure
    cycles = Cycles(start, period, slots.reshape(shape), Table.of(entries, shape))
    return Learnt(cycles, grid.at_rows(optimism) if cycles.entries else np.zeros(1, np.float32), proven)


def _folded(regular: Array, lags: Floats, count: int) -> tuple[Array, Array, bool]:
    """The entries, and what to add to them at each row to hold it out.

    The halves are the earlier and the later cycles, so a cycle whose phase wanders is not kept.
    """
    places = (np.arange(regular.shape[-1]) + 0.5) * (count / lags[:, None])
    cycles = int(places.max() // count) + 1
    grid = Grid.of(places, cycles * count)
    repeats = grid.laid(regular[:, None]).reshape(len(regular), 1, cycles, count)
    repeats = repeats - quantiles(regular, 0.5)[0][:, None, None, None]
    seen = np.count_nonzero(~np.isnan(repeats), axis=(0, 1, 3)).cumsum()
    found = pattern_of(
        repeats, np.arange(cycles) < np.clip(np.searchsorted(seen, seen[-1] / 2), 1, cycles - 1)
    )
    optimism = grid.at_rows(found.held_out - found.entries[:, :, None])
    return found.entries[:, 0], optimism[:, 0], bool(found.proven.any())


def _periods(regular: Array) -> tuple[Floats, Mask]:
    """In rows, the first lag at which the autocorrelation has its highest peak, or 0; and if it is steady."""
    lags, steady = np.zeros(len(regular)), np.zeros(len(regular), bool)
    if regular.shape[-1] < 12:
        return lags, steady
    present = ~np.isnan(regular)
    correlation = _autocorrelation(_softened(regular))
    near = correlation[:, : regular.shape[-1] // 3 + 1]
    inner = near[:, 1:-1]
    trough = np.minimum.accumulate(inner, axis=-1)
    chance = 4 / np.sqrt(present.sum(axis=-1, keepdims=True))
    peaked = (inner > near[:, :-2]) & (inner >= near[:, 2:]) & (inner - trough > PROMINENCE)
    heights = np.where(peaked & (inner > np.maximum(PROMINENCE / 2, chance)), inner, 0)
    highest = heights.max(axis=-1)
    lines = np.flatnonzero(highest)
    for line, overlap in zip(lines, _autocorrelation(present[lines].astype(np.float32)), strict=True):
        lag = 1 + int(np.argmax(heights[line] >= highest[line] - AS_HIGH))
        lags[line], steady[line] = _refined(correlation[line] / np.maximum(overlap, 0.1), lag)
    return lags, steady


def _softened(regular: Array) -> Array:
    """About a mean of 0, and with large values drawn in, so that an outage does not drown a cycle."""
    low, middle, high = (each[:, None] for each in quantiles(regular[:, ::3], 0.02, 0.5, 0.98))
    softened = np.tanh((regular - middle) / (2 * (high - low) + np.float32(1e-3)))
    present = np.count_nonzero(~np.isnan(softened), axis=-1, keepdims=True).astype(np.float32)
    return zero_filled(softened - zero_filled(softened).sum(axis=-1, keepdims=True) / present)


def _autocorrelation(centred: Array) -> Array:
    """Up to half the length."""
    half = centred.shape[-1] // 2
    grain = 1 << max(half.bit_length() - 2, 0)  # lengths with small factors are quick
    padded = grain * (3 * half // grain + 1)
    spectrum = np.fft.rfft(centred, padded)
    products = np.fft.irfft(spectrum.real**2 + spectrum.imag**2, padded)[:, :half]
    return np.asarray(products / (products[:, :1] + np.float32(1e-20)))


def _refined(correlation: Array, lag: int) -> tuple[float, bool]:
    """The period to a fraction of a row, from the peaks at 2, 4, 8 … periods. Whole rows win a tie.

    It is steady if those peaks stay nearly as high as the first. They fade if the phase wanders.
    """
    peak, periods, reach, lowest = lag, 1, max(lag // 4, 1), correlation[lag]
    while 2 * peak + reach < len(correlation):
        nearby = correlation[2 * peak - reach : 2 * peak + reach + 1]
        peak, periods = 2 * peak - reach + int(nearby.argmax()), 2 * periods
        lowest = min(lowest, correlation[peak])
    whole = round(peak / periods)
    at_whole = correlation[min(whole * periods, len(correlation) - 1)]
    period = whole if at_whole >= correlation[peak] - AS_HIGH else peak / periods
    return max(period, 2), bool(lowest > STEADY * correlation[lag])
