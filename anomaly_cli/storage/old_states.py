"""State format 1, mapped by name to today's.

The detector's memory is dropped, as after a refit. What had been seen, and what was open, goes on.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.events import Event, own_id
from anomaly_cli.core.alerts.incidents import open_in
from anomaly_cli.core.alerts.status import Status
from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.groups import split_name
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.times import DAY, NEVER
from anomaly_cli.storage import old_incidents

SILENT = 1
Stages = dict[str, dict[str, Any]]


def upgraded(old: Mapping[str, Mapping[str, Any]]) -> Stages:
    """Raises ValueError, TypeError or KeyError for a bad one."""
    watch, silence, seen = old["watch"], Stored(old["silence"]), Stored(old["seen"])
    stalled_at = float(silence.array("clocks", 3)[0])
    now = _newest(seen.array("newest", -1), stalled_at)
    recent = [now] * 31 if now > NEVER else []
    own = {"fit_id": None, "reading": None, "by": watch["by"], "zoned": watch["zoned"]}
    memory: Stages = {
        "monitor": own | {"dropped": watch["orphans"]},
        "logs": dict(old.get("logs", {})),
        "clock": _arrays(now=now, offset=watch["offset"], recent=recent, rows_behind=0, groups_behind=[]),
        "coverage": _coverage(seen, now),
        "repeats": _arrays(recent=np.zeros((0, 2)), horizon=NEVER, last_blank=now),
        "gaps": _arrays(recent=np.full((2, 2), NEVER), left_off=NEVER),
        "stall": {
            "status": SILENT if watch["opened"] else 0,
            "start": stalled_at if watch["opened"] and stalled_at > NEVER else NEVER,
            "grew": watch["grew"],
            "reached": now,
            "span": watch["pace"],
            "rhythm": watch["pace"],
        },
        "silence": _silence(silence, now),
        "incidents": old_incidents.upgraded(old["incidents"]),
        "sharing": {"ledger": "{}"},
    }
    if watch["opened"] and stalled_at == NEVER:  # before any row, from a time that only the model knew
        memory["stall"]["status"] = 0
    return memory | {"status": _status(memory, watch, now).memory()}


def _arrays(**parts: Any) -> dict[str, Any]:
    return {name: np.array(part, float) for name, part in parts.items()}


def _newest(by_group: Floats, newest: float) -> float:
    """Format 1 believed a row from the future. One group that is days ahead of all the others had one."""
    others = np.sort(by_group[by_group > NEVER])[:-1]
    return float(others[-1]) if len(others) > 1 and newest > others[-1] + 2 * DAY else newest


def _coverage(seen: Stored, now: float) -> dict[str, Any]:
    names = seen.texts("names")
    newest = np.minimum(seen.array("newest", len(names)), now)
    spans = np.column_stack([np.arange(len(names)), np.full(len(names), NEVER), newest])
    ahead = [(group, time, time) for group, time in enumerate(seen.array("newest", -1)) if time > now]
    spans = np.array(sorted([*map(tuple, spans), *ahead])).reshape(-1, 3)
    return {"names": names} | _arrays(spans=spans, sealed=newest, floor=seen.number("floor"))


def _silence(old: Stored, now: float) -> dict[str, Any]:
    """Its clock skipped gaps, so each group is waited for from where the input had come."""
    names, columns = old.texts("names"), old.texts("columns")
    size, table = len(names), (len(names), len(columns))
    status, column_status = old.array("status", size), old.array("column_status", *table)
    since, filled = old.array("since", size), old.array("filled", *table)
    since = np.where(status == SILENT, since, np.minimum(since, now))
    has_reported = old.array("heard", size) > NEVER
    longest = old.array("longest", size)
    texts = {"names": names, "column_names": columns, "sole_column": columns if len(columns) == 1 else [""]}
    return (texts | {"dropped_groups": [], "dropped_columns": []}) | _arrays(
        dropped_starts=[],
        group_status=status,
        group_first=np.full(size, NEVER),
        group_since=since,
        group_latest=np.where(has_reported, since, NEVER),
        group_heard=np.where(has_reported, now, NEVER),
        group_due=np.full(size, now),
        group_lag=np.zeros(size),
        group_lagged=np.full(size, NEVER),
        group_reports=old.array("reports", size),
        group_gaps=np.repeat(longest[:, None], 10, axis=1),
        column_status=column_status,
        column_filled=np.where(column_status == SILENT, filled, np.minimum(filled, now)),
        column_empties=old.array("empties", *table),
    )


def _status(memory: Stages, watch: Mapping[str, Any], now: float) -> Status:
    """How long the input may be quiet depends on the model, so that waits for the next `watch`."""
    silence = memory["silence"]
    names, (sole_column,) = silence["names"], silence["sole_column"]
    silences: list[tuple[str | None, str, float]] = []
    for group in np.flatnonzero(silence["group_status"] == SILENT):
        silences.append((names[group], sole_column, silence["group_since"][group]))
    for group, column in np.argwhere(silence["column_status"] == SILENT):
        silences.append(
            (names[group], silence["column_names"][column], silence["column_filled"][group, column])
        )
    if memory["stall"]["status"] == SILENT:
        silences.append((None, "", memory["stall"]["start"]))
    events = open_in(memory["incidents"]) + [
        Event(group, "silent", 0, float(start), float(start), reasons=[Reason("silent", column, "", None)])
        for group, column, start in silences
    ]
    return Status(
        open=[replace(event, incident=own_id(event)) for event in events],
        by=split_name(watch["by"]) if watch["by"] else [],
        timezone=None,
        offset=watch["offset"],
        zoned=watch["zoned"],
        newest=now if now > NEVER else None,
        grew=watch["grew"],
        patience=np.inf,
    )
