"""Rows that Arrow holds as typed columns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from anomaly_cli.tables.block import Block, Layout, frame_of


@dataclass(frozen=True)
class Schema(Layout):
    types: list[pa.DataType]

    def stored_type(self, column: int) -> pa.DataType:
        return self.types[column]


@dataclass(frozen=True)
class ArrowBlock(Block):
    """Its `records` are a `flattened` table."""

    COUNTED: ClassVar[str] = "row"

    def _parse(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Self, pd.DataFrame]:
        return self, frame_of({at: _plain(self.records.column(at)) for at in (*numeric, *textual)}, numeric)

    def stored(self, columns: Sequence[int]) -> list[pa.Array]:
        return [self.records.column(at).combine_chunks() for at in columns]


def flattened(rows: pa.Table) -> pa.Table:
    """A struct's field becomes the column `a.b`, and a category its values."""
    while any(map(pa.types.is_struct, rows.schema.types)):
        rows = rows.flatten()
    # Categories are stored with a dictionary that changes from batch to batch.
    columns = [
        each.cast(each.type.value_type) if pa.types.is_dictionary(each.type) else each for each in rows
    ]
    return pa.Table.from_arrays(columns, rows.column_names)


def _plain(cells: pa.ChunkedArray) -> pa.Array:
    """As numbers, times or text. A duration is its seconds, and a list its JSON."""
    kind = cells.type
    if pa.types.is_duration(kind):
        return pa.array(cells.to_numpy() / np.timedelta64(1, "s"), from_pandas=True)
    if pa.types.is_float32(kind):  # 21.3 as it was written, where widening would give 21.299999237
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_float16(kind):
        return pa.array(cells.to_numpy().astype(str).astype(float), from_pandas=True)
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or "string" in str(kind).partition("<")[0]:
        return cells
    return pa.array(list(map(_text, cells.to_pylist())), pa.string())


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)
