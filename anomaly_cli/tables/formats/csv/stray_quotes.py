"""A quote that opens a cell by accident swallows the rows up to the next quote."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.cells.distinct import mask
from anomaly_cli.tables.formats.csv.block import CsvBlock
from anomaly_cli.tables.formats.csv.records import ALIGNED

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
