"""What is open: for a person, as JSON lines, and as Prometheus' metrics."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from anomaly_cli.core.alerts.events import Event, Shared
from anomaly_cli.core.alerts.rules import labels_of
from anomaly_cli.core.alerts.status import Status
from anomaly_cli.core.words import count, duration_words, printable
from anomaly_cli.output.events import Clock, EventWriter

NAMED_GROUPS = 3  # of a shared incident
RESERVED_LABELS = ("state", "incident", "kind", "column", "le", "quantile")  # the last two by Prometheus


@dataclass(frozen=True)
class Heading:
    by_columns: list[str]
    timezone: str | None


def as_jsonl(status: Status, events: list[Event]) -> str:
    writer = EventWriter(Heading(status.by, status.timezone), "jsonl")
    return writer.lines([(event, status.offset) for event in events], zoned=status.zoned)


def as_text(status: Status, events: list[Event], accepted: list[str], now: float) -> str:
    writer = EventWriter(Heading(status.by, status.timezone), "text")
    clock = Clock(status.timezone, status.offset, status.zoned)
    lines = []
    for incident, its_events in groupby(events, lambda event: event.incident):
        own = list(its_events)
        start = min(event.start for event in own)
        shared = Shared(True, len(own), None, 0, own[:NAMED_GROUPS], start, None)
        note = " (accepted)" if incident in accepted else ""
        severity = f"{own[0].severity:,.{1 if own[0].severity < 100 else 0}f}"
        lines.append(f"{incident}{note}  severity {severity}  {writer.story(own[0], shared, clock)}")
    summary = f"{count(len(lines), 'incident')} open." if lines else "Nothing is open."
    if status.newest is None:
        lines.append(f"{summary} No row has come yet.")
    else:
        ago = duration_words(max(round(now - status.grew), 0))
        lines.append(f"{summary} The last row came {ago} ago, and is dated {clock.words(status.newest)}.")
    return "".join(printable(line) + "\n" for line in lines)


def as_prometheus(status: Status, events: list[Event], state: str) -> str:
    """The text exposition format. `state` tells apart the files of several jobs in one collector's folder."""
    job = {"state": state}
    names = _label_names(status.by)
    severities = []
    for event in events:
        about = {"incident": event.incident, "kind": event.kind, "column": event.reasons[0].column}
        severities.append((job | about | labels_of(event.group, names), event.severity))
    incidents = len({event.incident for event in events})
    lines = [
        *_gauge("anomaly_open_incidents", "How many incidents are open.", [(job, incidents)]),
        *_gauge("anomaly_incident_severity", "The peak so far, of each group's open incident.", severities),
        *_gauge("anomaly_last_row_timestamp_seconds", "When rows last came.", [(job, status.grew)]),
    ]
    return "".join(line + "\n" for line in lines)


def _gauge(name: str, purpose: str, samples: list[tuple[dict[str, str], float]]) -> Iterator[str]:
    yield f"# HELP {name} {purpose}"
    yield f"# TYPE {name} gauge"
    for labels, value in samples:
        yield f"{name}{{{_labels(labels)}}} {value:.12g}"


def _labels(labels: Mapping[str, str]) -> str:
    pairs = []
    for name, value in labels.items():
        escaped = printable(value, lines=True).replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
        pairs.append(f'{name}="{escaped}"')
    return ",".join(pairs)


def _label_names(columns: list[str]) -> list[str]:
    """A valid and distinct name for each group column."""
    names: list[str] = []
    for column in columns:
        name = re.sub("[^a-z0-9]+", "_", column.lower()).strip("_") or "group"
        while name in names or name in RESERVED_LABELS or name[0].isdigit():
            name = f"group_{name}"
        names.append(name)
    return names
