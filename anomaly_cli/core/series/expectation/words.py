"""An expectation in words: for the reason of a row, and for the summary of a model."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.expectation.dates.days import MONTH, YEAR, days_of
from anomaly_cli.core.series.expectation.dates.holidays import occasion_words, occasions_of
from anomaly_cli.core.series.expectation.dates.month import FEWEST_MONTHS
from anomaly_cli.core.series.expectation.dates.summer_time import possible_shifts
from anomaly_cli.core.series.expectation.dates.year import FEWEST_YEARS
from anomaly_cli.core.series.expectation.parts import Parts
from anomaly_cli.core.times import DAY, HOUR, WEEK, WRITABLE
from anomaly_cli.core.words import duration_words, listed

# Each pattern's name and period, and how many of them it takes to learn.
_SEASONS = (
    ("daily", DAY, 2, "days"),
    ("weekly", WEEK, 2, "weeks"),
    ("monthly", MONTH, FEWEST_MONTHS, "months"),
    ("yearly", YEAR, FEWEST_YEARS, "years"),
)


def when(parts: Parts, group: int, feature: int, clock: float) -> str | None:
    if not WRITABLE[0] < clock < WRITABLE[1]:
        return None
    moment, clocks = datetime(1970, 1, 1) + timedelta(seconds=clock), np.array([[clock]])
    words = [_day_words(parts, group, feature, moment, clocks)]
    if parts.week.each_day > 1 and parts.week.patterned[group, feature]:
        words.append(f"at {moment:%H:%M}")
    text = " ".join(filter(None, words))
    if _near_a_shifted_edge(parts, group, feature, clocks):
        return f"{text}; if the clocks have changed, fit with --timezone"
    return text or None


def _day_words(parts: Parts, group: int, feature: int, moment: datetime, clocks: Floats) -> str:
    groups, days = np.array([group]), days_of(clocks)
    if occasion := _occasion_words(parts, group, feature, clocks):
        return occasion
    month = parts.month
    if month.entries and month.centre(groups, days, parts.week.slots(groups, clocks)[:, 0])[0, feature, 0]:
        last = (moment + timedelta(days=1)).day == 1
        return "on the last day of the month" if last else f"on day {moment.day} of the month"
    weekday = f"on a {moment:%A}" if parts.week.weekly.kept[group, feature] else ""
    time_of_year = f"in {moment:%B}" if parts.year.kept[group, feature] else ""
    return f"{weekday} {time_of_year}".strip()


def _occasion_words(parts: Parts, group: int, feature: int, clocks: Floats) -> str:
    """Of a holiday or a day beside one, if that changes what is expected."""
    groups, holidays = np.array([group]), parts.holidays
    occasions = occasions_of(holidays.calendar, days_of(clocks))[:, None]
    if not occasions.any():
        return ""
    to_sunday = parts.week.to_sunday(groups, clocks)
    effect = holidays.effect(groups, occasions, to_sunday)[0, feature, 0]
    leeway = holidays.leeway(groups, occasions, to_sunday)[0, feature, 0]
    return occasion_words(holidays.calendar, occasions.item()) if effect or leeway else ""


def _near_a_shifted_edge(parts: Parts, group: int, feature: int, clocks: Floats) -> bool:
    """Whether summer time may have begun or ended, and would change what is expected by half a unit."""
    if parts.utc_day is None:
        return False
    groups, shifts = np.array([group]), [0, *possible_shifts(parts.utc_day, days_of(clocks))]
    centres = parts.week.centre(groups, parts.week.slots(groups, clocks + shifts))
    return bool(np.ptp(centres[0, feature]) > 0.5)


def as_json(parts: Parts, columns: Columns) -> dict[str, Any]:
    seasons = {
        period for (_, period, _, _), lines in zip(_SEASONS, parts.seasonal, strict=True) if lines.any()
    }
    return {
        "seasons": sorted({*seasons, *_other_periods(parts)}),
        "trends": _names(columns, parts.scale.slope != 0),
        "holidays": parts.holidays.calendar.name,
    }


def summary(parts: Parts, columns: Columns, span: float) -> Iterator[tuple[str, str]]:
    yield "seasons", _season_words(parts, columns, span)
    if name := parts.holidays.calendar.name:
        origin = "" if columns.holidays else ", found from the history"
        if parts.holidays.known:
            yield "holidays", f"{name}{origin} (each has its own expectation)"
        else:
            yield "holidays", f"{name} (each may look like a Sunday; learning them takes a year of days)"
    if names := _names(columns, parts.scale.slope != 0):
        yield "trends", f"{', '.join(names)} (a steady change is normal)"
    if names := _names(columns, parts.scale.knee > 0):
        yield "growth", f"{', '.join(names)} (judged in proportion to the level)"
    if parts.utc_day is not None and parts.week.patterned.any():
        yield "clock", "UTC; patterns may move by an hour with summer time, unless --timezone says where"


def _season_words(parts: Parts, columns: Columns, span: float) -> str:
    seasonal = list(zip(_SEASONS, parts.seasonal, strict=True))
    words = [
        f"{name} in {listed(_names(columns, lines), 8)}" for (name, *_), lines in seasonal if lines.any()
    ]
    for period in _other_periods(parts):
        lines = parts.cycles.entries.kept & (parts.cycles.period.round(3) == period)
        words.append(f"every {duration_words(period)} in {listed(_names(columns, lines), 8)}")
    words = words or ["none found"]
    for (name, period, fewest, noun), lines in seasonal:
        if _suits(period, parts.step) and span < 0.92 * fewest * period and not lines.any():
            words.append(f"too little history for a {name} pattern, which takes {fewest} {noun}")
            break
    return "; ".join(words)


def _suits(period: float, step: float) -> bool:
    """Whether someone with rows of this step could have that pattern, and might keep the history for it."""
    if period in (WEEK, MONTH) and step > 1.5 * DAY:
        return False
    return period > 1.9 * step and (period <= WEEK or step >= HOUR)


def _other_periods(parts: Parts, most: int = 3) -> list[float]:
    """The commonest, in seconds."""
    periods, counts = np.unique(parts.cycles.period[parts.cycles.entries.kept].round(3), return_counts=True)
    commonest = np.sort(periods[np.argsort(-counts, kind="stable")[:most]]).tolist()
    return [int(period) if period.is_integer() else period for period in commonest]


def _names(columns: Columns, lines: Mask) -> list[str]:
    return [columns.names[at] for at in np.unique(columns.owners[lines.any(axis=0)])]
