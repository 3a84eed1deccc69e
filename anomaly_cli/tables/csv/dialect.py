"""Finding a file's dialect: its delimiter, its header and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.block import Layout
from anomaly_cli.tables.cells import MISSING, NUMBER, other_mark
from anomaly_cli.tables.csv.records import ALIGNED, MAX_RECORD_BYTES
from anomaly_cli.tables.names import distinct, locate
from anomaly_cli.tables.options import ReadOptions

DELIMITERS = ",;\t|" + ALIGNED  # in order of preference
SAMPLE_ROWS = 50  # the dialect is found from this many rows, comments aside
_COULD_BE_THOUSANDS = re.compile(r"[+\-−]?[1-9][0-9]{0,2}([.,])[0-9]{3}")

csv.field_size_limit(2 * MAX_RECORD_BYTES)


@dataclass(frozen=True)
class Dialect(Layout):
    delimiter: str
    header: str | None  # as typed, with one field for each name
    preamble: int  # lines before the first row, the header included
    decimal_commas: bool  # seen in any column: the mark to write when the measurements show none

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
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((cells, reader.line_num) for cells in reader)


def quote_cell(cell: str, delimiter: str) -> str:
    plain = not re.search(f'[{re.escape(delimiter)}"\r\n]', cell) and (cell or delimiter != ALIGNED)
    return cell if plain else '"' + cell.replace('"', '""') + '"'


def find_dialect(
    lines: Sequence[str], read_options: ReadOptions, expected: Sequence[str], name: str, *, final: bool
) -> Dialect | None:
    """The dialect of a file that starts with `lines`, or None if it takes more lines to tell.

    A header that holds the `expected` names settles it at once, which a live stream needs.
    """
    lines = ["\n"] * min(read_options.skip_lines, len(lines)) + list(lines[read_options.skip_lines :])
    delimiters = read_options.delimiter or DELIMITERS
    if lines and (declared := re.fullmatch(r'"?sep=([ -~\t])"?[,;\s]*', lines[0], re.IGNORECASE)):
        lines[0], delimiters = "\n", read_options.delimiter or declared[1]
    known = () if all(map(NUMBER.fullmatch, expected)) and not read_options.header else expected
    sample = "".join(lines[: 20 * SAMPLE_ROWS])
    # A delimiter that does not occur reads the file as one column, and one such reading is enough.
    absent = [delimiter for delimiter in delimiters if delimiter not in sample][1:]
    guesses = []
    for delimiter in (delimiter for delimiter in delimiters if delimiter not in absent):
        guesses.append(guess := _Guess(lines, delimiter, read_options.header, known))
        if guess.named and len(known) > 1:
            break
    best = max(guesses, key=_Guess.merit)
    # Once rows have begun, the expected names are either there or not coming.
    begun = best.numeric and (read_options.header is False or (best.fitting and len(best.data) > 2))
    settled = best.named or (expected and begun)
    if not (final or settled or best.full):
        return None
    if not best.rows:
        raise UserError(f"{name} is empty{' after the skipped lines' if read_options.skip_lines else ''}.")
    return best.dialect(name)


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int
    stop: int
    comment: bool

    @cached_property
    def numbers(self) -> set[int]:
        return {position for position, cell in enumerate(self.cells) if NUMBER.fullmatch(cell)}

    @cached_property
    def words(self) -> set[int]:
        return {
            position for position, cell in enumerate(self.cells) if cell.lower() not in MISSING
        } - self.numbers

    @cached_property
    def extent(self) -> int:
        """The number of fields up to the last that is filled."""
        return next((end for end in range(len(self.cells), 0, -1) if self.cells[end - 1]), 0)


class _Guess:
    """The first rows as one delimiter would read them."""

    def __init__(self, lines: list[str], delimiter: str, header: bool | None, known: Sequence[str]) -> None:
        self.lines, self.delimiter, self.has_header = lines, delimiter, header
        self.rows, self.full = self._first_rows(known)
        plain = [row for row in self.rows if not row.comment] or self.rows
        data = [row for row in plain if row.numbers] or plain[::-1]
        self.width = Counter(len(row.cells) for row in data).most_common(1)[0][0] if data else 0
        self.data = [row for row in data if len(row.cells) == self.width]
        self.extent = max((row.extent for row in self.data), default=0)
        numbers = Counter(position for row in self.data for position in row.numbers)
        words = Counter(position for row in self.data for position in row.words)
        self.numeric = {position for position, seen in numbers.items() if seen >= words[position]}
        first = next((at for at, row in enumerate(self.rows) if self._is_data(row)), len(self.rows))
        self.top = [] if header is False else self.rows[:first]
        with_names = self.rows[: first + 1] if known and header is not False else []
        named = [row for row in with_names if None not in locate(known, distinct(row.cells))]
        self.named = min(named, key=lambda row: row.comment, default=None)
        self.fitting = self._header()

    def _first_rows(self, known: Sequence[str]) -> tuple[list[_Row], bool]:
        """A few are enough under a first line of `known` names, which matters with thousands of files."""
        comment = re.compile(rf"#+ *(?![{re.escape(self.delimiter)}#]|N/A)", re.IGNORECASE)
        marks = [comment.match(line) for line in self.lines]
        lines = [line[mark.end() :] if mark else line for line, mark in zip(self.lines, marks, strict=True)]
        rows: list[_Row] = []
        start, wanted = 0, SAMPLE_ROWS
        for cells, stop in split_cells(lines, self.delimiter):
            if any(cells := [cell.strip() for cell in cells]):
                if known and not rows and all(cells) and set(known) <= set(cells):
                    wanted = 6
                rows.append(_Row(cells, start, stop, bool(marks[start])))
                wanted -= not marks[start]
            if not wanted:
                break
            start = stop
        return rows, not wanted

    def _is_data(self, row: _Row) -> bool:
        return len(row.cells) == self.width and 2 * len(row.numbers & self.numeric) > len(self.numeric)

    def _could_be_header(self, row: _Row) -> bool:
        if not (self.extent <= len(row.cells) and row.extent <= self.width):
            return False
        unnamed_index = not row.cells[0]
        mostly_filled = 2 * (sum(map(bool, row.cells)) + unnamed_index) > self.extent
        if self.has_header or not self.numeric:
            return mostly_filled
        words = len(row.words & self.numeric)
        return mostly_filled and words > 0 and 2 * (words + unnamed_index) > len(self.numeric)

    def _header(self) -> _Row | None:
        """The first fitting line of the last paragraph above the data, or else the last fitting comment."""
        candidates = [row for row in self.top if self._could_be_header(row)]
        if not candidates and self.has_header:
            return next(filter(self._could_be_header, self.rows), None)
        plain = [row for row in candidates if not row.comment]
        if not plain:
            return candidates[-1] if candidates else None
        after_a_blank = {row.start for above, row in pairwise(self.rows) if row.start > above.stop}
        starts = [row for row in plain if row.start in after_a_blank]
        return starts[-1] if starts and self.numeric else plain[0]

    def merit(self) -> tuple[int, ...]:
        digits = sum(len(row.cells[at]) for row in self.data for at in row.numbers & self.numeric)
        aligned = self.delimiter == ALIGNED
        # `a,b,c` over `1,2` is a table with short rows, not one column with decimal commas.
        names = self.fitting and self.width == 1 and re.match(r'[^"]*,\w', self.lines[self.fitting.start])
        has_header = self.fitting is not None and not names
        return (
            self.named is not None,
            digits > 0,
            has_header,
            self.width > 1,
            digits,
            not aligned,
            self.width,
        )

    def dialect(self, name: str) -> Dialect:
        commas = any(
            "," in row.cells[at] and "." not in row.cells[at] for row in self.data for at in row.numbers
        )
        if self.has_header is False:
            titles = (row for row in self.rows if row.comment or (row.extent == 1 < self.width and row.words))
            skipped = {row.start for row in titles if not self._is_data(row)}
            first = next((row for row in self.rows if row.start not in skipped), self.rows[-1])
            numbers = [str(n + 1) for n in range(self.width)]
            return Dialect(numbers, False, self.delimiter, None, first.start, commas)
        # With no fitting line, take a line of names anyway: the rows are then reported as the wrong length.
        misfits = (row for row in self.top[::-1] if row.extent > 1 and not row.numbers and not row.comment)
        header = self.named or self.fitting or next(misfits, None)
        if header is None:
            first = next(filter(self._is_data, self.rows), self.rows[0])
            raise UserError(
                f"{name}, line {first.start + 1}: expected column names but found numbers: "
                f"{quoted(self.lines[first.start].strip())}. If the file has no header, add --no-header. "
                "If these are names, add --header; if the table starts further down, --skip-lines."
            )
        typed = "".join(self.lines[header.start : header.stop]).rstrip("\r\n")
        cells = header.cells[: max(header.extent, self.extent)]
        for _ in header.cells[len(cells) :]:
            typed = typed[: typed.rindex(self.delimiter)]
        if self._has_row_names(header):
            cells, typed = ["", *cells], f'""{self.delimiter}{typed}'
        return Dialect(cells, True, self.delimiter, typed, header.stop, commas)

    def _has_row_names(self, header: _Row) -> bool:
        """R's `write.table` starts each row with a quoted name, for which the header has no field."""
        quoted_first = all(self.lines[row.start].startswith('"') for row in (header, *self.data))
        unique = len({row.cells[0] for row in self.data}) == len(self.data) > 2
        return len(header.cells) + 1 == self.extent and quoted_first and unique


def fraction_pattern(delimiter: str) -> str:
    """Matches the records that may hold a fraction: a cheap test, before their cells are looked at."""
    edge = rf'[{re.escape(delimiter)}"\s]'
    before_comma = '"' if delimiter == "," else f"(^|{edge})"
    point, comma = r"[^\pL\s.,]*\.\d*", r"[^\pL,\"]*,[\d.,]+"
    return rf"((^|{edge}){point}|{before_comma}{comma})([eE][+-]?\d+)?{edge}"


def clear_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first fraction that cannot be read as thousands, as `1,234` and `1.234` can."""
    for cell in map(str.strip, cells):
        marks = re.findall("[.,]", cell)
        if marks and NUMBER.fullmatch(cell) and not _COULD_BE_THOUSANDS.fullmatch(cell):
            return other_mark(marks[0]) if marks.count(marks[-1]) > 1 else marks[-1]
    return None


def find_decimal(columns: Sequence[Sequence[str]], delimiter: str) -> tuple[str | None, int | None]:
    """The decimal mark, and the row to ask about if it is in doubt.

    With no clear fraction, a point is a decimal point, as is a comma between semicolons.
    Only `1.234` in one column with `987`, between semicolons, casts doubt on that.
    """
    if mark := clear_decimal(chain.from_iterable(zip(*columns, strict=True))):
        return mark, None
    unclear = [
        (row, column, match[1])
        for column, cells in enumerate(columns)
        for row, cell in enumerate(cells)
        if (match := _COULD_BE_THOUSANDS.fullmatch(cell.strip()))
    ]
    if not unclear:
        return None, None
    row, column, mark = min(unclear)
    if mark == ",":
        return mark, None if delimiter == ";" else row
    mixed = any(re.fullmatch("[1-9][0-9]{1,2}", cell.strip()) for cell in columns[column])
    return mark, row if delimiter == ";" and mixed and len(unclear) > 2 else None
