"""Finding a file's dialect from its first lines: its delimiter and its header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile

import pyarrow as pa

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.cells.missing import NO_NUMBER
from anomaly_cli.tables.cells.numbers import PLAIN, common_unit, parse
from anomaly_cli.tables.cells.units import is_known
from anomaly_cli.tables.columns.names import distinct, locate
from anomaly_cli.tables.formats.csv.aligned import WIDE_GAPS, rest_of_line, with_quotes
from anomaly_cli.tables.formats.csv.dialect import DELIMITERS, Dialect, split_cells
from anomaly_cli.tables.formats.csv.records import ALIGNED
from anomaly_cli.tables.options import ReadOptions

SAMPLE_ROWS = 50  # the dialect is found from this many rows, comments aside
WIDEST_TOOL = 100  # columns


def best_guess(lines: Sequence[str], read_options: ReadOptions, expected: Sequence[str]) -> "Guess":
    """How to read a file that starts with `lines`, and whose header should hold the `expected` names."""
    lines = ["\n"] * min(read_options.skip_lines, len(lines)) + list(lines[read_options.skip_lines :])
    delimiters = read_options.delimiter or DELIMITERS
    if lines and (declared := re.fullmatch(r'"?sep=([\t !#-~])"?[,;\s]*+', lines[0], re.IGNORECASE)):
        lines[0], delimiters = "\n", read_options.delimiter or declared[1]
    known = () if all(map(PLAIN.fullmatch, expected)) and not read_options.header else expected
    sample = "".join(lines[: 20 * SAMPLE_ROWS])
    # A delimiter that does not occur reads the file as one column, and one such reading is enough.
    absent = [delimiter for delimiter in delimiters if delimiter not in sample][1:]
    guesses = []
    for delimiter in (delimiter for delimiter in delimiters if delimiter not in absent):
        guesses.append(guess := Guess(lines, delimiter, read_options.header, known))
        if guess.named and len(known) > 1:
            break
    best = max(guesses, key=Guess.merit)
    return _as_tool_output(best) if best.delimiter == ALIGNED else best


def _as_tool_output(plain: "Guess") -> "Guess":
    """The reading in which cells hold spaces, if one fits as well as the `plain` one."""
    header = plain.named or next((row for row in plain.top[::-1] if not row.numbers), None)
    below = [row for row in plain.rows if row.start > (header.start if header else -1)]
    rows = [row for row in below if row.numbers and not row.comment] + ([header] if header else [])
    width = min((len(row.cells) for row in rows), default=0)
    typed = [plain.lines[row.start] for row in rows]
    quotes = any(word[0] == '"' for line in typed for word in line.split()[:width])
    if quotes or not 1 < width <= WIDEST_TOOL or (plain.even and not any("  " in line for line in typed)):
        return plain
    wide, rest = plain.with_spaces(WIDE_GAPS), plain.with_spaces(rest_of_line(width))
    fitting = [wide] if wide.even and not (plain.even and wide.width == plain.width) else []
    ends_in_text = rows == [header] or any(
        len(row.cells) - 1 not in row.numbers for row in rows if row != header
    )
    if rest.even and ends_in_text and not (rest.header and "  " in rest.header.cells[-1]):
        fitting.append(rest)
    if plain.even:
        fitting.append(plain)
    return max(fitting, key=lambda guess: guess.digits, default=plain)


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int
    stop: int
    comment: bool
    numbers: frozenset[int] = frozenset()

    @cached_property
    def words(self) -> set[int]:
        return {at for at, cell in enumerate(self.cells) if cell.lower() not in NO_NUMBER} - self.numbers

    @cached_property
    def extent(self) -> int:
        """The number of fields up to the last that is filled."""
        return next((end for end in range(len(self.cells), 0, -1) if self.cells[end - 1]), 0)


class Guess:
    """The first rows as one delimiter would read them."""

    def __init__(
        self, lines: list[str], delimiter: str, header: bool | None, known: Sequence[str], spaced: str = ""
    ) -> None:
        self.lines, self.delimiter, self.has_header = lines, delimiter, header
        self.known, self.spaced = known, spaced
        rows, self.full = self._first_rows()
        self.rows, self.units = _with_numbers(rows)
        plain = [row for row in self.rows if not row.comment] or self.rows
        data = [row for row in plain if row.numbers] or plain[::-1]
        self.width = Counter(len(row.cells) for row in data).most_common(1)[0][0] if data else 0
        self.data = [row for row in data if len(row.cells) == self.width]
        self.extent = max((row.extent for row in self.data), default=0)
        self.numeric = self._numeric_columns()
        first = next((at for at, row in enumerate(self.rows) if self._is_data(row)), len(self.rows))
        self.top = [] if header is False else self.rows[:first]
        with_names = self.rows[: first + 1] if known and header is not False else []
        named = [row for row in with_names if None not in locate(known, distinct(row.cells))]
        self.named = min(named, key=lambda row: row.comment, default=None)
        self.fitting = self._fitting()
        self.header = self.named or self.fitting

    def _numeric_columns(self) -> set[int]:
        numbers = Counter(position for row in self.data for position in row.numbers)
        words = Counter(position for row in self.data for position in row.words)
        numeric = {position for position, seen in numbers.items() if seen >= words[position]}
        if len(self.data) > 2 and self.data[0].words:
            # Above a column with no values yet, a name such as `99%` is its only number.
            numeric -= {position for position in self.data[0].numbers if numbers[position] == 1}
        return numeric

    def with_spaces(self, pattern: str) -> "Guess":
        lines = with_quotes(pa.array(self.lines), pattern).to_pylist()
        return Guess(lines, ALIGNED, self.has_header, self.known, pattern)

    def _first_rows(self) -> tuple[list[_Row], bool]:
        """A few are enough under a first line of known names, which matters with thousands of files."""
        comment = re.compile(rf"#++ *(?![{re.escape(self.delimiter)}#]|N/A)", re.IGNORECASE)
        marks = [comment.match(line) for line in self.lines]
        lines = [line[mark.end() :] if mark else line for line, mark in zip(self.lines, marks, strict=True)]
        rows: list[_Row] = []
        start, wanted = 0, SAMPLE_ROWS
        for cells, stop in split_cells(lines, self.delimiter):
            if any(cells := [cell.strip() for cell in cells]):
                names = rows[0].cells if len(rows) == 1 and any(map(PLAIN.fullmatch, cells)) else []
                if self.known and all(names) and set(self.known) <= set(names):
                    wanted = 5
                rows.append(_Row(cells, start, stop, bool(marks[start])))
                if not marks[start]:
                    wanted -= 1
            if not wanted:
                break
            start = stop
        return rows, not wanted

    def _is_data(self, row: _Row) -> bool:
        return len(row.cells) == self.width and 2 * len(row.numbers & self.numeric) > len(self.numeric)

    def _could_be_header(self, row: _Row) -> bool:
        if not (self.extent <= len(row.cells) and row.extent <= self.width):
            return False
        unnamed_index = 0 if row.cells[0] else 1
        mostly_filled = 2 * (sum(map(bool, row.cells)) + unnamed_index) > self.extent
        if self.has_header or not self.numeric:
            return mostly_filled
        words = len(row.words & self.numeric)
        return mostly_filled and words > 0 and 2 * (words + unnamed_index) > len(self.numeric)

    def _fitting(self) -> _Row | None:
        """The first fitting line of the last paragraph above the data, or else the last fitting comment."""
        candidates = [row for row in self.top if self._could_be_header(row)]
        if not candidates and self.has_header:
            return next(filter(self._could_be_header, self.rows), None)
        plain = [row for row in candidates if not row.comment]
        if not plain:
            names = [row for row in candidates[-2:] if not self._is_no_row(row)] or candidates
            return names[-1] if names else None
        after_a_blank = {row.start for above, row in pairwise(self.rows) if row.start > above.stop}
        starts = [row for row in plain if row.start in after_a_blank]
        return starts[-1] if starts and self.numeric else plain[0]

    @cached_property
    def digits(self) -> int:
        """In the numeric columns: the more, the better the reading."""
        text = "".join(row.cells[at] for row in self.data for at in row.numbers & self.numeric)
        return len(re.sub(r"\D++", "", text))

    @property
    def even(self) -> bool:
        """Whether the header and nearly all rows of numbers have the same fields."""
        named = self.has_header is False or (self.header and len(self.header.cells) == self.width)
        below = sum(bool(row.numbers) for row in self.rows[len(self.top) :])
        return bool(named) and len(self.data) >= 0.9 * below

    def merit(self) -> tuple[int, ...]:
        # `a,b,c` over `1,2` is a table with short rows, not one column with decimal commas.
        names = self.fitting and self.width == 1 and re.match(r'[^"]*,\w', self.lines[self.fitting.start])
        return (
            self.named is not None,
            self.digits > 0,
            self.fitting is not None and not names,
            self.width > 1,
            self.digits,
            self.delimiter != ALIGNED,
            self.width,
        )

    @property
    def begun(self) -> bool:
        """Whether rows have begun, so that expected names are either there or not coming."""
        return bool(self.numeric and (self.has_header is False or (self.fitting and len(self.data) > 2)))

    def dialect(self, name: str) -> Dialect:
        commas = any(
            "," in row.cells[at] and "." not in row.cells[at] for row in self.data for at in row.numbers
        )
        numbers = [str(at + 1) for at in range(self.width)]
        bare = Dialect(numbers, False, self.delimiter, None, 0, commas, self.spaced, frozenset(self.numeric))
        sizes = self.width == 2 and self.numeric == {0} and 0 in self.units  # and their names, as from `du`
        if self.has_header is False or (sizes and not self.header):
            titles = (row for row in self.rows if row.comment or (row.extent == 1 < self.width and row.words))
            skipped = {row.start for row in titles if not self._is_data(row)}
            first = next((row for row in self.rows if row.start not in skipped), self.rows[-1])
            return replace(bare, preamble=first.start)
        # With no fitting line, take a line of names anyway: the rows are then reported as the wrong length.
        misfits = (row for row in self.top[::-1] if row.extent > 1 and not row.numbers and not row.comment)
        header = self.header or next(misfits, None)
        if header is None:
            first = next(filter(self._is_data, self.rows), self.rows[0])
            raise UserError(
                f"{name}, line {first.start + 1}: expected column names but found numbers: "
                f"{quoted(self.lines[first.start].strip())}. If the file has no header, add --no-header. "
                "If these are names, add --header; if the table starts further down, --skip-lines."
            )
        typed = "".join(self.lines[header.start : header.stop]).rstrip("\r\n")
        cells = header.cells[: max(header.extent, self.extent)]
        typed = typed.rsplit(self.delimiter, len(header.cells) - len(cells))[0]
        if self._has_row_names(header):
            cells, typed = ["", *cells], f'""{self.delimiter}{typed}'
        stack = self._stacked_under(header)
        last = stack[-1] if any(map(self._is_no_row, stack)) else header
        doubtful = [row.start + 1 for row in stack if row.start > last.start and self._could_be_header(row)]
        found = replace(bare, titles=cells, has_header=True, header=typed, preamble=last.stop)
        return replace(found, other_header=max(doubtful, default=0))

    def _has_row_names(self, header: _Row) -> bool:
        """R's `write.table` starts each row with a quoted name, for which the header has no field."""
        quoted_first = all(self.lines[row.start].startswith('"') for row in (header, *self.data))
        unique = len({row.cells[0] for row in self.data}) == len(self.data) > 2
        return len(header.cells) + 1 == self.extent and quoted_first and unique

    def _stacked_under(self, header: _Row) -> list[_Row]:
        """The rows of words between the header and the data: more of the header, or else bad rows."""
        below = [row for row in self.top if row.start > header.start] if self.numeric else []
        stack = list(takewhile(lambda row: not any(cell[:1].isdigit() for cell in row.cells), below))
        # A first row may well have no values.
        while stack and not (stack[-1].words & self.numeric or self._is_no_row(stack[-1])):
            stack.pop()
        return stack

    def _is_no_row(self, row: _Row) -> bool:
        """Whether it holds units, or has a word where every row has a date."""
        marks = [row.cells[at] for at in row.words & self.numeric]
        units = sum(is_known(mark) or mark[0] + mark[-1] in ("()", "[]") for mark in marks)
        dated = (
            all(re.match(r"\d++[-/.:]\d++[-/.:]\d", other.cells[at]) for other in self.data)
            for at in row.words - self.numeric
            if at < self.width
        )
        return 2 * units >= len(marks) > 0 or any(dated)


def _with_numbers(rows: list[_Row]) -> tuple[list[_Row], dict[int, str]]:
    """Mark the cells that are numbers, and find the columns' units.

    `5min` is a number among durations, and a name above plain numbers.
    """
    plain = [{at for at, cell in enumerate(row.cells) if PLAIN.fullmatch(cell)} for row in rows]
    other = [
        {at: number for at, cell in enumerate(row.cells) if at not in done and (number := parse(cell))}
        for row, done in zip(rows, plain, strict=True)
    ]
    units = {}
    for at in {at for numbers in other for at, number in numbers.items() if number.unit}:
        column = [parse(row.cells[at]) for row in rows if at < len(row.cells)]
        unit = common_unit(column)
        if unit or 2 * sum(bool(number and number.unit) for number in column) > sum(map(bool, column)):
            units[at] = unit
    for done, numbers in zip(plain, other, strict=True):
        done |= {at for at, n in numbers.items() if not n.unit or (at in units and n.factors(units[at]))}
    return [replace(row, numbers=frozenset(done)) for row, done in zip(rows, plain, strict=True)], units
