"""Reading the TOML file of --rules."""

import math
import re
import tomllib
from datetime import UTC, date, datetime, time
from typing import Any

from anomaly_cli.core.alerts.rules import Entry, Rules, Window
from anomaly_cli.core.columns import HUGE, Columns
from anomaly_cli.core.durations import seconds_in
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import listed, quoted

KEYS = ("match", "direction", "min_change", "above", "below", "for", "silent_after", "mute")
MOST_BYTES = 1 << 20


def load(path: str, columns: Columns) -> Rules:
    document = _document(path)
    tables = document.pop("rule", [])
    if document:
        raise UserError(f"{path}: unknown key {listed(document)}. Each rule starts with a line [[rule]].")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UserError(f"{path}: each rule starts with a line [[rule]], in double brackets.")
    entries = []
    for number, table in enumerate(tables, 1):
        try:
            entries.append(_entry(table, columns))
        except UserError as error:
            raise UserError(f"{path}, rule {number}: {error}") from None
    return Rules(entries, columns)


def _document(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read the rules {path}: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise UserError(f"{path} is over the limit of {MOST_BYTES >> 20} MB for a rules file.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None


def _entry(table: dict[str, Any], columns: Columns) -> Entry:
    settings: dict[str, Any] = {}
    for key, value in table.items():
        if key == "direction":
            settings[key] = _direction(value)
        elif key == "min_change":
            settings["min_change"], settings["min_share"] = _min_change(value)
        elif key in ("above", "below"):
            settings[key] = _limit(key, value)
        elif key == "for":
            settings["lasting"] = _duration(key, value)
        elif key == "silent_after":
            settings[key] = _silent_after(value)
        elif key == "mute":
            settings[key] = _windows(value)
        elif key != "match":
            raise UserError(f"unknown key {quoted(key)}. The keys are {', '.join(KEYS)}.")
    if settings.get("below", -math.inf) > settings.get("above", math.inf):
        raise UserError("`below` is higher than `above`, so every value would be past a limit.")
    return Entry(_match(table.get("match", {}), columns), settings)


def _match(value: Any, columns: Columns) -> dict[str, str]:
    if not isinstance(value, dict):
        raise UserError('`match` must be a table, such as { column = "disk" }.')
    known = [*columns.by_columns, "column"]
    for key, glob in value.items():
        if key not in known:
            raise UserError(f"unknown key {quoted(key)} in `match`. This model has {listed(known)}.")
        if not isinstance(glob, str):
            raise UserError(f'{quoted(key)} in `match` must be a text in quotes, such as "db-*".')
    return value


def _direction(value: Any) -> str:
    if value not in ("high", "low", "both"):
        raise UserError('`direction` must be "high", "low" or "both".')
    return str(value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < HUGE


def _min_change(value: Any) -> tuple[float, float]:
    """In the column's unit, and as a share."""
    if _is_number(value) and value >= 0:
        return float(value), 0.0
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)? ?%", value):
        return 0.0, float(value[:-1]) / 100
    raise UserError('`min_change` must be a number that is not negative, or a share such as "5%".')


def _limit(key: str, value: Any) -> float:
    """`above = inf` and `below = -inf` lift the limit of an earlier rule."""
    none = math.inf if key == "above" else -math.inf
    if not _is_number(value) and value != none:
        raise UserError(f"`{key}` must be a number, without quotes or a unit.")
    return float(value)


def _duration(key: str, value: Any) -> float:
    seconds = seconds_in(value) if isinstance(value, str) else None
    if seconds is None:
        raise UserError(f'`{key}` must be a duration in quotes, such as "90s", "15m", "2h" or "14d".')
    return seconds


def _silent_after(value: Any) -> float:
    seconds = math.inf if value == "never" else _duration("silent_after", value)
    if not seconds:
        raise UserError('`silent_after` cannot be zero. "never" turns it off.')
    return seconds


def _windows(value: Any) -> tuple[Window, ...]:
    if not isinstance(value, list) or not all(_is_pair_of_times(pair) for pair in value):
        raise UserError(
            "`mute` must list pairs of times without quotes, "
            "such as [[2026-03-01T02:00:00, 2026-03-01T04:00:00]]."
        )
    return tuple(_window(_moment(start), _moment(end)) for start, end in value)


def _is_pair_of_times(pair: Any) -> bool:
    return isinstance(pair, list) and len(pair) == 2 and all(isinstance(each, date) for each in pair)


def _moment(day_or_time: date) -> datetime:
    return day_or_time if isinstance(day_or_time, datetime) else datetime.combine(day_or_time, time())


def _window(start: datetime, end: datetime) -> Window:
    zoned = start.tzinfo is not None
    if zoned != (end.tzinfo is not None):
        raise UserError("in `mute`, give both times of a pair an offset, or neither.")
    if end <= start:
        raise UserError(f"in `mute`, the end {end.isoformat()} is not after its start.")
    if not zoned:
        start, end = start.replace(tzinfo=UTC), end.replace(tzinfo=UTC)
    return Window(start.timestamp(), end.timestamp(), zoned)
