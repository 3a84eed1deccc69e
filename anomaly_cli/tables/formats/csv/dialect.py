"""How a CSV file is written."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from anomaly_cli.tables.block import Layout
from anomaly_cli.tables.formats.csv.records import ALIGNED, MAX_RECORD_BYTES

DELIMITERS = ",;\t|" + ALIGNED  # in order of preference

csv.field_size_limit(2 * MAX_RECORD_BYTES)


@dataclass(frozen=True)
class Dialect(Layout):
    delimiter: str
    header: str | None  # as typed, with one field for each name
    preamble: int  # lines before the first row, the header included
    decimal_commas: bool  # seen in any column: the mark to write when the measurements show none
    spaced: str = ""  # in a tool's output, the pattern of the cells that hold spaces
    numeric: frozenset[int] = frozenset()  # the columns that start with numbers
    other_header: int = 0  # the last line under the header that may be a header too

    @staticmethod
    def of(layout: Layout) -> "Dialect":
        """A CSV input's own dialect, and plain CSV for any other."""
        if isinstance(layout, Dialect):
            return layout
        header = ",".join(quote_cell(title, ",") for title in layout.titles)
        return Dialect(layout.titles, True, ",", header, 1, False)

    @property
    def empty_cell(self) -> str:
        return '""' if self.delimiter == ALIGNED else ""


def split_cells(lines: Sequence[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """The cells of each record, and the number of lines read by its end."""
    if delimiter == ALIGNED:
        lines = [line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((cells, reader.line_num) for cells in reader)


def quote_cell(cell: str, delimiter: str) -> str:
    plain = not re.search(f'[{re.escape(delimiter)}"\r\n]', cell) and (cell or delimiter != ALIGNED)
    return cell if plain else '"' + cell.replace('"', '""') + '"'
