"""All that is remembered from one row to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from anomaly_cli.core.alerts import records
from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.incidents.limits import Limits
from anomaly_cli.core.alerts.incidents.symptom import Phase, Symptom
from anomaly_cli.core.alerts.records import Instant
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.stored import require


@dataclass
class Incident:
    start: Instant
    end: Instant  # its last abnormal row so far
    reminded: Instant  # when it opened, or was last told as ongoing
    rows: int = 0  # abnormal ones
    peak_score: float = 0.0
    calm: int = 0  # rows since the last abnormal one
    rows_since_page: int = 0  # since it opened or worsened
    rows_since_reminder: int = 0
    has_changed: bool = False  # a column has settled at a new level
    past: dict[str, Symptom] = field(default_factory=dict)  # of each column, its worst that is over


@dataclass
class Trouble:
    """A group that is not calm."""

    group: str
    time: Instant  # of its last row
    symptoms: dict[str, Symptom] = field(default_factory=dict)  # by column
    incident: Incident | None = None

    @property
    def firing(self) -> list[Symptom]:
        return [symptom for symptom in self.symptoms.values() if symptom.phase is Phase.FIRING]

    @property
    def is_abnormal(self) -> bool:
        """On its last row."""
        return self.incident is not None and self.incident.calm == 0

    def event(self, what: str, row: int, time: float, about: list[Symptom] | None = None) -> Event:
        """`what` is opened, worsened, ongoing or an outcome. The symptoms that it is `about` come first."""
        incident = self.incident
        assert incident
        everything = _worst_first([*self.firing, *incident.past.values()])
        is_closing = what in ("recovered", "new_normal")
        current = [*_worst_first(about or []), *_worst_first(self.firing)]
        named = everything if is_closing or not current else current
        reasons: dict[str, Reason] = {}
        for symptom in named:
            assert symptom.reason
            reasons.setdefault(symptom.reason.column, symptom.reason)
        return Event(
            self.group or None,
            named[0].kind,
            row,
            time,
            incident.start,
            end=None if what in ("opened", "worsened") else incident.end,
            outcome=what if is_closing else None,
            rows=incident.rows,
            peak_score=incident.peak_score,
            reasons=list(reasons.values()),
            severity=max(everything[0].peak, 1.0),
            update=what if what in ("worsened", "ongoing") else None,
        )


def _worst_first(symptoms: list[Symptom]) -> list[Symptom]:
    return sorted(symptoms, key=lambda symptom: symptom.peak, reverse=True)


@dataclass
class State:
    fit_id: int | None = None
    troubles: dict[str, Trouble] = field(default_factory=dict)  # by group
    limits: Limits = field(default_factory=Limits)
    # For each cause, such as "high cpu": the groups in which it has lately been ready to fire, and when.
    alarms: dict[str, dict[str, float]] = field(default_factory=dict)

    @staticmethod
    def recall(memory: Mapping[str, Any]) -> "State":
        """Raises ValueError, TypeError or KeyError if the memory is bad."""
        state: State = records.loaded(State, memory["state"])
        for group, trouble in state.troubles.items():
            past = trouble.incident.past.values() if trouble.incident else []
            told = [*trouble.firing, *past]
            require(group == trouble.group and bool(told) == bool(trouble.incident), "incident")
            require(all(symptom.reason and symptom.start is not None for symptom in told), "incident")
        return state

    def memory(self) -> dict[str, Any]:
        return {"state": records.dumped(self)}

    def ongoing(self) -> list[Event]:
        """Each open incident as it stands, at the time of its last abnormal row."""
        troubles = self.troubles.values()
        return [each.event("ongoing", 0, each.incident.end) for each in troubles if each.incident]


def open_in(memory: Mapping[str, Any]) -> list[Event]:
    return State.recall(memory).ongoing()
