"""Scored rows in each output format."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Mask, rounded
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.times import DAY
from anomaly_cli.core.words import listed
from anomaly_cli.output.reasons import LARGEST, as_json, sentence
from anomaly_cli.tables.block import Block, Layout
from anomaly_cli.tables.cells.distinct import joined, mask
from anomaly_cli.tables.columns.names import distinct, earlier_output, locate, output_names
from anomaly_cli.tables.formats.csv.block import CsvBlock
from anomaly_cli.tables.formats.csv.dialect import Dialect, quote_cell
from anomaly_cli.tables.formats.csv.records import ALIGNED
from anomaly_cli.tables.formats.jsonl import JsonBlock, Keys

EXPECTED_PARTS = ("expected", "low", "high")
EXPECTED_DIGITS = 9  # enough for a small swing on a large level, and few enough to hide rounding


@dataclass(frozen=True)
class Scored:
    block: Block
    numbers: dict[int, Floats]  # the model's numeric columns, by their position in the file
    expected: list[Floats]  # the columns of --expected
    scores: Floats  # NaN for a row that could not be scored
    flagged: Mask
    reasons: dict[int, list[Reason]] | None  # by row, if they were asked for
    clocks: dict[int, Floats]  # what the time column says, by its position, if it was read

    def head(self, size: int) -> "Scored":
        numbers = {at: values[:size] for at, values in self.numbers.items()}
        reasons = self.reasons and {row: found for row, found in self.reasons.items() if row < size}
        clocks = {at: clock[:size] for at, clock in self.clocks.items()}
        block, expected = self.block.take(np.arange(size)), [values[:size] for values in self.expected]
        return Scored(block, numbers, expected, self.scores[:size], self.flagged[:size], reasons, clocks)


class Writer:
    """Lays rows out like the first input: its columns, less any earlier scores, then the new ones."""

    def __init__(
        self,
        first: Layout,
        form: str | None,
        numeric: Sequence[str],
        *,
        expected: Sequence[str],
        hidden: Sequence[str],
        explain: bool,
    ) -> None:
        """With no `form`, rows go out in the format that they came in if that is text, and else as CSV."""
        self.form = form or ("jsonl" if isinstance(first, Keys) else "csv")
        self.first, self._layout, self._numeric = Dialect.of(first), first, numeric
        self._hidden = list(hidden)
        self.dropped = earlier = self._dropped(first.names)
        self.names = [name for name in first.names if name not in earlier]
        self.expected = distinct([*self.names, *expected])[len(self.names) :]
        self.added = [*self.expected, *output_names(self.names)[: 3 if explain else 2]]
        if earlier or form == "tsv":
            delimiter = "\t" if form == "tsv" else self.first.delimiter
            kept = (cell for cell, name in zip(first.titles, first.names, strict=True) if name not in earlier)
            typed = self.first.header and delimiter.join(quote_cell(cell, delimiter) for cell in kept)
            self.first = replace(self.first, delimiter=delimiter, header=typed)

    def _dropped(self, names: list[str]) -> list[str]:
        """The hidden columns, and those that an earlier run added: what it expected, and its scores."""
        if not (earlier := earlier_output(names)):
            return self._hidden
        ours = {f"{name}_{part}" for name in self._numeric for part in EXPECTED_PARTS}
        before = names[: names.index(earlier[0])]
        expected = list(takewhile(lambda name: name.partition("#")[0] in ours, reversed(before)))[::-1]
        while expected and "_expected" not in expected[0]:  # the user's own `cpu_high`
            del expected[0]
        return expected + earlier

    def header(self) -> bytes:
        if self.form not in ("csv", "tsv") or self.first.header is None:
            return b""
        added = (quote_cell(name, self.first.delimiter) for name in self.added)
        return (self.first.delimiter.join([self.first.header, *added]) + "\n").encode()

    @cached_property
    def schema(self) -> pa.Schema:
        """For the formats with types."""
        numeric = set(locate(self._numeric, self._layout.names))
        types = {
            name: self._layout.stored_type(at) or (pa.float64() if at in numeric else pa.string())
            for at, name in enumerate(self._layout.names)
        }
        added_types = [pa.float64()] * (len(self.expected) + 1) + [pa.int8(), pa.string()]
        added = zip(self.added, added_types, strict=False)
        return pa.schema([*((name, types[name]) for name in self.names), *added])

    def check(self, block: Block) -> None:
        """Refuse rows with values that the table has no place for."""
        if self.form == "scores" or (self.form == "jsonl" and isinstance(block, JsonBlock)):
            return
        names = block.layout.names
        placed, earlier = set(locate(self.names, names)), self._dropped(names)
        if extra := [name for at, name in enumerate(names) if at not in placed and name not in earlier]:
            raise UserError(
                f"{block.name} has columns that the first input lacks: {listed(extra)}. "
                "Use --output-dir to write one result for each input."
            )
        if extra := block.other_names():
            raise UserError(
                f"{block.name} has keys that its first lines lack: {listed(extra)}. "
                "Write JSON Lines to keep them."
            )

    def lines(self, scored: Scored) -> pa.Array:
        """For each row, a line with its line end or, in a format with types, a struct."""
        unscored = np.isnan(scored.scores)
        flags = pa.array(scored.flagged.view(np.int8), mask=unscored)
        figures = [*map(_significant, scored.expected), scored.scores]
        if self.form in ("parquet", "xlsx"):
            return self._structs(scored, [pa.array(each, from_pandas=True) for each in figures], flags)
        texts = list(map(_number_text, figures))
        if self.form == "scores":
            return _join(texts[-1].fill_null("nan"), "\n")
        if self.form == "jsonl":
            return self._jsonl(scored, texts, pa.array(["0", "1"]).take(flags))
        return self._csv(scored, texts, flags)

    def _structs(self, scored: Scored, figures: list[pa.Array], flags: pa.Array) -> pa.Array:
        block, positions = scored.block, locate(self.names, scored.block.layout.names)
        read = {
            at: pa.array(values, from_pandas=True)
            for at, values in scored.numbers.items()
            if not block.layout.stored_type(at)
        }
        others = [at for at in positions if at is not None and at not in read]
        read |= zip(others, block.stored(others), strict=True)
        if self.form == "xlsx":
            read |= {at: _in_iso(read[at], clock) for at, clock in scored.clocks.items()}
        columns = [pa.nulls(len(block)) if at is None else read[at] for at in positions] + [*figures, flags]
        if scored.reasons is not None:
            columns.append(
                _scattered({row: sentence(each) for row, each in scored.reasons.items()}, len(block), "")
            )
        try:
            typed = [cells.cast(field.type) for cells, field in zip(columns, self.schema, strict=True)]
        except pa.ArrowException as error:
            raise UserError(f"{block.name} has other types than the first input: {error}.") from error
        return pa.StructArray.from_arrays(typed, fields=list(self.schema))

    def _csv(self, scored: Scored, figures: list[pa.Array], flags: pa.Array) -> pa.Array:
        block, delimiter, empty = scored.block, self.first.delimiter, self.first.empty_cell
        dialect = Dialect.of(block.layout)
        own = block.decimal or ("," if dialect.decimal_commas else ".")
        decimal = own if block.layout == self._layout else "," if self.first.decimal_commas else "."
        alike = (dialect.names, dialect.delimiter, own) == (self.names, delimiter, decimal)
        if alike and isinstance(block, CsvBlock):
            cells = [pc.ascii_rtrim(block.records, "\r\n")]
        else:
            cells = [
                _csv_cells(_with_decimal(texts, own, decimal), delimiter)
                for texts in self.texts(block, self.names)
            ]
        if decimal == ",":
            figures = [_csv_cells(pc.replace_substring(each, ".", ","), delimiter) for each in figures]
        end = "\n" if scored.reasons is None else ""
        cells += [
            *(each.fill_null(empty) for each in figures),
            pa.array([f"0{end}", f"1{end}"]).take(flags).fill_null(empty + end),
        ]
        if scored.reasons is not None:
            texts = {
                row: quote_cell(sentence(each), delimiter) + "\n" for row, each in scored.reasons.items()
            }
            cells.append(_scattered(texts, len(block), empty + "\n"))
        return pc.binary_join_element_wise(*cells, delimiter)

    def _jsonl(self, scored: Scored, figures: list[pa.Array], flags: pa.Array) -> pa.Array:
        block, ours = scored.block, [*figures, flags]
        if scored.reasons is not None:
            lists = {row: json.dumps(list(map(as_json, reasons))) for row, reasons in scored.reasons.items()}
            ours.append(_scattered(lists, len(block), "[]"))
        added = _members(dict(zip(self.added, ours, strict=True)))
        if isinstance(block, JsonBlock):
            return _join(block.unclosed(), *added, "}\n")
        positions = dict(zip(self.names, locate(self.names, block.layout.names), strict=True))
        textual = [name for name, at in positions.items() if at not in scored.numbers]
        texts = dict(zip(textual, self.texts(block, textual), strict=True))
        fields = {
            name: _number_text(scored.numbers[at].clip(-LARGEST, LARGEST))
            if at in scored.numbers
            else _json_strings(texts[name])
            for name, at in positions.items()
        }
        return _join("{", *_members(fields), ",", *added, "}\n")

    def texts(self, block: Block, names: Sequence[str]) -> list[pa.Array]:
        """The cells of some of the table's columns; null where this input lacks the column."""
        positions = dict(zip(self.names, locate(self.names, block.layout.names), strict=True))
        texts = iter(block.texts([at for name in names if (at := positions[name]) is not None]))
        return [
            pa.nulls(len(block), pa.string()) if positions[name] is None else next(texts) for name in names
        ]


def _join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _members(fields: dict[str, pa.Array]) -> Iterator[pa.Array | str]:
    for at, (name, field) in enumerate(fields.items()):
        yield ("," if at else "") + json.dumps(name, ensure_ascii=False) + ":"
        yield field.fill_null("null")


def _in_iso(cells: pa.Array, clock: Floats) -> pa.Array:
    """Dates such as 31/01/2026 in the form that a workbook is given dates in. Numbers and hours stay."""
    if cells.type != pa.string():
        return cells
    as_it_is = mask(pc.match_substring_regex(cells.fill_null(""), r"^\d{4}-\d\d-\d\d|^\d*\.?\d*$|^\d+:"))
    as_it_is = as_it_is | np.isnan(clock)
    unit: Literal["D", "ms"] = "ms" if np.nan_to_num(clock % DAY).any() else "D"
    dates = np.datetime_as_string((np.nan_to_num(clock) * 1000).round().astype("datetime64[ms]"), unit)
    return pc.if_else(as_it_is, cells, pa.array(dates, pa.string()))


def _significant(values: Floats) -> Floats:
    """NaN for what is not finite, such as the open side of a band."""
    return np.where(np.isfinite(values), rounded(values, EXPECTED_DIGITS), np.nan)


def _number_text(values: Floats) -> pa.Array:
    """The shortest text that reads back as the same number; null for NaN."""
    return pa.array(values, mask=np.isnan(values)).cast(pa.string())


def _scattered(texts: dict[int, str], length: int, otherwise: str) -> pa.Array:
    choice = np.zeros(length, int)
    choice[list(texts)] = np.arange(len(texts)) + 1
    return pa.array([otherwise, *texts.values()]).take(choice)


def _with_decimal(cells: pa.Array, old: str, new: str) -> pa.Array:
    fraction = rf"^( *[+-]?\d*)[{old}](\d+(?:[eE][+-]?\d+)? *)$"
    return (
        cells.fill_null("")
        if old == new
        else pc.replace_substring_regex(cells.fill_null(""), fraction, rf"\1{new}\2")
    )


def _holds(cells: pa.Array, characters: bytes) -> bool:
    """A quick test that spares most columns a search cell by cell."""
    text = joined(cells).to_pybytes()
    return any(character in text for character in characters)


def _csv_cells(cells: pa.Array, delimiter: str) -> pa.Array:
    special = delimiter + '"\r\n'
    if delimiter != ALIGNED and not _holds(cells, special.encode()):
        return cells
    needs_quotes = pc.match_substring_regex(
        cells, f"[{re.escape(special)}]" + (r"|^$|\t" if delimiter == ALIGNED else "")
    )
    return pc.if_else(needs_quotes, _join('"', pc.replace_substring(cells, '"', '""'), '"'), cells)


def _json_strings(cells: pa.Array) -> pa.Array:
    if _holds(cells, bytes(range(32))):
        return pa.array(
            [cell if cell is None else json.dumps(cell, ensure_ascii=False) for cell in cells.to_pylist()]
        )
    if _holds(cells, b'"\\'):
        cells = pc.replace_substring(pc.replace_substring(cells, "\\", "\\\\"), '"', '\\"')
    return _join('"', cells, '"')
