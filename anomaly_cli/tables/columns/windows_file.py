"""Reading a file of time ranges, such as the `csv` of `watch`."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.times import DAY, Times
from anomaly_cli.core.tuning.labelled_periods import ROUNDING, Ranges, Windows
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.block import Block
from anomaly_cli.tables.cells.distinct import as_text, canonical
from anomaly_cli.tables.cells.times import read_times
from anomaly_cli.tables.columns.names import locate, require
from anomaly_cli.tables.formats.opening import open_table
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

MAX_WINDOWS = 100_000
HAS_AN_HOUR = r":|\d[Tt]\d|^\d{9}"  # the last is an epoch number


@dataclass(frozen=True)
class _Cells:
    """Of the lines that are windows."""

    name: str
    lines: list[int]
    start: pa.Array
    end: pa.Array
    groups: list[tuple[str, ...]]

    def refuse(self, rows: Mask, words: str, texts: pa.Array) -> None:
        """At the first of these `rows`, if there is one. Its text goes into the `words`."""
        if rows.any():
            row = int(rows.argmax())
            raise UserError(
                f"{self.name}, line {self.lines[row]}: {words.format(quoted(texts[row].as_py()))}"
            )


def read_windows(source: Source, columns: Columns, time_format: str | None) -> Windows:
    """Their times are read like those of the data, unless they show another form."""
    cells = _cells(source, columns.by_columns)
    starts, ends, zoned = _times(cells, columns, time_format or columns.time_format)
    is_open = np.isinf(ends.instants)
    rows_of = defaultdict(list)
    for row, group in enumerate(cells.groups):
        rows_of[group].append(row)
    ranges, unclosed = {}, np.zeros(len(is_open), bool)
    for group, listed_rows in rows_of.items():
        rows = np.array(listed_rows)
        # `watch` writes an incident several times, and the line that opens it has no end yet.
        ended = np.isin(starts.instants[rows], starts.instants[rows[~is_open[rows]]])
        rows = rows[~(is_open[rows] & ended)]
        unclosed[rows] = is_open[rows] & (starts.instants[rows] < starts.instants[rows].max())
        alike = {kind: rows[zoned[rows] == kind] for kind in (False, True)}
        ranges[group] = [
            Ranges(replace(starts[own], zoned=kind), ends[own]) for kind, own in alike.items() if len(own)
        ]
    words = "the window from {} has no end, yet a later one follows. Give it one, or delete it."
    cells.refuse(unclosed, words, cells.start)
    return Windows(source.name, columns.time, ranges)


def _times(cells: _Cells, columns: Columns, form: str | None) -> tuple[Times, Times, Mask]:
    """The starts; the ends, infinite where there is none; and which windows state their offsets."""
    count = len(cells.lines)
    read = partial(read_times, pa.concat_arrays([cells.start, cells.end]), form=form)
    day_first = _day_first(cells, read(day_first=False).clock, read(day_first=True).clock, columns.day_first)
    times = read(columns.timezone, day_first=day_first)
    starts, ends, is_open = times[:count], times[count:], _matching(cells.end, "^$")
    cells.refuse(np.isnan(starts.clock), "the start {} is not a date and time.", cells.start)
    cells.refuse(np.isnan(ends.clock) & ~is_open, "the end {} is not a date and time.", cells.end)

    whole_day = (ends.clock % DAY == 0) & ~_matching(cells.end, HAS_AN_HOUR)
    more = np.select([is_open, whole_day], [np.inf, DAY - 10 * ROUNDING])
    ends = Times(np.nan_to_num(ends.instants) + more, np.nan_to_num(ends.clock) + more)
    cells.refuse(ends.instants < starts.instants, "the end {} is before the start.", cells.end)
    # A time that states its offset is the same instant in whatever zone it is read.
    same = read(None, day_first=day_first).instants == read("Etc/GMT-1", day_first=day_first).instants
    return starts, ends, same[:count] & (same[count:] | is_open)


def _day_first(cells: _Cells, month_first: Floats, day_first: Floats, usual: bool | None) -> bool:
    """The reading that gives more dates, or else the `usual` one."""
    gain = np.isfinite(day_first).sum() - np.isfinite(month_first).sum()
    if gain:
        return bool(gain > 0)
    if usual is None:
        swappable = np.fmax(*np.abs(day_first - month_first).reshape(2, -1)) > 0
        words = "at {}, the day and the month could be swapped. Write dates as 2026-03-14."
        cells.refuse(swappable, words, cells.start)
    return bool(usual)


def _cells(source: Source, by: list[str]) -> _Cells:
    parts, lines = [[pa.array([], pa.string())] * (2 + len(by))], []
    if any(chunk.strip() for chunk in source.chunks(None, keep=True)):  # `watch` may have had nothing to tell
        table = open_table(source, ReadOptions(header=True), ["start", "end"])
        names = table.layout.names
        # `watch` gives a group column a number if it has the name of one of its own.
        groups = [f"{name}#2" if f"{name}#2" in names else name for name in by]
        wanted = [*require(["start", "end"], names, source.name), *locate([*groups, "event", "kind"], names)]
        for block in table.blocks():
            *own, event, kind = _texts(block, wanted)
            silent = _matching(kind, "^silent$") & ~_matching(event, "^$")  # it has no rows to label
            blank_or_header = _matching(own[0], "^(start)?$") & _matching(own[1], "^(end)?$")
            used = ~(silent | blank_or_header)
            parts.append([column.filter(used) for column in own])
            lines += block.lines[used].tolist()
            if len(lines) > MAX_WINDOWS:
                raise UserError(f"{source.name} has more than the limit of {MAX_WINDOWS:,} windows.")
    start, end, *group_cells = (pa.concat_arrays(column) for column in zip(*parts, strict=True))
    keys = list(zip(*(canonical(column).to_pylist() for column in group_cells), strict=True))
    return _Cells(source.name, lines, start, end, keys if by else [()] * len(lines))


def _texts(block: Block, columns: list[int | None]) -> list[pa.Array]:
    """Empty cells for a column that is None."""
    present = list(dict.fromkeys(at for at in columns if at is not None))
    block, _, cells = block.read((), present)
    if block.problems:
        raise UserError(f"{block.problems[0]}.")
    texts = {at: pc.utf8_trim_whitespace(as_text(each)) for at, each in zip(present, cells, strict=True)}
    return [pa.repeat("", len(block)) if at is None else texts[at] for at in columns]


def _matching(cells: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern), bool)
