"""The open incidents of state format 1, as today's."""

import json
from collections.abc import Mapping
from typing import Any

from anomaly_cli.core.alerts.incidents.state import Incident, State, Trouble
from anomaly_cli.core.alerts.incidents.symptom import Phase, Symptom
from anomaly_cli.core.reasons import Reason


def upgraded(memory: Mapping[str, Any]) -> dict[str, Any]:
    """One that had not opened yet starts afresh. Raises ValueError, TypeError or KeyError for a bad one."""
    episodes = json.loads(memory["episodes"].item())
    troubles = {group: _trouble(group, episode) for group, episode in episodes.items() if episode["opened"]}
    return State(troubles=troubles).memory()


def _trouble(group: str, episode: Mapping[str, Any]) -> Trouble:
    """Format 1 had no severity, so that of the next row is taken as told."""
    start, end, rows, calm = episode["start"], episode["end"], episode["rows"], episode["calm"]
    symptoms = {}
    for stored in episode["reasons"]:
        reason = Reason(**stored)
        symptom = Symptom(Phase.FIRING, reason=reason, reason_time=end, start=start, rows=rows, calm=calm)
        symptom.is_noisy = episode["kind"] == "noisy"
        symptoms[reason.column] = symptom
    incident = Incident(start, end, reminded=end, rows=rows, peak_score=episode["peak_score"], calm=calm)
    return Trouble(group, end, symptoms, incident)
