"""Which column is the time, judging by the first cells of each."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.times import DAY
from anomaly_cli.tables.cells.times import (
    EPOCH_FORMAT,
    FIRST_EPOCH,
    LIKELY_EPOCHS,
    QUARTER_FORMAT,
    WEEK_FORMAT,
    read_times,
)
from anomaly_cli.tables.columns.names import name_words

NEARLY_ALL, TOP_CELLS = 0.9, 20
FEWEST_STEPS = 5  # fewer run one way by chance

# Names are matched as `name_words` gives them.
TIME_NAMES = re.compile(
    r"t|when|period|(.*_)?(\w*time|\w*stamp|ts|date|epoch|yearmonth)(_.*)?|(time|date|epoch).*|.*_at|elapsed(_.*)?"
)
DATE_NAMES = re.compile(r".*(date|stamp).*|time")
# The parts of a date that may each have a column, largest first: its names, and the pattern of its cells.
PARTS = {
    "year": (r"(.*_)?(year|yr)|fy", r"(1[7-9]|2[01])\d\d"),
    "quarter": (r"quarter|qtr", r"Q?[1-4]"),
    "month": (r"month|mon", r"0?[1-9]|1[0-2]|[A-Za-z]{3,9}"),
    "week": (r"week|wk", r"W?[0-5]?\d"),
    "day": (r"day", r"[0-3]?\d"),
    "hour": (r"hour|hr", r"[01]?\d|2[0-4]"),
}
PARTS_THAT_JOIN = [("year", "month", "day"), ("year", "week"), ("year", "month"), ("year", "quarter")]
PERIOD_FORMATS: dict[tuple[str, ...], str] = {
    ("year", "quarter"): QUARTER_FORMAT,
    ("year", "week"): WEEK_FORMAT,
}
# Whole numbers that are dates only because all of their column are.
DIGIT_FORMATS = {
    "%Y": PARTS["year"][1],
    "%Y%m": r"(19|20)\d\d(0[1-9]|1[0-2])",
    "%Y%m%d%H": r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])",
}

DATE_START = (
    r"\d[-/.,年 ]+[\pL\d]+[-/.,月 ]+\d|\d{8}|\pL\.? +\d\d?,? +\d|^\d\.\d+[eE]"
    r"|^\d{4}([-/ ]?\pL|[-/]\d)|^(\pL+\d?\d?|\d\d?)[-/ ]\d{4}$"
)
TIME_OF_DAY = r"(?i)\d\d?(:\d\d(:\d\d([.,]\d+)?)?|\.\d\d\.\d\d)(\pZ?[ap]m)?"
NUMBER, COMPACT_DATE = r"[+-]?[\d.,]+([eE][+-]?\d+)?", r"(19|20)(\d{6}|\d{10}|\d{12})"


class Merit(NamedTuple):
    """Of several columns of times, the greatest in this order is the rows' own."""

    varies: bool
    sure: bool
    ordered: bool
    has_hours: bool


def find_time(head: Mapping[str, pa.Array], form: str | None) -> list[str]:
    """One column, several to be joined, or none. `head` has the filled cells of each candidate."""
    dated = _start_like_dates(list(head.values()))
    merits = {}
    for at, (name, cells) in enumerate(head.items()):
        if form or dated[at] or _has_time_name(name):
            merits[name] = _merit(name, cells, form, first=at == 0)
    found = {name: merit for name, merit in merits.items() if merit}
    if not found:
        return _calendar_columns(head)
    best = max(found, key=found.__getitem__)
    if found[best].has_hours:
        return [best]
    return [best, *_times_of_day(head, besides=best)[:1]]


def largest_first(time: Sequence[str]) -> list[str]:
    """`month,year` as `year,month`."""
    parts = [_part(name) for name in time]
    if not all(parts):
        return list(time)
    return sorted(time, key=lambda name: list(PARTS).index(_part(name)))


def implied_format(time: Sequence[str], head: Mapping[str, pa.Array]) -> str | None:
    """How to read the numbers in the columns of the time, where a cell alone would not tell."""
    if len(time) > 1:
        return PERIOD_FORMATS.get(tuple(map(_part, time)))
    cells = head.get(time[0])
    if cells is None or not _mostly(cells, NUMBER) or _mostly(cells, COMPACT_DATE):
        return None
    if form := _digit_format(cells):
        return form
    small = read_times(cells, form=EPOCH_FORMAT).instants < FIRST_EPOCH
    elapsed = small.mean() > 0.5 and not _merit(time[0], cells, None, first=False)
    return EPOCH_FORMAT if elapsed else None


def may_name_groups(cells: pa.Array) -> bool:
    """Text or whole numbers, and no second time."""
    return not (_mostly(cells, r"[+-]?\d*[.,]\d+|\d{4}-\d\d-\d\d.*") or _mostly(cells, TIME_OF_DAY))


def _start_like_dates(columns: list[pa.Array]) -> list[bool]:
    """One search for all the columns, since the pattern is slow to compile."""
    tops = [cells[:TOP_CELLS] for cells in columns]
    found = pc.match_substring_regex(pa.chunked_array(tops, pa.string()).combine_chunks(), DATE_START)
    spans = pairwise(accumulate(map(len, tops), initial=0))
    return [found[start:stop].true_count > NEARLY_ALL * (stop - start) for start, stop in spans]


def _merit(name: str, cells: pa.Array, form: str | None, *, first: bool) -> Merit | None:
    """None for a column that is no time."""
    readings = [read_times(cells, form=form, day_first=day_first) for day_first in (True, False)]
    times = max(readings, key=lambda times: np.isfinite(times.clock).sum())
    clock = times.clock[np.isfinite(times.clock)]
    if len(clock) <= NEARLY_ALL * len(cells):
        return None
    steps = np.diff(clock)
    steps = steps[steps != 0]
    ordered = len(steps) > 0 and abs(np.sign(steps).mean()) > 0.8
    sure = True
    if _mostly(cells, NUMBER) and not _mostly(cells, COMPACT_DATE) and form in (None, EPOCH_FORMAT):
        sure = _has_time_name(name)
        running = ordered and len(steps) >= FEWEST_STEPS
        if times.zoned:
            likely = sure or (running and _ticks(np.abs(steps), first=first))
        else:  # a spreadsheet's days, or else sorted response times
            likely = running and bool(DATE_NAMES.fullmatch(name_words(name)))
        if not (likely and LIKELY_EPOCHS[0] < np.quantile(clock, 0.05) and clock.max() < LIKELY_EPOCHS[1]):
            return None
    return Merit(len(steps) > 0, sure, ordered, bool((clock % DAY).any()))


def _ticks(steps: Floats, *, first: bool) -> bool:
    """A clock has a steady step, as a running total of bytes has not. A log's first column need not."""
    step = np.median(steps)
    steady = (np.abs(steps - step) <= min(0.5, step / 10)).mean() >= 0.5
    return bool(steady or (first and step <= DAY))


def _calendar_columns(head: Mapping[str, pa.Array]) -> list[str]:
    """A column of years with those of its smaller parts, or else one of years or of months like 202603."""
    named = {_part(name): name for name, cells in head.items() if _holds_its_part(name, cells)}
    for parts in PARTS_THAT_JOIN:
        if all(part in named for part in parts):
            hours = _times_of_day(head, besides="")[:1] if "day" in parts else []
            return [named[part] for part in parts] + hours
    for name, cells in head.items():
        if (_part(name) or _has_time_name(name)) and _digit_format(cells) and _counts_up_or_down(cells):
            return [name]
    return []


def _counts_up_or_down(cells: pa.Array) -> bool:
    """The years of a series come in order, as those in a list of cars or films do not."""
    steps = np.diff(np.array(cells.unique().to_pylist(), float))
    return len(steps) >= FEWEST_STEPS and abs(np.sign(steps).mean()) > 0.8


def _times_of_day(head: Mapping[str, pa.Array], besides: str) -> list[str]:
    def is_one(name: str, cells: pa.Array) -> bool:
        return _mostly(cells, TIME_OF_DAY) or (_part(name) == "hour" and _holds_its_part(name, cells))

    return [name for name, cells in head.items() if name != besides and is_one(name, cells)]


def _digit_format(cells: pa.Array) -> str | None:
    for form, digits in DIGIT_FORMATS.items():
        if pc.match_substring_regex(cells, rf"^ *(?:{digits})(\.0)? *$").true_count == len(cells):
            return form
    return None


def _has_time_name(name: str) -> bool:
    return bool(TIME_NAMES.fullmatch(name_words(name)))


def _part(name: str) -> str:
    """The part of a date that a column is named for, if any."""
    words = name_words(name)
    return next((part for part, (names, _) in PARTS.items() if re.fullmatch(names, words)), "")


def _holds_its_part(name: str, cells: pa.Array) -> bool:
    part = _part(name)
    return bool(part) and _mostly(cells, rf"(?:{PARTS[part][1]})(\.0)?")


def _mostly(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(cells, f"^ *(?:{pattern}) *$").true_count > NEARLY_ALL * len(cells))
