"""Dates and times as people write them: `2.3.26 14:05`, `Mar 2 14:05:00`, `2026 Q1`."""

import time
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.times import DAY, HOUR, MINUTE
from anomaly_cli.tables.cells.distinct import as_floats

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
NO_YEAR = 1604  # a leap year, in which dates without one wait for `with_years`
NEARLY_A_YEAR = 361 * DAY

OFFSET = r"(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_BETWEEN = r"(?:[-/.,年月] ?| +)"
_DATE = (
    rf"(?P<first>\d{{1,4}}|[a-z]{{3,9}})(?P<mark>{_BETWEEN})(?P<second>\d\d?|[a-z]{{3,9}})"
    rf"(?:{_BETWEEN}(?P<third>\d{{1,4}}))?[.日]?"
)
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?)?\pZ*(?P<half>[ap]m)?"
)
_ZONE = rf" ?(?P<utc>z|utc|gmt)?(?:{OFFSET})?(?: ?[a-z]{{3,5}}| ?[a-z]t)?"
WRITTEN = rf"^{_WEEKDAY}{_DATE}(?:(?:t|[ ,:_]+(?:at )?){_CLOCK}{_ZONE})?$"
ISO_WEEK = r"^(?P<year>\d{4})[- ]?w(?P<week>\d\d?)(?:-?(?P<weekday>[1-7]))?$"

# Other forms are first put into one that `WRITTEN` matches.
_DAY_AND_MONTH = r"([a-z]{3,9} +\d\d?|\d\d?[- ][a-z]{3,9}|\d\d?[-/]\d\d?)"
COMPACT = {  # 20260302T1405
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d):?(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d)($|[z+-])": r"\1-\2-\3 \4:\5\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)($|[t _])": r"\1-\2-\3\4",
}
CLOCK_BEFORE_YEAR = {  # what `date` prints, and then syslog, which has no year at all
    rf"^{_WEEKDAY}{_DAY_AND_MONTH},? +(\d\d?:\d\d.*) (\d{{4}})$": r"\1 \3 \2",
    rf"^{_WEEKDAY}{_DAY_AND_MONTH},? +(\d\d?:\d\d)": rf"\1 {NO_YEAR} \2",
}
PERIODS = {  # Mar 2026, Q1 2026, 2026M03, and each quarter as its first month
    r"^([a-z]{3,9}|[qw]?\d\d?)(?:[-/ ]|[.,] )(\d{4})$": r"\2 \1",
    r"^(\d{4})[- ]?m(\d\d?)$": r"\1-\2",
    **{rf"^(\d{{4}})[-/ ]?q{quarter}$": rf"\1-{3 * quarter - 2}" for quarter in (1, 2, 3, 4)},
}
# Each set of rules, after a quick test of whether any cell needs it.
REWRITTEN = {
    r"^\d{8}": COMPACT,
    rf"^{_WEEKDAY}{_DAY_AND_MONTH},? +\d\d?:": CLOCK_BEFORE_YEAR,
    r"^[^:]*\D\d{4}$|^\d{4}.?[mq]\d": PERIODS,
}


class Reading(NamedTuple):
    """In seconds."""

    clock: Floats  # as written, and NaN for a cell that is no time
    offsets: Floats  # from UTC, and NaN where none is stated

    def otherwise(self, other: "Reading") -> "Reading":
        """With the `other` reading of the cells that this one could not read."""
        unread = np.isnan(self.clock)
        return Reading(
            np.where(unread, other.clock, self.clock), np.where(unread, other.offsets, self.offsets)
        )


def read_written(texts: pa.Array, *, day_first: bool) -> Reading:
    texts = pc.ascii_lower(texts)
    for needed, rules in REWRITTEN.items():
        if pc.match_substring_regex(texts, needed).true_count:
            for pattern, replacement in rules.items():
                texts = pc.replace_substring_regex(texts, pattern, replacement)
    parts = _parts(texts, WRITTEN)
    clock = _days(parts, day_first) * DAY + _time_of_day(parts)
    if np.isnan(clock).any():
        clock = np.fmin(clock, _iso_weeks(texts) * DAY)
    offsets = _offsets(parts)
    return Reading(clock, np.where(np.isnan(offsets) & _is(parts["utc"], "."), 0, offsets))


def stated_offsets(texts: pa.Array, pattern: str) -> Floats:
    """The seconds in the `OFFSET` that is part of `pattern`, and NaN where that does not match."""
    return _offsets(_parts(texts, pattern))


def with_years(clock: Floats) -> Floats:
    """Give each date of `NO_YEAR` the latest year that keeps it out of the future, and the rows in order."""
    yearless = np.flatnonzero((clock >= _start_of(NO_YEAR)) & (clock < _start_of(NO_YEAR + 1)))
    if not len(yearless):
        return clock
    dates, tomorrow = clock[yearless], time.time() + DAY  # some zones are a day ahead
    years = np.full(len(dates), time.gmtime(tomorrow).tm_year)
    years[_in_years(dates, years) > tomorrow] -= 1
    # Rows that run on past today's date have now jumped back a year, so those before the jump are older.
    steps = np.diff(_in_years(dates, years), prepend=np.nan)
    jumps = np.cumsum(np.select([steps < -NEARLY_A_YEAR, steps > NEARLY_A_YEAR], [1, -1]))
    years += jumps - max(jumps[0], jumps[-1])
    clock = clock.copy()
    clock[yearless] = _in_years(dates, years)
    return clock


def _in_years(dates: Floats, years: np.ndarray) -> Floats:
    """Dates of `NO_YEAR` in other years. 29 February is NaN in a year that has none."""
    months = dates.astype(np.int64).astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1
    into_month = dates - _start_of(NO_YEAR, months)
    moved = _start_of(years, months) + into_month
    return np.where(moved < _start_of(years, months + 1), moved, np.nan)


def _start_of(year: np.ndarray | int, month: np.ndarray | int = 1) -> Floats:
    """In seconds since 1970."""
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(int)
    return np.asarray(months.astype("datetime64[M]").astype("datetime64[s]").astype(float))


def _days(parts: dict[str, pa.Array], day_first: bool) -> Floats:
    """Since 1970. No country puts the month first between points, so 2.3.2026 is always in March."""
    first, second, third = (_numbers(parts[name]) for name in ("first", "second", "third"))
    year_first = _is(parts["first"], r"^\d{4}")
    month_second = day_first | _is(parts["second"], "[a-z]") | _is(parts["mark"], r"\.")
    month_first = _is(parts["first"], "[a-z]") | ~month_second
    century = np.where(third < 69, 2000, 1900)
    last_year = np.where(_is(parts["third"], r"^\d\d$"), third + century, third)
    whole_month = np.isnan(third) & _is(parts["mark"], "[-/ ]")  # 2026-03, but not 2026.03

    year = np.where(year_first, first, last_year)
    month = np.where(month_first & ~year_first, first, second)
    day = np.select([year_first & whole_month, year_first, month_first], [1, third, second], first)
    start, end = _start_of(year, month) / DAY, _start_of(year, month + 1) / DAY
    valid = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(valid, start + day - 1, np.nan)


def _time_of_day(parts: dict[str, pa.Array]) -> Floats:
    hour, minute, seconds = (np.nan_to_num(_numbers(parts[name])) for name in ("hour", "minute", "seconds"))
    am, pm = _is(parts["half"], "am"), _is(parts["half"], "pm")
    valid = (hour <= np.where(am | pm, 12, 24)) & (minute < 60) & (seconds < 61)
    hour = np.select([am, pm], [hour % 12, hour % 12 + 12], hour)
    return np.where(valid, hour * HOUR + minute * MINUTE + seconds, np.nan)


def _iso_weeks(texts: pa.Array) -> Floats:
    """Days since 1970, which began on a Thursday. Week 1 starts on the Monday up to 4 January."""
    year, week, weekday = map(_numbers, _parts(texts, ISO_WEEK).values())
    fourth = _start_of(year) / DAY + 3
    monday = fourth - (fourth + 3) % 7 + 7 * (week - 1)
    valid = (week >= 1) & (monday + 3 < _start_of(year + 1) / DAY)
    return np.where(valid, monday + np.nan_to_num(weekday - 1), np.nan)


def _offsets(parts: dict[str, pa.Array]) -> Floats:
    size = _numbers(parts["hours"]) * HOUR + np.nan_to_num(_numbers(parts["minutes"])) * MINUTE
    size[size >= DAY] = np.nan
    return np.where(_is(parts["sign"], "-"), -size, size)


def _parts(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(texts, pattern)
    return dict(zip((field.name for field in found.type), found.flatten(), strict=True))


def _numbers(cells: pa.Array) -> Floats:
    """Numbers, and the names of months as numbers; NaN for anything else."""
    encoded = cells.fill_null("").dictionary_encode()
    texts = pc.replace_substring(encoded.dictionary, ",", ".")
    months = as_floats(pc.index_in(pc.utf8_slice_codeunits(texts, 0, 3), pa.array(MONTHS))) + 1
    numbers = as_floats(pc.if_else(pc.match_substring_regex(texts, r"\d"), texts, None))
    return np.asarray(np.fmin(months, numbers)[encoded.indices.to_numpy()])


def _is(cells: pa.Array, pattern: str) -> Mask:
    encoded = cells.fill_null("").dictionary_encode()
    return np.asarray(pc.match_substring_regex(encoded.dictionary, pattern).take(encoded.indices))
