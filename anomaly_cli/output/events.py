"""Incidents as lines: for a mail, as CSV and as JSON."""

import json
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import split_name
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.times import iso
from anomaly_cli.core.words import count, duration_words, printable
from anomaly_cli.output.reasons import as_json, sentence
from anomaly_cli.tables.cells.times import utc_offsets
from anomaly_cli.tables.columns.names import distinct
from anomaly_cli.tables.formats.csv.dialect import quote_cell

KEYS = ["event", "time", "kind", "start", "end", "rows", "peak_score", "reason", "outcome"]
OUTCOMES = {"recovered": "recovered", "new_normal": "accepted as the new normal"}


class EventWriter:
    def __init__(self, columns: Columns, form: str) -> None:
        self.columns, self.form = columns, form
        self.by = distinct([*KEYS, *columns.by_columns])[len(KEYS) :]  # a column called kind is kind#2
        self.keys = [*KEYS[:2], *self.by, *KEYS[2:]]

    def header(self) -> str:
        return _csv(self.keys) if self.form == "csv" else ""

    def line(self, event: Event, offset: float, *, zoned: bool) -> str:
        fields: dict[str, Any] = vars(event) | self._group(event.group) | {"event": event.event}
        for key in ("time", "start", "end"):
            fields[key] = None if fields[key] is None else self._time(fields[key], offset, zoned)
        if self.form == "jsonl":
            fields["reason"] = list(map(_silent_json if event.kind == "silent" else as_json, event.reasons))
            return json.dumps({key: fields[key] for key in self.keys}, separators=(",", ":")) + "\n"
        fields["reason"] = silent_words(event) if event.kind == "silent" else sentence(event.reasons)
        if self.form == "csv":
            return _csv([fields[key] for key in self.keys])
        return printable(self._text(event, fields)) + "\n"

    def _group(self, name: str | None) -> dict[str, str | None]:
        """A group from before a refit may have had other columns."""
        parts = [] if name is None else split_name(name) if len(self.by) > 1 else [name]
        return dict(zip(self.by, [*parts, *[None] * len(self.by)], strict=False))

    def _time(self, instant: float, offset: float, zoned: bool) -> str:
        if self.columns.timezone:
            (offset,) = utc_offsets(np.array([instant]), self.columns.timezone)
        return iso(instant, offset, zoned=zoned)

    def _text(self, event: Event, fields: dict[str, Any]) -> str:
        who = " ".join(f"{name}={fields[name]}" for name in self.by if fields[name] is not None)
        start, reason = fields["start"].replace("T", " "), fields["reason"]
        if event.outcome is None or event.end is None:
            what = f"{event.kind} since {start}"
        else:
            span = (
                f"from {start} to {fields['end'].replace('T', ' ')}"
                if event.end > event.start
                else f"at {start}"
            )
            length = [duration_words(event.end - event.start)] * (event.end > event.start)
            length += [count(event.rows, "row")] * (event.rows > 0)
            what = f"{event.kind} {span} ({', '.join(length) or 'briefly'}), {OUTCOMES[event.outcome]}"
            reason = f"{'there had been' if event.kind == 'silent' else 'at worst'} {reason}"
        return "  ".join(filter(None, [event.event, who, f"{what}: {reason}"]))


def _csv(cells: list[Any]) -> str:
    return ",".join("" if cell is None else quote_cell(str(cell), ",") for cell in cells) + "\n"


def silent_words(event: Event) -> str:
    (reason,) = event.reasons
    if event.group is None:
        return "no new rows in the input"
    what = f"nothing in column {printable(reason.column)}" if reason.column else "no measurements"
    return f"{what} (expected every {duration_words(float(reason.expected))})" if reason.expected else what


def _silent_json(reason: Reason) -> dict[str, Any]:
    return {"column": reason.column or None, "value": None, "expected": None, "direction": "silent"}
