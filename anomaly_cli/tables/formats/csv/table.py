"""An open CSV input: its dialect, then its rows in blocks."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.cells.distinct import mask
from anomaly_cli.tables.formats.csv.aligned import with_quotes
from anomaly_cli.tables.formats.csv.block import CsvBlock
from anomaly_cli.tables.formats.csv.decimal import find_decimal
from anomaly_cli.tables.formats.csv.dialect import DELIMITERS, Dialect
from anomaly_cli.tables.formats.csv.records import check_length, decode, split_records
from anomaly_cli.tables.formats.csv.sniffing import SAMPLE_ROWS, best_guess
from anomaly_cli.tables.formats.csv.stray_quotes import refuse_stray_quote, with_torn_lines_closed
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import ENCODING_ADVICE

# With long rows, an unclosed quote or endless comments, the dialect is found from this much.
SAMPLE_BYTES, SAMPLE_LINES = 1 << 20, 20_000
LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")


class CsvTable:
    def __init__(
        self,
        name: str,
        chunks: Iterator[bytes],
        read_options: ReadOptions,
        expected: Sequence[str],
        passed: int = 0,
    ) -> None:
        """An earlier reading has `passed` some lines below the header, which are not among the `chunks`."""
        self.name, self._chunks, self._passed = name, chunks, passed
        self.read_options, self.decimal = read_options, read_options.decimal
        self.layout, self._above, self._head = self._open(expected)

    def _open(self, expected: Sequence[str]) -> tuple[Dialect, list[bytes], bytes]:
        """The dialect, the lines above the first row, and the bytes already read below them."""
        head, dialect, ended = b"", None, False
        wanted = self.read_options.skip_lines + (8 if expected else 2 * SAMPLE_ROWS)
        lines: list[bytes] = []
        while dialect is None:
            if len(lines) == wanted:
                wanted *= 4
            else:
                check_length(len(head) - sum(map(len, lines)), self.name, len(lines) + 1)
                chunk = next(self._chunks, None)
                ended = chunk is None
                head = (head + (chunk or b"")).removeprefix(codecs.BOM_UTF8)
            if b"\0" in head[:4]:
                raise UserError(f"{self.name}, line 1: this is not UTF-8 text. {ENCODING_ADVICE}")
            lines = [line[0] for line in islice(LINE.finditer(head), wanted + 1)]
            # The last line may be unfinished, even if it ends in the first half of a CRLF.
            whole = len(lines) <= wanted and (ended or head.endswith(b"\n"))
            lines = lines if whole else lines[:-1]
            dialect = self._dialect(lines, expected, is_all=ended and whole, waiting=len(lines) < wanted)
        if dialect.header:  # an unclosed quote in it is refused like one in a row
            typed = dialect.header.encode()
            first_line = dialect.preamble - len(typed.splitlines()) + 1
            list(split_records([typed], dialect.delimiter, self.name, first_line))
        above = lines[: dialect.preamble]
        return dialect, above, head[sum(map(len, above)) :]

    def _dialect(
        self, lines: list[bytes], expected: Sequence[str], *, is_all: bool, waiting: bool
    ) -> Dialect | None:
        """None if more lines are needed. With `waiting`, the input has no more at hand."""
        skipped = self.read_options.skip_lines
        texts = [decode(line, self.name, number) for number, line in enumerate(lines, 1)]
        sample = lines[skipped + 2 :]
        cut_short = len(sample) > SAMPLE_LINES or sum(map(len, sample)) > SAMPLE_BYTES
        guess = best_guess(texts, self.read_options, expected)
        if cut_short and not guess.named and all(row.comment for row in guess.rows):
            raise UserError(
                f"{self.name} has no table in its first {SAMPLE_LINES:,} lines or {SAMPLE_BYTES >> 20} "
                "MB, the limit for titles and comments. Pass over them with --skip-lines N."
            )
        if is_all and not guess.rows:
            raise UserError(f"{self.name} is empty{' after the skipped lines' if skipped else ''}.")
        # The expected names settle it with the lines that have come, which a live stream needs.
        settled = (guess.named and waiting) or (expected and guess.begun)
        return guess.dialect(self.name) if is_all or cut_short or guess.full or settled else None

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator[CsvBlock]:
        """The rows. The first fraction in a `numeric` column settles the decimal mark."""
        chunks: Iterator[bytes] = chain([self._head], self._chunks)
        dialect = self.layout
        if self.read_options.growing and not dialect.spaced:
            chunks = with_torn_lines_closed(chunks, dialect)
        first_line = dialect.preamble + self._passed + 1
        parts = split_records(chunks, dialect.delimiter, self.name, first_line, quotes=not dialect.spaced)
        for records, lines in parts:
            block = CsvBlock(self.name, dialect, self.read_options, self.decimal, records, lines)
            refuse_stray_quote(block, numeric or dialect.numeric)
            if not len(block := self._without_filler(block)):
                continue
            if dialect.spaced:
                block = replace(block, records=with_quotes(block.records, dialect.spaced))
            if numeric and not self.decimal:
                self.decimal = find_decimal(block, numeric)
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
