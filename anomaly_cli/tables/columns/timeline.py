"""A model's time column and groups: what the user asked for, and a look at the files for the rest."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import joined_name
from anomaly_cli.core.words import listed, quoted
from anomaly_cli.tables.cells.day_order import DayOrder
from anomaly_cli.tables.cells.times import joined_cells, read_times
from anomaly_cli.tables.columns.fleet import find_groups, names_of_numbered, needed_labels, numbers_the_groups
from anomaly_cli.tables.columns.names import as_in_header, name_words
from anomaly_cli.tables.columns.preview import HEAD_ROWS, Preview
from anomaly_cli.tables.columns.survey import ColumnOptions, survey
from anomaly_cli.tables.columns.time_column import find_time, implied_format, largest_first, may_name_groups
from anomaly_cli.tables.formats.prometheus import Labelled
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

FEWEST_TIMES = 100  # to learn anything from
MOST_NUMBERINGS = 12  # columns that are tried
NUMBERING_NAMES = re.compile(r"table|cpu|core|gpu|node|shard|partition")


@dataclass(frozen=True)
class TimeOptions:
    time: Sequence[str] = ()
    timezone: str | None = None
    counters: Sequence[str] = ()
    last: float | None = None  # seconds


class SwappableDatesError(UserError):
    """Too few dates to learn from, whose day and month are in doubt."""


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
    preview, where, header = Preview(sources, read_options), sources[0].name, columns.header
    counters = as_in_header(time_options.counters, header, where)
    if odd := [name for name in counters if name not in columns.names or name in columns.levels]:
        raise UserError(f"--counters {listed(odd)}: not a numeric column of the model. See --columns.")
    features = as_in_header([*column_options.features, *counters], header, where)
    time = as_in_header(time_options.time, header, where)
    if both := [name for name in time if name in features]:
        raise UserError(f"{quoted(both[0])} cannot be both a feature and the time.")
    others = as_in_header([*column_options.ignore, *filter(None, [label])], header, where)
    taken = {*features, *others, *columns.by_columns} - set(time)
    head = preview.head([name for name in header if name not in taken])

    time = largest_first(time) or find_time(head, read_options.time_format)
    names = [name for name in columns.names if name not in time]
    if time_options.time and not names:
        raise UserError(f"{where} has no numeric measurements besides the time.")
    if not (time and names):
        if counters or time_options.timezone or time_options.last or read_options.time_format:
            raise _no_time(where)
        return columns, left_out
    try:
        timed = _with_time(preview, replace(columns, names=names, counters=counters), time, head)
    except SwappableDatesError:
        if time_options.time or time_options.timezone or counters or time_options.last:
            raise
        return columns, left_out | {time[0]: "dates whose day and month could be swapped (see --time-format)"}

    columns, numberings = _with_groups(preview, replace(timed, timezone=time_options.timezone), head)
    left_out |= dict.fromkeys(numberings, "the number of the series")
    left_out |= dict.fromkeys(time, "the time") | dict.fromkeys(columns.by_columns, "the groups")
    return columns, {name: left_out[name] for name in header if name in left_out}


def survey_time(
    sources: Sequence[Source], read_options: ReadOptions, columns: Columns, time_options: TimeOptions
) -> Columns:
    """`columns` with its time, which is required, and is none of its `names`. No groups are sought."""
    preview, where = Preview(sources, read_options), sources[0].name
    time = as_in_header(time_options.time, columns.header, where)
    taken = {*columns.names, *columns.by_columns}
    head = preview.head(time or [name for name in columns.header if name not in taken])
    time = largest_first(time) or find_time(head, read_options.time_format)
    if not time:
        raise _no_time(where)
    return replace(_with_time(preview, columns, time, head), timezone=time_options.timezone)


def _no_time(where: str) -> UserError:
    return UserError(f"found no time column in {where}. Name it with --time.")


def _with_time(preview: Preview, columns: Columns, time: list[str], head: Mapping[str, pa.Array]) -> Columns:
    """With how the `time` is written."""
    where = preview.sources[0].name
    form = preview.read_options.time_format or implied_format(time, head)
    order = DayOrder(where)
    for cells in () if form else preview.blocks(time):
        order.look(joined_cells(cells))
        if order.settled:
            break
    if order.doubtful_days > 1:
        raise (
            order.error() if len(order.doubtful) >= FEWEST_TIMES else SwappableDatesError(str(order.error()))
        )

    top = next(preview.blocks(time), None)
    if top is None:
        raise UserError(f"{where} has no rows with values to learn from.")
    cells = joined_cells([column[:HEAD_ROWS] for column in top])
    times = read_times(cells, form=form, day_first=order.reading)
    if np.isnan(times.instants).all():
        raise UserError(
            f"{where}: {quoted(cells[0].as_py() or '')} in {listed(time)} is not a date and time. "
            "Say how it is written, such as --time-format '%d/%m/%Y %H:%M'."
        )
    return replace(columns, time=time, time_format=form, day_first=order.day_first, zoned=times.zoned)


def _with_groups(
    preview: Preview, columns: Columns, head: Mapping[str, pa.Array]
) -> tuple[Columns, list[str]]:
    """With the groups, unless they were named, and without the columns that only number them."""
    numberings: list[str] = []
    if isinstance(next(preview.tables()).layout, Labelled):
        by = columns.by_columns or _labels_of_series(preview)
    else:
        by, numberings = _sought_groups(preview, columns, head)
    names = [name for name in columns.names if name not in by and name not in numberings]
    if not (by and names):
        return columns, []
    if columns.by is None:
        columns = replace(columns, by=joined_name(by), by_found=True)
    return replace(columns, names=names), numberings


def _labels_of_series(preview: Preview) -> list[str]:
    layouts = [table.layout for table in preview.tables() if isinstance(table.layout, Labelled)]
    return needed_labels([each for layout in layouts for each in layout.series], layouts[0].labels)


def _sought_groups(
    preview: Preview, columns: Columns, head: Mapping[str, pa.Array]
) -> tuple[list[str], list[str]]:
    unused = [name for name in head if name not in columns.names and name not in columns.time]
    texts = columns.by_columns or [name for name in unused if may_name_groups(head[name])]
    numbers = [name for name in head if name in columns.names and _may_number_series(name, head[name])]
    numbers = numbers[:MOST_NUMBERINGS]
    if not numbers and (columns.by or not texts):
        return columns.by_columns, []
    instants, codes = preview.first_steps(
        columns, [*texts, *numbers], lambda name: name in texts or _is_named_as_numbering(name)
    )
    numbered = {name: codes.pop(name) for name in numbers}
    by = columns.by_columns
    if not by and "table" in numbered:  # InfluxDB's number for each series, whenever it ran
        by = names_of_numbered(numbered["table"], codes)
    by = by or find_groups(instants, codes, numbered)
    groups = [(codes | numbered)[name] for name in by]
    return by, [name for name in numbers if by and numbers_the_groups(numbered[name], groups)]


def _may_number_series(name: str, cells: pa.Array) -> bool:
    """Whole numbers with none skipped. It takes a name to tell two of them from a flag such as `up`."""
    distinct = cells.unique()
    if pc.match_substring_regex(distinct, r"^-?\d{1,4}$").false_count:
        return False
    numbers = np.unique(np.array(distinct.to_pylist(), int))
    counted = -1 <= numbers[0] <= 1 and (np.diff(numbers) == 1).all()
    return bool(counted and (len(numbers) > 2 or _is_named_as_numbering(name)))


def _is_named_as_numbering(name: str) -> bool:
    return bool(NUMBERING_NAMES.fullmatch(name_words(name)))
