"""Whether 03/04/2026 is in March or in April."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, thinned
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.times import DAY
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.block import Block
from anomaly_cli.tables.cells.distinct import as_text
from anomaly_cli.tables.cells.times import joined_cells, read_times
from anomaly_cli.tables.formats.csv.block import CsvBlock

SWAPPABLE = r"^\W*(?:[A-Za-z]+,? +)?\d\d?[-/ ]\d\d?[-/ ]\d"
IN_A_ROW = r"(?:^-?|[^\d-]|\D-)\d\d?[-/ ]\d\d?[-/ ]\d"  # finds all those, but not 2026-03-04 5:00
MOST_CELLS = 2000
CLEARLY = 5  # how many times more even one reading must be. The wrong one turns a night into a month
ADVICE = "Say how it is written, such as --time-format '%d/%m/%Y %H:%M' or --time-format '%m/%d/%Y %H:%M'."


class DayOrder:
    """The evidence in one input so far: a 13th or later, else what is `usual`, else the order of the rows."""

    def __init__(self, where: str, usual: bool | None = None) -> None:
        self.where, self.usual = where, usual
        self.day_first: bool | None = None
        self.settled = False  # also once the times have proved to be of another form
        self.doubtful = pa.array([], pa.string())  # the distinct cells that read either way, while unsettled

    def look_in(self, block: Block, columns: list[int]) -> None:
        """A search of the rows as typed usually spares parsing them twice, which counts with many files."""
        if isinstance(block, CsvBlock) and len(columns) == 1 and not len(self.doubtful):
            self.settled = not pc.match_substring_regex(block.records, IN_A_ROW).true_count
        if not self.settled:
            self.look(joined_cells(block.texts(columns)))

    def look(self, cells: pa.Array) -> None:
        cells = as_text(cells).unique()
        cells = pa.concat_arrays([self.doubtful, cells.filter(pc.match_substring_regex(cells, SWAPPABLE))])
        self.settled = not len(cells)
        if self.settled:
            return
        cells = cells.take(thinned(np.arange(len(cells)), MOST_CELLS)).unique()
        readings = [read_times(cells, day_first=first).clock for first in (False, True)]
        month_first, day_first = (int(np.isfinite(clock).sum()) for clock in readings)
        both = np.isfinite(readings).all(axis=0)
        if day_first != month_first:
            self.day_first = day_first > month_first
        elif (readings[0] != readings[1])[both].any():
            by_rows = _likelier(readings[0][both], readings[1][both])
            self.day_first = by_rows if self.usual is None else self.usual
            self.doubtful = cells.filter(both)
        if self.day_first is not None:
            self.settled, self.doubtful = True, cells[:0]

    @property
    def reading(self) -> bool:
        """Whether to read the day first for now."""
        return self.usual is not False if self.day_first is None else self.day_first

    @property
    def doubtful_days(self) -> int:
        return len(np.unique(read_times(self.doubtful).clock // DAY)) if len(self.doubtful) else 0

    def error(self) -> UserError:
        example = quoted(self.doubtful[len(self.doubtful) - 1].as_py())
        return UserError(f"{self.where}: in {example}, the day and the month could be swapped. {ADVICE}")


def _likelier(month_first: Floats, day_first: Floats) -> bool | None:
    for disorder in (_turns, _unevenness):
        one, other = disorder(month_first), disorder(day_first)
        if max(one, other) > CLEARLY * min(one, other):
            return other < one
    return None


def _turns(clock: Floats) -> float:
    """How many steps go against the others."""
    steps = np.diff(clock)
    return float(min((steps < 0).sum(), (steps > 0).sum()))


def _unevenness(clock: Floats) -> float:
    steps = np.diff(np.unique(clock))
    return float(steps.max() / np.median(steps)) if len(steps) else 1.0
