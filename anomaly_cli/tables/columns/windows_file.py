"""Reading a file of time ranges, such as the `csv` of `watch`."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.times import DAY, Times
from anomaly_cli.core.tuning.labelled_periods import ROUNDING, Ranges, Windows
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.cells.distinct import as_text, canonical
from anomaly_cli.tables.cells.times import read_times
from anomaly_cli.tables.columns.names import locate, require
from anomaly_cli.tables.formats.opening import open_table
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

MAX_WINDOWS = 100_000
HAS_AN_HOUR = r":|\d[Tt]\d|^\d{9}"  # the last is an epoch number


def read_windows(source: Source, columns: Columns, time_format: str | None) -> Windows:
    """Their times are read like those of the data, unless they show another form."""
    cells, lines = _cells(source, columns.by_columns)
    start, end, *parts = cells

    def refuse(rows: Mask, words: str, texts: pa.Array) -> None:
        for row in np.flatnonzero(rows)[:1].tolist():
            raise UserError(f"{source.name}, line {lines[row]}: {words.format(quoted(texts[row].as_py()))}")

    read = partial(read_times, pa.concat_arrays([start, end]), form=time_format or columns.time_format)
    readings = [read(columns.timezone, day_first=first) for first in (False, True)]
    month_first, day_first = (np.isfinite(times.clock).sum() for times in readings)
    if month_first == day_first and columns.day_first is None:
        swappable = np.fmax(*np.abs(readings[0].clock - readings[1].clock).reshape(2, -1)) > 0
        refuse(swappable, "at {}, the day and the month could be swapped. Write dates as 2026-03-14.", start)
    first = bool(columns.day_first if month_first == day_first else day_first > month_first)
    starts, ends = readings[first][: len(start)], readings[first][len(start) :]
    is_open = _matching(end, "^$")
    refuse(np.isnan(starts.clock), "the start {} is not a date and time.", start)
    refuse(np.isnan(ends.clock) & ~is_open, "the end {} is not a date and time.", end)
    whole_day = (ends.clock % DAY == 0) & ~_matching(end, HAS_AN_HOUR)
    more = np.where(is_open, np.inf, whole_day * (DAY - 10 * ROUNDING))
    ends = Times(np.nan_to_num(ends.instants) + more, np.nan_to_num(ends.clock) + more)
    refuse(ends.instants < starts.instants, "the end {} is before the start.", end)

    # A time that states its offset is the same instant in whatever zone it is read.
    same = read(None, day_first=first).instants == read("Etc/GMT-1", day_first=first).instants
    zoned = same[: len(start)] & (same[len(start) :] | is_open)
    rows_of = defaultdict(list)
    for row, key in enumerate(zip(lines, *(map(canonical, part.to_pylist()) for part in parts), strict=True)):
        rows_of[key[1:]].append(row)
    ranges, unclosed = {}, np.zeros(len(start), bool)
    for key, rows in rows_of.items():
        at = np.array(rows)
        closed = at[~is_open[at]]
        # `watch` writes an incident twice, and the line that opens it has no end yet.
        at = at[~(is_open[at] & np.isin(starts.instants[at], starts.instants[closed]))]
        unclosed[at] = is_open[at] & (starts.instants[at] < starts.instants[at].max(initial=-np.inf))
        ranges[key] = [
            Ranges(replace(starts[own], zoned=kind), ends[own])
            for kind in (False, True)
            if len(own := at[zoned[at] == kind])
        ]
    refuse(
        unclosed, "the window from {} has no end, yet a later one follows. Give it one, or delete it.", start
    )
    return Windows(source.name, columns.time, ranges)


def _cells(source: Source, by: list[str]) -> tuple[list[pa.Array], list[int]]:
    """The starts, the ends and each group column, and their lines. A silence has no rows to label."""
    parts, lines = [[pa.array([], pa.string())] * (2 + len(by))], []
    if any(chunk.strip() for chunk in source.chunks(None, keep=True)):  # `watch` may have had nothing to tell
        table = open_table(source, ReadOptions(header=True), ["start", "end"])
        names = table.layout.names
        # `watch` gives a group column a number if it has the name of one of its own.
        groups = [f"{name}#2" if f"{name}#2" in names else name for name in by]
        wanted = [*require(["start", "end"], names, source.name), *locate([*groups, "event", "kind"], names)]
        found = list(dict.fromkeys(at for at in wanted if at is not None))
        for block in table.blocks():
            block, _, cells = block.read((), found)
            for problem in block.problems:
                raise UserError(f"{problem}.")
            texts = dict(
                zip(
                    found,
                    (pc.utf8_trim_whitespace(as_text(each)) for each in cells),
                    strict=True,
                )
            )
            *own, event, kind = (pa.repeat("", len(block)) if at is None else texts[at] for at in wanted)
            silent = _matching(kind, "^silent$") & ~_matching(event, "^$")
            used = ~silent & ~(_matching(own[0], "^(start)?$") & _matching(own[1], "^(end)?$"))
            parts.append([column.filter(used) for column in own])
            lines += block.lines[used].tolist()
            if len(lines) > MAX_WINDOWS:
                raise UserError(f"{source.name} has more than the limit of {MAX_WINDOWS:,} windows.")
    return [pa.concat_arrays(column) for column in zip(*parts, strict=True)], lines


def _matching(cells: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern), bool)
