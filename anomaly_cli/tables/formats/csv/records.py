"""Where records end. pandas parses the fields; this keeps each record as typed, to be written back.

A quote opens a cell only at its start, so `5" disk` is plain text.
"""

from collections.abc import Iterable, Iterator
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.cells.distinct import joined, mask, offsets
from anomaly_cli.tables.source import ENCODING_ADVICE

Bytes = NDArray[np.uint8]

MAX_RECORD_BYTES = 16 << 20
BLOCK_ROWS = 150_000  # very short rows would otherwise make a chunk large once parsed
ALIGNED = " "  # the delimiter that stands for any run of spaces and tabs
TAB, LF, CR, SPACE, QUOTE = b'\t\n\r "'
LAST_ASCII = 127


def split_records(
    chunks: Iterable[bytes], delimiter: str, name: str, line: int, *, quotes: bool = True
) -> Iterator[tuple[pa.Array, Ints]]:
    """Whole records with their line ends, and the line that each starts on, counting from `line`."""
    rest, after_cr = b"", False
    for chunk in chunks:
        data = rest + (chunk.removeprefix(b"\n") if after_cr else chunk)
        breaks = _line_breaks(data)
        ends = np.arange(len(breaks))  # those that end a record
        if quotes and b'"' in data:
            ends = ends[_unquoted(_as_array(data), delimiter)[breaks]]
        starts = np.zeros(len(ends) + 1, np.int32)
        starts[1:] = breaks.take(ends) + 1
        rest = data[starts[-1] :]
        after_cr = not rest and data.endswith(b"\r")
        if len(ends):
            if _as_array(data).max() > LAST_ASCII:
                decode(data[: starts[-1]], name, line)
            lines = line + np.append(0, ends[:-1] + 1)
            blocks = ceil(len(ends) / BLOCK_ROWS)
            size = ceil(len(ends) / blocks)  # even, as a small block costs nearly as much
            for start in range(0, len(ends), size):
                part = starts[start : start + size + 1]
                records = pa.StringArray.from_buffers(len(part) - 1, pa.py_buffer(part), pa.py_buffer(data))
                yield records, lines[start : start + size]
            line += int(ends[-1]) + 1
        check_length(len(rest), name, line)
    if rest.endswith((b"\n", b"\r")):
        raise UserError(f"{name}, line {line}: a quote is opened and never closed.")
    if rest:
        yield from split_records([rest + b"\n"], delimiter, name, line, quotes=quotes)


def split_lines(
    chunks: Iterable[bytes], name: str, passed: int, skip_lines: int
) -> Iterator[tuple[pa.Array, Ints]]:
    """The lines that are not blank, and their numbers. An earlier reading has `passed` some."""
    for records, lines in split_records(chunks, ",", name, 1 + passed, quotes=False):
        kept = (lines - passed > skip_lines) & ~mask(pc.ascii_is_space(records))
        if kept.all():
            yield records, lines
        elif kept.any():
            yield records.filter(kept), lines[kept]


def check_length(size: int, name: str, line: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise UserError(
            f"{name}, line {line}: the row is longer than the limit of {MAX_RECORD_BYTES >> 20} MB. "
            "Is a quote never closed?"
        )


def decode(data: bytes, name: str, line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line += len(_line_breaks(data[: error.start]))
        raise UserError(f"{name}, line {line}: this is not UTF-8 text. {ENCODING_ADVICE}") from error


def field_counts(records: pa.Array, delimiter: str) -> Ints:
    data, starts = _as_array(joined(records)), offsets(records)
    if delimiter == ALIGNED:  # a field ends at the first blank after it
        blank = (data == SPACE) | (data == TAB) | (data == LF) | (data == CR)
        ends = blank & np.append(False, ~blank[:-1])
    else:
        ends = data == ord(delimiter)
    if (data == QUOTE).any():
        ends &= _unquoted(data, delimiter)
    counter = np.min_scalar_type(np.diff(starts).max())  # the narrower, the faster
    counts: Ints = np.add.reduceat(ends.view(np.uint8), starts[:-1], dtype=counter).astype(int)
    return counts if delimiter == ALIGNED else counts + 1


def is_padded(text: bytes, delimiter: str) -> bool:
    """Whether any cell starts with a space."""
    data = _as_array(text)
    return b" " in text and bool(_starts_cell(data, np.flatnonzero(data == SPACE), delimiter).any())


def _as_array(text: bytes | pa.Buffer) -> Bytes:
    return np.frombuffer(text, np.uint8)


def _line_breaks(text: bytes) -> Ints:
    data = _as_array(text)
    breaks = data == LF
    if b"\r" in text:
        breaks |= (data == CR) & ~np.append(breaks[1:], False)
    return np.flatnonzero(breaks)


def _unquoted(data: Bytes, delimiter: str) -> Mask:
    """Which bytes are outside quoted cells, judging by the runs of quotes.

    An even run changes nothing. An odd run at the start of a cell opens or closes a quoted
    cell, and any other odd run leaves us outside: it closes a cell, or is plain text.
    """
    quotes = np.flatnonzero(data == QUOTE)
    first = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    runs, odd = quotes[first], np.diff(first, append=len(quotes)) & 1 == 1
    leading = _starts_cell(data, runs if delimiter == ALIGNED else _padding_start(data, runs), delimiter)
    toggles = np.cumsum(odd & leading)
    since_outside = toggles - np.maximum.accumulate(toggles * (odd & ~leading))
    return np.repeat(np.append(True, since_outside & 1 == 0), np.diff(runs, prepend=0, append=len(data)))


def _starts_cell(data: Bytes, positions: Ints, delimiter: str) -> Mask:
    separates = np.zeros(256, bool)
    separates[[LF, CR, *((SPACE, TAB) if delimiter == ALIGNED else delimiter.encode())]] = True
    return np.where(positions == 0, True, separates[data[positions - 1]])


def _padding_start(data: Bytes, positions: Ints) -> Ints:
    """Each position, moved back over the spaces before it."""
    padded = (data[positions - 1] == SPACE) & (positions > 0)
    if not padded.any():
        return positions
    spaces = np.append(False, data == SPACE)
    run_starts = np.flatnonzero(spaces[1:] & ~spaces[:-1])
    return np.where(padded, run_starts[np.searchsorted(run_starts, positions) - 1], positions)
