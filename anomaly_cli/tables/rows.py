"""A file's rows as a model sees them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.features.columns import Columns
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.block import Block
from anomaly_cli.tables.cells import MissingValues, canonical, distinct_cells
from anomaly_cli.tables.formats import open_table
from anomaly_cli.tables.labels import Label
from anomaly_cli.tables.names import locate, require
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

Result = TypeVar("Result")


@dataclass(frozen=True)
class Rows:
    """`values` has the model's columns, in its order. An unreadable row is all NaN."""

    block: Block
    values: Floats
    groups: Groups | None
    anomalous: Mask

    def take(self, rows: Ints) -> "Rows":
        return Rows(
            self.block.take(rows), self.values[rows], self.groups and self.groups[rows], self.anomalous[rows]
        )


class RowReader:
    def __init__(
        self,
        source: Source,
        read_options: ReadOptions,
        columns: Columns,
        label: Label | None = None,
        *,
        keep: bool = False,
    ) -> None:
        self.columns, self.label = columns, label
        self._read_options = replace(read_options, na=(*read_options.na, *columns.na))
        self.table = open_table(source, self._read_options, columns.names, keep=keep)
        by = [] if columns.by is None else [columns.by]
        found = self._find([*columns.names, *by])
        self.positions = found[: len(columns.names)]
        self._numeric = [
            at for at, name in zip(self.positions, columns.names, strict=True) if name not in columns.levels
        ]
        self._textual = [
            at
            for at, name in zip(found, [*columns.names, *by], strict=True)
            if name in (*columns.levels, *by)
        ]
        if label:
            self._textual += self._find([label.column.strip()])
            if self._textual[-1] in self.positions:
                raise UserError(
                    f"the label {quoted(label.column)} is one of the model's own columns, so the model would "
                    "be reading the answer. Fit it again with --label or --ignore."
                )

    def _find(self, wanted: list[str]) -> list[int]:
        """By name or, in a file without names, by their place in the training file."""
        names, trained = self.table.layout.names, self.columns.header
        if self.table.layout.has_header:
            return require(wanted, names, self.table.name)
        numbers = [
            name if at is None else str(at + 1)
            for name, at in zip(wanted, locate(wanted, trained), strict=True)
        ]
        if None in locate(numbers, names) and len(names) < len(trained):
            raise UserError(
                f"{self.table.name} has {len(names)} columns and the training file had {len(trained)}. "
                "With --no-header, columns are matched by their position in the training file."
            )
        return require(numbers, names, self.table.name)

    def map(self, function: Callable[[Rows], Result]) -> Iterator[Result]:
        """Parse the blocks and apply `function` to them on several threads, keeping their order."""
        return ordered_map(lambda block: function(self._read(block)), self.table.blocks(self._numeric))

    def _read(self, block: Block) -> Rows:
        block, values, texts = block.read(self._numeric, self._textual)
        if 0 not in self._textual:  # as a group or a category, "total" is a name like any other
            block = block.rejecting_totals()
        for at, name in enumerate(self.columns.names if self.columns.levels else ()):
            if name in self.columns.levels:
                values = np.insert(values, at, self._level_numbers(name, texts.pop(0)), axis=1)
        groups = None if self.columns.by is None else _groups(texts.pop(0))
        anomalous = np.zeros(len(block), bool)
        if self.label:
            block, anomalous = self.label.read(block, self._textual[-1], texts[0])
        if block.unreadable.any():
            values = np.where(block.unreadable[:, None], np.nan, values)
        return Rows(block, values, groups, anomalous)

    def _level_numbers(self, name: str, cells: pa.Array) -> Floats:
        known = {level: number for number, level in enumerate(self.columns.levels[name])}
        missing = MissingValues(self._read_options.na)
        codes, texts = distinct_cells(cells)
        return np.array(
            [np.nan if text in missing else known.get(canonical(text), len(known)) for text in texts], float
        )[codes]


def _groups(cells: pa.Array) -> Groups:
    codes, texts = distinct_cells(cells)
    return Groups.joined([Groups(codes, list(map(canonical, texts)))])
