"""Columns of text, as Arrow arrays."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.tables.cells.zones import utc_offsets

TEXT = pd.ArrowDtype(pa.string())


def canonical(texts: pa.Array) -> pa.Array:
    """Categories or groups without their padding, and `200.0` as `200`."""
    texts = pc.utf8_trim_whitespace(texts)
    if pc.or_(pc.ends_with(texts, ".0"), pc.ends_with(texts, ",0")).true_count:
        return pc.replace_substring_regex(texts, r"^(\d+)[.,]0$", r"\1")
    return texts


def as_text(cells: pa.Array | pa.ChunkedArray, *, keep_times: bool = False) -> pa.Array:
    """A column as one array of strings, in which a null is an empty cell."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if pa.types.is_timestamp(cells.type):
        return cells if keep_times else _time_text(cells)
    if pa.types.is_floating(cells.type):
        return _float_text(cells)
    return cells.cast(pa.string()).fill_null("")


def as_floats(cells: pa.Array) -> Floats:
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _float_text(numbers: pa.Array) -> pa.Array:
    """A whole number in full: Arrow would write an id or a time as 1.2345678901e+10."""
    values = as_floats(numbers)
    whole = (values == np.round(values)) & (np.abs(values) < 2.0**63)
    digits = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(whole, digits, numbers.cast(pa.string())).fill_null("")


def _time_text(times: pa.Array) -> pa.Array:
    """ISO 8601, with no fraction for a whole second. Arrow would take 20 times as long over the offsets."""
    digits = {"s": 0, "ms": 3, "us": 6, "ns": 9}[times.type.unit]
    ticks, zones = times.cast(pa.int64()), ""
    if times.type.tz:
        shifts = np.nan_to_num(utc_offsets(as_floats(ticks) / 10**digits, times.type.tz)).astype(np.int64)
        ticks = pc.add(ticks, shifts * 10**digits)
        encoded = pa.array(shifts // 60).dictionary_encode()
        zones = pa.array(map(_offset_text, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)
    clock = ticks.cast(pa.timestamp(times.type.unit)).cast(pa.string())
    text = pc.replace_substring(clock, "." + "0" * digits, "")
    return pc.binary_join_element_wise(text, zones, "").fill_null("")


def _offset_text(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def offsets(texts: pa.Array) -> Ints:
    """Where each string starts in `joined(texts)`, and where the last one ends."""
    found = np.frombuffer(texts.buffers()[1], np.int32)[texts.offset :][: len(texts) + 1]
    return np.asarray(found - found[0])


def joined(texts: pa.Array) -> pa.Buffer:
    """The strings of an array end to end, without a copy."""
    if not len(texts):
        return pa.py_buffer(b"")
    _, starts, data = texts.buffers()
    start, stop = np.frombuffer(starts, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return data[start:stop]


def mask(flags: pa.Array) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False))


def distinct_cells(cells: pa.Array) -> tuple[Ints, list[str]]:
    """Each cell as an index into the distinct ones, so that Python code sees each text once."""
    encoded = as_text(cells).dictionary_encode()
    return encoded.indices.to_numpy().astype(int), encoded.dictionary.to_pylist()
