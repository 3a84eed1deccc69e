"""Where records end. pyarrow parses the fields; this keeps each record as typed, to be written back.

A quote opens a cell only at its start, so `5" disk` is plain text.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.source import ENCODING_ADVICE

Bytes = NDArray[np.uint8]

MAX_RECORD_BYTES = 16 << 20
BLOCK_ROWS = 1 << 16  # very short rows would otherwise make a chunk large once parsed
ALIGNED = " "  # the delimiter that stands for any run of spaces and tabs
TAB, LF, CR, SPACE, QUOTE = b'\t\n\r "'


def split_records(
    chunks: Iterable[bytes], delimiter: str, name: str, line: int
) -> Iterator[tuple[pa.Array, Ints]]:
    """Whole records with their line ends, and the line that each starts on, counting from `line`."""
    rest, after_cr = b"", False
    for chunk in chunks:
        data = rest + (chunk.removeprefix(b"\n") if after_cr else chunk)
        breaks = _line_breaks(data)
        ends = np.flatnonzero(_unquoted(breaks, data, delimiter))
        offsets = np.concatenate([[0], breaks[ends] + 1]).astype(np.int32)
        rest = data[offsets[-1] :]
        after_cr = not rest and data.endswith(b"\r")
        if len(ends):
            if not data.isascii():
                decode(data[: offsets[-1]], name, line)
            lines = line + np.append(0, ends[:-1] + 1)
            for start in range(0, len(ends), BLOCK_ROWS):
                part = offsets[start : start + BLOCK_ROWS + 1]
                records = pa.StringArray.from_buffers(len(part) - 1, pa.py_buffer(part), pa.py_buffer(data))
                yield records, lines[start : start + BLOCK_ROWS]
            line += int(ends[-1]) + 1
        check_length(len(rest), name, line)
    if rest.endswith((b"\n", b"\r")):
        raise UserError(f"{name}, line {line}: a quote is opened and never closed.")
    if rest:
        yield from split_records([rest + b"\n"], delimiter, name, line)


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


def joined(texts: pa.Array) -> pa.Buffer:
    """The strings of an array end to end, without a copy."""
    if not len(texts):
        return pa.py_buffer(b"")
    _, offsets, data = texts.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return data[start:stop]


def for_parser(records: pa.Array, delimiter: str) -> pa.Buffer:
    """The records without the two things that pyarrow cannot read: alignment, and spaces before a quote."""
    text = joined(records)
    data = np.frombuffer(text, np.uint8)
    if delimiter == ALIGNED:
        return pa.py_buffer(_squeezed(data))
    quotes = data == QUOTE
    if not (quotes.any() and (quotes[1:] & (data[:-1] == SPACE)).any()):
        return text
    runs, inside = _quote_runs(data, delimiter)
    runs = runs[~inside[:-1]]
    starts = _padding_start(data, runs)
    opening = _starts_cell(data, starts, delimiter)
    data = data.copy()  # each opening quote trades places with the first space before it
    data[runs[opening]] = SPACE
    data[starts[opening]] = QUOTE
    return pa.py_buffer(data)


def field_counts(text: pa.Buffer, delimiter: str) -> Ints:
    """How many fields each record of `for_parser`'s text has."""
    data = text.to_pybytes()
    breaks = _line_breaks(data)
    delimiters = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(delimiter))
    ends, delimiters = (found[_unquoted(found, data, delimiter)] for found in (breaks, delimiters))
    return np.diff(np.searchsorted(delimiters, ends), prepend=0) + 1


def _line_breaks(text: bytes) -> Ints:
    data = np.frombuffer(text, np.uint8)
    breaks = data == LF
    if b"\r" in text:
        breaks |= (data == CR) & ~np.append(breaks[1:], False)
    return np.flatnonzero(breaks)


def _unquoted(positions: Ints, text: bytes, delimiter: str) -> Mask:
    if b'"' not in text:
        return np.ones(len(positions), bool)
    runs, inside = _quote_runs(np.frombuffer(text, np.uint8), delimiter)
    return ~inside[np.searchsorted(runs, positions)]


def _quote_runs(data: Bytes, delimiter: str) -> tuple[Ints, Mask]:
    """Where each run of quotes starts, and whether the text before each run, and after the last, is quoted.

    An even run changes nothing. An odd run at the start of a cell opens or closes a quoted
    cell, and any other odd run leaves us outside: it closes a cell, or is plain text.
    """
    quotes = np.flatnonzero(data == QUOTE)
    first = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    runs, odd = quotes[first], np.diff(first, append=len(quotes)) & 1 == 1
    leading = _starts_cell(data, runs if delimiter == ALIGNED else _padding_start(data, runs), delimiter)
    toggles = np.cumsum(odd & leading)
    since_outside = toggles - np.maximum.accumulate(toggles * (odd & ~leading))
    return runs, np.append(False, since_outside & 1 == 1)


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


def _squeezed(data: Bytes) -> Bytes:
    """One space between the cells of aligned columns, and none round them."""
    blank = (data == SPACE) | (data == TAB)
    line_end = (data == LF) | (data == CR)
    if (data == QUOTE).any():
        runs, inside = _quote_runs(data, ALIGNED)
        outside = np.repeat(~inside, np.diff(runs, prepend=0, append=len(data)))
        blank &= outside
        line_end &= outside
    keep = ~(blank & np.append((blank | line_end)[1:], True))
    data, blank, line_end = np.where(blank, SPACE, data)[keep], blank[keep], line_end[keep]
    return np.asarray(data[~(blank & np.append(True, line_end[:-1]))])
