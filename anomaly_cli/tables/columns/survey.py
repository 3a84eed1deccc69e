"""Choosing a model's columns: what the user asked for, and a look at the files for the rest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from anomaly_cli.core.columns import Columns, log_unit, size_counts
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import joined_name
from anomaly_cli.core.words import listed, quoted
from anomaly_cli.tables.block import Table
from anomaly_cli.tables.cells.distinct import as_text, canonical, distinct_cells
from anomaly_cli.tables.cells.missing import NO_NUMBER, MissingValues
from anomaly_cli.tables.columns.measurements import reason_to_leave_out, unit_and_values
from anomaly_cli.tables.columns.names import locate, require
from anomaly_cli.tables.formats.opening import open_table
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader
from anomaly_cli.tables.source import Source

MAX_COLUMNS = 20_000
MAX_LEVELS = 100
HEAD_CELLS = 20_000  # columns are judged by this many cells from the top, within the bounds on rows below
HEAD_ROWS = (30, 1000)
ENOUGH_CELLS = 20  # a column with fewer filled cells at the top is followed until it has this many


@dataclass(frozen=True)
class ColumnOptions:
    """The options that name columns."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    log: Sequence[str] = ()
    categorical: Sequence[str] = ()
    only_high: Sequence[str] = ()
    only_low: Sequence[str] = ()
    by: Sequence[str] = ()

    @property
    def features(self) -> list[str]:
        """The columns that are asked for in any way."""
        return [*self.columns, *self.categorical, *self.log, *self.only_high, *self.only_low]


def survey(
    sources: Sequence[Source], read_options: ReadOptions, column_options: ColumnOptions, label: str | None
) -> tuple[Columns, dict[str, str]]:
    """The columns to use, and the reason why each of the others is left out."""
    first = open_table(sources[0], read_options, keep=True)
    header = first.layout.names
    if len(header) > MAX_COLUMNS:
        raise UserError(f"{first.name} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")

    def named(*names: str | None) -> list[str]:
        return [header[require([name.strip()], header, first.name)[0]] for name in names if name is not None]

    categorical, insisted = named(*column_options.categorical), named(*column_options.columns)
    left_out = dict.fromkeys(named(*column_options.ignore), "ignored")
    with_commas = [name for name in header if re.split(", *", name) == list(column_options.by)]
    by = with_commas[:1] or list(dict.fromkeys(named(*column_options.by)))
    left_out |= dict.fromkeys(by, "the groups") | dict.fromkeys(named(label), "the label")
    for name in set(left_out) & {*insisted, *categorical}:
        raise UserError(f"{quoted(name)} cannot be both a feature and {left_out[name]}.")
    labels = [name for at, name in enumerate(header) if first.layout.is_label(at)]
    left_out = {name: "a label" for name in labels if name not in (*insisted, *categorical)} | left_out
    asked = set(insisted or header) - set(left_out) - set(categorical)
    numeric = [name for name in header if name in asked]
    cells, levels = _look(first, sources[1:], read_options, numeric, categorical)
    for name in header:
        if name not in asked and name not in categorical:
            left_out.setdefault(name, "not in --columns")
        elif name in asked and not insisted and (reason := reason_to_leave_out(name, cells[name])):
            left_out[name] = reason
    names = [name for name in dict.fromkeys([*insisted, *header]) if name not in left_out]
    if not names:
        raise UserError(_nothing_to_use(first.name, cells, left_out))

    log, high, low = (
        named(*column_options.log),
        named(*column_options.only_high),
        named(*column_options.only_low),
    )
    for name in (*log, *high, *low):
        if name in left_out or name in levels:
            cause = left_out.get(name, "categorical")
            raise UserError(f"{quoted(name)} is not a numeric column of the model: {cause}. See --columns.")
    if both := sorted(set(high) & set(low)):
        raise UserError(f"{listed(both)} cannot be both --only-high and --only-low.")
    read = {name: unit_and_values(cells[name]) for name in names if name not in levels}
    groups, units = joined_name(by) if by else None, {name: unit for name, (unit, _) in read.items() if unit}
    columns = Columns(names, header, groups, list(read_options.na), {}, levels, high, low, units=units)
    if log:
        columns = replace(
            columns, log_units=_log_units(sources, read_options, replace(columns, names=log, levels={}))
        )
    return columns, {name: left_out[name] for name in header if name in left_out}


def _log_units(sources: Sequence[Source], read_options: ReadOptions, columns: Columns) -> dict[str, float]:
    """From every row, so that their order makes no difference."""
    counts = np.array([size_counts(np.zeros(0))] * len(columns.names))
    for source in sources:
        for rows in RowReader(source, read_options, columns, keep=True):
            counts += [size_counts(column) for column in rows.values.T]
    return dict(zip(columns.names, map(log_unit, counts), strict=True))


def _nothing_to_use(name: str, cells: dict[str, list[str]], left_out: dict[str, str]) -> str:
    if cells and not any(cells.values()):
        return f"{name} has no rows with values to learn from."
    reasons = "; ".join(f"{quoted(column)} is {reason}" for column, reason in list(left_out.items())[:6])
    return f"{name} has no numeric measurements ({reasons}). Check --delimiter, or name them with --columns."


def _look(
    first: Table,
    later: Sequence[Source],
    read_options: ReadOptions,
    numeric: list[str],
    categorical: list[str],
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The first filled cells of the `numeric` columns, and every level of the `categorical` ones."""
    missing, no_number = MissingValues(read_options.na), MissingValues(read_options.na, NO_NUMBER)
    cells: dict[str, list[str]] = {name: [] for name in numeric}
    levels: dict[str, set[str]] = {name: set() for name in categorical}
    head = int(np.clip(HEAD_CELLS // max(len(numeric), 1), *HEAD_ROWS))
    pending = [*numeric, *categorical]
    for table in _tables(first, later, read_options):
        found = dict(zip(first.layout.names, locate(first.layout.names, table.layout.names), strict=True))
        for block in table.blocks():
            present = {name: at for name in pending if (at := found[name]) is not None}
            block, _, columns = block.read((), list(present.values()))
            for name, texts in zip(present, map(as_text, columns), strict=True):
                texts = texts.filter(~block.unreadable)
                if name in levels:
                    _add_levels(name, levels[name], texts, missing)
                    continue
                cells[name] += _filled(texts[:head], no_number, head)
                if (wanted := ENOUGH_CELLS - len(cells[name])) > 0:
                    cells[name] += _filled(texts[head:], no_number, wanted)
            # With no readable row there is nothing to judge by, and the cause is named at once.
            readable = block.readable() if block.unreadable.all() else ~block.unreadable
            head = max(head - int(readable.sum()), 0)
            pending = [name for name in pending if head or name in levels or len(cells[name]) < ENOUGH_CELLS]
            if not pending:
                return cells, {}
    return cells, {name: sorted(seen) for name, seen in levels.items()}


def _tables(first: Table, later: Sequence[Source], read_options: ReadOptions) -> Iterator[Table]:
    yield first
    yield from (open_table(source, read_options, keep=True) for source in later)


def _filled(texts: pa.Array, missing: MissingValues, most: int) -> list[str]:
    codes, distinct = distinct_cells(texts)
    filled = np.array([text not in missing for text in distinct], bool)
    return [distinct[code].strip() for code in codes[filled[codes]][:most]]


def _add_levels(name: str, levels: set[str], texts: pa.Array, missing: MissingValues) -> None:
    levels.update(canonical(text) for text in texts.unique().to_pylist() if text not in missing)
    if len(levels) > MAX_LEVELS:
        raise UserError(
            f"{quoted(name)} has more than {MAX_LEVELS} distinct values, the limit for --categorical. "
            "For a host or a customer, try --by."
        )
