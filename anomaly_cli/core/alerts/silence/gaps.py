"""Gaps in the whole input. Nobody is there to time them, so they show only when rows are back."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.arrival.clock import LeadIn, Ticks
from anomaly_cli.core.alerts.silence.patience import Patience
from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.series.cadence import GAP_FACTOR
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.times import HOUR, NEVER

CLOCK_CHANGE_MONTHS, SUNDAY = (3, 4, 9, 10), 6


@dataclass(frozen=True)
class Jump:
    """The clock went from `start` to `end` at a row, and no group could have reported in between."""

    row: int
    start: float
    end: float
    due: float | None  # when the input became silent; None if that is no incident


class InputPatience:
    """The whole input is silent as soon as any of the model's groups would be."""

    def __init__(self, patience: Patience) -> None:
        self._schedules = patience.cadence.schedules
        limits = patience.limits(patience.cadence.active)
        by_schedule = np.full(len(self._schedules.open_slots), np.inf)
        np.minimum.at(by_schedule, limits.schedule[:, 0], limits.seconds[:, 0])
        self._which = np.flatnonzero(np.isfinite(by_schedule))
        self._seconds = by_schedule[self._which]
        self.shortest = float(self._seconds.min(initial=np.inf))
        self.fixed = bool(limits.fixed.all())

    def wait(self, clock: float, seconds: float | None = None) -> float:
        """From a time by the local clock. `seconds` replaces each group's own."""
        each = self._seconds if seconds is None else np.full(len(self._which), seconds)
        waits = self._schedules.wait(self._which, np.full(len(each), clock), each)
        return float(waits.min(initial=np.inf))


class Gaps:
    def __init__(self, patience: Patience, memory: Mapping[str, Any] | None = None) -> None:
        self._patience, self.limit = patience, InputPatience(patience)
        self._recent = np.full((2, 2), NEVER)  # the start and end of the last two
        self._left_off = NEVER  # where the clock stood when it was last set back
        if memory is not None:
            stored = Stored(memory)
            self._recent, self._left_off = stored.array("recent", 2, 2), stored.number("left_off")

    def memory(self) -> dict[str, Any]:
        return {"recent": self._recent, "left_off": np.array(self._left_off)}

    def follow(self, ticks: Ticks, lead_in: LeadIn, *, zoned: bool) -> list[Jump]:
        starts = np.append(ticks.now[0] if lead_in.now == NEVER else lead_in.now, ticks.now[:-1])
        moves = ticks.now - starts
        rows = np.flatnonzero(moves > self.limit.shortest)
        unusual = rows[~self._are_the_pace(starts[rows], ticks.now[rows])]
        times = np.append(lead_in.times, ticks.own)
        jumps = []
        for row in np.union1d(unusual, np.flatnonzero(moves < 0)).tolist():
            start, end = float(starts[row]), float(ticks.now[row])
            if end < start:
                self._left_off = start
                jumps.append(Jump(row, start, end, None))
            elif np.any(times[row : row + len(lead_in.times)] == NEVER):  # it is still finding the time
                jumps.append(Jump(row, start, end, None))
            elif end > start + self.limit.wait(start + ticks.offsets[row]):
                # The clock has waited for a few rows to agree, of which the first ended the gap.
                last_few = times[row : row + len(lead_in.times) + 1]
                back = float(last_few[last_few > start + self.limit.shortest / GAP_FACTOR].min(initial=end))
                jumps.append(self._gap(row, start, back, float(ticks.offsets[row]), zoned=zoned))
        return jumps

    def _are_the_pace(self, starts: Floats, ends: Floats) -> Mask:
        """Whether each follows two like it, with hardly a row between: the step has become longer."""
        starts, ends = np.append(self._recent[:, 0], starts), np.append(self._recent[:, 1], ends)
        self._recent = np.column_stack([starts[-2:], ends[-2:]])
        lengths = ends - starts
        close = starts[1:] - ends[:-1] <= self.limit.shortest
        alike = lengths[2:] <= GAP_FACTOR * np.minimum(lengths[1:-1], lengths[:-2])
        return np.asarray(close[1:] & close[:-1] & alike & (not self.limit.fixed))

    def _gap(self, row: int, start: float, end: float, offset: float, *, zoned: bool) -> Jump:
        if start < self._left_off <= end + self.limit.shortest:  # the rows in between came earlier
            start = self._left_off
        due = start + self.limit.wait(start + offset)
        if not zoned and _is_summer_time(start + offset, end - start, self.limit.shortest):
            due += HOUR
        moments = np.array([due, max(due, end - self._patience.cadence.step)])
        if end <= due or self._patience.muted(None, None, moments, offset).all():
            return Jump(row, min(start, end), end, None)
        return Jump(row, start, end, due)


def _is_summer_time(clock: float, length: float, patience: float) -> bool:
    """Whether a gap may be the hour that a local clock skips, early on a Sunday in spring."""
    middle = datetime.fromtimestamp(clock + length / 2, UTC)
    on_the_day = middle.month in CLOCK_CHANGE_MONTHS and middle.weekday() == SUNDAY and middle.hour < 4
    return on_the_day and HOUR <= length <= HOUR + patience
