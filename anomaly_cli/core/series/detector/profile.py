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


RECENT_LAGS, CYCLE_LAGS = (
    BLOCK // 2,
    3,
)  # of the autoregression. The latter are a period back, give or take a row
LAGS = RECENT_LAGS + CYCLE_LAGS
MOST_RELATED = 64  # features. The work grows with their square


class Statistic(NamedTuple):
    name: str
    rows: int  # that it is a mean of


STATISTICS = (
    *(Statistic("deviation", rows) for rows in (1, 4, 16, LONGEST_WINDOW)),
    *(Statistic("local deviation", rows) for rows in (1, 4)),
    Statistic("jump", 1),
    *(Statistic("forecast error", rows) for rows in (1, 8, BLOCK)),
    Statistic("novelty", 1),
    Statistic("broken relation", 4),
)


@dataclass(frozen=True)
class Pace:
    """The lengths, in rows, that the series of one model share."""

    settling: int  # how long a change takes to become the level
    longest_period: int = 0  # of the cycles that follow no clock

    @classmethod
    def of(cls, step: float, longest_period: int = 0) -> "Pace":
        rows = min(np.clip(DAY / step, *SETTLING_ROWS), max(SLOW_SETTLING / step, FEWEST_SETTLING_ROWS))
        return cls(int(rows), longest_period)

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
    relations: (
        Array  # (groups, features, features): takes from each what the others predict. Empty if too many
    )
    # The rest are in units.
    inner: Array  # (groups, features, 2): the usual size of a local deviation, and of a forecast error
    spike: Array
    band: Array  # 99% of the deviations are within this
    outlier: Array  # a deviation beyond this may open an incident by itself
    scales: Array  # (groups, features, statistics): the usual size of each

    @classmethod
    def blank(cls, groups: int, width: int) -> "Profile":
        def ones(*shape: int, kind: type = np.float32) -> Array:
            return np.ones((groups, *shape), kind)

        return cls(
            step=ones(kind=float),
            longest_step=ones(kind=float),
            counter=~ones(width, kind=bool),
            typical=ones(width, kind=float),
            resting=np.nan * ones(width, kind=float),
            stuck_after=np.inf * ones(width),
            resolution=ones(width),
            unit=ones(width),
            jitter=ones(width),
            value_range=ones(width, 2),
            level_range=ones(width, 2),
            period=0 * ones(width, kind=int),
            slopes=0 * ones(width, LAGS),
            relations=0 * ones(*[width if 1 < width <= MOST_RELATED else 0] * 2),
            inner=ones(width, 2),
            band=ones(width),
            spike=0*ones(width),
            outlier=ones(width),
            scales=ones(width, len(STATISTICS)),
        )
