"""Parquet, a batch of rows at a time. A struct's field is the column `a.b`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables import source
from anomaly_cli.tables.block import MAX_NESTING
from anomaly_cli.tables.formats.arrow import ArrowBlock, Schema, flattened
from anomaly_cli.tables.formats.csv.records import BLOCK_ROWS, MAX_RECORD_BYTES
from anomaly_cli.tables.options import ReadOptions


class ParquetTable:
    def __init__(self, origin: source.Source, file: pa.NativeFile, read_options: ReadOptions) -> None:
        self.name, self._read_options = origin.name, read_options
        with self._reading():
            self._file = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            if any(column.max_definition_level > MAX_NESTING for column in self._file.schema):
                raise UserError(f"{self.name} is nested deeper than the limit of {MAX_NESTING} levels.")
            schema = flattened(pa.Table.from_batches([], self._file.schema_arrow)).schema
        self.layout = Schema(schema.names, True, schema.types)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError) as error:
            raise UserError(
                f"cannot read {self.name} as Parquet: {str(error).strip().rstrip('.')}."
            ) from error

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator[ArrowBlock]:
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
                rows = flattened(pa.table(batch))
                rows.validate(full=True)
                lines = np.arange(done, done := done + len(rows)) + 1
                yield ArrowBlock(self.name, self.layout, options, options.decimal, rows, lines)
