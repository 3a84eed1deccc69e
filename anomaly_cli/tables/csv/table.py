"""An open CSV input: its dialect, then its rows in blocks."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.cells import mask
from anomaly_cli.tables.csv.block import CsvBlock
from anomaly_cli.tables.csv.dialect import (
    DELIMITERS,
    SAMPLE_ROWS,
    Dialect,
    clear_decimal,
    find_decimal,
    find_dialect,
    fraction_pattern,
)
from anomaly_cli.tables.csv.records import check_length, decode, split_records
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import ENCODING_ADVICE

# With long rows, an unclosed quote or endless comments, the dialect is found from this much.
SAMPLE_BYTES, SAMPLE_LINES = 1 << 20, 20_000
DECIMAL_ROWS = 200  # how many rows with a fraction are searched for a clear one


class CsvTable:
    def __init__(
        self, name: str, chunks: Iterator[bytes], read_options: ReadOptions, expected: Sequence[str]
    ) -> None:
        self.name, self._chunks = name, chunks
        self.read_options, self.decimal = read_options, read_options.decimal
        self.layout, self._above, self._head = self._open(expected)

    def _open(self, expected: Sequence[str]) -> tuple[Dialect, list[bytes], bytes]:
        """The dialect, the lines above the first row, and the bytes already read below them."""
        skipped = self.read_options.skip_lines
        head, dialect, ended, most = b"", None, False, skipped + 2 * SAMPLE_ROWS
        lines: list[bytes] = []
        while dialect is None:
            if len(lines) == most:
                most *= 4
            else:
                check_length(len(head) - sum(map(len, lines)), self.name, len(lines) + 1)
                chunk = next(self._chunks, None)
                head, ended = (head + (chunk or b"")).removeprefix(codecs.BOM_UTF8), chunk is None
            if b"\0" in head[:4]:
                raise UserError(f"{self.name}, line 1: this is not UTF-8 text. {ENCODING_ADVICE}")
            lines = head.splitlines(keepends=True)[: most + 1]
            # The last line may be unfinished, even if it ends in the first half of a CRLF.
            whole = len(lines) <= most and (ended or head.endswith(b"\n"))
            lines = lines if whole else lines[:-1]
            texts = [decode(line, self.name, number) for number, line in enumerate(lines, 1)]
            sample = lines[skipped + 2 :]
            enough = (ended and whole) or len(sample) > SAMPLE_LINES or sum(map(len, sample)) > SAMPLE_BYTES
            dialect = find_dialect(texts, self.read_options, expected, self.name, final=enough)
        if dialect.header:  # an unclosed quote in it is refused like one in a row
            typed = dialect.header.encode()
            first_line = dialect.preamble - len(typed.splitlines()) + 1
            list(split_records([typed], dialect.delimiter, self.name, first_line))
        above = lines[: dialect.preamble]
        return dialect, above, head[sum(map(len, above)) :]

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator[CsvBlock]:
        """The rows. The first fraction in a `numeric` column settles the decimal mark."""
        chunks = chain([self._head], self._chunks)
        for records, lines in split_records(
            chunks, self.layout.delimiter, self.name, self.layout.preamble + 1
        ):
            block = self._without_filler(
                CsvBlock(self.name, self.layout, self.read_options, self.decimal, records, lines)
            )
            if not len(block):
                continue
            if numeric and not self.decimal:
                self.decimal = self._decimal_in(block, numeric)
            yield replace(block, decimal=self.decimal)

    def _without_filler(self, block: CsvBlock) -> CsvBlock:
        """Drop blank and separator-only rows, and the top of the file where `cat` has repeated it."""
        blank = self.layout.delimiter + DELIMITERS + "\r\n" + ('"' if len(self.layout.names) > 1 else "")
        above = [*self._above, self.layout.header.encode()] if self.layout.header else []
        worded = [line.rstrip(b"\r\n") for line in above if re.search(rb"[A-Za-z\x80-\xff]", line)]
        tops = [*worded, *(codecs.BOM_UTF8 + line for line in worded)]
        if not len(rows := block.starting_with(blank.encode() + b"".join(top[:1] for top in tops))):
            return block
        records = block.records.take(rows)
        repeated = pc.is_in(pc.ascii_rtrim(records, "\r\n"), pa.array(tops, pa.string()))
        filler = rows[mask(pc.or_(repeated, pc.equal(pc.ascii_ltrim(records, blank), "")))]
        return block.take(np.delete(np.arange(len(block)), filler)) if len(filler) else block

    def _decimal_in(self, block: CsvBlock, numeric: Sequence[int]) -> str | None:
        cells = block.cells(0)  # the first row usually tells, and spares a search
        if len(cells) == len(self.layout.names) and (mark := clear_decimal(cells[at] for at in numeric)):
            return mark
        rows = np.flatnonzero(
            mask(pc.match_substring_regex(block.records, fraction_pattern(self.layout.delimiter)))
        )
        if not len(rows):
            return None
        cells = pa.concat_arrays(block.take(rows).texts(numeric))
        rows = rows[
            mask(pc.match_substring_regex(cells, r"\d[.,]|[.,]\d")).reshape(len(numeric), -1).any(axis=0)
        ]
        if not len(rows):
            return None
        near = block.take(np.union1d(np.arange(min(SAMPLE_ROWS, len(block))), rows[:DECIMAL_ROWS]))
        mark, doubtful = find_decimal(
            [cells.to_pylist() for cells in near.texts(numeric)], self.layout.delimiter
        )
        if doubtful is not None:
            raise UserError(
                f"{near.place(doubtful)}: in numbers like 1{mark}234, '{mark}' may be the decimal mark "
                "or may separate thousands. Name the decimal mark: --decimal . or --decimal ,"
            )
        return mark
