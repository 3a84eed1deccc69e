"""Parquet, a batch of rows at a time. A struct's field is the column `a.b`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables import source
from anomaly_cli.tables.block import MAX_NESTING, Block, Layout, frame_of
from anomaly_cli.tables.formats.csv.records import BLOCK_ROWS, MAX_RECORD_BYTES
from anomaly_cli.tables.options import ReadOptions


@dataclass(frozen=True)
class Schema(Layout):
    types: list[pa.DataType]

    def stored_type(self, column: int) -> pa.DataType:
        return self.types[column]


class ParquetTable:
    def __init__(self, name: str, file: pa.NativeFile, read_options: ReadOptions) -> None:
        self.name, self._read_options = name, read_options
        with self._reading():
            self._file = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            if any(column.max_definition_level > MAX_NESTING for column in self._file.schema):
                raise UserError(f"{name} is nested deeper than the limit of {MAX_NESTING} levels.")
            schema = _flattened(pa.Table.from_batches([], self._file.schema_arrow)).schema
        self.layout = Schema(schema.names, True, schema.types)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError) as error:
            raise UserError(
                f"cannot read {self.name} as Parquet: {str(error).strip().rstrip('.')}."
            ) from error

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator["ParquetBlock"]:
        options, metadata, done = self._read_options, self._file.metadata, 0
        with self._reading():
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
            for top in islice(self._file.iter_batches(8, use_threads=False), 1):
                row_bytes = max(row_bytes, top.nbytes // len(top))  # repeated text is stored only once
            if row_bytes > MAX_RECORD_BYTES:
                raise UserError(f"{self.name} has rows longer than the limit of {MAX_RECORD_BYTES >> 20} MB.")
            size = np.clip(source.CHUNK_BYTES // max(row_bytes, 8 * metadata.num_columns, 1), 1, BLOCK_ROWS)
            for batch in self._file.iter_batches(int(size), use_threads=False):
                rows = _flattened(pa.table(batch))
                rows.validate(full=True)
                lines = np.arange(done, done := done + len(rows)) + 1
                yield ParquetBlock(self.name, self.layout, options, options.decimal, rows, lines)


@dataclass(frozen=True)
class ParquetBlock(Block):
    COUNTED: ClassVar[str] = "row"

    def _parse(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Self, pd.DataFrame]:
        return self, frame_of({at: _plain(self.records.column(at)) for at in (*numeric, *textual)}, numeric)

    def stored(self, columns: Sequence[int]) -> list[pa.Array]:
        return [self.records.column(at).combine_chunks() for at in columns]


def _flattened(rows: pa.Table) -> pa.Table:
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
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or "string" in str(kind).partition("<")[0]:
        return cells
    return pa.array(list(map(_text, cells.to_pylist())), pa.string())


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)
