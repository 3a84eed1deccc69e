"""A model's time column and groups: what the user asked for, and a look at the files for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import joined_name
from anomaly_cli.core.times import Times
from anomaly_cli.core.words import listed, quoted
from anomaly_cli.tables.cells.day_order import DayOrder
from anomaly_cli.tables.cells.distinct import distinct_cells
from anomaly_cli.tables.cells.missing import MissingValues
from anomaly_cli.tables.cells.times import EPOCH_FORMAT, joined_cells, read_times
from anomaly_cli.tables.columns.fleet import find_groups
from anomaly_cli.tables.columns.names import locate, require
from anomaly_cli.tables.columns.survey import ColumnOptions, survey
from anomaly_cli.tables.columns.time_column import counts_seconds, find_time, may_name_groups
from anomaly_cli.tables.formats.opening import open_table
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

HEAD_ROWS, HEAD_CELLS = 1000, 100_000  # the time column is chosen by this much of the top
FLEET_TIMES, FLEET_ROWS = 200, 50_000  # and the groups by the rows of the first few times, wherever they are
FEWEST_TIMES = 100  # to learn anything from


@dataclass(frozen=True)
class TimeOptions:
    time: Sequence[str] = ()
    timezone: str | None = None
    counters: Sequence[str] = ()
    last: float | None = None  # seconds


def survey_with_time(
    sources: Sequence[Source],
    read_options: ReadOptions,
    column_options: ColumnOptions,
    label: str | None,
    time_options: TimeOptions | None,
) -> tuple[Columns, dict[str, str]]:
    """As `survey`, and with the time column and the groups that go with it."""
    columns, left_out = survey(sources, read_options, column_options, label)
    if time_options is None:
        return columns, left_out
    look, header = _Look(sources, read_options, columns.header), columns.header

    def named(*names: str) -> list[str]:
        return [header[at] for at in require([name.strip() for name in names], header, sources[0].name)]

    counters, own = named(*time_options.counters), column_options
    if odd := [name for name in counters if name not in columns.names or name in columns.levels]:
        raise UserError(f"--counters {listed(odd)}: not a numeric column of the model. See --columns.")
    features = named(*own.columns, *own.categorical, *own.log, *own.only_high, *own.only_low, *counters)
    taken = {*features, *named(*own.ignore, *filter(None, [label])), *columns.by_columns}
    time = named(*time_options.time)
    head = look.head([name for name in header if name not in taken or name in time])
    time = time or find_time(head, read_options.time_format)
    if both := [name for name in time if name in features]:
        raise UserError(f"{quoted(both[0])} cannot be both a feature and the time.")
    names = [name for name in columns.names if name not in time]
    if time_options.time and not names:
        raise UserError(f"{sources[0].name} has no numeric measurements besides the time.")
    if not (time and names):
        if counters or time_options.timezone or time_options.last or read_options.time_format:
            raise UserError(f"found no time column in {sources[0].name}. Name it with --time.")
        return columns, left_out

    if (
        len(time) == 1
        and time[0] in head
        and not read_options.time_format
        and counts_seconds(time[0], head[time[0]])
    ):
        look = replace(look, read_options=replace(read_options, time_format=EPOCH_FORMAT))
    order = look.day_order(time)
    if order.doubtful_days > 1:
        if any(vars(time_options).values()) or len(order.doubtful) >= FEWEST_TIMES:
            raise order.error()
        return columns, left_out | {time[0]: "dates whose day and month could be swapped (see --time-format)"}
    columns = replace(
        columns,
        names=names,
        time=time,
        timezone=time_options.timezone,
        time_format=look.read_options.time_format,
        day_first=order.day_first,
        zoned=look.first_times(time, order).zoned,
        counters=counters,
    )
    candidates = [
        name for name in head if name in left_out and name not in time and may_name_groups(head[name])
    ]
    if by := columns.by is None and candidates and look.groups(time, order, candidates):
        columns = replace(columns, by=joined_name(by), by_found=True)
    left_out |= dict.fromkeys(time, "the time") | dict.fromkeys(columns.by_columns, "the groups")
    return columns, {name: left_out[name] for name in header if name in left_out}


@dataclass(frozen=True)
class _Look:
    sources: Sequence[Source]
    read_options: ReadOptions
    header: list[str]

    def blocks(self, names: list[str]) -> Iterator[list[pa.Array]]:
        """These columns' cells, from every input that has them."""
        for source in self.sources:
            table = open_table(source, self.read_options, keep=True)
            found = [at for at in locate(names, table.layout.names) if at is not None]
            if len(found) == len(names):
                yield from (block.texts(found) for block in table.blocks())

    def head(self, names: list[str]) -> dict[str, pa.Array]:
        """The filled cells at the top of each column that is mostly filled."""
        parts, rows = [], min(HEAD_ROWS, max(HEAD_CELLS // max(len(names), 1), 10))
        for cells in self.blocks(names) if names else ():
            parts.append([column[:rows] for column in cells])
            if (rows := rows - len(cells[0])) <= 0:
                break
        missing, head = pa.array(MissingValues(self.read_options.na).spellings), {}
        for name, pieces in zip(names, zip(*parts, strict=True), strict=False):
            column = pa.concat_arrays(pieces)
            filled = column.filter(pc.invert(pc.is_in(column, missing)))
            if 2 * len(filled) >= len(column):
                head[name] = filled
        return head

    def day_order(self, time: list[str]) -> DayOrder:
        order = DayOrder(self.sources[0].name)
        for cells in () if self.read_options.time_format else self.blocks(time):
            order.look(joined_cells(cells))
            if order.settled:
                break
        return order

    def times(self, cells: list[pa.Array], order: DayOrder) -> Times:
        return read_times(joined_cells(cells), form=self.read_options.time_format, day_first=order.reading)

    def first_times(self, time: list[str], order: DayOrder) -> Times:
        cells = [column[:HEAD_ROWS] for column in next(self.blocks(time))]
        if np.isnan((times := self.times(cells, order)).instants).all():
            raise UserError(
                f"{self.sources[0].name}: {quoted(joined_cells(cells)[0].as_py() or '')} in {listed(time)} "
                "is not a date and time. Say how it is written, such as --time-format '%d/%m/%Y %H:%M'."
            )
        return times

    def groups(self, time: list[str], order: DayOrder, candidates: list[str]) -> list[str]:
        """An input sorted by host shows only one at its top, so there the rest is searched too."""
        blocks = self.blocks([*time, *candidates])
        first = next(blocks)
        top = self.times(first[: len(time)], order).instants
        top = top[np.sort(np.unique(top, return_index=True)[1])][:FLEET_TIMES]
        lopsided = any(len(cells.unique()) == 1 for cells in first[len(time) :])
        instants, parts = [], []
        for cells in chain([first], blocks):
            own = self.times(cells[: len(time)], order).instants
            near = (own >= np.nanmin(top)) & (own <= np.nanmax(top))
            instants.append(own[near])
            parts.append([column.filter(near) for column in cells[len(time) :]])
            ended = not (lopsided or near[len(near) // 2 :].any())
            if ended or sum(map(len, instants)) > FLEET_ROWS:
                break
        codes = (distinct_cells(pa.concat_arrays(cells))[0] for cells in zip(*parts, strict=True))
        return find_groups(np.concatenate(instants), dict(zip(candidates, codes, strict=True)))
