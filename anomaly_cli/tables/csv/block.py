"""A run of rows from one file, parsed on demand."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import count, quoted
from anomaly_cli.tables.cells import NUMBER, MissingValues, mask, to_numbers
from anomaly_cli.tables.csv.dialect import Dialect, quote_cell, split_cells
from anomaly_cli.tables.csv.records import ALIGNED, field_counts, for_parser
from anomaly_cli.tables.names import distinct, folded
from anomaly_cli.tables.options import ReadOptions

PROBLEMS_NAMED = 5
TOTALS = r"(?:(?:grand|sub)[ -]?)?totals?|sum"


class Block:
    """Rows as typed. Parsing marks those that are `unreadable`, and gives each the header's width."""

    def __init__(
        self,
        name: str,
        dialect: Dialect,
        read_options: ReadOptions,
        decimal: str | None,
        records: pa.Array,
        lines: Ints,
    ) -> None:
        self.name, self.dialect, self.read_options, self.decimal = name, dialect, read_options, decimal
        self.records, self.lines = records, lines
        self.unreadable = np.zeros(len(lines), bool)
        self._problems: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Ints) -> "Block":
        records = self.records.take(rows)
        return Block(self.name, self.dialect, self.read_options, self.decimal, records, self.lines[rows])

    @property
    def problems(self) -> list[str]:
        """What is wrong with the first few unreadable rows."""
        return [self._problems[row] for row in sorted(self._problems)[:PROBLEMS_NAMED]]

    def readable(self) -> Mask:
        """For the commands that stop at an unreadable row unless told to skip it."""
        if self.problems and not self.read_options.skip_bad_rows:
            raise UserError(f"{self.problems[0]}. Mend the row, or leave such rows out with --skip-bad-rows.")
        return ~self.unreadable

    def place(self, row: int, column: int | None = None) -> str:
        where = f"{self.name}, line {self.lines[row]}"
        return where if column is None else f"{where}, column {quoted(self.dialect.names[column])}"

    def reject(self, rows: Mask, column: int | None, describe: Callable[[int], str]) -> None:
        for row in np.flatnonzero(rows & ~self.unreadable)[:PROBLEMS_NAMED].tolist():
            self._problems[row] = f"{self.place(row, column)}: {describe(row)}"
        self.unreadable |= rows

    def starting_with(self, initials: bytes) -> Ints:
        """The rows whose first byte is one of these: a cheap way to rule most rows out of a search."""
        _, offsets, data = self.records.buffers()
        wanted = np.zeros(256, bool)
        wanted[list(initials)] = True
        starts = np.frombuffer(offsets, np.int32)[: len(self)]
        return np.flatnonzero(wanted[np.frombuffer(data, np.uint8)[starts]])

    def reject_totals(self) -> None:
        """A spreadsheet's sums are all numbers, and would be learnt or flagged like any other row."""
        delimiter = self.dialect.delimiter
        if len(rows := self.starting_with(f'TtSsGg "{delimiter}'.encode())):
            edge = re.escape(delimiter)
            pattern = rf'(?i)^[{edge} "]*(?:{TOTALS})[: "]*[{edge}]'
            totals = np.zeros(len(self), bool)
            totals[rows] = mask(pc.match_substring_regex(self.records.take(rows), pattern))
            self.reject(totals, None, lambda _: "a row of totals")

    def cells(self, row: int) -> list[str]:
        return next(split_cells([self.records[row].as_py()], self.dialect.delimiter))[0]

    def texts(self, columns: Sequence[int]) -> list[pa.Array]:
        """The cells of some columns, without their quotes."""
        if not (columns and len(self)):
            return [pa.array([], pa.string()) for _ in columns]
        parsed = self._parse(dict.fromkeys(columns, pa.string()))
        return [parsed[str(column)] for column in columns]

    def read(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Floats, list[pa.Array]]:
        """The `numeric` columns as a matrix, with NaN for gaps, and the `textual` ones as they are."""
        if not numeric:
            return np.empty((len(self), 0)), self.texts(textual)
        gaps = MissingValues(self.read_options.na)
        try:
            types = dict.fromkeys(numeric, pa.float64()) | dict.fromkeys(textual, pa.string())
            parsed = self._parse(types, gaps)
            tensor = parsed.select(range(len(numeric))).to_tensor(null_to_nan=True, row_major=False)
            values, texts = np.asarray(tensor), [parsed[str(column)] for column in textual]
        except pa.ArrowInvalid:
            values, texts = self._read_by_cell(numeric, gaps), self.texts(textual)
        if gaps.values:
            values = np.where(np.isin(values, gaps.values), np.nan, values)
        return values, texts

    def _read_by_cell(self, numeric: Sequence[int], gaps: MissingValues) -> Floats:
        values = np.empty((len(self), len(numeric)), order="F")
        failures = np.zeros(len(self), int)
        parsed = self._parse(dict.fromkeys(numeric, pa.string()), gaps, null_strings=True)
        for at, (column, cells) in enumerate(zip(numeric, parsed.columns, strict=True)):
            certain = self.read_options.decimal is not None
            values[:, at], bad = to_numbers(cells, self.decimal or ".", gaps, certain=certain)
            self.reject(bad, column, lambda row, cells=cells: self._not_a_number(cells[row].as_py()))  # type: ignore[misc]
            failures += bad
        self._refuse_new_header(np.flatnonzero(failures == len(numeric)))
        return values

    def _not_a_number(self, cell: str) -> str:
        if NUMBER.fullmatch(cell.strip()):
            mark = "comma" if self.decimal == "," else "point"
            advice = "--decimal names the mark, and lets the other separate thousands"
            return f"{quoted(cell)} does not go with the decimal {mark} in use ({advice})"
        return f"{quoted(cell)} is not a number"

    def _refuse_new_header(self, rows: Ints) -> None:
        """The rows under a reordered header would be read into the wrong columns."""
        names = distinct(map(folded, self.dialect.titles))
        for row in rows.tolist():
            cells = distinct(folded(cell.removeprefix("\ufeff")) for cell in self.cells(row))
            if cells != names and sorted(cells) == sorted(names):
                raise UserError(
                    f"{self.place(row)}: a second header puts the columns in another order. "
                    "Name the files one by one instead of joining them."
                )

    def _parse(
        self, types: dict[int, pa.DataType], gaps: MissingValues | None = None, *, null_strings: bool = False
    ) -> pa.RecordBatch:
        named = {str(column): kind for column, kind in types.items()}
        convert = pyarrow.csv.ConvertOptions(
            column_types=named,
            include_columns=list(named),
            null_values=gaps.spellings if gaps else [],
            strings_can_be_null=null_strings,
            decimal_point=self.decimal or ".",
            check_utf8=False,
        )
        text = for_parser(self.records, self.dialect.delimiter)
        with suppress(pa.ArrowInvalid):
            return self._read_csv(text, convert)
        if not self._even_out(field_counts(text, self.dialect.delimiter)):
            raise pa.ArrowInvalid("a cell does not have its column's type")
        return self._read_csv(for_parser(self.records, self.dialect.delimiter), convert)

    def _read_csv(self, text: pa.Buffer, convert: pyarrow.csv.ConvertOptions) -> pa.RecordBatch:
        names = [str(column) for column in range(len(self.dialect.names))]
        if text[:3] == pa.py_buffer(BOM_UTF8):  # pyarrow drops one, and this one is part of a cell
            text = pa.py_buffer(BOM_UTF8 + text.to_pybytes())
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            convert,
        )
        if len(table) != len(self):  # scores would be joined to the wrong rows
            raise UserError(
                f"{self.place(0)}: cannot tell where the rows from here on end. Check their quotes."
            )
        return table.combine_chunks().to_batches()[0]

    def _even_out(self, fields: Ints) -> bool:
        """Drop surplus delimiters at the ends of rows. Reject other rows of the wrong length, and mend them.

        A short row is padded, and a long row's surplus is folded into its last cell, so that
        no cell of theirs is written where a reader would take it for a score or a flag.
        """
        delimiter, width = self.dialect.delimiter, len(self.dialect.names)
        if (fields == width).all():
            return False
        trimmed = pc.ascii_rtrim(self.records, delimiter + " \r\n")
        filled = fields
        if delimiter != ALIGNED:
            delimiters = [pc.count_substring(text, delimiter).to_numpy() for text in (self.records, trimmed)]
            filled = fields - (delimiters[0] - delimiters[1])
        self.reject(
            (fields < width) | (filled > width), None, lambda row: self._wrong_length(row, fields[row])
        )
        padding = pc.binary_repeat(delimiter + self.dialect.empty_cell, np.maximum(width - filled, 0))
        records = pc.if_else(
            fields == width, self.records, pc.binary_join_element_wise(trimmed, padding, "\n", "")
        )
        if (long := pa.array(filled > width)).true_count:
            folded_rows = [self._fold(self.cells(row)) for row in np.flatnonzero(filled > width).tolist()]
            records = pc.replace_with_mask(records, long, pa.array(folded_rows))
        self.records = records
        return True

    def _wrong_length(self, row: int, fields: int) -> str:
        problem = f"{count(fields, 'field')} where the table has {len(self.dialect.names)}"
        if self.records[row].as_py().startswith("#"):
            return f"{problem}; a comment, or the header of another table (give each table its own file)"
        return problem

    def _fold(self, cells: list[str]) -> str:
        delimiter, last = self.dialect.delimiter, len(self.dialect.names) - 1
        cells[last:] = [delimiter.join(cells[last:])]
        return delimiter.join(quote_cell(cell, delimiter) for cell in cells) + "\n"
