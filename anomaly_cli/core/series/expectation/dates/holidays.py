"""What is expected on each holiday, and on the days before and after it. Each of these is an occasion.

An occasion takes a day some `share` of the way to a Sunday, and then by an `offset`. So one that is learnt
on working days also says what to expect when it falls on a weekend, and at each hour.
"""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.series.expectation.dates.countries import Calendar
from anomaly_cli.core.series.expectation.dates.days import Days, working
from anomaly_cli.core.series.expectation.folding import Learnt, by_kind, deviation
from anomaly_cli.core.series.expectation.grids import Table
from anomaly_cli.core.series.windows import Array, median, zero_filled

VARIATION = 0.2  # the effect of a holiday varies from year to year by about this share of itself
ON, AFTER, BEFORE = range(3)  # occasion 1 + 3 × holiday + one of these; 0 is a plain day


@dataclass(frozen=True)
class Holidays:
    """The tables have an entry for each occasion."""

    calendar: Calendar
    share: Table
    offset: Table
    known: Table  # 1 if the history has it on a working day
    noise: Floats  # (groups, features): the deviation of a plain row

    def effect(self, groups: Ints, occasions: Ints, to_sunday: Array) -> Array:
        return np.asarray(self.share.at(groups, occasions) * to_sunday + self.offset.at(groups, occasions))

    def variation(self, groups: Ints, effect: Array) -> Array:
        """As a spread."""
        return np.asarray(effect * (VARIATION / self.noise[groups, :, None]).astype(np.float32))

    def leeway(self, groups: Ints, occasions: Ints, to_sunday: Array) -> Array:
        """A holiday that was not learnt may be anything from a working day to a Sunday."""
        return np.where((occasions % 3 == 1 + ON) & (self.known.at(groups, occasions) == 0), to_sunday, 0)


def occasions_of(calendar: Calendar, days: Ints) -> Ints:
    occasions = np.zeros(days.shape, np.intp)
    if len(calendar.days):
        for side, distance in ((BEFORE, 1), (AFTER, -1), (ON, 0)):
            at = np.searchsorted(calendar.days, days + distance).clip(max=len(calendar.days) - 1)
            occasions = np.where(
                calendar.days[at] == days + distance, 1 + 3 * calendar.holidays[at] + side, occasions
            )
    return occasions


def occasion_words(calendar: Calendar, occasion: int) -> str:
    holiday, side = divmod(occasion - 1, 3)
    return ("on ", "on the day after ", "on the day before ")[side] + calendar.titles[holiday]


def unlearnt_holidays(calendar: Calendar, shape: tuple[int, ...]) -> Holidays:
    none = Table.blank(shape)
    return Holidays(calendar, none, none, none, np.ones(shape))


def learn_holidays(
    calendar: Calendar, days: Days, rest: Array, to_sunday: Array, able: Array
) -> Learnt[Holidays]:
    """For the lines that are `able`. `rest` and `to_sunday` are (groups, features, rows)."""
    shape = rest.shape[:2]
    departures = np.where(able[:, None], days.departures(rest)[..., 0], np.nan)
    gaps = days.means(to_sunday)[..., 0]
    occasions = occasions_of(calendar, days.numbers)
    special = np.flatnonzero(occasions)
    if not len(special):
        return Learnt(unlearnt_holidays(calendar, shape), np.zeros(1, np.float32), False)
    count, kinds = 1 + 3 * len(calendar.titles), occasions[special]
    day_noise = deviation(departures)

    def fitted(chosen: Array) -> tuple[Array, Array, Array]:
        seen = np.where(chosen, departures[:, special], np.nan)
        return _effects(seen, gaps[:, special], working(days.numbers[special]), kinds, count, day_noise)

    def predicted(share: Array, offset: Array, known: Array) -> Array:
        return np.asarray(share[:, kinds] * gaps[:, special] + offset[:, kinds])

    whole = fitted(np.ones(len(special), bool))
    optimism = np.zeros_like(departures)
    odd_years = days.numbers[special].astype("datetime64[D]").astype("datetime64[Y]").astype(int) % 2 == 1
    for left_out in (odd_years, ~odd_years):
        half = fitted(~left_out)
        optimism[:, special] += np.where(
            left_out & half[2][:, kinds], predicted(*half) - predicted(*whole), 0
        )

    row_noise = np.maximum(deviation(np.diff(rest)) / 2**0.5, day_noise.reshape(shape))
    share, offset, known = (Table.of(entries, shape) for entries in whole)
    holidays = Holidays(calendar, share, offset, known, row_noise.astype(float))
    return Learnt(holidays, days.grid.at_rows(zero_filled(optimism)), False)


def _effects(
    departures: Array, gaps: Array, worked: Array, kinds: Ints, count: int, noise: Array
) -> tuple[Array, Array, Array]:
    """The share, the offset and whether it is known, as (lines, occasions), from (lines, special days)."""

    def by_occasion(values: Array) -> Array:
        return by_kind(values[..., None], kinds, count)[0][..., 0]

    known = np.asarray(~np.isnan(by_occasion(np.where(worked, departures, np.nan))).all(axis=-1))
    departures = np.where(worked | ~known[:, kinds], departures, np.nan)
    seen = by_occasion(departures)
    effect, gap = median(seen), median(by_occasion(np.where(np.isnan(departures), np.nan, gaps)))
    # The non-negative garrote, at two standard errors: most days beside a holiday are plain ones.
    variance = noise[:, None] ** 2 / np.count_nonzero(~np.isnan(seen), axis=-1)
    effect = zero_filled(effect * np.fmax(1 - 4 * variance / effect**2, 0))
    share = np.where(known & (np.abs(gap) > noise[:, None]), (effect / gap).clip(0, 1), 0)
    return share, effect - share * zero_filled(gap), known
