"""Buckets as a table, which is read, scored and written like any other."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import split_name
from anomaly_cli.core.times import Times, iso
from anomaly_cli.tables.events.grid import BucketRows
from anomaly_cli.tables.formats.arrow import ArrowBlock, Schema
from anomaly_cli.tables.formats.memory import MemorySource
from anomaly_cli.tables.options import ReadOptions

PARTIAL = "partial"  # a last column of the records, which the layout does not show


@dataclass(frozen=True)
class BucketBlock(ArrowBlock):
    """A bucket that the input covers only in part is written with its measures, but read without them."""

    @property
    def partial(self) -> Mask:
        return np.asarray(self.records.columns[-1].to_numpy())

    def numbers(self, column: int) -> Floats:
        return np.asarray(self.records.column(column).to_numpy())

    def _parse(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Self, pd.DataFrame]:
        block, frame = super()._parse(numeric, textual)
        if numeric and self.partial.any():
            frame = frame.copy()
            frame.loc[self.partial, list(numeric)] = np.nan
        return block, frame


class BucketSource(MemorySource):
    def __init__(
        self,
        name: str,
        columns: Columns,
        buckets: Callable[[], Iterator[BucketRows]],
        notes: Callable[[], list[str]],
    ) -> None:
        """`notes` tell of the events that are in no bucket, once all have been read."""
        texts = len(columns.header) - len(columns.names)
        super().__init__(
            name, Schema(columns.header, True, [pa.string()] * texts + [pa.float64()] * len(columns.names))
        )
        self.columns, self.notes, self._buckets = columns, notes, buckets

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator[BucketBlock]:
        done = 0
        for part in self._buckets():
            if rows := len(part.rows):
                lines = np.arange(done, done + rows) + 1
                yield BucketBlock(self.name, self.layout, ReadOptions(), ".", self._records(part), lines)
                done += rows

    def _records(self, part: BucketRows) -> pa.Table:
        rows, width = part.rows, len(self.columns.by_columns)
        cells = [_time_text(rows.times)]
        names = [split_name(name) if width > 1 else [name] for name in rows.named.names]
        for at in range(width):
            cells.append(pa.array([name[at] for name in names], pa.string()).take(rows.named.codes))
        cells += [pa.array(values, from_pandas=True) for values in rows.values.T]
        return pa.Table.from_arrays([*cells, pa.array(part.partial)], [*self.columns.header, PARTIAL])


def _time_text(times: Times) -> pa.Array:
    """In ISO 8601, with the offset from UTC if the events had one."""
    text = pc.replace_substring(pa.array(times.clock.astype("datetime64[s]")).cast(pa.string()), " ", "T")
    if not times.zoned:
        return text
    offsets, which = np.unique(times.clock - times.instants, return_inverse=True)
    endings = [iso(0, offset, zoned=True)[len("1970-01-01T00:00:00") :] for offset in offsets]
    return pc.binary_join_element_wise(text, pa.array(endings).take(which), "")
