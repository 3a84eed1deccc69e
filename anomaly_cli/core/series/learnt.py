"""What a model has learnt about time."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.cadence import Cadence
from anomaly_cli.core.series.profile import Memory, Profile
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY, MINUTE, WEEK, iso
from anomaly_cli.core.words import duration_words, listed

# What scores a row: the detector on its values, the control chart, or the detector on its residuals.
SCORED_BY = ALONE, CHART, RESIDUALS = ("values", "chart", "residuals")
YEARS = (-6e10, 2.5e11)  # the instants that a date can be written for


@dataclass(frozen=True)
class Series:
    """Every model with a time column has one. `watch` follows its chart, whatever scores the rows."""

    scored_by: str
    names: list[str]  # of the groups that have a profile; "" if there are no groups
    each_day: int  # slots of a pattern
    span: list[float]  # the first row's instant and clock, then the last row's
    profile: Profile
    memory: Memory  # at the end of training. It is copied before it is changed
    cadence: Cadence
    sensitivity: float = 1.0  # of `watch`: above 1, less opens an incident
    sensitivities: dict[str, float] = field(default_factory=dict)  # of some groups, in place of that

    @property
    def by_time(self) -> bool:
        return self.scored_by != ALONE

    @property
    def step(self) -> float | None:
        return float(np.median(self.profile.step)) if self.names else None

    @property
    def needs_dates(self) -> bool:
        """Whether the day matters to what is expected, and not only the hour."""
        return bool(self.profile.periods[..., 1].any())

    @property
    def fewest_rows(self) -> int:
        """That any group was learnt from."""
        return int(self.memory.seen.min())

    @cached_property
    def fit_id(self) -> int:
        """Tells one fit from another. Tuning leaves it as it is."""
        checksum = 0
        for array in self.profile.arrays("").values():
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return checksum

    @cached_property
    def donors(self) -> Array:
        return self.profile.donors()

    def metadata(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in _PLAIN} | {
            "reporting": self.cadence.names
        }

    def arrays(self) -> dict[str, Array]:
        return self.profile.arrays("series.") | self.memory.arrays("series.") | self.cadence.arrays()

    @classmethod
    def load(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Array], width: int) -> "Series":
        """Raises ValueError or KeyError for parts that do not make one."""
        scored_by, _, each_day, span, sensitivity, own = (metadata[name] for name in _PLAIN)
        names = Stored(metadata).texts("names")
        require(scored_by in SCORED_BY and type(each_day) is int and 0 < each_day <= DAY / MINUTE, "series")
        require(names or scored_by == ALONE, "series")
        require(len(span) == 4 and all(YEARS[0] < time < YEARS[1] for time in span), "span")
        require(abs(span[1] - span[0]) < DAY > abs(span[3] - span[2]), "span")
        require(all(0 < each < np.inf for each in (sensitivity, *own.values())), "sensitivity")
        sizes = len(names), width, each_day
        profile, memory = (
            Profile.checked(arrays, "series.", *sizes),
            Memory.checked(arrays, "series.", *sizes),
        )
        cadence = Cadence.load(Stored(metadata).texts("reporting"), Stored(arrays))
        return cls(scored_by, names, each_day, span, profile, memory, cadence, sensitivity, own)

    def as_json(self, columns: Columns) -> dict[str, Any]:
        found = [self.by_time and self.profile.periods[..., at].any() for at in range(2)]
        first, last = (
            iso(at, clock - at, zoned=columns.zoned) for at, clock in (self.span[:2], self.span[2:])
        )
        return {
            "by_time": self.by_time,
            "step_seconds": self.step,
            "seasons": [period for period, kept in zip((DAY, WEEK), found, strict=True) if kept],
            "counters": self._columns(columns, self.profile.counter),
            "trends": self._columns(columns, (self.profile.slope != 0) & ~self.profile.counter),
            "first_time": first,
            "last_time": last,
        }

    def in_words(self, columns: Columns) -> Iterator[tuple[str, str]]:
        found, length = self.as_json(columns), self.span[2] - self.span[0] + (self.step or 0)
        step = f", a row every {duration_words(self.step)}" if self.step else ""
        yield "time", f"{' and '.join(columns.time)}{step}"
        yield "span", f"{duration_words(length)}, from {found['first_time']} to {found['last_time']}"
        if not self.by_time:
            why = "time does not help to predict them" if self.names else "too little history for a level"
            yield "seasons", f"none; rows are judged alone ({why})"
            return
        periods = self.profile.periods
        seasons = [
            f"{word} in {listed(names, 8)}"
            for at, word in enumerate(("daily", "weekly"))
            if (names := self._columns(columns, periods[..., at]))
        ]
        if length < 2 * DAY:
            seasons.append("too little history for a daily pattern, which takes 2 days")
        elif length < 2 * WEEK and not periods[..., 1].any():
            seasons.append("too little history for a weekly pattern, which takes 2 weeks")
        yield "seasons", "; ".join(seasons) or "none found; rows are judged against their recent level"
        for key, words in (("counters", "judged by their rate"), ("trends", "a steady change is normal")):
            if found[key]:
                yield key, f"{', '.join(found[key])} ({words})"

    def _columns(self, columns: Columns, features: Array) -> list[str]:
        return [columns.names[at] for at in np.unique(columns.owners[features.any(axis=0) & self.by_time])]


UNTIMED: dict[str, Any] = {"by_time": False, "seasons": [], "counters": [], "trends": []}
UNTIMED |= dict.fromkeys(("step_seconds", "first_time", "last_time"))
_PLAIN = ("scored_by", "names", "each_day", "span", "sensitivity", "sensitivities")
