"""How long each group and column may be quiet: by the rules, by the flags, or as the history showed."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.alerts.settings import WatchSettings
from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.cadence import GAP_FACTOR, NEXT_STEP, Cadence

FEWEST_VISITORS = 3  # groups that came and went in the history, to show that some do


@dataclass(frozen=True)
class Limits:
    """For some groups. A table has an entry for the group as a whole, and then one for each column."""

    names: list[str]
    trained: Mask  # whether the history showed its pace
    steps: Floats
    seconds: Floats  # a table, of open hours; infinite if it is never silent
    schedule: Ints  # a table
    fixed: Mask  # the user has set the group's seconds
    visit: Floats  # if it leaves at this age or younger, it is one of those that come and go; else -1


class Patience:
    def __init__(self, cadence: Cadence, columns: Columns, settings: WatchSettings) -> None:
        self.cadence, self.columns, self.settings = cadence, columns.names, settings
        self._of_events = columns.event_count is not None

    def limits(self, names: list[str]) -> Limits:
        """A group that the model lacks is like a typical one."""
        cadence = self.cadence
        places, steps = cadence.places(names), cadence.steps_of(names)
        typical_seconds, typical_schedule = self._typical
        learnt = np.vstack([cadence.patience, typical_seconds])[places]
        schedule = np.vstack([cadence.schedule, typical_schedule])[places]

        ruled, lasting = self._by_rules(names)
        flagged = np.where((learnt > 0) | (cadence.step == 0), self.settings.silent_after or np.nan, np.nan)
        asked = np.where(np.isnan(ruled), flagged, ruled)
        fixed = ~np.isnan(asked)
        # Nobody is silent between one step and the next.
        seconds = np.where(fixed, np.maximum(asked, NEXT_STEP * steps[:, None]), learnt)
        seconds = np.where(seconds > 0, np.maximum(seconds, lasting), np.inf)
        if self._of_events:  # a bucket with no events has no median, and `missing` tells of an empty column
            seconds[:, 1:] = np.inf
        visit = np.where(np.isnan(ruled[:, 0]), [self._longest_visit(name) for name in names], -1)
        return Limits(names, places >= 0, steps, seconds, schedule, fixed[:, 0], visit)

    def wait(self, limits: Limits, groups: Ints, place: int, clock: Floats, seconds: Floats) -> Floats:
        """How long it takes from `clock` until the groups, or a column, have had so many open seconds."""
        return self.cadence.schedules.wait(limits.schedule[groups, place], clock, seconds)

    def muted(self, group: str | None, column: str | None, now: Floats, offsets: Floats | float) -> Mask:
        return self.settings.rules.of(group, column).muted(now, now + offsets)

    def _by_rules(self, names: list[str]) -> tuple[Floats, Floats]:
        """Tables of `silent_after`, or NaN, and of `for`."""
        shape = len(names), 1 + len(self.columns)
        silent_after, lasting = np.full(shape, np.nan), np.full(shape, float(self.settings.lasting))
        if self.settings.rules.entries:
            for group, name in enumerate(names):
                for place, column in enumerate([None, *self.columns]):
                    rule = self.settings.rules.of(name, column)
                    if rule.silent_after is not None:
                        silent_after[group, place] = rule.silent_after
                    if rule.lasting is not None:
                        lasting[group, place] = rule.lasting
        return silent_after, lasting

    @cached_property
    def _typical(self) -> tuple[Floats, Ints]:
        """The seconds and schedules of a new group. Its columns get the most that any has."""
        paced = self.cadence.steps > 0
        if not paced.any():
            return np.zeros(1 + len(self.columns)), np.zeros(1 + len(self.columns), int)
        seconds = self.cadence.patience[paced].max(axis=0)
        seconds[0] = np.median(self.cadence.patience[paced, 0])
        commonest = [np.bincount(schedules).argmax() for schedules in self.cadence.schedule[paced].T]
        return seconds, np.array(commonest)

    def _longest_visit(self, name: str) -> float:
        if self._visitors.longest_visit < 0 or name in self._visitors.residents:
            return -1
        if self._visitors.stems and _stem(name) not in self._visitors.stems:
            return -1
        return self._visitors.longest_visit

    @cached_property
    def _visitors(self) -> "_Visitors":
        cadence = self.cadence
        came = cadence.first > cadence.first.min() + GAP_FACTOR * cadence.usual_gap
        went = np.maximum(cadence.due, cadence.last + GAP_FACTOR * cadence.usual_gap) < cadence.end
        visitors = np.flatnonzero(came & went)
        if len(visitors) < FEWEST_VISITORS:
            return _Visitors(-1, set(), set())
        stems = {_stem(cadence.names[at]) for at in visitors}
        if len(stems) > len(visitors) / 2:  # the names are random
            stems = set()
        longest = GAP_FACTOR * float((cadence.last - cadence.first)[visitors].max()) + cadence.step
        return _Visitors(longest, stems, {cadence.names[at] for at in np.flatnonzero(~came & ~went)})


@dataclass(frozen=True)
class _Visitors:
    """The groups that came and went within the history. One like them leaves without an incident."""

    longest_visit: float
    stems: set[str]  # how their names begin; none if the names say nothing
    residents: set[str]  # the groups that were there throughout


def _stem(name: str) -> str:
    """`auto` for auto-3fa2b. A hexadecimal id has none."""
    word = re.split(r"[\W_]", name, maxsplit=1)[0]
    if re.fullmatch(r"[0-9a-f]{6,}", word):
        return ""
    return re.split(r"\d", word, maxsplit=1)[0]
