"""The expectation: its parts, and how they add up at any time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.expectation.cycles import Cycles
from anomaly_cli.core.series.expectation.grids import Table
from anomaly_cli.core.series.expectation.scale import Scale
from anomaly_cli.core.series.expectation.week import Week
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.times import DAY, WEEK, Times
from anomaly_cli.core.words import duration_words, listed


@dataclass(frozen=True)
class Expected:
    """Both broadcast to (groups, features, rows)."""

    centre: Array  # scaled, and with no running level
    spread: Array  # about 1 on average


@dataclass(frozen=True)
class Expectation:
    scale: Scale
    offset: Floats  # (groups, features): the median of what the patterns leave
    week: Week
    cycles: Cycles
    proven: bool  # some pattern or trend is beyond chance

    @classmethod
    def blank(cls, groups: int, width: int) -> "Expectation":
        shape = groups, width
        zeros, none = np.zeros(shape), Table.blank(shape)
        scale = Scale(zeros, zeros, zeros, np.zeros(groups), np.ones(shape), np.zeros(shape, bool))
        week = Week(1, np.zeros(groups), none, none, none, none, none, none)
        return cls(scale, zeros, week, Cycles(np.zeros(groups), zeros, np.ones(shape, np.intp), none), False)

    def scaled(self, groups: Ints, times: Times, values: Floats) -> Array:
        """Less the trend, in about the usual size of a deviation. Finite or NaN, in single precision."""
        return self.scale.scaled(groups, times, values)

    def unscaled(self, groups: Ints, times: Times, scaled: Array) -> Floats:
        return self.scale.unscaled(groups, times, scaled)

    def at(self, groups: Ints, times: Times, scaled: Array | None = None) -> Expected:
        """Where a range of values is normal, the centre is the one nearest to what was observed."""
        centre = self.week.centre(groups, self.week.slots(groups, times.clock))
        centre = centre + self.cycles.centre(groups, times.instants)
        return self.around(centre + self.offset[groups, :, None].astype(np.float32), groups, times, scaled)

    def around(self, centre: Array, groups: Ints, times: Times, scaled: Array | None) -> Expected:
        week = self.week
        slots = week.slots(groups, times.clock)
        if scaled is not None and (week.above or week.below):
            hours = slots % week.each_day
            lowest, highest = centre - week.below.at(groups, hours), centre + week.above.at(groups, hours)
            centre = np.where(np.isnan(scaled), centre, np.clip(scaled, lowest, highest))
        return Expected(centre, week.spread(groups, slots))

    @cached_property
    def periods(self) -> Floats:
        """(groups, features): the shortest period in seconds, or 0. Its phase may wander."""
        by_clock = np.select([self.week.daily.kept, self.week.weekly.kept], [DAY, WEEK], np.inf)
        shortest = np.minimum(by_clock, np.where(self.cycles.period > 0, self.cycles.period, np.inf))
        return np.where(np.isfinite(shortest), shortest, 0)

    @property
    def trending(self) -> Mask:
        return np.asarray(self.scale.slope != 0)

    @property
    def constant(self) -> Mask:
        return self.scale.constant

    @property
    def needs_dates(self) -> bool:
        return bool(self.week.weekly)

    def when(self, group: int, feature: int, instant: float, clock: float) -> str | None:
        if np.isnan(clock):
            return None
        moment = datetime(1970, 1, 1) + timedelta(seconds=clock)
        words = [f"on a {moment:%A}"] if self.week.weekly.kept[group, feature] else []
        if self.week.each_day > 1 and (words or self.week.daily.kept[group, feature]):
            words.append(f"at {moment:%H:%M}")
        return " ".join(words) or None

    def as_json(self, columns: Columns) -> dict[str, Any]:
        seasons = [period for period, table in ((DAY, self.week.daily), (WEEK, self.week.weekly)) if table]
        return {"seasons": seasons, "trends": _names(columns, self.trending), "holidays": None}

    def in_words(self, columns: Columns, span: float) -> Iterator[tuple[str, str]]:
        tables = ("daily", self.week.daily), ("weekly", self.week.weekly), ("a cycle", self.cycles.entries)
        seasons = [f"{word} in {listed(_names(columns, table.kept), 8)}" for word, table in tables if table]
        for word, period in (("daily", DAY), ("weekly", WEEK)):
            if span < 2 * period and not self.week.weekly:
                seasons.append(
                    f"too little history for a {word} pattern, which takes {duration_words(2 * period)}"
                )
                break
        yield "seasons", "; ".join(seasons) or "none found; rows are judged against their recent level"
        if self.trending.any():
            yield "trends", f"{', '.join(_names(columns, self.trending))} (a steady change is normal)"

    def metadata(self) -> dict[str, Any]:
        return {"each_day": self.week.each_day, "proven": self.proven}

    def arrays(self) -> dict[str, Array]:
        scale, week, cycles = self.scale, self.week, self.cycles
        arrays = {
            "knee": scale.knee,
            "middle": scale.middle,
            "slope": scale.slope,
            "origin": scale.origin,
            "unit": scale.unit,
            "constant": scale.constant,
            "offset": self.offset,
            "phase": week.phase,
            "cycle_start": cycles.start,
            "cycle_period": cycles.period,
            "cycle_slots": cycles.slots,
        }
        tables = (
            week.daily,
            week.weekly,
            week.above,
            week.below,
            week.hour_spread,
            week.weekday_spread,
            cycles.entries,
        )
        for name, table in zip(_TABLES, tables, strict=True):
            arrays |= {f"{name}_index": table.index, f"{name}_entries": table.entries}
        return {f"expectation.{name}": array for name, array in arrays.items()}

    @classmethod
    def load(
        cls, metadata: Mapping[str, Any], arrays: Mapping[str, Array], groups: int, width: int
    ) -> "Expectation":
        def get(*names: str) -> list[Any]:
            return [arrays[f"expectation.{name}"] for name in names]

        tables = [Table(*get(f"{name}_index", f"{name}_entries")) for name in _TABLES]
        scale = Scale(*get("knee", "middle", "slope", "origin", "unit", "constant"))
        week = Week(metadata["each_day"], get("phase")[0], *tables[:6])
        start, period, slots = get("cycle_start", "cycle_period", "cycle_slots")
        return cls(scale, get("offset")[0], week, Cycles(start, period, slots, tables[6]), metadata["proven"])


_TABLES = "daily", "weekly", "above", "below", "hour_spread", "weekday_spread", "cycle"


def _names(columns: Columns, lines: Mask) -> list[str]:
    return [columns.names[at] for at in np.unique(columns.owners[lines.any(axis=0)])]
