"""A file's rows as a model sees them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core import progress
from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.times import Times
from anomaly_cli.core.tuning.labelled_periods import Windows
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.block import Block
from anomaly_cli.tables.cells.day_order import DayOrder
from anomaly_cli.tables.cells.distinct import as_text, canonical, distinct_cells
from anomaly_cli.tables.cells.missing import MissingValues
from anomaly_cli.tables.cells.times import joined_cells, read_times
from anomaly_cli.tables.columns.labels import Label, LabelColumn
from anomaly_cli.tables.columns.names import locate, require
from anomaly_cli.tables.formats.opening import open_table
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

Result = TypeVar("Result")
BLOCK_INDICATORS = 1 << 21
# What a reader's caller needs of the times. With "dates", not even one day's date may be in doubt.
# With "shown", dates that are in doubt are left unread.
Dependence = Literal["none", "shown", "order", "dates"]


@dataclass(frozen=True)
class Rows:
    """`values` has the model's columns, in its order. An unreadable row is all NaN."""

    block: Block
    values: Floats
    groups: Groups | None
    anomalous: Mask
    times: Times | None
    positions: Mapping[str, int]  # in the input, of the columns that were read
    lacking: list[str]  # columns that the input does not have, and need not

    def take(self, rows: Ints) -> "Rows":
        return replace(
            self,
            block=self.block.take(rows),
            values=self.values[rows],
            groups=self.groups and self.groups[rows],
            anomalous=self.anomalous[rows],
            times=self.times and self.times[rows],
        )

    @property
    def timed(self) -> Timed:
        assert self.times is not None
        return Timed(self.values, self.groups, self.times)


class RowReader:
    def __init__(
        self,
        source: Source,
        read_options: ReadOptions,
        columns: Columns,
        label: Label | None = None,
        *,
        keep: bool = False,
        times: Dependence = "none",
    ) -> None:
        self.label = label if isinstance(label, LabelColumn) else None
        self._windows = label if isinstance(label, Windows) else None
        if self._windows:
            columns, times = replace(columns, time=self._windows.time), "dates"
        self.columns, self._times = columns, times
        self._read_options = replace(
            read_options, na=(*read_options.na, *columns.na), semicolon_decimal=columns.semicolon_decimal
        )
        self._time_format = read_options.time_format or columns.time_format
        self.table = open_table(
            source, self._read_options, columns.names, groups=columns.by_columns, keep=keep
        )
        self.layout = self.table.layout
        time = columns.time if times != "none" else []
        # A series goes on without half of its columns, and any model without groups that nobody named.
        self.positions = self._find(columns.names, spare=len(columns.names) // 2 if columns.time else 0)
        self.positions |= self._find(
            columns.by_columns, spare=len(columns.by_columns) if columns.by_found else 0
        )
        self.positions |= self._find(time, spare=0 if self._windows else len(time))
        self.lacking = [
            name for name in (*columns.names, *columns.by_columns, *time) if name not in self.positions
        ]
        self._time = [] if set(time) & set(self.lacking) else time
        self._numeric = [
            name for name in columns.names if name in self.positions and name not in columns.levels
        ]
        self._named = [name for name in (*columns.levels, *columns.by_columns) if name in self.positions]
        self._label_at = self._find_label(self.label.column) if self.label else None

    def _find_label(self, name: str) -> int:
        (position,) = self._find([name.strip()]).values()
        if position in map(self.positions.get, self.columns.names):
            raise UserError(
                f"the label {quoted(name)} is one of the model's own columns, so the model "
                "would be reading the answer. Fit it again with --label or --ignore."
            )
        return position

    def _find(self, wanted: list[str], spare: int = 0) -> dict[str, int]:
        """By name or, in a file without names, by their place in the training file. `spare` may be absent."""
        names, trained = self.layout.names, self.columns.header
        if self.layout.has_header:
            found = {
                name: at for name, at in zip(wanted, locate(wanted, names), strict=True) if at is not None
            }
            if len(wanted) - len(found) > spare:
                require(wanted, names, self.table.name)
            return found
        numbers = [
            name if at is None else str(at + 1)
            for name, at in zip(wanted, locate(wanted, trained), strict=True)
        ]
        if None in locate(numbers, names) and len(names) < len(trained):
            raise UserError(
                f"{self.table.name} has {len(names)} columns and the training file had {len(trained)}. "
                "With --no-header, columns are matched by their position in the training file."
            )
        return dict(zip(wanted, require(numbers, names, self.table.name), strict=True))

    def map(self, function: Callable[[Rows], Result]) -> Iterator[Result]:
        """Parse the blocks and apply `function` to them on several threads, keeping their order."""
        return ordered_map(lambda task: function(self.read(*task)), self.blocks())

    def __iter__(self) -> Iterator[Rows]:
        return self.map(lambda rows: rows)

    def _at(self, names: list[str]) -> list[int]:
        return [self.positions[name] for name in names]

    def blocks(self) -> Iterator[tuple[Block, bool | None]]:
        """Each block, and whether its dates have the day first. None leaves them unread."""
        order = DayOrder(self.table.name, self.columns.day_first)
        tolerated_days = 0 if self._times == "dates" else 1  # the rows of one day are in order either way
        for block in self.table.blocks(self._at(self._numeric)):
            if self._time and not (order.settled or self._time_format):
                order.look_in(block, self._at(self._time))
                if self._times != "shown" and order.doubtful_days > tolerated_days:
                    raise order.error()
            unread = self._times == "shown" and len(order.doubtful) > 0
            for part in self._parts(block):
                progress.current.rows += len(part)
                yield part, None if unread else order.reading

    def _parts(self, block: Block) -> Iterable[Block]:
        """A category takes few bytes in the input, but becomes a feature for each of its levels."""
        indicators = len(self.columns.owners) - len(self.columns.names)
        parts = len(block) * indicators // BLOCK_INDICATORS + 1
        return map(block.take, np.array_split(np.arange(len(block)), parts)) if parts > 1 else [block]

    def read(self, block: Block, day_first: bool | None) -> Rows:
        named = self._at(self._named) + ([] if self._label_at is None else [self._label_at])
        textual = list(dict.fromkeys(named + self._at(self._time)))
        units = [self.columns.units.get(name, "") for name in self._numeric]
        block, numbers, cells = block.read(self._at(self._numeric), textual, units)
        by_position = dict(zip(textual, cells, strict=True))
        texts = {name: by_position[self.positions[name]] for name in (*self._named, *self._time)}
        if 0 not in named:  # as a group or a category, "total" is a name like any other
            block = block.rejecting_totals()

        parts = [_groups(texts.get(name, pa.repeat("", len(block)))) for name in self.columns.by_columns]
        groups = Groups.crossed(parts) if parts else None
        times = self._read_times(texts, len(block), day_first)
        anomalous = np.zeros(len(block), bool)
        if self.label and self._label_at is not None:
            block, anomalous = self.label.read(block, self._label_at, by_position[self._label_at])
        if self._windows and times:
            anomalous = self._windows.mark(groups, times)
        values = self._in_model_order(numbers, texts)
        if block.unreadable.any():
            values = np.where(block.unreadable[:, None], np.nan, values)
        return Rows(block, values, groups, anomalous, times, self.positions, self.lacking)

    def _read_times(self, texts: Mapping[str, pa.Array], rows: int, day_first: bool | None) -> Times | None:
        if self._time and day_first is not None:
            joined = joined_cells([texts[name] for name in self._time])
            return read_times(joined, self.columns.timezone, self._time_format, day_first=day_first)
        return None if self._times == "none" else Times(np.full(rows, np.nan), np.full(rows, np.nan))

    def _in_model_order(self, numbers: Floats, texts: Mapping[str, pa.Array]) -> Floats:
        """The `numbers` with the categories among them, and NaN for the columns that the input lacks."""
        if len(self._numeric) == len(self.columns.names):
            return numbers
        known = dict(zip(self._numeric, numbers.T, strict=True))
        known |= {
            name: self._level_numbers(name, texts[name]) for name in self.columns.levels if name in texts
        }
        absent = np.full(len(numbers), np.nan)
        return np.array([known.get(name, absent) for name in self.columns.names]).T

    def _level_numbers(self, name: str, cells: pa.Array) -> Floats:
        """Any other text gets the number after the last level's."""
        levels, encoded = self.columns.levels[name], as_text(cells).dictionary_encode()
        found = pc.index_in(canonical(encoded.dictionary), pa.array(levels, pa.string()))
        missing = MissingValues(self._read_options.na).of(encoded.dictionary)
        numbers = np.where(missing, np.nan, found.fill_null(len(levels)).to_numpy())
        return np.asarray(numbers[encoded.indices.to_numpy()])


def _groups(cells: pa.Array) -> Groups:
    encoded = as_text(cells).dictionary_encode()
    codes, names = distinct_cells(canonical(encoded.dictionary))
    return Groups(codes[encoded.indices.to_numpy()], names)
