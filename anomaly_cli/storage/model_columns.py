"""A model's columns in the metadata of its file."""

import math
from dataclasses import replace
from datetime import date
from typing import Any

from anomaly_cli.core.columns import Columns, Events
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.stored import Stored, require

# Each of these keys holds the field of `Columns` that has its name.
LISTS_OF_MEASUREMENTS = ("only_high", "only_low", "complete", "counters", "shares", "averages", "unwatched")
LISTS = ("header", "na", "time", "holiday_dates", *LISTS_OF_MEASUREMENTS)
VALUES: dict[str, Any] = {
    "by": str | None,
    "by_found": bool,
    "log_units": dict,
    "levels": dict,
    "units": dict,
    "semicolon_decimal": str | None,
    "timezone": str | None,
    "time_format": str | None,
    "day_first": bool | None,
    "zoned": bool,
    "holidays": str | None,
    "event_count": str | None,
}
SECONDS = ("lateness", "first_time", "usual_start", "usual_end")  # these are the fields of `Events`


def columns_metadata(columns: Columns) -> dict[str, Any]:
    metadata: dict[str, Any] = {"columns": columns.names, "events": None}
    if events := columns.events:
        seconds = {key: getattr(events, key) for key in SECONDS}
        metadata["events"] = {"every": events.every, **seconds, "source": columns_metadata(events.source)}
    return metadata | {key: getattr(columns, key) for key in (*LISTS, *VALUES)}


def read_columns(stored: Stored) -> Columns:
    """Raises ValueError or KeyError for parts that do not make them."""
    columns = _columns(stored)
    require(columns.names and all(columns.levels.values()), "columns")
    require(set(columns.by_columns).isdisjoint(columns.names), "by")
    if stored.parts["events"] is None:
        return columns
    from anomaly_cli.tables.events.measuring import Measuring

    columns = replace(columns, events=_events(Stored(stored.parts["events"])))
    require(len(columns.time) == 1 and "count" in columns.names, "events")
    require(columns.header == [*columns.time, *columns.by_columns, *columns.names], "header")
    try:
        Measuring(columns).no_totals()
    except UserError as error:
        raise ValueError("bad measures") from error
    return columns


def _events(stored: Stored) -> Events:
    every, source = stored.value("every", int), _columns(Stored(stored.parts["source"]))
    seconds = {key: stored.value(key, float) for key in SECONDS}
    require(0 < every < 1e12 and source.time and all(abs(each) < 1e12 for each in seconds.values()), "events")
    return Events(every, source, **seconds)


def _columns(stored: Stored) -> Columns:
    fields: dict[str, Any] = {key: stored.texts(key) for key in LISTS}
    fields |= {key: stored.value(key, kind) for key, kind in VALUES.items()}
    columns = Columns(stored.texts("columns"), **fields)
    _check_names(columns)
    _check_values(columns)
    return columns


def _check_names(columns: Columns) -> None:
    names, header = set(columns.names), set(columns.header)
    require(len(names) == len(columns.names) and names <= header, "columns")
    for key in (*LISTS_OF_MEASUREMENTS, "log_units", "levels"):
        require(set(getattr(columns, key)) <= names, key)
    require(columns.event_count in (None, *names), "event_count")
    require(set(columns.by_columns) <= header, "by")
    require(set(columns.time) <= header - names, "time")


def _check_values(columns: Columns) -> None:
    require(all(0 < unit < math.inf for unit in columns.log_units.values()), "log_units")
    for name in columns.levels:
        Stored(columns.levels).texts(name)
    require(all(isinstance(unit, str) for unit in columns.units.values()), "units")
    require(columns.semicolon_decimal in (None, ".", ","), "semicolon_decimal")
    for day in columns.holiday_dates:
        date.fromisoformat(day)
    if columns.timezone:
        from zoneinfo import ZoneInfo

        ZoneInfo(columns.timezone)
