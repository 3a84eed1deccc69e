"""Numbers as they are displayed: `1 234,5`, `($87.05)`, `12%`, `310 MiB`, `1m30s`.

Every pattern here is possessive or bounded, so none backtracks on a long cell.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.tables.cells.distinct import joined, offsets
from anomaly_cli.tables.cells.units import CURRENCY, MULTIPLIER, base_unit, factor

LONGEST = 400  # characters: more than any float needs, even written out
_GROUPING = " \u00a0\u202f'’"  # between thousands, these cannot be taken for a decimal mark
_DIGITS = re.compile(
    rf"((?:(?<!\w)[.,])?+[0-9](?:[0-9.,]|[{_GROUPING}](?=[0-9]{{3}}))*+"
    r"(?:[eE][+-]?+[0-9]++)?+|(?i:\binf(?:inity)?+\b))"
)
_VALID = {
    mark: re.compile(
        rf"(?:[0-9]*+|[1-9][0-9]{{0,2}}(?:,[0-9]{{2}}(?=,))*+(?:[{other}{_GROUPING}][0-9]{{3}})++)"
        rf"(?:[{mark}][0-9]*+)?+(?:e[+-]?+[0-9]++)?+|inf(?:inity)?+",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}
_BEFORE = re.compile(rf"(\(?)([+\-−–]?)({CURRENCY}|%|)(\(?)([+\-−–]?)")
_AFTER = re.compile(rf"(\)?)((?:(?:{MULTIPLIER}) )??(?:[^\W\d_]|[%‰°/·]){{0,16}}?)({CURRENCY}|)(\)?)(-?)")
_NO_UNIT = re.compile(r"(?i)st|nd|rd|th|[ap]m|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*")
_NOTHING = re.compile(rf"\s*+(?:(?:{CURRENCY})\s*+-|-\s*+(?:{CURRENCY}))\s*+")  # an accountant's zero
_POWERS = {"2": "²", "3": "³"}
PLAIN = re.compile(r"[+-]?+[0-9]++(?:\.[0-9]++)?+")


@dataclass(frozen=True)
class Number:
    """The sum of its terms, of which only a duration has several."""

    sign: int
    terms: tuple[tuple[int, str, str], ...]  # where the digits start in the cell, the digits, and their unit
    marks: str  # the decimal marks with which it can be read: both for `12` and for `1,234`

    @property
    def unit(self) -> str:
        return self.terms[-1][2]

    def factors(self, unit: str) -> list[float] | None:
        """For each term, to a column's `unit`. A bare number is in that already, and zero is in any."""
        found = [factor(own, unit) if own and digits != "0" else 1 for _, digits, own in self.terms]
        return None if None in found else [self.sign * each for each in found if each]

    def value(self, decimal: str = ".", unit: str = "") -> float:
        """NaN if it is not in `unit`. It is read with the other mark if `decimal` does not fit."""
        mark = decimal if decimal in self.marks else self.marks
        sizes = [float(re.sub(rf"[^\w+\-{mark}]", "", text).replace(",", ".")) for _, text, _ in self.terms]
        factors = self.factors(unit)
        return sum(size * each for size, each in zip(sizes, factors, strict=True)) if factors else np.nan


def parse(cell: str) -> Number | None:
    return _parse(cell) if len(cell) <= LONGEST else None


@lru_cache(1 << 14)
def _parse(cell: str) -> Number | None:
    if _NOTHING.fullmatch(cell):
        return Number(1, ((cell.index("-"), "0", ""),), ".,")
    parts = _DIGITS.split(re.sub(r"(?<=m)[23](?=/| *$)", lambda power: _POWERS[power[0]], cell))
    if len(parts) == 1 or "\t" in cell.strip():  # the second is a size and a path, as `du` prints them
        return None
    digits, between = parts[1::2], [text.strip() for text in parts[2:-1:2]]
    before = _BEFORE.fullmatch("".join(parts[0].split()))
    after = _AFTER.fullmatch(re.sub(r"(?<!\w)\s|\s(?![^\W\d])", "", parts[-1]))
    marks = "".join(mark for mark, valid in _VALID.items() if all(map(valid.fullmatch, digits)))
    if not (before and after and marks) or _NO_UNIT.fullmatch(after[2]):
        return None
    brackets, signs = before[1] + before[4] + after[1] + after[4], before[2] + before[5] + after[5]
    units = [*between, f"{after[2]} {before[3] + after[3]}".strip().replace("/ ", "/")]
    if (
        brackets not in ("", "()")
        or len(signs) > 1
        or re.fullmatch(r"(?:[0-9]{1,3}\.){3}[0-9]{3}", digits[0])
    ):
        return None  # the last is an IP address
    if between and not all(factor(unit, "s") for unit in units):
        return None
    starts = np.cumsum([len(part) for part in parts]).tolist()[:-1:2]
    negative = brackets or signs not in ("", "+")
    return Number(-1 if negative else 1, tuple(zip(starts, digits, units, strict=True)), marks)


def plain_value(cell: str) -> float | None:
    """Of a number with no unit, in either convention."""
    number = parse(cell)
    return number.value() if number and not number.unit else None


def common_unit(numbers: Iterable[Number | None]) -> str:
    """The unit for a column: the commonest, of the dimension that most of its numbers have."""
    seen = Counter(base_unit(number.unit) for number in numbers if number and number.terms[0][1] != "0")
    if any(re.fullmatch(CURRENCY, unit) for unit in seen):  # accountants put the sign on the first row only
        del seen[""]
    common = [unit for unit, _ in seen.most_common(20)]
    support = {unit: sum(seen[other] for other in common if factor(other, unit)) for unit in common}
    return max(common, key=lambda unit: (support[unit], not unit), default="")


def clear_decimal(numbers: Iterable[Number | None]) -> str | None:
    """The decimal mark of the first number that can be read in only one way."""
    return next((number.marks for number in numbers if number and len(number.marks) == 1), None)


def read_numbers(cells: pa.Array, decimal: str, unit: str) -> tuple[Floats, Mask]:
    """The cells' values in `unit`, and which cells are no such number.

    Cells that differ only in their later digits have one shape, and a column has few. Each shape
    is parsed once, which tells for all its cells which bytes to keep and what to multiply them by.
    """
    data, starts = np.frombuffer(joined(cells), np.uint8), offsets(cells)
    digit = data - np.uint8(ord("0")) < 10
    mark = ((data == ord(".")) | (data == ord(","))) & np.roll(digit, 1)
    later = digit & np.roll(digit | mark, 1)
    later[starts[:-1][starts[:-1] < len(data)]] = False
    shapes = _strings(starts, np.maximum(data, later.view(np.uint8) * np.uint8(ord("9")))).dictionary_encode()
    codes, texts = shapes.indices.to_numpy(), shapes.dictionary.to_pylist()
    plans = [_plan(text, decimal, unit) if len(text) <= LONGEST else () for text in texts]
    if decimal == ",":
        data = data + (data == ord(",")).view(np.uint8) * np.uint8(ord(".") - ord(","))
    values, unreadable = np.zeros(len(cells)), np.array([not plan for plan in plans])[codes]
    for term in range(max(map(len, plans))):
        steps = [
            plan[term] if term < len(plan) else (bytes(len(text.encode())), 0)
            for plan, text in zip(plans, texts, strict=True)
        ]
        kept = np.frombuffer(joined(pa.array([keep for keep, _ in steps]).take(shapes.indices)), bool)
        lengths = np.array([keep.count(1) for keep, _ in steps], np.int32)[codes]
        digits = _strings(np.append(0, np.cumsum(lengths)), data[kept], lengths > 0).cast(pa.float64())
        values += digits.fill_null(0).to_numpy() * np.array([each for _, each in steps])[codes]
    values[unreadable] = np.nan
    return values, unreadable


@lru_cache(1 << 14)
def _plan(shape: str, decimal: str, unit: str) -> Sequence[tuple[bytes, float]]:
    """For each term: which of the cell's bytes make a plain number, and its factor."""
    number = parse(shape)
    if not (number and decimal in number.marks and (factors := number.factors(unit))):
        return ()
    dropped, plan = _GROUPING + ".,".replace(decimal, ""), []
    for (start, digits, _), each in zip(number.terms, factors, strict=True):
        span = (
            range(0) if digits == "0" else range(start, start + len(digits))
        )  # a term with no bytes is zero
        kept = (
            at in span and letter not in dropped for at, letter in enumerate(shape) for _ in letter.encode()
        )
        plan.append((bytes(kept), each))
    return plan


def _strings(starts: np.ndarray, data: np.ndarray, valid: Mask | None = None) -> pa.Array:
    nulls = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    bounds = pa.py_buffer(starts.astype(np.int32, copy=False))
    return pa.StringArray.from_buffers(len(starts) - 1, bounds, pa.py_buffer(data), nulls)
