"""Which column is the time, judging by the first cells of each."""

import re
from collections.abc import Mapping
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.times import DAY
from anomaly_cli.tables.cells.times import EPOCH_FORMAT, FIRST_EPOCH, read_times

NEARLY_ALL, TOP_CELLS = 0.9, 20
EPOCHS = (9e8, 4e9)  # 1998 to 2096. Other numbers are times only if --time says so
FEWEST_STEPS = 5  # fewer run one way by chance
DATE_START = r"\d[-/.,年 ]+[\pL\d]+[-/.,月 ]+\d|\d{8}|^\d{4}[-/]\d|\pL\.? \d\d?,? +\d|^\d\.\d+[eE]"
TIME_OF_DAY = r"(?i)^ *\d\d?(:\d\d(:\d\d([.,]\d+)?)?|\.\d\d\.\d\d)(\pZ?[ap]m)? *$"
HOUR_NAMES = ("hour", "hr")
TIME_NAMES = re.compile(r"(?i)time|date|epoch|^ts?$|_(at|ts)$")
DATE_NAMES = re.compile(r"(?i)date|stamp|^time$")
NUMBER, COMPACT_DATE = r"^ *[+-]?[\d.,]+([eE][+-]?\d+)? *$", r"^ *(19|20)(\d{6}|\d{10}|\d{12}) *$"


def counts_seconds(name: str, cells: pa.Array) -> bool:
    """Whether a column that is said to be the time holds small numbers, such as elapsed seconds."""
    if not _mostly(cells, NUMBER) or _mostly(cells, COMPACT_DATE):
        return False
    small = read_times(cells, form=EPOCH_FORMAT).instants < FIRST_EPOCH
    return bool(small.mean() > 0.5 and not _merit(name, cells, None, first=False))


def find_time(head: Mapping[str, pa.Array], form: str | None) -> list[str]:
    """One column, a date and a time of day, or none. `head` has the filled cells of each candidate."""
    dated = _start_like_dates(list(head.values()))
    merits = {
        name: merit
        for at, (name, cells) in enumerate(head.items())
        if (form or TIME_NAMES.search(name) or dated[at])
        and (merit := _merit(name, cells, form, first=at == 0))
    }
    if not merits:
        return []
    name = max(merits, key=merits.__getitem__)
    hours = (other for other, cells in head.items() if other != name and _is_time_of_day(other, cells))
    return [name] if merits[name][-1] or (hour := next(hours, None)) is None else [name, hour]


def _start_like_dates(columns: list[pa.Array]) -> list[bool]:
    """One search for all the columns, since the pattern is slow to compile."""
    tops = [cells[:TOP_CELLS] for cells in columns]
    found = pc.match_substring_regex(pa.chunked_array(tops, pa.string()).combine_chunks(), DATE_START)
    spans = pairwise(accumulate(map(len, tops), initial=0))
    return [found[start:stop].true_count > NEARLY_ALL * (stop - start) for start, stop in spans]


def _merit(name: str, cells: pa.Array, form: str | None, *, first: bool) -> tuple[bool, ...] | None:
    """None for a column that is no time. Of several that are, the greatest is the rows' own."""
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
        sure = bool(TIME_NAMES.search(name))
        running = ordered and len(steps) >= FEWEST_STEPS
        if times.zoned:
            likely = sure or (running and _ticks(np.abs(steps), first=first))
        else:  # a spreadsheet's days, or else sorted response times
            likely = running and bool(DATE_NAMES.search(name))
        if not (likely and EPOCHS[0] < np.quantile(clock, 0.05) and clock.max() < EPOCHS[1]):
            return None
    return len(steps) > 0, sure, ordered, bool((clock % DAY).any())


def _ticks(steps: Floats, *, first: bool) -> bool:
    """A clock has a steady step, as a running total of bytes has not. A log's first column need not."""
    step = np.median(steps)
    return bool((np.abs(steps - step) <= min(0.5, step / 10)).mean() >= 0.5 or (first and step <= DAY))


def _is_time_of_day(name: str, cells: pa.Array) -> bool:
    return _mostly(cells, r"^ *([01]?\d|2[0-4]) *$" if name.lower() in HOUR_NAMES else TIME_OF_DAY)


def _mostly(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(cells, pattern).true_count > NEARLY_ALL * len(cells))


def may_name_groups(cells: pa.Array) -> bool:
    """Text or whole numbers, and no second time."""
    return not (_mostly(cells, r"^[+-]?\d*[.,]\d+$|^\d{4}-\d\d-\d\d") or _mostly(cells, TIME_OF_DAY))
