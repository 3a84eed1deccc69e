"""How far each cell lies from what was expected: first from the patterns, then from the running level."""

from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.detector import levels
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK, Pace, Profile
from anomaly_cli.core.series.expectation import Expectation, Expected
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, continued, last_places, windows_at, zero_filled

WILD = 50  # units. A wild value must not make the forecasts after it wilder still
LARGEST = 1e9  # of a deviation, so that its square is far from overflow


@dataclass(frozen=True)
class Residuals:
    """In whole blocks. Arrays are (groups, features, rows), and NaN where there is no value."""

    scaled: Array
    residuals: Array  # less the patterns
    spread: Array
    gaps: Mask  # (groups, rows)
    lengths: Ints  # (groups,): where the padding at the end begins
    one_event: Array | None = None  # what a single event adds to a share

    @property
    def blocks(self) -> Ints:
        """How many each group finishes."""
        return self.lengths // BLOCK

    def widened(self, unit: Array) -> "Residuals":
        """So that one event more is never more than a unit."""
        if self.one_event is None:
            return self
        return replace(self, spread=np.maximum(self.spread, self.one_event / unit[..., None]))

    def after_the_waiting(self, memory: Memory) -> "Residuals":
        """With the rows of the unfinished block put in front. Those of the last block wait in their turn."""
        own = np.arange(BLOCK) >= (memory.rows % BLOCK)[:, None]
        last_block = (self.lengths - 1) // BLOCK * BLOCK
        for at, cells in enumerate((self.scaled, self.residuals, self.spread)):
            cells[..., :BLOCK] = np.where(own[:, None], cells[..., :BLOCK], memory.waiting[:, at])
            memory.waiting[:, at] = windows_at(cells, last_block, BLOCK)
        self.gaps[:, :BLOCK] = np.where(own, self.gaps[:, :BLOCK], memory.waiting_gaps)
        memory.waiting_gaps[:] = windows_at(self.gaps, last_block, BLOCK)
        return self


@dataclass(frozen=True)
class Deviations:
    """`with_tail` and `values` begin with some earlier rows. In them, a missing cell repeats the last."""

    level: Array
    medians: Array  # that the level is of
    unit: Array  # at this hour, and with today's noise
    with_tail: Array  # the deviations from the level, in units
    values: Array  # the series itself, less its level and in the profile's unit
    missing: Mask

    @property
    def own(self) -> Array:
        return self.with_tail[..., -self.level.shape[-1] :]

    @property
    def distances(self) -> Array:
        return np.where(self.missing, 0, np.abs(self.own))


def residuals_of(
    panel: Panel,
    scaled: Array,
    expected: Expected,
    gaps: Mask,
    expectation: Expectation,
    typical: Floats,
    columns: Columns,
) -> Residuals:
    spread = np.broadcast_to(expected.spread, scaled.shape).astype(np.float32)
    residuals = (scaled - expected.centre).astype(np.float32, copy=False)
    if columns.event_count is None:
        return Residuals(scaled, residuals, spread, gaps, panel.lengths)

    # A row is a bucket of events. The error of an average falls with the root of their number.
    counted = columns.feature_names.index(columns.event_count)
    events = np.fmax(panel.values[:, counted, None], 1)
    is_share = np.isin(columns.feature_names, columns.shares)
    is_average = is_share | np.isin(columns.feature_names, columns.averages)
    spread[:, is_average] *= np.sqrt(np.maximum(typical[:, counted, None, None] / events, 1))
    one_more = expectation.scaled(panel.groups, panel.times, panel.values + is_share[:, None] / events)
    return Residuals(scaled, residuals, spread, gaps, panel.lengths, zero_filled(one_more - scaled))


def deviations_of(
    rows: Residuals,
    profile: Profile,
    memory: Memory,
    pace: Pace,
    columns: Columns,
    ignored: Mask | None = None,
) -> Deviations:
    """The `ignored` cells move the level, but count as missing."""
    medians = levels.stretch_medians(rows.residuals, memory.medians, rows.blocks, pace)
    level = levels.level(medians, pace)
    jitters = levels.block_jitters(rows.residuals / rows.spread)
    noise = levels.noise(jitters, profile.jitter, memory.jitters, rows.blocks)
    unit = np.maximum(rows.spread * profile.unit[..., None], profile.resolution[..., None]) * noise
    own = ((rows.residuals - level) / unit).clip(-LARGEST, LARGEST)
    if columns.sides.any():
        own[own * columns.sides[:, None] < 0] = 0
    if columns.unwatched:
        own[:, np.isin(columns.feature_names, columns.unwatched)] = np.nan
    if ignored is not None:
        own[ignored] = np.nan
    missing = np.isnan(own)
    values = (rows.scaled - rows.residuals + own.clip(-WILD, WILD) * unit / noise) / profile.unit[..., None]
    with_tail = _after_tail(memory.deviations, own, rows.blocks)
    values = _after_tail(memory.values, values.clip(-LARGEST, LARGEST), rows.blocks)
    return Deviations(level, medians, unit, with_tail, values, missing)


def _after_tail(tail: Array, cells: Array, blocks: Ints) -> Array:
    """With each NaN replaced by the value before it. Only those are visited, since they are mostly few."""
    joined = continued(tail, cells, blocks * BLOCK)
    places = np.flatnonzero(np.isnan(joined))
    if len(places):
        first_of_run = places[last_places(np.diff(places, prepend=-2) > 1)]
        joined.flat[places] = joined.flat[first_of_run - 1]
        tail[:] = windows_at(joined, blocks * BLOCK, tail.shape[-1])
    return joined
