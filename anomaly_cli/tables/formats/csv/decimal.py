"""Finding a file's decimal mark."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.cells.distinct import joined, mask
from anomaly_cli.tables.cells.numbers import clear_decimal, parse
from anomaly_cli.tables.formats.csv.block import CsvBlock

SEARCHED_ROWS = 200  # from the top of a block, and as many of those with a mark


def find_decimal(block: CsvBlock, numeric: Sequence[int]) -> str | None:
    """The mark that the `numeric` columns show, or None if they have only whole numbers."""
    first, delimiter = block.cells(0), block.layout.delimiter  # the first row usually spares a search
    if len(first) == len(block.layout.names) and (mark := clear_decimal(parse(first[at]) for at in numeric)):
        return mark
    text = joined(block.records).to_pybytes()
    if b"." not in text and (b'"' if delimiter == "," else b",") not in text:
        return None
    columns = block.texts(numeric)
    cells = pa.concat_arrays(columns)
    if not re.search(rb"[.,]", joined(cells)):
        return None
    marked = mask(pc.match_substring_regex(cells, r"\d[.,]|[.,]\d")).reshape(len(numeric), -1).any(axis=0)
    rows = np.union1d(np.arange(len(block))[:SEARCHED_ROWS], np.flatnonzero(marked)[:SEARCHED_ROWS])
    texts = [column.take(rows).to_pylist() for column in columns]
    return clear_decimal(parse(cell) for row in zip(*texts, strict=True) for cell in row) or _likely_decimal(
        block.take(rows), texts
    )


def _likely_decimal(block: CsvBlock, columns: list[list[str]]) -> str | None:
    """Where every number with a mark is like `1,234` or `1.234`, the delimiter and the neighbours tell.

    With a dollar sign, or beside `987`, `1,234` is a thousand and more.
    Otherwise a point is a decimal point, though between tabs `1.025` beside `987` is in doubt.
    Between semicolons the mark is that of the training file, or else the one that is seen, unless
    the column also has whole numbers of two or three digits.
    """
    digits = [[number.terms[0][1] if (number := parse(cell)) else "" for cell in cells] for cells in columns]
    unclear = [
        (row, column, found[0])
        for column, cells in enumerate(digits)
        for row, cell in enumerate(cells)
        if (found := re.search("[.,]", cell))
    ]
    if not unclear:
        return None
    if block.layout.delimiter == ";" and block.read_options.semicolon_decimal:
        return block.read_options.semicolon_decimal
    row, first, mark = min(unclear)
    wholes = {
        len(cell) for column in {at for _, at, _ in unclear} for cell in digits[column] if cell.isdigit()
    }
    if mark == "," and (max(wholes, default=0) == 3 or re.match(r"[\s(+-]*+[$£¥₹]", columns[first][row])):
        return "."
    if block.layout.delimiter == ";":
        in_doubt = 3 in wholes or (2 in wholes and len(unclear) > 2)
    elif block.layout.delimiter in "\t|" and mark == ".":
        in_doubt = 3 in wholes and all(len(digits[column][at]) <= len("12.345") for at, column, _ in unclear)
    else:
        in_doubt = mark == ","
    if in_doubt:
        raise UserError(
            f"{block.place(row)}: in numbers like 1{mark}234, '{mark}' may be the decimal mark "
            "or may separate thousands. Name the decimal mark: --decimal . or --decimal ,"
        )
    return mark
