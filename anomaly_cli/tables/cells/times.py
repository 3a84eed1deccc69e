"""Cells to times. A cell's time never depends on the cells beside it, so blocks may be cut anywhere."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.times import DAY, HOUR, Times
from anomaly_cli.tables.cells.distinct import as_text

EARLIEST, LATEST = -8.5e9, 9.1e9  # 1700 to 2258. Beyond are placeholders, such as 9999-12-31
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_BETWEEN = r"(?:[-/.,年月] ?| +)"
_OFFSET = r"(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?"
WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?P<first>\d{{1,4}}|[a-z]{{3,9}})(?P<mark>{_BETWEEN})(?P<second>\d\d?|[a-z]{{3,9}})"
    rf"(?:{_BETWEEN}(?P<third>\d{{1,4}}))?[.日]?"
    r"(?:(?:t|[ ,:_]+(?:at )?)(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?)?"
    rf"\pZ*(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?(?:{_OFFSET})?(?: ?[a-z]{{1,3}}t| utc)?)?$"
)
# Forms that are first put into one that `WRITTEN` matches: 20260302T1405, and what `date` prints.
REWRITTEN = {
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d):?(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d)($|[z+-])": r"\1-\2-\3 \4:\5\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)($|[t _])": r"\1-\2-\3\4",
    r"^([a-z]{3} [a-z]{3} +\d\d?)( \d.*) (\d{4})$": r"\1 \3\2",
}
COMPACT_DATES = [(1.9e7, 2.1e7), (1.9e11, 2.1e11), (1.9e13, 2.1e13)]
EPOCH_FORMAT = "%s"  # every number counts from 1970, however small
FIRST_EPOCH = 1e8  # 1973. Without that format, a smaller number is a spreadsheet's date or no time at all
SERIAL_DAYS, SERIAL_1970 = (20_000, 80_000), 25_569

Reading = tuple[Floats, Floats]  # the clock as written, and its UTC offset or NaN, in seconds


def joined_cells(columns: Sequence[pa.Array]) -> pa.Array:
    """A date and an hour in separate columns, as one cell."""
    if len(columns) == 1:
        return columns[0]
    return pc.binary_join_element_wise(*(pc.utf8_trim_whitespace(as_text(cells)) for cells in columns), " ")


def read_times(
    cells: pa.Array, zone: str | None = None, form: str | None = None, *, day_first: bool = True
) -> Times:
    """`form` is as for `strptime`; cells that it does not fit are read like any others."""
    if form and "%d" in form:
        day_first = form.find("%m") > form.find("%d")
    if pa.types.is_timestamp(cells.type):
        clock, offsets = _native(cells)
    else:
        clock, offsets = _uniform(cells, form) or _varied(cells, form, day_first)
    clock = np.where((clock > EARLIEST) & (clock < LATEST), clock, np.nan).round(6)
    stated = ~np.isnan(offsets)
    instants = np.where(stated, clock - offsets, clock)
    if zone:
        local = pc.assume_timezone(_whole(clock), zone, ambiguous="earliest", nonexistent="latest")
        instants = np.where(stated, instants, _floats(local.cast(pa.int64())) + clock % 1)
        clock = np.where(stated, instants + utc_offsets(instants, zone), clock)
    return Times(instants, clock, zoned=bool((stated & ~np.isnan(clock)).any()))


def utc_offsets(instants: Floats, zone: str) -> Floats:
    local = pc.local_timestamp(_whole(instants).cast(pa.timestamp("s", zone)))
    return _floats(local.cast(pa.int64())) - np.floor(instants)


def _native(cells: pa.Array) -> Reading:
    seconds = _floats(cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64())) / 1e6
    offsets = utc_offsets(seconds, cells.type.tz) if cells.type.tz else np.full(len(cells), np.nan)
    return seconds + np.nan_to_num(offsets), offsets


def _uniform(cells: pa.Array, form: str | None) -> Reading | None:
    """The quick way, for cells that are all epoch numbers or all ISO 8601."""
    if form not in (None, EPOCH_FORMAT):
        return None
    for kind in (pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(kind)  # a cast that fails is slow
            if kind == pa.float64():
                numbers = _floats(cells)
                return None if not form and _is_compact(numbers).any() else _counted(numbers, form)
            seconds = _floats(pc.divide(cells.cast(kind).cast(pa.int64()), 1000)) / 1e6
            offsets = _iso_offsets(cells) if kind.tz else np.full(len(cells), np.nan)
            return seconds + np.nan_to_num(offsets), offsets
    return None


def _iso_offsets(cells: pa.Array) -> Floats:
    ends = pc.binary_slice(cells.fill_null("").cast(pa.binary()), -6, 1 << 30).dictionary_encode()
    found = pc.extract_regex(ends.dictionary.cast(pa.string()), f"{_OFFSET}$")
    return np.asarray(np.nan_to_num(_offsets(*found.flatten()))[ends.indices.to_numpy()])


def _varied(cells: pa.Array, form: str | None, day_first: bool) -> Reading:
    """Each distinct cell is read once."""
    encoded = cells.fill_null("").dictionary_encode()
    texts = pc.utf8_trim(encoded.dictionary, " \t[]'")
    clock, offsets = _written(pc.ascii_lower(texts), day_first)
    numeric = pc.match_substring_regex(texts, r"^[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?$")
    numbers = _numbers(pc.if_else(numeric, texts, None))
    counted = ~np.isnan(numbers) & (np.isnan(clock) | ~_is_compact(numbers) | (form == EPOCH_FORMAT))
    clock, offsets = np.where(counted, _counted(numbers, form), [clock, offsets])
    if form and form != EPOCH_FORMAT:
        told, told_offsets = _as_told(texts, form, offsets)
        clock, offsets = np.where(np.isnan(told), [clock, offsets], [told, told_offsets])
    codes = encoded.indices.to_numpy()
    return clock[codes], offsets[codes]


def _as_told(texts: pa.Array, form: str, offsets: Floats) -> Reading:
    import pandas as pd

    parsed = pd.to_datetime(texts.to_pandas(), format=form, errors="coerce", utc=True)
    seconds = np.asarray((parsed.dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds())
    if not re.search("%[zZ]", form):
        return seconds, np.full(len(texts), np.nan)
    at_end = _offsets(*pc.extract_regex(texts, rf":\d\d[.\d ]*{_OFFSET}$").flatten())
    offsets = np.nan_to_num(np.where(np.isnan(offsets), at_end, offsets))
    return seconds + offsets, offsets


def _written(texts: pa.Array, day_first: bool) -> Reading:
    if pc.any(pc.match_substring_regex(texts, r"^(\d{8}|[a-z]{3} [a-z])")).as_py():
        for pattern, replacement in REWRITTEN.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    found = pc.extract_regex(texts, WRITTEN)
    parts = dict(zip((field.name for field in found.type), found.flatten(), strict=True))
    hour, minute, seconds = (np.nan_to_num(_numbers(parts[name])) for name in ("hour", "minute", "seconds"))
    am, pm = _is(parts["half"], "am"), _is(parts["half"], "pm")
    valid = (hour <= np.where(am | pm, 12, 24)) & (minute < 60) & (seconds < 61)
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    clock = _days(parts, day_first) * DAY + hour * HOUR + minute * 60 + seconds
    offsets = _offsets(parts["sign"], parts["hours"], parts["minutes"])
    return np.where(valid, clock, np.nan), np.where(np.isnan(offsets) & _is(parts["utc"], "."), 0, offsets)


def _days(parts: dict[str, pa.Array], day_first: bool) -> Floats:
    """Since 1970. No country puts the month first between points, so 2.3.2026 is always in March."""
    first, second, third = (_numbers(parts[name]) for name in ("first", "second", "third"))
    year_first, named = _is(parts["first"], r"^\d{4}"), _is(parts["second"], "[a-z]")
    month_first = _is(parts["first"], "[a-z]") | ~(day_first | named | _is(parts["mark"], r"\."))
    short_year = np.where(_is(parts["third"], r"^\d\d$"), third + np.where(third < 69, 2000, 1900), third)
    whole_month = np.where(_is(parts["mark"], "[-/]"), 1, np.nan)  # 2026-03, but not 2026.03
    year, month, day = np.select(
        [year_first, month_first],
        [
            np.array([first, second, np.where(np.isnan(third), whole_month, third)]),
            [short_year, first, second],
        ],
        [short_year, second, first],
    )
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(int) + np.array([[0], [1]])
    start, end = months.astype("datetime64[M]").astype("datetime64[D]").astype(int)
    valid = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(valid, start + day - 1, np.nan)


def _offsets(sign: pa.Array, hours: pa.Array, minutes: pa.Array) -> Floats:
    return np.where(_is(sign, "-"), -60, 60) * (_numbers(hours) * 60 + np.nan_to_num(_numbers(minutes)))


def _counted(numbers: Floats, form: str | None) -> Reading:
    """Seconds to nanoseconds since 1970, or a spreadsheet's days. Their sizes tell them apart."""
    seconds = numbers / np.array([1, 1e3, 1e6, 1e9])[np.searchsorted([1e11, 1e14, 1e17], numbers)]
    if form == EPOCH_FORMAT or not (small := numbers < FIRST_EPOCH).any():
        return seconds, np.zeros(len(numbers))
    days = np.where(np.searchsorted(SERIAL_DAYS, numbers) == 1, numbers - SERIAL_1970, np.nan)
    return np.where(small, np.round(days * DAY), seconds), np.where(small, np.nan, 0)


def _is_compact(numbers: Floats) -> Mask:
    return np.asarray(np.searchsorted(np.ravel(COMPACT_DATES), numbers) % 2 == 1)


def _numbers(cells: pa.Array) -> Floats:
    """Numbers, and the names of months as numbers; NaN for anything else."""
    encoded = cells.fill_null("").dictionary_encode()
    texts = pc.replace_substring(encoded.dictionary, ",", ".")
    months = _floats(pc.index_in(pc.utf8_slice_codeunits(texts, 0, 3), pa.array(MONTHS))) + 1
    numbers = _floats(pc.if_else(pc.match_substring_regex(texts, r"\d"), texts, None))
    return np.asarray(np.fmin(months, numbers)[encoded.indices.to_numpy()])


def _is(cells: pa.Array, pattern: str) -> Mask:
    encoded = cells.fill_null("").dictionary_encode()
    return np.asarray(pc.match_substring_regex(encoded.dictionary, pattern).take(encoded.indices))


def _whole(seconds: Floats) -> pa.Array:
    return pa.array(np.floor(np.nan_to_num(seconds)).astype(np.int64), pa.timestamp("s"))


def _floats(cells: pa.Array) -> Floats:
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
