"""An expectation as JSON values and named arrays, and back. These names are part of the model file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from anomaly_cli.core.series.expectation.cycles import Cycles
from anomaly_cli.core.series.expectation.dates.countries import Calendar
from anomaly_cli.core.series.expectation.dates.holidays import Holidays
from anomaly_cli.core.series.expectation.dates.month import COUNTINGS, KINDS, Month
from anomaly_cli.core.series.expectation.dates.year import DATES
from anomaly_cli.core.series.expectation.grids import Table
from anomaly_cli.core.series.expectation.parts import Parts
from anomaly_cli.core.series.expectation.scale import Scale
from anomaly_cli.core.series.expectation.week import Week
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY, MINUTE

PREFIX = "expectation."
# Stored numbers are bounded, so that arithmetic on them stays finite.
LARGEST = {np.float32: 1e15, np.float64: 1e160, np.intp: 2**31, np.bool_: 1}
LATEST = 1e13  # seconds
Whole = TypeVar("Whole", bound=Parts)


def metadata_of(parts: Parts) -> dict[str, Any]:
    return {
        "step": parts.step,
        "each_day": parts.week.each_day,
        "utc_day": parts.utc_day,
        "proven": parts.proven,
        "holidays": parts.holidays.calendar.name,
        "holiday_titles": parts.holidays.calendar.titles,
    }


def arrays_of(parts: Parts) -> dict[str, Array]:
    scale, week, holidays, cycles = parts.scale, parts.week, parts.holidays, parts.cycles
    arrays: dict[str, Array] = {
        "knee": scale.knee,
        "middle": scale.middle,
        "slope": scale.slope,
        "origin": scale.origin,
        "unit": scale.unit,
        "constant": scale.constant,
        "rooted": scale.rooted,
        "offset": parts.offset,
        "phase": week.phase,
        "holiday_days": holidays.calendar.days,
        "holiday_titles": holidays.calendar.holidays,
        "holiday_noise": holidays.noise,
        "cycle_start": cycles.start,
        "cycle_period": cycles.period,
        "cycle_slots": cycles.slots,
    }
    tables = {
        "daily": week.daily,
        "weekly": week.weekly,
        "above": week.above,
        "below": week.below,
        "hour_spread": week.hour_spread,
        "weekday_spread": week.weekday_spread,
        "month": parts.month.entries,
        "holiday_share": holidays.share,
        "holiday_offset": holidays.offset,
        "holiday_known": holidays.known,
        "year": parts.year,
        "cycle": cycles.entries,
    }
    for name, table in tables.items():
        if table:
            arrays |= {f"{name}_index": table.index, f"{name}_entries": table.entries}
    return {PREFIX + name: array for name, array in arrays.items()}


def loaded(
    kind: type[Whole], metadata: Mapping[str, Any], arrays: Mapping[str, Array], shape: tuple[int, int]
) -> Whole:
    step, each_day, utc_day, proven = (metadata[name] for name in ("step", "each_day", "utc_day", "proven"))
    require(isinstance(step, int | float) and 0 < step < LATEST, "step")
    require(type(each_day) is int and 0 < each_day <= DAY / MINUTE, "each_day")
    require(utc_day is None or type(utc_day) is int, "utc_day")
    stored = _Arrays(arrays, shape)
    month = Month(stored.table("month", COUNTINGS * KINDS, COUNTINGS * KINDS * each_day))
    return kind(
        _scale(stored),
        _week(stored, each_day),
        month,
        _holidays(stored, metadata),
        stored.table("year", DATES),
        _cycles(stored),
        stored.array("offset", np.float32, shape),
        step,
        utc_day,
        bool(proven),
    )


@dataclass(frozen=True)
class _Arrays:
    arrays: Mapping[str, Array]
    shape: tuple[int, int]  # groups and features

    def array(self, name: str, kind: type, shape: tuple[int, ...], least: float = -np.inf) -> Array:
        array = self.arrays[PREFIX + name]
        require(array.dtype == kind and array.shape == shape, name)
        require(((np.abs(array) <= LARGEST[kind]) & (array >= least)).all(), name)
        return array

    def seconds(self, name: str) -> Array:
        """One for each group."""
        array = self.array(name, np.float64, self.shape[:1])
        require((np.abs(array) < LATEST).all(), name)
        return array

    def table(self, name: str, *slots: int, least: float = -np.inf) -> Table:
        """With one of those numbers of slots, or any. One that no line has is not stored."""
        if f"{PREFIX}{name}_index" not in self.arrays:
            return Table.blank(self.shape)
        size = self.arrays[f"{PREFIX}{name}_entries"].shape
        require(len(size) == 2 and size[0] > 1 and size[1] > 0 and (size[1] in slots or not slots), name)
        index = self.array(f"{name}_index", np.intp, self.shape, least=0)
        require((index < size[0]).all(), name)
        return Table(index, self.array(f"{name}_entries", np.float32, size, least))


def _scale(stored: _Arrays) -> Scale:
    shape = stored.shape
    return Scale(
        knee=stored.array("knee", np.float64, shape, least=0),
        middle=stored.array("middle", np.float64, shape),
        slope=stored.array("slope", np.float64, shape),
        origin=stored.seconds("origin"),
        unit=stored.array("unit", np.float64, shape, least=1e-300),
        constant=stored.array("constant", np.bool_, shape),
        rooted=stored.array("rooted", np.bool_, shape),
    )


def _week(stored: _Arrays, each_day: int) -> Week:
    return Week(
        each_day,
        phase=stored.seconds("phase"),
        daily=stored.table("daily", each_day),
        weekly=stored.table("weekly", 7 * each_day),
        above=stored.table("above", each_day, least=0),
        below=stored.table("below", each_day, least=0),
        hour_spread=stored.table("hour_spread", each_day, least=-0.999),
        weekday_spread=stored.table("weekday_spread", 7, least=-0.999),
    )


def _holidays(stored: _Arrays, metadata: Mapping[str, Any]) -> Holidays:
    name, titles = metadata["holidays"], Stored(metadata).texts("holiday_titles")
    count = (stored.arrays[PREFIX + "holiday_days"].size,)
    days, holidays = (
        stored.array("holiday_days", np.intp, count),
        stored.array("holiday_titles", np.intp, count, 0),
    )
    require(
        isinstance(name, str | None) and (np.diff(days) > 0).all() and (holidays < len(titles)).all(),
        "holidays",
    )
    occasions = 1 + 3 * len(titles)
    return Holidays(
        Calendar(name, titles, days, holidays),
        share=stored.table("holiday_share", occasions),
        offset=stored.table("holiday_offset", occasions),
        known=stored.table("holiday_known", occasions),
        noise=stored.array("holiday_noise", np.float64, stored.shape, least=1e-6),
    )


def _cycles(stored: _Arrays) -> Cycles:
    period = stored.array("cycle_period", np.float64, stored.shape, least=0)
    slots, entries = stored.array("cycle_slots", np.intp, stored.shape, least=1), stored.table("cycle")
    fitting = (slots <= entries.entries.shape[1]) & (period > 1e-9)
    require(fitting[entries.kept].all() and (period < LATEST).all(), "cycles")
    return Cycles(stored.seconds("cycle_start"), period, slots, entries)
