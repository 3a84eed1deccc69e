"""What a cell holds: a number, a missing value or something else."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Ints, Mask

TEXT = pd.ArrowDtype(pa.string())
MISSING = frozenset({"", "na", "nan", "-nan", "null", "n/a", "#n/a", "<na>", "\\n"})
SPACES = " \u00a0\u202f"
_GROUPING = SPACES + "'’"  # between thousands, these cannot be taken for a decimal mark
_PLAIN = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf(?:inity)?)"
# A number in any convention. It tells measurements from text before the decimal mark is known.
NUMBER = re.compile(
    r"[+\-−]?(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[+-]?[0-9]+)?|inf(?:inity)?"
    rf"|[1-9][0-9]{{0,2}}(?:(?:[,{_GROUPING}][0-9]{{3}})+(?:[.,][0-9]+)?|(?:\.[0-9]{{3}})+,[0-9]+"
    r"|(?:\.[0-9]{3}){2}))",
    re.IGNORECASE | re.ASCII,
)


def other_mark(decimal: str) -> str:
    return "." if decimal == "," else ","


def rough_value(cell: str) -> float:
    """The value of a cell that matches `NUMBER`, taking its last mark for the decimal one."""
    with suppress(ValueError):
        return float(cell)
    text = re.sub(f"[{_GROUPING}]|[.,](?=.*[.,])", "", cell)
    return float(text.replace(",", ".").replace("−", "-"))


def canonical(cell: str) -> str:
    """A category or group without its padding, and `200.0` as `200`."""
    cell = cell.strip()
    return cell[:-2] if cell.endswith((".0", ",0")) and cell[:-2].isdigit() else cell


class MissingValues:
    """The cells that mean "missing": the usual ones and those of `--na`."""

    def __init__(self, extra: Sequence[str]) -> None:
        extra = [text.strip() for text in extra]
        self.texts = MISSING | {text.lower() for text in extra}
        self.values = [rough_value(text) for text in extra if NUMBER.fullmatch(text)]
        self.spellings = sorted({*extra, *self.texts, *map(str.upper, self.texts), "NaN"})

    def __contains__(self, cell: str) -> bool:
        cell = cell.strip().lower()
        return cell in self.texts or bool(
            self.values and NUMBER.fullmatch(cell) and rough_value(cell) in self.values
        )


def to_numbers(
    cells: pa.Array, decimal: str, missing: MissingValues, *, certain: bool
) -> tuple[Floats, Mask]:
    """The cells' values, NaN where there is none, and which cells are unreadable.

    `1,234` is read as thousands only if the user has made the decimal mark `certain`.
    """
    cells = pc.utf8_trim_whitespace(cells)
    absent = pc.is_in(pc.ascii_lower(cells), pa.array(missing.texts))
    mark, other = re.escape(decimal), re.escape(other_mark(decimal))
    readable = pc.match_substring_regex(cells, "(?i)^" + _PLAIN.replace(r"\.", mark) + "$")
    odd = pc.invert(pc.or_(readable, absent))
    if pc.any(odd).as_py():
        thousands = (
            rf"^[+-]?[1-9]\d{{0,2}}(([{_GROUPING}]\d{{3}})+({mark}\d+)?"
            rf"|({other}\d{{3}})+({mark}\d+){'?' if certain else ''})$"
        )
        rest = pc.replace_substring(cells.filter(odd), "−", "-")
        valid = pc.match_substring_regex(rest, "(?i)^" + _PLAIN.replace(r"\.", mark) + "$|" + thousands)
        for separator in _GROUPING + other_mark(decimal):
            rest = pc.replace_substring(rest, separator, "")
        cells = pc.replace_with_mask(cells, odd, rest)
        readable = pc.replace_with_mask(readable, odd, valid)
    cells = pc.if_else(pc.and_not(readable, absent), cells, None)
    values = (pc.replace_substring(cells, ",", ".") if decimal == "," else cells).cast(pa.float64())
    return values.to_numpy(zero_copy_only=False), ~mask(pc.or_(readable, absent))


def as_text(cells: pa.Array | pa.ChunkedArray, *, keep_times: bool = False) -> pa.Array:
    """A column as one array of strings, in which a null is an empty cell."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if keep_times and pa.types.is_timestamp(cells.type):
        return cells
    return cells.cast(pa.string()).fill_null("")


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
