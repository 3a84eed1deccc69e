"""What is remembered of each group or column, as an array of records with named fields."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY

Records: TypeAlias = Any  # a np.recarray, whose fields a type checker cannot see

REPORTING, SILENT, GONE = 0, 1, 2
GONE_AFTER = 30 * DAY  # a silence that has been open for this long is the new normal
OUTCOMES = {REPORTING: "recovered", SILENT: None, GONE: "new_normal"}


def blank(fields: Mapping[str, Any], *shape: int) -> Records:
    """`fields` has the value that each starts from."""
    records: Records = np.recarray(shape, [(name, float, np.shape(start)) for name, start in fields.items()])
    for name, start in fields.items():
        records[name] = start
    return records


def joined(*parts: Records) -> Records:
    return np.concatenate(parts).view(np.recarray)


def saved(records: Records, prefix: str) -> dict[str, Any]:
    return {prefix + name: np.array(records[name]) for name in records.dtype.names}


def restored(fields: Mapping[str, Any], stored: Stored, prefix: str, *shape: int) -> Records:
    records = blank(fields, *shape)
    for name, start in fields.items():
        records[name] = stored.array(prefix + name, *shape, *np.shape(start))
    require(np.isin(records.status, list(OUTCOMES)).all(), "status")
    return records


def silence_event(
    group: str | None, reason: Reason, status: float, row: int, time: float, start: float, overdue: float
) -> Event:
    """`overdue` is how long it has been silent, as a share of its patience."""
    outcome, time = OUTCOMES[int(status)], float(max(time, start))
    severity = 1 + max(float(overdue), 0)
    end = time if outcome else None
    return Event(
        group, "silent", int(row), time, float(start), end, outcome, reasons=[reason], severity=severity
    )
