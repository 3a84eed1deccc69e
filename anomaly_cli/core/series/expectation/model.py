"""The expectation: its parts, and how they add up at any time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.expectation import storing, words
from anomaly_cli.core.series.expectation.dates.days import MONTH, YEAR, days_of
from anomaly_cli.core.series.expectation.dates.holidays import occasions_of
from anomaly_cli.core.series.expectation.dates.summer_time import possible_shifts
from anomaly_cli.core.series.expectation.dates.year import years_and_dates
from anomaly_cli.core.series.expectation.parts import Parts
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.times import DAY, WEEK, Times


@dataclass(frozen=True)
class Expected:
    """Both broadcast to (groups, features, rows)."""

    centre: Array  # scaled, and with no running level
    spread: Array  # about 1 on average


@dataclass(frozen=True)
class Expectation(Parts):
    def scaled(self, groups: Ints, times: Times, values: Floats) -> Array:
        """Less the trend, in about the usual size of a deviation. Finite or NaN, in single precision."""
        return self.scale.scaled(groups, times, values)

    def unscaled(self, groups: Ints, times: Times, scaled: Array) -> Floats:
        return self.scale.unscaled(groups, times, scaled)

    def at(self, groups: Ints, times: Times, scaled: Array | None = None) -> Expected:
        """Where several values are normal, the centre is the one nearest to what was observed."""
        expected = self._on_this_clock(groups, times.instants, times.clock, scaled)
        if scaled is None or self.utc_day is None or not self.week.patterned[groups].any():
            return expected
        for shift, possible in possible_shifts(self.utc_day, days_of(times.clock)).items():
            shifted = self._on_this_clock(groups, times.instants, times.clock + shift, scaled)
            nearer = possible[:, None] & (np.abs(scaled - shifted.centre) < np.abs(scaled - expected.centre))
            expected = Expected(
                np.where(nearer, shifted.centre, expected.centre),
                np.where(nearer, shifted.spread, expected.spread),
            )
        return expected

    def _on_this_clock(self, groups: Ints, instants: Floats, clock: Floats, scaled: Array | None) -> Expected:
        week, days = self.week, days_of(clock)
        slots = week.slots(groups, clock)
        hours = slots % week.each_day
        centre = (
            self.offset[groups, :, None] + self.cycles.centre(groups, instants) + week.centre(groups, slots)
        )
        if self.month.entries:
            centre = centre + self.month.centre(groups, days, hours[:, 0])
        if self.year:
            centre = centre + self.year.at(groups, years_and_dates(days)[1][:, None])
        spread, below, above = (
            week.spread(groups, slots),
            week.below.at(groups, hours),
            week.above.at(groups, hours),
        )

        occasions = occasions_of(self.holidays.calendar, days)[:, None]
        if occasions.any():
            to_sunday = week.to_sunday(groups, clock)
            effect = self.holidays.effect(groups, occasions, to_sunday)
            centre, spread = centre + effect, np.hypot(spread, self.holidays.variation(groups, effect))
            leeway = self.holidays.leeway(groups, occasions, to_sunday)
            below, above = below + np.maximum(-leeway, 0), above + np.maximum(leeway, 0)
        if scaled is not None and (below.any() or above.any()):
            centre = np.where(np.isnan(scaled), centre, np.clip(scaled, centre - below, centre + above))
        return Expected(centre, spread)

    @cached_property
    def periods(self) -> Floats:
        """(groups, features): the shortest period in seconds, or 0. Its phase may wander."""
        shortest = np.select(self.seasonal, [DAY, WEEK, MONTH, YEAR], np.inf)
        shortest = np.minimum(shortest, np.where(self.cycles.period > 0, self.cycles.period, np.inf))
        return np.where(np.isfinite(shortest), shortest, 0)

    @property
    def trending(self) -> Mask:
        return np.asarray(self.scale.slope != 0)

    @property
    def constant(self) -> Mask:
        return self.scale.constant

    @property
    def needs_dates(self) -> bool:
        """Whether the day matters to what is expected, and not only the hour."""
        return bool(self.week.weekly or self.month.entries or self.year or self.holidays.offset)

    def when(self, group: int, feature: int, instant: float, clock: float) -> str | None:
        """What about this time the expectation depends on: "on a Saturday at 15:00"."""
        return words.when(self, group, feature, clock)

    def as_json(self, columns: Columns) -> dict[str, Any]:
        return words.as_json(self, columns)

    def in_words(self, columns: Columns, span: float) -> Iterator[tuple[str, str]]:
        """Labelled lines for a summary. `span` is the seconds of history."""
        return words.summary(self, columns, span)

    def metadata(self) -> dict[str, Any]:
        return storing.metadata_of(self)

    def arrays(self) -> dict[str, Array]:
        return storing.arrays_of(self)

    @classmethod
    def load(
        cls, metadata: Mapping[str, Any], arrays: Mapping[str, Array], groups: int, width: int
    ) -> "Expectation":
        """Raises ValueError or KeyError for parts that do not make one."""
        return storing.loaded(cls, metadata, arrays, (groups, width))
