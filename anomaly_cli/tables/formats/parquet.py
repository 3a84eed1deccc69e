"""Parquet, a batch of rows at a time. A struct's field is the column `a.b`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables import source
from anomaly_cli.tables.block import MAX_NESTING
from anomaly_cli.tables.formats.arrow import ArrowBlock, Schema, flattened
from anomaly_cli.tables.formats.csv.records import BLOCK_ROWS, MAX_RECORD_BYTES
from anomaly_cli.tables.options import ReadOptions

NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Partitioned(Schema):
    partitions: dict[str, str | None]  # the columns that the file's folders give, and their one value

    def is_label(self, column: int) -> bool:
        return self.titles[column] in self.partitions


class ParquetTable:
    def __init__(self, origin: source.Source, file: pa.NativeFile, read_options: ReadOptions) -> None:
        self.name, self._read_options = origin.name, read_options
        with self._reading():
            self._file = pq.ParquetFile(
                file, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
            if any(column.max_definition_level > MAX_NESTING for column in self._file.schema):
                raise UserError(f"{self.name} is nested deeper than the limit of {MAX_NESTING} levels.")
            schema = flattened(pa.Table.from_batches([], self._file.schema_arrow)).schema
        folders = {key: value for key, value in _partitions(origin.name).items() if key not in schema.names}
        types = [*schema.types, *[pa.string()] * len(folders)]
        self.layout = Partitioned([*schema.names, *folders], True, types, folders)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError) as error:
            raise UserError(
                f"cannot read {self.name} as Parquet: {str(error).strip().rstrip('.')}."
            ) from error

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator[ArrowBlock]:
        options, done = self._read_options, 0
        with self._reading():
            for batch in self._file.iter_batches(self._rows_in_a_block(), use_threads=False):
                rows = flattened(pa.table(batch))
                rows.validate(full=True)
                for key, value in self.layout.partitions.items():
                    rows = rows.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(rows)))
                lines = done + 1 + np.arange(len(rows))
                done += len(rows)
                yield ArrowBlock(self.name, self.layout, options, options.decimal, rows, lines)

    def _rows_in_a_block(self) -> int:
        metadata = self._file.metadata
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
        for top in islice(self._file.iter_batches(8, use_threads=False), 1):
            row_bytes = max(row_bytes, top.nbytes // len(top))  # repeated text is stored only once
        if row_bytes > MAX_RECORD_BYTES:
            raise UserError(f"{self.name} has rows longer than the limit of {MAX_RECORD_BYTES >> 20} MB.")
        row_bytes = max(row_bytes, 8 * metadata.num_columns, 1)
        return int(np.clip(source.CHUNK_BYTES // row_bytes, 1, BLOCK_ROWS))


def _partitions(path: str) -> dict[str, str | None]:
    """From the innermost folders that are named as Hive does it: `day=2026-03-02/host=web-1/0.parquet`."""
    found: dict[str, str | None] = {}
    for folder in reversed(os.path.dirname(path).split(os.sep)):
        key, equals, value = map(unquote, os.fsencode(folder).decode(errors="replace").partition("="))
        if not (key and equals):
            break
        found = {key: None if value == NO_PARTITION else value, **found}
    return found
