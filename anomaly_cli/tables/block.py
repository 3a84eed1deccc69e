"""What every format gives: a `Table`, which has a `Layout` and is read in `Block`s."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.cells.distinct import as_text
from anomaly_cli.tables.cells.missing import NO_NUMBER, UNSAVED, MissingValues
from anomaly_cli.tables.cells.numbers import parse, read_numbers
from anomaly_cli.tables.columns.names import distinct
from anomaly_cli.tables.options import ReadOptions

PROBLEMS_NAMED = 5
MAX_NESTING = 32


@dataclass(frozen=True)
class Layout:
    titles: list[str]  # the header's cells or, without one, the columns' numbers
    has_header: bool

    @cached_property
    def names(self) -> list[str]:
        return distinct(self.titles)

    def stored_type(self, column: int) -> pa.DataType | None:
        """Where the format has one for each column."""
        return None

    def is_label(self, column: int) -> bool:
        """Whether the format says that a column names a series, even if it holds numbers."""
        return False


class Table(Protocol):
    name: str

    @property
    def layout(self) -> Layout: ...

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator["Block"]:
        """The rows, of which the `numeric` columns will be read as numbers."""


@dataclass(frozen=True)
class Block(ABC):
    """A run of rows from one input, parsed on demand."""

    COUNTED: ClassVar[str] = "line"
    name: str
    layout: Layout
    read_options: ReadOptions
    decimal: str | None  # None until a fraction has shown the mark
    records: Any  # the rows as the format has them, in an Arrow container
    lines: Ints
    rejected: Mask | None = None
    faults: Mapping[int, str] = field(default_factory=dict)  # of the first few rejected rows

    @abstractmethod
    def _parse(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Self, pd.DataFrame]:
        """The block with its malformed rows rejected, and these columns, labelled by position.

        A `numeric` column comes as numbers if all its cells are plain ones, and otherwise as text.
        """

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Ints) -> Self:
        records, lines = self.records.take(rows), self.lines[rows]
        rejected = None if self.rejected is None else self.rejected[rows]
        return replace(self, records=records, lines=lines, rejected=rejected, faults={})

    def read(
        self, numeric: Sequence[int], textual: Sequence[int], units: Sequence[str] = ()
    ) -> tuple[Self, Floats, list[pa.Array]]:
        """The block with its unreadable rows rejected, the `numeric` columns as a matrix in their
        `units` with NaN for missing values, and the `textual` ones as text, or as the format's timestamps.
        """
        values = np.empty((len(self), len(numeric)), order="F")
        if not (len(self) and (numeric or textual)):
            return self, values, [pa.array([], pa.string()) for _ in textual]
        block, frame = self._parse(numeric, textual)
        missing = MissingValues(self.read_options.na, NO_NUMBER)
        columns = dict(frame.items())
        for at, column in enumerate(numeric):
            if columns[column].dtype.kind in "fiu":
                values[:, at] = columns[column].to_numpy()
                continue
            cells = as_text(pa.array(columns[column].astype("str")))
            unit = units[at] if units else ""
            found, bad = read_numbers(cells, self.decimal or ".", unit)
            absent = missing.among(cells, bad)
            values[:, at] = np.where(absent, np.nan, found)
            block = block.rejecting(bad & ~absent, column, partial(self._not_a_number, cells, unit))
        if missing.values:
            values[np.isin(values, missing.values)] = np.nan
        return block, values, [as_text(pa.array(columns[column]), keep_times=True) for column in textual]

    def texts(self, columns: Sequence[int]) -> list[pa.Array]:
        """The cells of some columns, without their quotes."""
        return list(map(as_text, self.read((), columns)[2]))

    def stored(self, columns: Sequence[int]) -> list[pa.Array]:
        """Some columns in their `stored_type`, or else as text."""
        return self.texts(columns)

    def other_names(self) -> list[str]:
        """Of values in these rows that the layout has no column for."""
        return []

    def _not_a_number(self, cells: pa.Array, unit: str, row: int) -> str:
        cell = cells[row].as_py().strip()
        if cell == UNSAVED:
            return "a formula has no saved value. Open the workbook in a spreadsheet program, and save it."
        if (number := parse(cell)) is None:
            return f"{quoted(cell)} is not a number. If it means no value, add --na {quoted(cell)}."
        if not number.factors(unit):
            kind = f"in {unit}" if unit else "with no unit"
            return f"{quoted(cell)} is not a number {kind}, as the rest of its column are."
        mark = "comma" if self.decimal == "," else "point"
        return f"{quoted(cell)} does not go with the decimal {mark} in use. --decimal names the mark."

    def rejecting(self, rows: Mask, column: int | None, describe: Callable[[int], str]) -> Self:
        """A fault that is described in whole sentences has its own remedy, and skipping is not advised."""
        new = np.flatnonzero(rows & ~self.unreadable)[:PROBLEMS_NAMED].tolist()
        faults = {row: f"{self.place(row, column)}: {describe(row)}" for row in new}
        return replace(self, rejected=self.unreadable | rows, faults={**self.faults, **faults})

    def rejecting_totals(self) -> Self:
        """A spreadsheet's sums are all numbers, and would be learnt or flagged like any other row."""
        return self

    @property
    def semicolon_decimal(self) -> str | None:
        """The decimal mark, where the delimiter makes `1,234` a fraction unless more is known."""
        return None

    @property
    def unreadable(self) -> Mask:
        return np.zeros(len(self), bool) if self.rejected is None else self.rejected

    @property
    def problems(self) -> list[str]:
        """What is wrong with the first few unreadable rows."""
        return [self.faults[row] for row in sorted(self.faults)[:PROBLEMS_NAMED]]

    def readable(self) -> Mask:
        """For the commands that stop at an unreadable row unless told to skip it."""
        if self.problems and not self.read_options.skip_bad_rows:
            problem = self.problems[0]
            if problem.endswith("."):
                raise UserError(problem)
            raise UserError(f"{problem}. Mend the row, or leave such rows out with --skip-bad-rows.")
        return ~self.unreadable

    def place(self, row: int, column: int | None = None) -> str:
        where = f"{self.name}, {self.COUNTED} {self.lines[row]}"
        return where if column is None else f"{where}, column {quoted(self.layout.names[column])}"


def frame_of(columns: Mapping[int, pa.Array], numeric: Sequence[int]) -> pd.DataFrame:
    """What `Block._parse` gives, for a format that Arrow has read."""
    wanted = set(numeric)

    def converted(at: int, cells: pa.Array) -> Any:
        if at in wanted and (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
            return cells.to_numpy(zero_copy_only=False)
        return pd.arrays.ArrowExtensionArray(as_text(cells, keep_times=at not in wanted))

    return pd.DataFrame({at: converted(at, cells) for at, cells in columns.items()}, copy=False)
