"""What is known of each series: a frozen profile, and a memory that moves on with each row.

Every array has one entry for each group. Residuals are in a `unit` of each feature's own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, thinned
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series import chart, levels, records, reference, urgency
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import require

FEATURES, SLOTS, RELATED = "features", "slots", "related"  # sizes that depend on the model
DONORS = 32
CAP = 1e9  # on a residual


def _array(
    *shape: int | str, kind: type = np.float32, least: float | None = None, missing: bool = False
) -> dict[str, Any]:
    """What a stored array must be. The bounds keep arithmetic finite; a reading may be anything."""
    most = {np.float32: 1e15, int: 1e12, float: np.inf if missing else 1e160}.get(kind, 2**31)
    return {
        "shape": shape,
        "kind": kind,
        "least": -most if least is None else least,
        "most": most,
        "missing": missing,
    }


@dataclass(frozen=True)
class Context:
    """What all the series of one model share."""

    each_day: int  # slots
    sides: Floats  # see `Columns.sides`
    counters: Floats  # for each feature: 1 if it is a running total, -1 if it cannot be, else 0
    outages: int = 2  # so many episodes in a column's history are left out of normal; more are a habit

    @classmethod
    def of(cls, columns: Columns, each_day: int) -> "Context":
        plain = set(columns.names) - {*columns.levels, *columns.log_units}
        kinds = np.array([(name in columns.counters) - (name not in plain) for name in columns.names], float)
        return cls(each_day, columns.sides, kinds[columns.owners])


@dataclass(frozen=True)
class _ByGroup:
    def __getitem__(self, groups: Ints | slice) -> Self:
        return type(self)(**{name: array[groups] for name, array in vars(self).items()})

    @classmethod
    def blank(cls, groups: int, width: int) -> Self:
        sizes: dict[int | str, int] = {
            FEATURES: width,
            SLOTS: 1,
            RELATED: width * (1 < width <= chart.RELATED),
        }
        return cls(
            *(
                np.zeros(
                    (groups, *(sizes.get(size, size) for size in each.metadata["shape"])),
                    each.metadata["kind"],
                )
                for each in fields(cls)
            )
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """A pattern is repeated to the length of the longest."""

        def join(arrays: list[Array]) -> Array:
            longest = max(array.shape[-1] for array in arrays)
            return np.concatenate(
                [
                    np.tile(array, longest // array.shape[-1]) if array.ndim > 2 and longest else array
                    for array in arrays
                ]
            )

        return cls(*(join([vars(part)[each.name] for part in parts]) for each in fields(cls)))

    def arrays(self, prefix: str) -> dict[str, Array]:
        return {prefix + name: array for name, array in vars(self).items()}

    @classmethod
    def checked(cls, arrays: Mapping[str, Array], prefix: str, groups: int, width: int, slots: int) -> Self:
        """Raises ValueError or KeyError for arrays that do not make one."""
        found = {each.name: np.array(arrays[prefix + each.name]) for each in fields(cls)}
        for each, blank in zip(fields(cls), vars(cls.blank(0, width)).values(), strict=True):
            array, rules = found[each.name], each.metadata
            shape = (groups, *blank.shape[1:])
            periods = (1, slots, 7 * slots) if SLOTS in rules["shape"] else shape[-1:]
            shapes = [(*shape[:-1], size) for size in periods]
            require(array.dtype == blank.dtype and array.shape in shapes, each.name)
            known = array[~np.isnan(array)] if rules["missing"] else array
            if known.size:
                require(
                    rules["least"] <= float(known.min()) <= float(known.max()) <= rules["most"], each.name
                )
        return cls(**found)


@dataclass(frozen=True)
class Profile(_ByGroup):
    """A feature is expected at `middle` + `slope` × (time − `origin`) + `unit` × (`centre` + a level)."""

    step: Array = field(metadata=_array(kind=float, least=1e-9))  # the usual seconds between rows
    pause: Array = field(metadata=_array(kind=float, least=0))  # a longer interval is a gap
    block: Array = field(metadata=_array(kind=int, least=1))  # rows to a block of the short level
    origin: Array = field(metadata=_array(kind=float))
    phase: Array = field(
        metadata=_array(kind=float)
    )  # added to the clock, it puts rows in the middle of their slots
    counter: Array = field(metadata=_array(FEATURES, kind=bool))
    periods: Array = field(metadata=_array(FEATURES, 2, kind=bool))
    middle: Array = field(metadata=_array(FEATURES, kind=float))
    slope: Array = field(metadata=_array(FEATURES, kind=float))
    unit: Array = field(metadata=_array(FEATURES, kind=float, least=1e-300))
    centre: Array = field(metadata=_array(FEATURES, SLOTS))
    spread: Array = field(
        metadata=_array(FEATURES, SLOTS, least=1e-30)
    )  # 98% of rows lie within this of the level
    cap: Array = field(metadata=_array(FEATURES, least=0))  # on a residual
    resolution: Array = field(metadata=_array(FEATURES, least=0))
    level_range: Array = field(metadata=_array(FEATURES, 2))
    value_range: Array = field(metadata=_array(FEATURES, 2, kind=float))
    jitter: Array = field(metadata=_array(FEATURES))  # the usual size of a jump
    noise: Array = field(metadata=_array(FEATURES, least=1e-30))  # and of a residual, in spreads
    relations: Array = field(metadata=_array(RELATED, RELATED))
    scales: Array = field(metadata=_array(2, len(chart.Statistic), FEATURES, least=1e-30))
    extreme: Array = field(metadata=_array(FEATURES, least=1e-30))  # of any row, in scales
    longest_repeat: Array = field(metadata=_array(FEATURES, least=0))

    def donors(self) -> Array:
        """The patterns of some groups, for a series with a short history to borrow from."""
        return thinned(self.centre[self.periods.any(axis=(1, 2))], DONORS)


@dataclass(frozen=True)
class Memory(_ByGroup):
    """The arrays are changed in place."""

    seen: Array = field(metadata=_array(kind=int, least=0))  # rows
    times: Array = field(metadata=_array(2, kind=float))  # of the last two
    readings: Array = field(metadata=_array(FEATURES, 2, 1, kind=float, missing=True))
    repeats: Array = field(metadata=_array(FEATURES, 2, kind=float, missing=True))
    block_means: Array = field(metadata=_array(FEATURES, levels.WINDOW + levels.KEPT))
    block_sums: Array = field(metadata=_array(FEATURES, 2, 2, kind=float))
    noise_means: Array = field(metadata=_array(FEATURES, levels.WINDOW, least=0))
    noise_sums: Array = field(metadata=_array(FEATURES, 2, kind=float, least=0))
    chart_tails: Array = field(metadata=_array(3, FEATURES, chart.TAIL, missing=True))
    record_tail: Array = field(metadata=_array(FEATURES, records.TAIL))
    records: Array = field(metadata=_array(2, 2 * len(records.WINDOWS), FEATURES))
    counts: Array = field(metadata=_array(reference.BINS, kind=np.int32, least=0))
    knots: Array = field(metadata=_array(3, kind=float, least=1e-30))
    statistics: Array = field(metadata=_array(reference.STRETCH, least=0))
    flagged_for: Array = field(metadata=_array(kind=int, least=0))  # stretches
    peaks: Array = field(metadata=_array(2, urgency.KEPT, missing=True))
    unfinished_peaks: Array = field(metadata=_array(3, least=0))

    def __setitem__(self, groups: Ints, part: Self) -> None:
        for name, array in vars(self).items():
            array[groups] = vars(part)[name]
