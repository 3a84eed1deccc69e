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
from anomaly_cli.tables.cells.distinct import as_text, canonical
from anomaly_cli.tables.cells.missing import NO_NUMBER, MissingValues
from anomaly_cli.tables.columns.measurements import reason_to_leave_out, unit_and_values
from anomaly_cli.tables.columns.names import as_in_header, locate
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
    asked = _spelt_as_in(first, column_options)
    left_out = _left_out_by_name(first, asked, label)
    numeric = [name for name in header if name not in left_out and name not in asked.categorical]
    cells, levels = _look(first, sources[1:], read_options, numeric, list(asked.categorical))
    for name in () if asked.columns else numeric:
        if reason := reason_to_leave_out(name, cells[name]):
            left_out[name] = reason
    names = [name for name in dict.fromkeys([*asked.columns, *header]) if name not in left_out]
    if not names:
        raise UserError(_nothing_to_use(first.name, cells, left_out))
    _check_numeric(asked, left_out)

    units = {name: unit_and_values(cells[name], name)[0] for name in names if name not in levels}
    columns = Columns(
        names,
        header,
        by=joined_name(asked.by) if asked.by else None,
        na=list(read_options.na),
        levels=levels,
        only_high=list(asked.only_high),
        only_low=list(asked.only_low),
        units={name: unit for name, unit in units.items() if unit},
    )
    if asked.log:
        logged = replace(columns, names=list(asked.log), levels={})
        columns = replace(columns, log_units=_log_units(sources, read_options, logged))
    return columns, {name: left_out[name] for name in header if name in left_out}


def _spelt_as_in(table: Table, options: ColumnOptions) -> ColumnOptions:
    def named(names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(as_in_header(names, table.layout.names, table.name)))

    with_commas = [name for name in table.layout.names if re.split(", *", name) == list(options.by)]
    return ColumnOptions(
        columns=named(options.columns),
        ignore=named(options.ignore),
        log=named(options.log),
        categorical=named(options.categorical),
        only_high=named(options.only_high),
        only_low=named(options.only_low),
        by=with_commas[:1] or named(options.by),
    )


def _left_out_by_name(table: Table, asked: ColumnOptions, label: str | None) -> dict[str, str]:
    """The columns whose cells need no look, and why."""
    header, features = table.layout.names, {*asked.columns, *asked.categorical}
    left_out = dict.fromkeys(asked.ignore, "ignored") | dict.fromkeys(asked.by, "the groups")
    if label is not None:
        left_out |= dict.fromkeys(as_in_header([label], header, table.name), "the label")
    for at, name in enumerate(header):
        if name in features and name in left_out:
            raise UserError(f"{quoted(name)} cannot be both a feature and {left_out[name]}.")
        if name in features or name in left_out:
            continue
        if asked.columns:
            left_out[name] = "not in --columns"
        elif table.layout.is_label(at):
            left_out[name] = "part of a series' name"
        elif name == "CPU" and "%CPU" in header:  # as pidstat has them
            left_out[name] = "the number of a processor"
    return left_out


def _check_numeric(asked: ColumnOptions, left_out: dict[str, str]) -> None:
    for name in (*asked.log, *asked.only_high, *asked.only_low):
        if name in left_out or name in asked.categorical:
            cause = left_out.get(name, "categorical")
            raise UserError(f"{quoted(name)} is not a numeric column of the model: {cause}. See --columns.")
    if both := sorted(set(asked.only_high) & set(asked.only_low)):
        raise UserError(f"{listed(both)} cannot be both --only-high and --only-low.")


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
    return [text.strip() for text in texts.filter(~missing.of(texts))[:most].to_pylist()]


def _add_levels(name: str, levels: set[str], texts: pa.Array, missing: MissingValues) -> None:
    distinct = texts.unique()
    levels.update(canonical(distinct.filter(~missing.of(distinct))).to_pylist())
    if len(levels) > MAX_LEVELS:
        raise UserError(
            f"{quoted(name)} has more than {MAX_LEVELS} distinct values, the limit for --categorical. "
            "For a host or a customer, try --by."
        )
