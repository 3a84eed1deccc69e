"""Scored rows as lines of text, in each output format."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.words import duration_words, listed, printable
from anomaly_cli.tables.block import Block, Layout
from anomaly_cli.tables.cells import joined
from anomaly_cli.tables.csv.block import CsvBlock
from anomaly_cli.tables.csv.dialect import Dialect, quote_cell
from anomaly_cli.tables.csv.records import ALIGNED
from anomaly_cli.tables.names import FLAG, OUTPUT_NAMES, REASON, SCORE, folded, locate

LARGEST = np.finfo(float).max


@dataclass(frozen=True)
class Scored:
    block: Block
    numbers: dict[int, Floats]  # the model's numeric columns, by their position in the file
    scores: Floats  # NaN for a row that could not be scored
    flagged: Mask
    reasons: dict[int, list[Reason]] | None  # by row, if they were asked for

    def head(self, size: int) -> "Scored":
        numbers = {at: values[:size] for at, values in self.numbers.items()}
        reasons = self.reasons and {row: found for row, found in self.reasons.items() if row < size}
        return Scored(
            self.block.take(np.arange(size)), numbers, self.scores[:size], self.flagged[:size], reasons
        )


class Writer:
    """Lays rows out like the first input: its columns, less any earlier scores, then the new ones."""

    def __init__(self, first: Layout, form: str, *, explain: bool) -> None:
        self.first, self.form = Dialect.of(first), form
        self.names = [name for name in first.names if folded(name) not in OUTPUT_NAMES]
        self.added = OUTPUT_NAMES[: 3 if explain else 2]

    def header(self) -> bytes:
        delimiter, typed = self.first.delimiter, self.first.header
        if self.form != "csv" or typed is None:
            return b""
        if self.names != self.first.names:
            kept = (
                cell
                for cell, name in zip(self.first.titles, self.first.names, strict=True)
                if name in self.names
            )
            typed = delimiter.join(quote_cell(cell, delimiter) for cell in kept)
        return (delimiter.join([typed, *self.added]) + "\n").encode()

    def check(self, layout: Layout, name: str) -> None:
        """Refuse a later input with columns that the table has no place for."""
        placed = set(locate(self.names, layout.names))
        extra = [
            name
            for at, name in enumerate(layout.names)
            if at not in placed and folded(name) not in OUTPUT_NAMES
        ]
        if extra and self.form != "scores":
            raise UserError(
                f"{name} has columns that the first input lacks: {listed(extra)}. "
                "Use --output-dir to write one result for each input."
            )

    def lines(self, scored: Scored) -> pa.Array:
        """One line for each row, with its line end."""
        scores = _number_text(scored.scores)
        flags = pa.array(["0", "1"]).take(
            pa.array(scored.flagged.view(np.int8), mask=np.isnan(scored.scores))
        )
        if self.form == "scores":
            return _join(scores.fill_null("nan"), "\n")
        return (
            self._jsonl(scored, scores, flags) if self.form == "jsonl" else self._csv(scored, scores, flags)
        )

    def _csv(self, scored: Scored, scores: pa.Array, flags: pa.Array) -> pa.Array:
        block, delimiter, empty = scored.block, self.first.delimiter, self.first.empty_cell
        dialect = Dialect.of(block.layout)
        own = block.decimal or ("," if dialect.decimal_commas else ".")
        decimal = own if dialect == self.first else "," if self.first.decimal_commas else "."
        alike = (dialect.names, dialect.delimiter, own) == (self.names, delimiter, decimal)
        if alike and isinstance(block, CsvBlock):
            cells = [pc.ascii_rtrim(block.records, "\r\n")]
        else:
            cells = [
                _csv_cells(_with_decimal(texts, own, decimal), delimiter)
                for texts in self.texts(block, self.names)
            ]
        if decimal == ",":
            scores = _csv_cells(pc.replace_substring(scores, ".", ","), delimiter)
        cells += [scores.fill_null(empty), flags.fill_null(empty)]
        if scored.reasons is not None:
            texts = {row: quote_cell(sentence(reasons), delimiter) for row, reasons in scored.reasons.items()}
            cells.append(_scattered(texts, len(block), empty))
        return pc.binary_join_element_wise(*cells[:-1], _join(cells[-1], "\n"), delimiter)

    def _jsonl(self, scored: Scored, scores: pa.Array, flags: pa.Array) -> pa.Array:
        positions = dict(zip(self.names, locate(self.names, scored.block.layout.names), strict=True))
        textual = [name for name, at in positions.items() if at not in scored.numbers]
        texts = dict(zip(textual, self.texts(scored.block, textual), strict=True))
        fields = {
            name: _number_text(scored.numbers[at].clip(-LARGEST, LARGEST))
            if at in scored.numbers
            else _json_strings(texts[name])
            for name, at in positions.items()
        } | {SCORE: scores, FLAG: flags}
        if scored.reasons is not None:
            lists = {row: json.dumps(list(map(as_json, reasons))) for row, reasons in scored.reasons.items()}
            fields[REASON] = _scattered(lists, len(scored.block), "[]")
        parts = []
        for at, (name, field) in enumerate(fields.items()):
            parts += [
                ("," if at else "{") + json.dumps(name, ensure_ascii=False) + ":",
                field.fill_null("null"),
            ]
        return _join(*parts, "}\n")

    def texts(self, block: Block, names: Sequence[str]) -> list[pa.Array]:
        """The cells of some of the table's columns; null where this input lacks the column."""
        positions = dict(zip(self.names, locate(self.names, block.layout.names), strict=True))
        texts = iter(block.texts([at for name in names if (at := positions[name]) is not None]))
        return [
            pa.nulls(len(block), pa.string()) if positions[name] is None else next(texts) for name in names
        ]


def _join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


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
    return len(text.translate(None, characters)) < len(text)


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


def sentence(reasons: list[Reason]) -> str:
    """It starts with a word of ours, so a spreadsheet never takes it for a formula."""
    return printable(
        "; ".join(f"{reason.direction} {reason.column}={_comparison(reason)}" for reason in reasons)
    )


def _comparison(reason: Reason) -> str:
    value, expected = reason.value, reason.expected
    if reason.unchanged_seconds is not None:
        return f"{value:.15g} (unchanged for {duration_words(reason.unchanged_seconds)})"
    if isinstance(value, str) or isinstance(expected, str) or expected is None:
        return (
            f"{value} ({'never seen in training' if reason.direction == 'new' else f'expected {expected}'})"
        )
    # Three digits, or as many more as it takes to show the difference.
    digits = 3 + max(0, len(f"{abs(expected) / max(abs(value - expected), 1e-300):.0f}") - 1)
    per, when = f" per {reason.per}" * bool(reason.per), f" {reason.when}" * bool(reason.when)
    return f"{value:.15g}{per} (expected {float(f'{expected:.{min(digits, 15)}g}'):.15g}{when})"


def as_json(reason: Reason) -> dict[str, Any]:
    value = reason.value if isinstance(reason.value, str) else min(max(reason.value, -LARGEST), LARGEST)
    return {
        "column": reason.column,
        "value": value,
        "expected": reason.expected,
        "direction": reason.direction,
    } | {name: part for name in ("per", "when", "unchanged_seconds") if (part := getattr(reason, name))}
