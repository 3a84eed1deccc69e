"""Incidents as lines: for a mail, as CSV and as JSON."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from anomaly_cli.core.alerts.events import Event, Shared
from anomaly_cli.core.alerts.rules import labels_of
from anomaly_cli.core.groups import joined_name
from anomaly_cli.core.reasons import MOST_REASONS, Reason
from anomaly_cli.core.times import iso
from anomaly_cli.core.words import count, duration_words, printable
from anomaly_cli.output.reasons import as_json, sentence
from anomaly_cli.tables.columns.names import distinct

KEYS = ["event", "time", "kind", "start", "end", "rows", "peak_score", "reason", "outcome"]
KEYS += ["incident", "severity"]
OUTCOMES = {"recovered": "recovered", "new_normal": "accepted as the new normal"}

Told = Sequence[tuple[Event, float]]  # each with the UTC offset of its row


class Layout(Protocol):
    """What the lines need of a model's columns."""

    @property
    def by_columns(self) -> list[str]: ...

    @property
    def timezone(self) -> str | None: ...


class Clock:
    """Writes times as the input had them."""

    def __init__(self, timezone: str | None, offset: float, zoned: bool) -> None:
        self.timezone, self.offset, self.zoned = timezone, offset, zoned

    def iso(self, instant: float) -> str:
        offset = self.offset
        if self.timezone:
            moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=instant)
            offset = (moment.astimezone(ZoneInfo(self.timezone)).utcoffset() or timedelta()).total_seconds()
        return iso(instant, offset, zoned=self.zoned)

    def words(self, instant: float) -> str:
        return self.iso(instant).replace("T", " ")


class EventWriter:
    def __init__(self, columns: Layout, form: str) -> None:
        self.timezone, self.form = columns.timezone, form
        self.by = distinct([*KEYS, *columns.by_columns])[len(KEYS) :]  # a column called kind is kind#2
        self.keys = [*KEYS[:2], *self.by, *KEYS[2:]]

    def header(self) -> str:
        return _csv(self.keys) if self.form == "csv" else ""

    def lines(self, told: Told, *, zoned: bool) -> str:
        if self.form == "text":
            return "".join(printable(line) + "\n" for line in self._text(told, zoned))
        records = self.records(told, zoned=zoned)
        if self.form == "jsonl":
            return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
        for record, (event, _) in zip(records, told, strict=True):
            record["reason"] = reason_words(event)
        return "".join(_csv(list(record.values())) for record in records)

    def records(self, told: Told, *, zoned: bool) -> list[dict[str, Any]]:
        return [self._record(event, Clock(self.timezone, offset, zoned)) for event, offset in told]

    def _record(self, event: Event, clock: Clock) -> dict[str, Any]:
        labels = labels_of(event.group, self.by)
        return {
            "event": event.event,
            "time": clock.iso(event.time),
            **{name: labels.get(name) for name in self.by},
            "kind": event.kind,
            "start": clock.iso(event.start),
            "end": None if event.end is None else clock.iso(event.end),
            "rows": event.rows,
            "peak_score": event.peak_score,
            "reason": list(map(_silent_json if event.kind == "silent" else as_json, event.reasons)),
            "outcome": event.outcome,
            "incident": event.incident,
            "severity": float(f"{event.severity:.4g}"),
        }

    def _text(self, told: Told, zoned: bool) -> Iterator[str]:
        """A shared incident is told as a whole. All its groups that open here make one line."""
        spread = {event.incident: event.shared for event, _ in told if event.event == "opened"}
        for event, offset in told:
            clock = Clock(self.timezone, offset, zoned)
            if event.shared and not event.shared.is_news:
                continue
            if event.event != "opened":
                yield f"{event.event}  {self.story(event, event.shared, clock)}"
            elif not event.shared:
                yield f"opened  {self.story(event, spread.pop(event.incident, None), clock)}"
            elif event.incident in spread:  # an earlier run told of its first groups
                yield f"worsened  {self.story(event, spread.pop(event.incident), clock)}"

    def story(self, event: Event, shared: Shared | None, clock: Clock) -> str:
        """Who, what, when and why."""
        if shared and shared.groups > 1 and event.update != "worsened":
            return self._shared_story(event, shared, clock)
        reason = reason_words(event)
        when = f"since {clock.words(event.start)}"
        if event.outcome:
            when = f"{_span(event.start, event.end, event.rows, clock)}, {OUTCOMES[event.outcome]}"
            reason = f"{'there had been' if event.kind == 'silent' else 'at worst'} {reason}"
        story = f"{event.kind} {when}: {reason}"
        return f"{who}  {story}" if (who := self._who(event)) else story

    def _shared_story(self, event: Event, shared: Shared, clock: Clock) -> str:
        worst, others = shared.worst[0], shared.worst[1:]
        causes = [f"{reason.direction} {reason.column}".strip() for reason in worst.reasons[:MOST_REASONS]]
        when = f"since {clock.words(shared.start)}"
        if event.outcome:
            when = f"{_span(shared.start, shared.end, 0, clock)}, {_outcomes(shared)}"
        fleet = f" of {shared.fleet:,}" if shared.fleet else ""
        names = ", ".join(self._who(each) for each in others)
        unnamed = shared.groups - len(shared.worst)
        also = f"; also {names}" if others else ""
        more = f" and {unnamed:,} more" if others and unnamed else ""
        return (
            f"{shared.groups:,}{fleet} {groups_noun(self.by)}: {', '.join(causes)} {when}. "
            f"{self._who(worst)}: {reason_words(worst)}{also}{more}"
        )

    def _who(self, event: Event) -> str:
        return " ".join(f"{name}={value}" for name, value in labels_of(event.group, self.by).items())


def groups_noun(by_columns: list[str]) -> str:
    """Such as hosts."""
    if len(by_columns) > 1:
        return "series"
    (name,) = by_columns or ["group"]
    return name if name.endswith("s") else f"{name}s"


def _span(start: float, end: float | None, rows: int, clock: Clock) -> str:
    length = [count(rows, "row")] if rows else []
    if end is None or end <= start:
        return f"at {clock.words(start)} ({', '.join(length) or 'briefly'})"
    length.insert(0, duration_words(end - start))
    return f"from {clock.words(start)} to {clock.words(end)} ({', '.join(length)})"


def _outcomes(shared: Shared) -> str:
    if 0 < shared.changed < shared.groups:
        return f"{shared.groups - shared.changed:,} recovered and {shared.changed:,} {OUTCOMES['new_normal']}"
    return OUTCOMES["new_normal" if shared.changed else "recovered"]


def _csv(cells: list[Any]) -> str:
    return joined_name(["" if cell is None else str(cell) for cell in cells]) + "\n"


def reason_words(event: Event) -> str:
    """The first few reasons in full, and the other columns by name."""
    if event.kind == "silent":
        return silent_words(event)
    words = sentence(event.reasons[:MOST_REASONS])
    others = [f"{reason.direction} {reason.column}" for reason in event.reasons[MOST_REASONS:]]
    return f"{words}; and {printable(', '.join(others))}" if others else words


def silent_words(event: Event) -> str:
    reason = event.reasons[0]
    if event.group is None and not reason.column:
        return "no new rows in the input"
    what = f"nothing in column {printable(reason.column)}" if reason.column else "no measurements"
    return f"{what} (expected every {duration_words(float(reason.expected))})" if reason.expected else what


def _silent_json(reason: Reason) -> dict[str, Any]:
    return {"column": reason.column or None, "value": None, "expected": None, "direction": "silent"}
