"""A quote that opens a cell by accident swallows the rows up to the next quote."""

import re
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.cells.distinct import mask
from anomaly_cli.tables.cells.missing import NO_NUMBER
from anomaly_cli.tables.cells.numbers import parse
from anomaly_cli.tables.formats.csv.block import CsvBlock
from anomaly_cli.tables.formats.csv.dialect import Dialect, split_cells
from anomaly_cli.tables.formats.csv.records import ALIGNED, MAX_RECORD_BYTES

MATCHED_FIELDS = 50  # enough to recognise a row
BADLY_CLOSED = r'[\r\n][^"]*" *[\pL\d][^"]*$'


def refuse_stray_quote(block: CsvBlock, numeric: Collection[int]) -> None:
    """Stop at a record whose lines are each a whole row, with numbers in the `numeric` columns."""
    last = block.lines[-1] + len(block.records[-1].as_py().encode().splitlines())
    further = np.diff(block.lines, append=last) - 1  # the lines that each record has after its first
    if not (numeric and len(rows := np.flatnonzero(further))):
        return
    delimiter, width = re.escape(block.layout.delimiter), len(block.layout.names)
    edge = r"[ \t]+" if block.layout.delimiter == ALIGNED else delimiter
    text, number = rf"[^{delimiter}\r\n]*", rf'[^\pL{delimiter}\r\n"]*\d[^{delimiter}\r\n"]*'
    fields = (number if at in numeric else text for at in range(min(width, MATCHED_FIELDS)))
    row_like = f" *{edge.join(fields)}" + (r"(?m:\r|$)" if width <= MATCHED_FIELDS else "")
    rows = rows[mask(pc.match_substring_regex(block.records.take(rows), f"^{row_like}"))]
    records = block.records.take(rows)
    swallowed = pc.count_substring_regex(records, rf"[\r\n]{row_like}").to_numpy()
    # One number on one line could be the start of an address.
    sure = (swallowed * len(numeric) > 1) | mask(pc.match_substring_regex(records, BADLY_CLOSED))
    for row in rows[sure & (2 * swallowed > further[rows])][:1].tolist():
        raise UserError(
            f"{block.place(row)}: a quote is opened here and swallows the rows up to line "
            f"{block.lines[row] + further[row]}. Close it or take it out."
        )


def with_torn_lines_closed(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[bytes]:
    """A log's chunks, in which a line that was cut off inside quotes is one cell, and so one bad row.

    Such a line is the last, or has a whole row below it. Any other goes on in a cell of several lines.
    """
    held, inside = b"", False
    for chunk in filter(None, chunks):
        if not (held or b'"' in chunk) and chunk.endswith(b"\n"):
            yield chunk
            continue
        lines = (held + chunk).splitlines(keepends=True)
        held = b"" if lines[-1].endswith((b"\n", b"\r")) or len(lines[-1]) > MAX_RECORD_BYTES else lines.pop()
        quotes = pc.count_substring(pa.array(lines, pa.binary()), '"').to_numpy()
        for at in np.flatnonzero(quotes % 2).tolist():
            if inside or not _ends_in_quotes(lines[at], dialect):
                inside = False
            elif at == len(lines) - 1:
                held = lines.pop() + held
            elif _is_whole_row(lines[at + 1], dialect):
                lines[at] = _as_one_cell(lines[at])
            else:
                inside = True
        yield b"".join(lines)
    first, *rest = held.splitlines(keepends=True) or [b""]
    torn = (
        not inside and _ends_in_quotes(first, dialect) and all(_is_whole_row(line, dialect) for line in rest)
    )
    yield b"".join([_as_one_cell(first), *rest]) if torn else held


def _ends_in_quotes(line: bytes, dialect: Dialect) -> bool:
    _, lines_read = next(split_cells([line.decode(errors="replace"), ""], dialect.delimiter))
    return lines_read > 1


def _is_whole_row(line: bytes, dialect: Dialect) -> bool:
    cells, _ = next(split_cells([line.decode(errors="replace")], dialect.delimiter))
    if len(cells) != len(dialect.names) or line.count(b'"') % 2:
        return False
    numbers = [cells[at] for at in dialect.numeric if at < len(cells)]
    return all(parse(cell) or cell.strip().lower() in NO_NUMBER for cell in numbers)


def _as_one_cell(line: bytes) -> bytes:
    return b'"' + line.rstrip(b"\r\n").replace(b'"', b'""') + b'"\n'
