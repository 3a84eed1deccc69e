"""Choosing the measures of a model of events: what the user asked for, or a look at the first events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.columns import Columns, Events
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import joined_name
from anomaly_cli.core.times import DAY, MINUTE, Times
from anomaly_cli.core.words import listed, quoted
from anomaly_cli.tables.cells.distinct import canonical, distinct_cells
from anomaly_cli.tables.cells.missing import NO_NUMBER, MissingValues
from anomaly_cli.tables.columns.measurements import reason_to_leave_out, unit_and_values
from anomaly_cli.tables.columns.names import as_in_header
from anomaly_cli.tables.columns.preview import HEAD_ROWS, Preview
from anomaly_cli.tables.columns.survey import ColumnOptions
from anomaly_cli.tables.columns.timeline import TimeOptions, survey_time
from anomaly_cli.tables.events.measures import (
    COUNT,
    MAX_MEASURES,
    OTHER,
    Measure,
    parse_measure,
    parse_measures,
    share_of,
)
from anomaly_cli.tables.events.measuring import levels_of, source_names
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader
from anomaly_cli.tables.source import Source

SAMPLE_EVENTS, SAMPLE_CELLS = 50_000, 1_000_000
FEW_VALUES = 30  # a column with no more gives shares
COMMON = 0.005  # a value that so many events have gets a share of its own
LATENESS = (MINUTE, 10 * MINUTE)  # a bucket waits for a tenth of its length, within these bounds
MOST_LATENESS = 2 * DAY  # or as long as the history shows that it must, up to this


def survey_events(
    sources: Sequence[Source],
    read_options: ReadOptions,
    column_options: ColumnOptions,
    time_options: TimeOptions,
    every: float,
    asked: Sequence[str],
) -> tuple[Columns, dict[str, str]]:
    """The columns of the buckets, and the reason why each column of the events is left out, if it is."""
    measures = parse_measures(asked)
    preview = Preview(sources, read_options)
    header = next(preview.tables()).layout.names

    def named(names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(as_in_header(names, header, sources[0].name)))

    by = named(column_options.by)
    source = Columns([], header, joined_name(by) if by else None, list(read_options.na))
    source = survey_time(sources, read_options, source, time_options)
    left_out = dict.fromkeys(named(column_options.ignore), "ignored")
    left_out |= dict.fromkeys(source.time, "the time") | dict.fromkeys(by, "the groups")
    if measures:
        names = list(dict.fromkeys(source_names(measures, header).values()))
        if both := [name for name in names if name in source.time or name in by]:
            raise UserError(f"{quoted(both[0])} cannot be both measured and {left_out[both[0]]}.")
        sample = _sample(preview, names)
    else:
        names = (
            named([*column_options.columns, *column_options.categorical])
            if column_options.columns
            else header
        )
        sample = _sample(preview, [name for name in names if name and name not in left_out])
        measures = _default_measures(sample, read_options, named(column_options.categorical))
    source = _with_columns(source, measures, sample, read_options)

    events = Events(int(every), source, _lateness(sources[0], read_options, source, every))
    left_out = dict.fromkeys(header, "not measured") | left_out
    left_out = {name: reason for name, reason in left_out.items() if name not in source.names}
    return _bucket_columns(events, measures, column_options), left_out


def _sample(preview: Preview, names: list[str]) -> dict[str, pa.Array]:
    """The first cells of these columns."""
    parts, room = [], min(SAMPLE_EVENTS, SAMPLE_CELLS // max(len(names), 1))
    for cells in preview.blocks(names):
        parts.append([column[:room] for column in cells])
        if (room := room - len(cells[0])) <= 0:
            break
    return {name: pa.concat_arrays([part[at] for part in parts]) for at, name in enumerate(names)}


def _numbers(cells: pa.Array, read_options: ReadOptions) -> list[str]:
    """The first cells that would have to be numbers."""
    missing = MissingValues(read_options.na, NO_NUMBER)
    filled = cells.filter(~missing.of(cells))
    return [cell.strip() for cell in filled[:HEAD_ROWS].to_pylist()]


def _default_measures(
    sample: dict[str, pa.Array], read_options: ReadOptions, categorical: list[str]
) -> list[Measure]:
    measures = [parse_measure(COUNT)]
    for name, cells in sample.items():
        if name not in categorical and not reason_to_leave_out(name, _numbers(cells, read_options)):
            measures += [parse_measure(f"median({name})"), parse_measure(f"p95({name})")]
        elif common := _common_values(cells, read_options, insist=name in categorical):
            measures += [share_of(name, value) for value in (*common, OTHER)]
        measures.append(parse_measure(f"missing({name})"))
    if len(measures) > MAX_MEASURES:
        raise UserError(
            f"these columns give more than the limit of {MAX_MEASURES:,} measures. See --columns."
        )
    return measures


def _common_values(cells: pa.Array, read_options: ReadOptions, *, insist: bool) -> list[str]:
    """Of a column with few values, each of which recurs."""
    codes, values = distinct_cells(canonical(cells.filter(~MissingValues(read_options.na).of(cells))))
    if not insist and (len(values) > min(FEW_VALUES, len(codes) / 4) or _runs_in_turn(codes, len(values))):
        return []
    counts = np.bincount(codes, minlength=len(values))
    common = [values[at] for at in np.argsort(-counts)[:FEW_VALUES] if counts[at] >= COMMON * len(codes)]
    return sorted(set(common) - {OTHER})


def _runs_in_turn(codes: Ints, values: int) -> bool:
    """Whether one value gives way to the next and seldom comes back, as a date or a batch's number does."""
    return bool(values > 1 and np.count_nonzero(np.diff(codes)) < 2 * values)


def _with_columns(
    source: Columns, measures: list[Measure], sample: dict[str, pa.Array], read_options: ReadOptions
) -> Columns:
    """With the columns that the measures need. One is read as text unless a measure needs its numbers."""
    levels, units = {}, {}
    used: dict[str, list[Measure]] = {}
    for measure, name in source_names(measures, list(sample)).items():
        used.setdefault(name, []).append(measure)
    for name, own in used.items():
        shares = [measure for measure in own if measure.function == "share"]
        if not any(measure.needs_numbers for measure in own):
            levels[name] = sorted(set(levels_of(shares)) - {OTHER})
            continue
        cells = _numbers(sample[name], read_options)
        unit, values = unit_and_values(cells, name)
        if len(cells) and np.isnan(values).mean() > 0.5:
            needy = next(measure for measure in own if measure.needs_numbers)
            raise UserError(
                f"--measure {quoted(needy.name)} needs numbers, and {quoted(name)} holds {quoted(cells[0])}."
            )
        if odd := [measure.name for measure in shares if measure.number is None]:
            raise UserError(
                f"--measure {quoted(odd[0])} needs a number, since {quoted(name)} is measured as one."
            )
        if unit:
            units[name] = unit
    return replace(source, names=list(used), levels=levels, units=units)


def _lateness(first: Source, read_options: ReadOptions, source: Columns, every: float) -> float:
    """How long a bucket waits for its events, judging by how far the first ones are out of order."""
    reader = RowReader(first, read_options, replace(source, names=[], levels={}), keep=True, times="dates")
    parts = [reader.read(*block).timed.times for block in islice(reader.blocks(), 2)]
    clock = Times.joined(parts).clock if parts else np.zeros(0)
    clock = clock[~np.isnan(clock)]
    usual = float(np.clip(every / 10, *LATENESS)) if (clock % DAY).any() else 0.0
    if len(clock) < 3:
        return usual
    newest = np.maximum.accumulate(np.minimum(clock[:-2], clock[1:-1]))  # one wrong clock does not count
    delay = float(np.quantile(newest - clock[2:], 0.999))
    return max(usual, 1.5 * delay) if delay <= MOST_LATENESS else usual


def _bucket_columns(events: Events, measures: list[Measure], options: ColumnOptions) -> Columns:
    """The count is always carried, since it says how sure the other measures are."""
    source = events.source
    names = list(dict.fromkeys(measure.name for measure in measures))
    unwatched = [] if COUNT in names else [COUNT]
    header = [source.time[0], *source.by_columns, *names, *unwatched]
    if twice := [name for name, times in Counter(header).items() if times > 1]:
        raise UserError(f"{listed(twice)} would name two columns of the buckets. Rename it in the input.")
    in_units = source_names(
        [each for each in measures if each.function not in ("share", "missing")], source.names
    )

    def named(given: Sequence[str]) -> list[str]:
        """A column of the events stands for those of its measures that are in its unit."""
        found = []
        for name in given:
            own = [measure.name for measure, column in in_units.items() if column == name]
            found += own or as_in_header([name], names, "a bucket")
        return found

    high, low = named(options.only_high), named(options.only_low)
    if both := sorted(set(high) & set(low)):
        raise UserError(f"{listed(both)} cannot be both --only-high and --only-low.")
    return Columns(
        names + unwatched,
        header,
        source.by,
        log_units=dict.fromkeys(named(options.log), 1.0),
        only_high=high,
        only_low=low,
        units={each.name: source.units[name] for each, name in in_units.items() if name in source.units},
        time=source.time[:1],
        timezone=source.timezone,
        zoned=source.zoned,
        events=events,
        event_count=COUNT,
        shares=[measure.name for measure in measures if measure.function in ("share", "missing")],
        averages=[measure.name for measure in measures if measure.function in ("mean", "quantile")],
        unwatched=unwatched,
    )
