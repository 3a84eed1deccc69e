"""What is left of a panel's values when the expected ones are taken off."""

from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK
from anomaly_cli.core.series.expectation import Expectation, Expected
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, windows_at, zero_filled


@dataclass(frozen=True)
class Residuals:
    """In whole blocks. Arrays are (groups, features, rows), and NaN where there is no value."""

    scaled: Array
    residuals: Array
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
        return replace(self, spread=np.hypot(self.spread, self.one_event / unit[..., None]))

    def after_the_waiting(self, memory: Memory) -> "Residuals":
        """With the rows of the unfinished block put in front. Those of the last one now wait in their turn."""
        own = np.arange(BLOCK) >= (memory.rows % BLOCK)[:, None]
        last_block = (self.lengths - 1) // BLOCK * BLOCK
        for at, cells in enumerate((self.scaled, self.residuals, self.spread)):
            cells[..., :BLOCK] = np.where(own[:, None], cells[..., :BLOCK], memory.waiting[:, at])
            memory.waiting[:, at] = windows_at(cells, last_block, BLOCK)
        self.gaps[:, :BLOCK] = np.where(own, self.gaps[:, :BLOCK], memory.waiting_gaps)
        memory.waiting_gaps[:] = windows_at(self.gaps, last_block, BLOCK)
        return self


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
