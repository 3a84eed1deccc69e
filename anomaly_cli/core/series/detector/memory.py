"""All that the detector remembers of earlier rows. Its size does not depend on their number."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.series.detector.profile import (
    BLOCK,
    KEPT_SHAPES,
    LONGEST_WINDOW,
    SHAPE_ROWS,
    ByGroup,
    Pace,
)
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import require

KEPT_PEAKS = 750  # blocks: over two weeks of minutes, so that what comes weekly has been seen twice
RECORD_WINDOWS = (1, 8, LONGEST_WINDOW)
LARGEST = 1e15  # of a stored number in single precision, so that its square is finite


@dataclass(frozen=True)
class Memory(ByGroup):
    """The arrays are changed in place. Those of recent things have the newest last, and NaN for none."""

    profile: Array  # the place of the profile that judges it: its own, or a peer's
    rows: Array  # how many it has had
    trusted_from: Array  # the row from which its level is known
    unused: Array  # no row has come since training
    level_range: Array  # the levels that it may start at
    # As of the last row.
    instant: Array
    interval: Array
    last_value: Array
    repeats: Array
    reading: Array  # (groups, features, 3): a counter's last total, its time, and the interval before it
    folded: Array  # (groups, features, 2, slots): a fading sum and count for each slot of a steady cycle
    # The rows of the unfinished block, which are gone through again with the next ones.
    waiting: Array  # (groups, 3, features, rows): scaled values, residuals and spreads
    waiting_gaps: Array
    # As of the last whole block.
    slip: Array  # of that cycle since training, in slots
    medians: Array  # of the residuals, in stretches
    jitters: Array  # in blocks
    deviations: Array
    values: Array
    gaps: Array
    shapes: Array
    peaks: Array  # of the row's statistic, in blocks
    usual_peaks: Array  # as they stood in the blocks of the last day
    scaled: Array
    records: Array  # (groups, 2 × windows, features, blocks): the highest means, and the lowest negated
    farthest: Array  # (groups, 2, features, 1): the deviations of the two worst blocks

    @classmethod
    def blank(cls, groups: int, width: int, pace: Pace) -> "Memory":
        def zeros(*shape: int, kind: type = np.float32) -> Array:
            return np.zeros((groups, *shape), kind)

        def unknown(*shape: int, kind: type = np.float32) -> Array:
            return np.full((groups, *shape), np.nan, kind)

        return cls(
            profile=np.arange(groups),
            rows=zeros(kind=int),
            trusted_from=zeros(kind=int),
            unused=zeros(kind=bool),
            level_range=zeros(width, 2),
            instant=unknown(kind=float),
            interval=unknown(kind=float),
            last_value=unknown(width, kind=float),
            repeats=zeros(width, kind=np.int32),
            reading=unknown(width, 3, kind=float),
            folded=zeros(width, 2, pace.longest_cycle, kind=float),
            waiting=unknown(3, width, BLOCK),
            waiting_gaps=zeros(BLOCK, kind=bool),
            slip=zeros(width, kind=int),
            medians=unknown(width, pace.level_stretches),
            jitters=unknown(width, 2 * pace.settling_blocks + 1),
            deviations=zeros(width, pace.tail),
            values=zeros(width, pace.tail),
            gaps=zeros(LONGEST_WINDOW, kind=bool),
            shapes=zeros(width, SHAPE_ROWS, KEPT_SHAPES),
            peaks=unknown(KEPT_PEAKS),
            usual_peaks=unknown(pace.settling_blocks),
            scaled=unknown(width, LONGEST_WINDOW),
            records=unknown(2 * len(RECORD_WINDOWS), width, 2 * LONGEST_WINDOW // BLOCK),
            farthest=zeros(2, width, 1),
        )

    def rule_out_records(self) -> None:
        """Until a refit, for series with no past here. Their first weekend would be a record."""
        self.records[:] = LARGEST / 2

    def __setitem__(self, groups: Ints, part: "Memory") -> None:
        for name, array in part.arrays().items():
            getattr(self, name)[groups] = array

    @classmethod
    def restored(cls, stored: Mapping[str, Array], groups: int, width: int, pace: Pace) -> "Memory":
        """By name. Today's memory may reach farther back than the stored one, or less far.

        Raises ValueError or KeyError if a part does not fit.
        """
        memory = cls.blank(groups, width, pace)
        for name, array in memory.arrays().items():
            part = stored[name]
            require(part.dtype == array.dtype and part.shape[:-1] == array.shape[:-1], name)
            require(part.shape == array.shape or name in _RECENT, name)
            require(part.dtype != np.float32 or not (np.abs(part) > LARGEST).any(), name)
            if kept := min(part.shape[-1], array.shape[-1]):
                array[..., -kept:] = part[..., -kept:]
        for counts in (memory.profile, memory.rows, memory.trusted_from, memory.repeats, memory.slip):
            require(((counts >= 0) & (counts < LARGEST)).all(), "counts")
        for numbers in (memory.deviations, memory.values, memory.shapes, memory.farthest, memory.level_range):
            require(np.isfinite(numbers).all(), "memory")
        require(np.isfinite(memory.folded).all(), "folded")
        return memory


_RECENT = {"medians", "jitters", "deviations", "values", "gaps", "shapes", "peaks", "usual_peaks", "scaled"}
