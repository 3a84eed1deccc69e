"""The holidays of a country, and finding the country whose holidays stand out in a history."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.series.expectation.dates.days import working, year_of
from anomaly_cli.core.series.expectation.folding import CLEAR, deviation
from anomaly_cli.core.series.windows import Array, quantile, zero_filled
from anomaly_cli.core.words import listed, quoted

NONE = "none"
FEWEST_HOLIDAYS = 4
OUTSTANDING = 4  # deviations. A day that is further out counts as no further
UNNAMED = "a holiday"


@dataclass(frozen=True)
class Calendar:
    """It is stored with a model, which therefore scores alike whatever library is installed."""

    name: str | None  # as --holidays would give it
    titles: list[str]
    days: Ints  # in order
    holidays: Ints  # for each of the days, its place in `titles`

    @classmethod
    def of(cls, name: str | None, titles: dict[int, str]) -> "Calendar":
        days = sorted(titles)
        distinct, holidays = np.unique([titles[day] for day in days], return_inverse=True)
        return cls(name, distinct.tolist(), np.array(days, np.intp), holidays)

    @classmethod
    def of_dates(cls, name: str | None, dates: list[str]) -> "Calendar":
        return cls.of(name, dict.fromkeys(np.array(dates, "datetime64[D]").astype(int).tolist(), UNNAMED))

    @classmethod
    def of_country(cls, name: str, years: range) -> "Calendar":
        return cls.of(name, _titles(name, years, language="en_US"))


def checked_country(name: str) -> str:
    """The name of a country or one of its regions, in capitals: US, DE-BY."""
    import holidays

    country, _, region = name.upper().replace("_", "-").partition("-")
    regions = holidays.list_supported_countries().get(country)
    if regions is None:
        raise UserError(
            f"--holidays {quoted(name)} is neither a file nor a country's code, such as US, GB-ENG or DE-BY."
        )
    spelt = {each.upper(): each for each in regions}
    if region and region not in spelt:
        known = f"Its regions are {listed(regions, 60)}." if regions else "It has none."
        raise UserError(f"--holidays: {country} has no region {quoted(region)}. {known}")
    return f"{country}-{spelt[region]}" if region else country


def find_country(days: Ints, departures: Array) -> str | None:
    """The one that clearly predicts which working days stand out, if any. `departures` is (lines, days)."""
    days, departures = days[working(days)], departures[:, working(days)]
    standard = departures / deviation(departures)[:, None]
    standard = standard[np.count_nonzero(np.abs(standard) > CLEAR, axis=-1) >= FEWEST_HOLIDAYS]
    if not len(standard):
        return None  # which spares nearly half a second
    import holidays

    years = range(year_of(days[0]), year_of(days[-1]) + 1)
    regions = holidays.list_supported_countries(include_aliases=False)
    # Islands often keep the holidays of a large country, which should win such a tie.
    countries = sorted(regions, key=lambda name: -len(regions[name]))
    country = _clearest({name: np.isin(days, list(_titles(name, years))) for name in countries}, standard)
    if country is None:
        return None

    # A region is named only if its own days, apart from those beside the country's, stand out as much.
    national = list(_titles(country, years))
    strength = quantile(np.abs(standard[:, np.isin(days, national)]), 0.75)[:, None]
    beside = np.add.outer(national, [-1, 0, 1])
    names = [f"{country}-{region}" for region in regions[country]]
    added = {name: np.isin(days, np.setdiff1d(list(_titles(name, years)), beside)) for name in names}
    return _clearest(added, standard / np.fmax(strength / OUTSTANDING, 1)) or country


def _clearest(marked: dict[str, Array], standard: Array) -> str | None:
    """The first set of days that is nearly the best.

    Each line votes with the z statistic of each set, if it is beyond doubt and half the days stand out.
    """
    if not marked:
        return None
    sets = np.array(list(marked.values()), np.float32).T
    count = np.maximum(~np.isnan(standard) @ sets, 1)
    standard = zero_filled(standard).clip(-OUTSTANDING, OUTSTANDING)
    z = np.abs(standard @ sets) / np.sqrt(count)
    clear = (z > 2 * CLEAR) & ((np.abs(standard) > OUTSTANDING / 2) @ sets >= count / 2)
    votes = np.where(clear, z, 0).sum(axis=0)
    return list(marked)[np.argmax(votes > 0.9 * votes.max())] if votes.any() else None


def _titles(name: str, years: Iterable[int], language: str | None = None) -> dict[int, str]:
    """By day. A day off in place of a holiday counts as that holiday."""
    import holidays

    country, _, region = name.partition("-")
    with warnings.catch_warnings(action="ignore"):  # of years for which a country's list is incomplete
        found = holidays.country_holidays(country, subdiv=region or None, years=years, language=language)
    days = np.array(list(found), "datetime64[D]").astype(int).tolist()
    return {day: re.sub(r" \(.*|;.*", "", title) for day, title in zip(days, found.values(), strict=True)}
