"""Columns of text, as Arrow arrays."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Ints, Mask

TEXT = pd.ArrowDtype(pa.string())


def canonical(cell: str) -> str:
    """A category or group without its padding, and `200.0` as `200`."""
    cell = cell.strip()
    return cell[:-2] if cell.endswith((".0", ",0")) and cell[:-2].isdigit() else cell


def as_text(cells: pa.Array | pa.ChunkedArray, *, keep_times: bool = False) -> pa.Array:
    """A column as one array of strings, in which a null is an empty cell."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if pa.types.is_timestamp(cells.type):
        return cells if keep_times else _time_text(cells)
    return cells.cast(pa.string()).fill_null("")


def _time_text(times: pa.Array) -> pa.Array:
    """ISO 8601, with no fraction for a whole second. Arrow would take 20 times as long over the offsets."""
    digits = {"s": 0, "ms": 3, "us": 6, "ns": 9}[times.type.unit]
    clock = pc.local_timestamp(times)
    text = pc.replace_substring(clock.cast(pa.string()), "." + "0" * digits, "")
    if times.type.tz:
        shifts = pc.subtract(clock.cast(pa.int64()), times.cast(pa.int64())).dictionary_encode()
        minutes = [round(shift / 10**digits / 60) for shift in shifts.dictionary.to_pylist()]
        zones = [f"{'+-'[each < 0]}{abs(each) // 60:02}:{abs(each) % 60:02}" for each in minutes]
        text = pc.binary_join_element_wise(text, pa.array(zones, pa.string()).take(shifts.indices), "")
    return text.fill_null("")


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
