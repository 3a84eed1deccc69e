"""`status` and `accept`, which need a state and no model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from anomaly_cli.core.alerts.status import Status
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.words import listed
from anomaly_cli.storage import state_file


@dataclass(frozen=True)
class Saved:
    memory: Mapping[str, Mapping[str, Any]]
    status: Status
    accepted: list[str]  # the incidents that the next `watch` will close


def read(path: str) -> Saved:
    _check_exists(path)
    found = []

    def recall(memory: Mapping[str, Mapping[str, Any]]) -> None:
        accepted = Stored(memory["accepted"]).texts("incidents") if memory.get("accepted") else []
        found.append(Saved(memory, Status.recall(memory["status"]), accepted))

    state_file.load(path, recall)
    return found[0]


def accept(path: str, incidents: Sequence[str]) -> None:
    """All of them, or none."""
    _check_exists(path)  # or a mistyped name would leave a lock behind
    with state_file.locked(path):
        saved = read(path)
        known = {event.incident for event in saved.status.open}
        if unknown := [incident for incident in incidents if incident not in known]:
            raise UserError(
                f"`watch` has no open incident {listed(unknown)} in {path}. See `anomaly status`."
            )
        accepted = sorted({*saved.accepted, *incidents})
        state_file.save({**saved.memory, "accepted": {"incidents": accepted}}, path)


def _check_exists(path: str) -> None:
    if not os.path.lexists(path):
        raise UserError(f"there is no state {path}. `anomaly watch --state` writes one.")
