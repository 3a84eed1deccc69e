"""What `watch` tells: that an incident has opened, or closed."""

from dataclasses import dataclass, field

from anomaly_cli.core.reasons import Reason


@dataclass(frozen=True)
class Event:
    """Times are instants, in seconds."""

    group: str | None  # None for the whole input
    kind: str
    row: int  # among those last followed, the one at which this became known
    time: float
    start: float
    end: float | None = None
    outcome: str | None = None  # on closing: recovered or new_normal
    rows: int = 0
    peak_score: float | None = None
    reasons: list[Reason] = field(default_factory=list)

    @property
    def event(self) -> str:
        return "opened" if self.outcome is None else "closed"
