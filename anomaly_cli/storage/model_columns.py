"""A model's columns in the metadata of its file."""

import math
from datetime import date
from typing import Any

from anomaly_cli.core.columns import Columns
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


def columns_metadata(columns: Columns) -> dict[str, Any]:
    return {"columns": columns.names} | {key: getattr(columns, key) for key in (*LISTS, *VALUES)}


def read_columns(stored: Stored) -> Columns:
    """Raises ValueError or KeyError for parts that do not make them."""
    fields: dict[str, Any] = {key: stored.texts(key) for key in LISTS}
    fields |= {key: stored.value(key, kind) for key, kind in VALUES.items()}
    columns = Columns(stored.texts("columns"), **fields)
    _check_names(columns)
    _check_values(columns)
    return columns


def _check_names(columns: Columns) -> None:
    names, header = set(columns.names), set(columns.header)
    require(names and len(names) == len(columns.names) and names <= header, "columns")
    for key in (*LISTS_OF_MEASUREMENTS, "log_units", "levels"):
        require(set(getattr(columns, key)) <= names, key)
    require(columns.event_count in (None, *names), "event_count")
    require(set(columns.by_columns) <= header - names, "by")
    require(set(columns.time) <= header - names, "time")


def _check_values(columns: Columns) -> None:
    require(all(0 < unit < math.inf for unit in columns.log_units.values()), "log_units")
    require(all(Stored(columns.levels).texts(name) for name in columns.levels), "levels")
    require(all(isinstance(unit, str) for unit in columns.units.values()), "units")
    require(columns.semicolon_decimal in (None, ".", ","), "semicolon_decimal")
    for day in columns.holiday_dates:
        date.fromisoformat(day)
    if columns.timezone:
        from zoneinfo import ZoneInfo

        ZoneInfo(columns.timezone)
