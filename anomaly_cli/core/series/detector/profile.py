"""What `fit` has measured of each series, besides its expectation. It never changes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.times import DAY, WEEK

BLOCK = 32  # rows. Memory is kept by the block, which makes it small and the same however rows are cut
LONGEST_WINDOW = 2 * BLOCK
# A change becomes the level after a day. That takes enough rows for a steady median, and few enough to keep.
SETTLING_ROWS = (96, 1440)
# Daily and coarser figures move on too fast for that, so there it takes two weeks, or this many rows.
SLOW_SETTLING, FEWEST_SETTLING_ROWS = 2 * WEEK, 5

# Of the autoregression. The latter are a period back, give or take a row.
RECENT_LAGS, CYCLE_LAGS = BLOCK // 2, 3
LAGS = RECENT_LAGS + CYCLE_LAGS
KEPT_SHAPES, SHAPE_ROWS = 64, 4  # each costs time in every row, and more gain little
MOST_RELATED = 64  # features. The work grows with their square


class Statistic(NamedTuple):
    name: str
    rows: int  # that it is a mean of


STATISTICS = (
    *(Statistic("deviation", rows) for rows in (1, 4, 16, LONGEST_WINDOW)),
    *(Statistic("local deviation", rows) for rows in (1, 4)),
    Statistic("jump", 1),
    *(Statistic("forecast error", rows) for rows in (1, 8, BLOCK)),
    Statistic("new deviation", 1),
    Statistic("new value", 1),
    Statistic("broken relation", 4),
)


@dataclass(frozen=True)
class Pace:
    """The lengths, in rows, that the series of one model share."""

    settling: int  # how long a change takes to become the level
    longest_period: int = 0  # of the cycles that follow no clock
    longest_cycle: int = 0  # of those that have a pattern, and are followed if they slip

    @classmethod
    def of(cls, step: float, longest_period: int = 0, longest_cycle: int = 0) -> "Pace":
        rows = min(np.clip(DAY / step, *SETTLING_ROWS), max(SLOW_SETTLING / step, FEWEST_SETTLING_ROWS))
        return cls(int(rows), longest_period, longest_cycle)

    @property
    def is_coarse(self) -> bool:
        """Whether rows are days, or longer."""
        return self.settling < BLOCK

    @property
    def stretch(self) -> int:
        """The level is a median of the medians of such stretches. It divides a block."""
        return min(1 << (max(self.settling // 8, 1).bit_length() - 1), BLOCK)

    @property
    def level_stretches(self) -> int:
        return 2 * (self.settling // self.stretch) + 1

    @property
    def settling_blocks(self) -> int:
        return max(self.settling // BLOCK, 2)

    @property
    def tail(self) -> int:
        """How far back a statistic looks."""
        return LONGEST_WINDOW + self.longest_period


@dataclass(frozen=True)
class ByGroup:
    """Arrays that each have one entry for each group."""

    def __getitem__(self, groups: Ints) -> Self:
        return type(self)(**{name: array[groups] for name, array in self.arrays().items()})

    def arrays(self) -> dict[str, Array]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [each.name for each in fields(cls)]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})


@dataclass(frozen=True)
class Profile(ByGroup):
    """Arrays are (groups, features) unless they say more. Sizes are in the scaled unit of the expectation."""

    step: Array  # (groups,): the usual seconds between rows
    longest_step: Array  # (groups,): a longer interval is a gap
    counter: Array  # whether it is a running total
    typical: Array  # the median value, as it was read
    resting: Array  # the value that repeats most, such as no errors. It is never stuck
    stuck_after: Array  # rows; infinite if there is no telling
    resolution: Array  # the least change that can be written
    unit: Array  # 90% of the residuals lie within this of the level
    jitter: Array  # the usual size of a change from one row to the next
    value_range: Array  # (groups, features, 2): of the scaled values
    level_range: Array  # (groups, features, 2): the lowest level and the highest
    period: Array  # in rows, of a cycle that follows no clock; or 0
    slopes: Array  # (groups, features, lags): of the autoregression
    relations: Array  # (groups, features, features): takes off what the others predict. Empty if too many
    # The rest are in units.
    local_unit: Array  # the usual size of a deviation from the last few rows
    error_unit: Array  # of the autoregression's error
    swing: Array  # of the values, with their patterns
    wander: Array  # of the longest mean of deviations
    band: Array  # 99% of the deviations are within this
    outlier: Array  # a deviation beyond this may open an incident by itself
    gross: Array  # and one beyond this always does
    spike: Array  # the tallest brief one
    shapes: Array  # (groups, features, rows of a shape, shapes): some that the values had
    middles: Array  # (groups, features, statistics): the median size of each
    spans: Array  # from that to its usual size. Infinite if it is not used
    tail: Array  # (groups, 2): the ratios that score 1 and 2

    @classmethod
    def blank(cls, groups: int, width: int) -> "Profile":
        def filled(value: float, *shape: int, kind: type = np.float32) -> Array:
            return np.full((groups, *shape), value, kind)

        related = width if 1 < width <= MOST_RELATED else 0
        sizes = "resolution", "unit", "jitter", "local_unit", "error_unit", "swing", "wander"
        bounds = "band", "outlier", "gross", "spike"
        return cls(
            step=filled(1, kind=float),
            longest_step=filled(1, kind=float),
            counter=filled(False, width, kind=bool),
            typical=filled(1, width, kind=float),
            resting=filled(np.nan, width, kind=float),
            stuck_after=filled(np.inf, width),
            value_range=filled(1, width, 2),
            level_range=filled(1, width, 2),
            period=filled(0, width, kind=int),
            slopes=filled(0, width, LAGS),
            relations=filled(0, related, related),
            shapes=filled(0, width, SHAPE_ROWS, KEPT_SHAPES),
            middles=filled(0, width, len(STATISTICS)),
            spans=filled(1, width, len(STATISTICS)),
            tail=filled(1, 2),
            **{name: filled(1, width) for name in (*sizes, *bounds)},
        )
