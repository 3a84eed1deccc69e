"""What `watch` tells of an incident: that it has opened, worsened, is ongoing, or has closed."""

import hashlib
from dataclasses import dataclass, field

from anomaly_cli.core.alerts.records import Instant
from anomaly_cli.core.alerts.rules import labels_of
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.reasons import Reason

Key = tuple[str | None, float, str | None]


@dataclass(frozen=True)
class Event:
    """One line about one group. Times are instants, in seconds."""

    group: str | None  # None for the whole input
    kind: str  # spike, shift, noisy, stuck, drift, limit or silent
    row: int  # among those last followed, the one at which this became known
    time: Instant
    start: Instant
    end: Instant | None = None
    outcome: str | None = None  # on closing: recovered or new_normal
    rows: int = 0
    peak_score: float | None = None
    reasons: list[Reason] = field(default_factory=list)
    severity: float = 1.0  # the peak so far, as a multiple of what opens an incident
    update: str | None = None  # between opening and closing: worsened or ongoing
    incident: str = ""  # the id, which several groups may share
    shared: "Shared | None" = None

    @property
    def event(self) -> str:
        return "closed" if self.outcome else self.update or "opened"

    @property
    def key(self) -> Key:
        """The same on all the lines of one group's incident. A silent column has an incident to itself."""
        silent_column = self.reasons[0].column if self.kind == "silent" else None
        return self.group, float(self.start), silent_column


@dataclass(frozen=True)
class Shared:
    """An incident of several groups as a whole, as it stood after one group's event."""

    is_news: bool  # whether that event matters to someone who follows the whole
    groups: int
    fleet: int | None  # how many groups there are in all, if that is known
    changed: int  # how many have closed as the new normal
    worst: list[Event]  # the last word on its worst few groups
    start: Instant
    end: Instant | None


def cause_of(reason: Reason, group: str | None, columns: Columns) -> str:
    """What two groups must have in common to share an incident."""
    if reason.direction == "silent":
        return f"silent {reason.column}"
    return f"{reason.direction} {measure_of(reason.column, group, columns)}"


def measure_of(column: str, group: str | None, columns: Columns) -> str:
    """What is measured. In the long form that is no column, but the group's `metric`."""
    if len(columns.names) > 1:
        return column
    return labels_of(group, columns.by_columns).get("metric", column)


def own_id(event: Event) -> str:
    """The id of an incident that begins with this group."""
    return hashlib.sha256(ascii(event.key).encode()).hexdigest()[:8]
