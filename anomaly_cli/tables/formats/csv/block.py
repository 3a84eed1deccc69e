"""A run of CSV records, kept as typed."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import count, quoted
from anomaly_cli.tables.block import Block
from anomaly_cli.tables.cells.distinct import TEXT, joined, mask, offsets
from anomaly_cli.tables.cells.missing import MissingValues
from anomaly_cli.tables.columns.names import distinct, folded
from anomaly_cli.tables.formats.csv.dialect import Dialect, quote_cell, split_cells
from anomaly_cli.tables.formats.csv.records import ALIGNED, field_counts, is_padded

TOTALS = r"(?:(?:grand|sub)[ -]?)?totals?|sum"


@dataclass(frozen=True)
class CsvBlock(Block):
    layout: Dialect

    @property
    def semicolon_decimal(self) -> str | None:
        return self.decimal if self.layout.delimiter == ";" else None

    def starting_with(self, initials: bytes) -> Ints:
        """The rows whose first byte is one of these: a cheap way to rule most rows out of a search."""
        wanted = np.zeros(256, bool)
        wanted[list(initials)] = True
        text = np.frombuffer(joined(self.records), np.uint8)
        return np.flatnonzero(wanted.take(text.take(offsets(self.records)[:-1])))

    def rejecting_totals(self) -> Self:
        delimiter, totals = self.layout.delimiter, np.zeros(len(self), bool)
        if len(rows := self.starting_with(f'TtSsGg "{delimiter}'.encode())):
            edge = re.escape(delimiter)
            pattern = rf'(?i)^[{edge} "]*(?:{TOTALS})[: "]*[{edge}]'
            totals[rows] = mask(pc.match_substring_regex(self.records.take(rows), pattern))
        return self.rejecting(totals, None, lambda _: "a row of totals")

    def _not_a_number(self, cells: pa.Array, unit: str, row: int) -> str:
        if self.lines[row] > (line := self.layout.other_header):
            return super()._not_a_number(cells, unit, row)
        return (
            f"{quoted(cells[row].as_py())} is not a number. If the names are on line {line}, "
            f"add --skip-lines {line - 1}. If it means no value, name it with --na."
        )

    def cells(self, row: int) -> list[str]:
        return next(split_cells([self.records[row].as_py()], self.layout.delimiter))[0]

    def _parse(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Self, pd.DataFrame]:
        block = self._evened_out()  # pandas would pad a short row, and cut a long one, without a word
        text, missing = joined(block.records).to_pybytes(), MissingValues(self.read_options.na).spellings
        delimiter = self.layout.delimiter
        frame = pd.read_csv(
            io.BytesIO(BOM_UTF8 + text if text.startswith(BOM_UTF8) else text),  # it drops the first
            sep=r"\s+" if delimiter == ALIGNED else delimiter,
            decimal=self.decimal or ".",
            header=None,
            usecols=sorted({*numeric, *textual}),
            dtype=dict.fromkeys(textual, TEXT) or None,
            na_values=dict.fromkeys(numeric, missing) if textual else missing,
            keep_default_na=False,
            skipinitialspace=delimiter == ALIGNED or is_padded(text, delimiter),  # a fifth slower
            skip_blank_lines=False,
            low_memory=False,
        )
        if len(frame) != len(self):  # scores would be joined to the wrong rows
            raise UserError(
                f"{self.place(0)}: cannot tell where the rows from here on end. Check their quotes."
            )
        if numeric and not any(frame[at].dtype.kind in "fiu" for at in numeric):
            self._refuse_new_header(frame[numeric[0]])
        return block, frame

    def _refuse_new_header(self, cells: pd.Series) -> None:
        """The rows under a reordered header would be read into the wrong columns."""
        names = distinct(map(folded, self.layout.titles))
        titles = [title.lower() for title in self.layout.titles]
        for row in np.flatnonzero(cells.astype(str).str.strip("\ufeff ").str.lower().isin(titles)).tolist():
            found = distinct(folded(cell.removeprefix("\ufeff")) for cell in self.cells(row))
            if found != names and sorted(found) == sorted(names):
                raise UserError(
                    f"{self.place(row)}: a second header puts the columns in another order. "
                    "Name the files one by one instead of joining them."
                )

    def _evened_out(self) -> Self:
        """Drop surplus delimiters at the ends of rows. Reject other rows of the wrong length, and mend them.

        A short row is padded, and a long row's surplus is folded into its last cell, so that
        no cell of theirs is written where a reader would take it for a score or a flag.
        """
        delimiter, width = self.layout.delimiter, len(self.layout.names)
        filled = fields = field_counts(self.records, delimiter)
        if (fields == width).all():
            return self
        trimmed = pc.ascii_rtrim(self.records, delimiter + " \r\n")
        if delimiter != ALIGNED:
            delimiters = [pc.count_substring(text, delimiter).to_numpy() for text in (self.records, trimmed)]
            filled = fields - (delimiters[0] - delimiters[1])
        padding = pc.binary_repeat(delimiter + self.layout.empty_cell, np.maximum(width - filled, 0))
        records = pc.if_else(
            fields == width, self.records, pc.binary_join_element_wise(trimmed, padding, "\n", "")
        )
        if (long := filled > width).any():
            folded_rows = [self._fold(self.cells(row)) for row in np.flatnonzero(long).tolist()]
            records = pc.replace_with_mask(records, pa.array(long), pa.array(folded_rows))
        block = self.rejecting((fields < width) | long, None, lambda row: self._misfit(row, fields[row]))
        return replace(block, records=records)

    def _misfit(self, row: int, fields: int) -> str:
        problem = f"{count(fields, 'field')} where the table has {len(self.layout.names)}"
        if self.records[row].as_py().startswith("#"):
            return f"{problem}; a comment, or the header of another table (give each table its own file)"
        if fields > len(self.layout.names):  # as with 1,025 unquoted, these may be the very rows that matter
            return f"{problem}. Put quotes round any cell that holds the delimiter."
        return problem

    def _fold(self, cells: list[str]) -> str:
        delimiter, last = self.layout.delimiter, len(self.layout.names) - 1
        cells[last:] = [delimiter.join(cells[last:])]
        return delimiter.join(quote_cell(cell, delimiter) for cell in cells) + "\n"
