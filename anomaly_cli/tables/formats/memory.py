"""Rows that are in memory already, such as a DataFrame's."""

from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np
import pandas as pd
import pyarrow as pa

from anomaly_cli.tables.block import Block, Layout, Table
from anomaly_cli.tables.formats.arrow import ArrowBlock, Schema, flattened
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

BLOCK_CELLS = 1 << 19


class MemorySource(Source):
    """A source that is its own table."""

    is_text = False

    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self.layout, self.read_options = name, layout, ReadOptions()
        self.path, self.is_stream = None, False

    def table(self, read_options: ReadOptions) -> Table:
        table = copy(self)
        table.read_options = read_options
        return table

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator[Block]:
        raise NotImplementedError


class FrameSource(MemorySource):
    """An index of times comes first among the columns, and so does any level of the index that has a name."""

    def __init__(self, frame: pd.DataFrame, time_name: str | None = None) -> None:
        """`time_name` is what a model calls its time. An index of times has that name if no column has."""
        names, columns = [str(name) for name in frame.columns], [cells for _, cells in frame.items()]
        for at in reversed(range(frame.index.nlevels)):
            level = frame.index.get_level_values(at)
            is_time = isinstance(level, pd.DatetimeIndex | pd.PeriodIndex)
            name = (time_name or level.name or "time") if is_time else level.name
            if name is not None and str(name) not in names:
                names.insert(0, str(name))
                columns.insert(0, level.to_series())
        self._rows = flattened(pa.Table.from_arrays(list(map(_cells, columns)), names))
        super().__init__("the DataFrame", Schema(self._rows.column_names, True, self._rows.schema.types))

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator[ArrowBlock]:
        size, options = max(BLOCK_CELLS // max(self._rows.num_columns, 1), 1), self.read_options
        for start in range(0, len(self._rows), size):
            rows = self._rows.slice(start, size)
            lines = np.arange(start, start + len(rows)) + 1
            yield ArrowBlock(self.name, self.layout, options, options.decimal, rows, lines)


def _cells(column: pd.Series) -> pa.Array:
    """A column of mixed types is read as its text, as it would be from a file."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.astype("str"), from_pandas=True)
