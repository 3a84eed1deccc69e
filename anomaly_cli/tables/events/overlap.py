"""An export of events that repeats what the last run has read.

Equal events are common, so one cannot be told from its repeat. A long run of them can: the new events are
those after the place where the last ones of the earlier run come again.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.hashing import fingerprints, name_checksums
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.times import NEVER

RUN = 256  # events


@dataclass
class Overlap:
    last: Floats = field(default_factory=lambda: np.zeros(0))  # of the last events that were new
    closed: float = NEVER  # events before this position are in buckets that are over
    horizon: float = NEVER  # and a run of them after this one cannot have been read
    searching: bool = False
    late: int = 0  # events in buckets that are over, unless they prove to be repeats
    _read: Floats = field(default_factory=lambda: np.zeros(0))  # the last ones of the search
    _held: list[Timed] = field(default_factory=list)

    @classmethod
    def recalled(cls, stored: Stored, closed: float, horizon: float) -> "Overlap":
        last = stored.array("last_events", -1)
        return cls(last, closed, horizon, searching=len(np.unique(last)) > 1)

    def memory(self) -> dict[str, Any]:
        return {"last_events": self.last}

    def new(self, events: Timed, positions: Floats) -> list[Timed]:
        """The events that are known to be no repeats, with those that were held until then."""
        if not self.searching:
            self.last = np.append(self.last, _hashes(events[-RUN:]))[-RUN:]
            return [events]
        read = np.append(self._read, _hashes(events))
        if (end := _end_of(self.last, read)) is not None:
            new = slice(end - len(self._read), None)
            self.searching, self.late, self._held = False, 0, []
            return self.new(events[new], positions[new])
        self._read, is_open = read[-RUN:], positions >= self.closed
        self.late += int((~is_open).sum())
        self._held.append(events[is_open])
        return self.held() if len(events) and positions[-RUN:].min() > self.horizon else []

    def held(self) -> list[Timed]:
        """Ends the search."""
        if self.searching:
            self.last = np.append(self.last, self._read)[-RUN:]
        held, self._held, self.searching = self._held, [], False
        return held


def _hashes(events: Timed) -> Floats:
    return fingerprints(np.column_stack([events.times.instants, name_checksums(events.named), events.values]))


def _end_of(run: Floats, hashes: Floats) -> int | None:
    """Where `run` first ends among the hashes."""
    for end in (np.flatnonzero(hashes == run[-1]) + 1).tolist():
        if end >= len(run) and (hashes[end - len(run) : end] == run).all():
            return end
    return None
