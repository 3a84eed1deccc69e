"""Cells to times. Unless it has no year, a cell's time never depends on the cells beside it."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.times import DAY, Times
from anomaly_cli.tables.cells.dates import NO_YEAR, OFFSET, Reading, read_written, stated_offsets, with_years
from anomaly_cli.tables.cells.distinct import as_floats, as_text, canonical
from anomaly_cli.tables.cells.zones import instants_in, utc_offsets

EARLIEST, LATEST = -8.53e9, 9.1e9  # 1700 to 2258. Beyond are placeholders, such as 9999-12-31
EPOCH_FORMAT = "%s"  # every number counts from 1970, however small
FIRST_EPOCH = 1e8  # 1973. Without that format, a smaller number is a spreadsheet's date or no time at all
LIKELY_EPOCHS = (9e8, 4e9)  # 1998 to 2096: where a number may be a time although nobody has said so
COMPACT_DATES = [(1.9e7, 2.1e7), (1.9e11, 2.1e11), (1.9e13, 2.1e13)]  # 20260302, and with minutes or seconds
SERIAL_DAYS, SERIAL_1970 = (20_000, 80_000), 25_569
# A year and a number, as two columns give them, and the letter that says what the number counts.
QUARTER_FORMAT, WEEK_FORMAT = "%Y %q", "%G %V"
PERIOD_LETTERS = {QUARTER_FORMAT: "Q", WEEK_FORMAT: "W"}
MOST_ABBREVIATIONS = 20


def joined_cells(columns: Sequence[pa.Array]) -> pa.Array:
    """A date and an hour in separate columns, as one cell."""
    if len(columns) == 1:
        return columns[0]
    return pc.binary_join_element_wise(*(_trimmed(as_text(cells)) for cells in columns), " ")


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
    if zone and not stated.all():
        instants = np.where(stated, instants, instants_in(clock, zone))
    if zone and stated.any():
        clock = np.where(stated, instants + utc_offsets(instants, zone), clock)
    return Times(instants, clock, zoned=bool((stated & ~np.isnan(clock)).any()))


def in_seconds(numbers: Floats) -> Floats:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970. Their sizes tell them apart."""
    per_second = np.array([1, 1e3, 1e6, 1e9])[np.searchsorted([1e11, 1e14, 1e17], numbers)]
    return np.asarray(numbers / per_second)


def is_compact(numbers: Floats) -> Mask:
    return np.asarray(np.searchsorted(np.ravel(COMPACT_DATES), numbers) % 2 == 1)


def _seconds(stamps: pa.Array) -> Floats:
    """To the microsecond. A cast to another unit could overflow."""
    ticks = stamps.cast(pa.int64())
    if stamps.type.unit == "ns":
        return as_floats(pc.divide(ticks, 1000)) / 1e6
    return as_floats(ticks) / {"s": 1, "ms": 1e3, "us": 1e6}[stamps.type.unit]


def _native(cells: pa.Array) -> Reading:
    seconds = _seconds(cells)
    if not cells.type.tz:
        return Reading(seconds, np.full(len(cells), np.nan))
    offsets = utc_offsets(seconds, cells.type.tz)
    return Reading(seconds + offsets, offsets)


def _uniform(cells: pa.Array, form: str | None) -> Reading | None:
    """The quick way, for cells that are all epoch numbers or all ISO 8601."""
    if form not in (None, EPOCH_FORMAT):
        return None
    if (numbers := _cast(cells, pa.float64())) is not None:
        numbers = as_floats(numbers)
        return None if not form and is_compact(numbers).any() else _counted(numbers, form)
    for unit in ("us", "ns"):  # the first has room for any year
        if (local := _cast(cells, pa.timestamp(unit))) is not None:
            return _native(local)
        if (utc := _cast(cells, pa.timestamp(unit, "UTC"))) is not None:
            offsets = _iso_offsets(cells)
            return Reading(_seconds(utc) + offsets, offsets)
    return None


def _iso_offsets(cells: pa.Array) -> Floats:
    ends = pc.binary_slice(cells.fill_null("").cast(pa.binary()), -6, 1 << 30).dictionary_encode()
    stated = stated_offsets(ends.dictionary.cast(pa.string()), f"{OFFSET}$")
    return np.asarray(np.nan_to_num(stated)[ends.indices.to_numpy()])


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        cells[:1].cast(kind)  # a cast that fails is slow
        return cells.cast(kind)
    return None


def _varied(cells: pa.Array, form: str | None, day_first: bool) -> Reading:
    """Each distinct cell is read once."""
    encoded = cells.fill_null("").dictionary_encode()
    texts = _trimmed(encoded.dictionary)
    if form in PERIOD_LETTERS:
        texts, form = pc.replace_substring_regex(texts, r" (\d\d?)$", rf" {PERIOD_LETTERS[form]}\1"), None
    numeric = pc.match_substring_regex(texts, r"^[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?$")
    numbers = as_floats(pc.replace_substring(pc.if_else(numeric, texts, None), ",", "."))
    written, counted = read_written(texts, day_first=day_first), _counted(numbers, form)
    if form == EPOCH_FORMAT:
        reading = counted.otherwise(written)
    elif form:
        reading = _as_told(texts, form, written.offsets).otherwise(written).otherwise(counted)
    else:
        reading = written.otherwise(counted)
    codes = encoded.indices.to_numpy()
    return Reading(with_years(reading.clock[codes]), reading.offsets[codes])


def _trimmed(texts: pa.Array) -> pa.Array:
    return canonical(pc.utf8_trim(texts, " \t[]'"))


def _as_told(texts: pa.Array, form: str, written_offsets: Floats) -> Reading:
    if not re.search("%[YyGcx]", form) and re.search("%[dj]", form):
        texts, form = pc.binary_join_element_wise(str(NO_YEAR), texts, " "), f"%Y {form}"
    reading = _strptime(texts, form, written_offsets)
    if "%Z" in form:  # EST and EDT are passed over alike, since many abbreviations name several zones
        words = pc.list_flatten(pc.split_pattern_regex(texts, "[^A-Za-z]+")).unique().to_pylist()
        abbreviations = [word for word in words if word.isupper() and word not in ("UTC", "GMT")]
        for word in abbreviations[:MOST_ABBREVIATIONS]:
            reading = _strptime(texts, form.replace("%Z", word), written_offsets).otherwise(reading)
    return reading


def _strptime(texts: pa.Array, form: str, written_offsets: Floats) -> Reading:
    """pandas gives the instants, but not the offsets that were written."""
    parsed = pd.to_datetime(texts.to_pandas(), format=form, errors="coerce", utc=True)
    seconds = np.asarray((parsed.dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds())
    if not re.search("%[zZ]", form):
        return Reading(seconds, np.full(len(texts), np.nan))
    at_end = stated_offsets(texts, rf":\d\d[.\d ]*{OFFSET}$")
    offsets = np.nan_to_num(np.where(np.isnan(written_offsets), at_end, written_offsets))
    return Reading(seconds + offsets, offsets)


def _counted(numbers: Floats, form: str | None) -> Reading:
    """Time since 1970, or a spreadsheet's days."""
    since_1970 = Reading(in_seconds(numbers), np.zeros(len(numbers)))
    small = numbers < FIRST_EPOCH
    if form == EPOCH_FORMAT or not small.any():
        return since_1970
    days = np.where(np.searchsorted(SERIAL_DAYS, numbers) == 1, numbers - SERIAL_1970, np.nan)
    return Reading(np.where(small, np.round(days * DAY), since_1970.clock), np.where(small, np.nan, 0))
