"""How often each group and column reported in training, and so how long it may be quiet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.series.history import WEEKS_SPAN
from anomaly_cli.core.series.schedule import ALWAYS, WEEK_SLOTS, Schedules, learn_schedule
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY, NEVER, Times

NEXT_STEP = 1.5  # a row within this many steps of the last is the next one, and a later one follows a gap
SILENT_STEPS = 5.4  # a silence is five rows missed, with some room for a row that is not on the dot,
GAP_FACTOR = 2  # and this many times the longest usual gap
FEWEST_ROWS = 6  # that show a pace
# The history may hold this many outages, or one every few days, but at most a tenth of its gaps are such.
OUTAGES, OUTAGE_EVERY = 5, 3 * DAY
OUTAGE_FACTOR = 3  # an outage is this many times as long as any of the other gaps


def usual_step(instants: Floats) -> float:
    """The median time between sorted rows, or 0 if they all have one time."""
    gaps = np.diff(instants)
    return float(np.median(gaps[gaps > 0])) if gaps.any() else 0.0


@dataclass(frozen=True)
class Cadence:
    """In seconds, by group. A step or a patience of 0 means that there is no telling."""

    names: list[str]
    steps: Floats
    patience: Floats  # (groups, 1 + columns): the group's own, then each column's. Only open hours count
    schedule: Ints  # of the same shape: which of the schedules each keeps
    schedules: Schedules  # the first is always open
    first: Floats  # when it first reported
    last: Floats
    due: Floats  # when it would have become silent after that

    @staticmethod
    def of(series: Iterable[tuple[str, Floats, Times]], recent: int) -> "Cadence":
        """Each series is oldest first, and has been thinned but for its `recent` rows."""
        groups = {name: _Group.of(values, times, recent) for name, values, times in series}
        numbers = {ALWAYS.tobytes(): 0}
        schedule = [
            [numbers.setdefault(pace.open_slots.tobytes(), len(numbers)) for pace in group.paces]
            for group in groups.values()
        ]
        return Cadence(
            names=list(groups),
            steps=np.array([group.step for group in groups.values()]),
            patience=np.array([[pace.patience for pace in group.paces] for group in groups.values()]),
            schedule=np.array(schedule),
            schedules=Schedules(np.array([np.frombuffer(slots, bool) for slots in numbers])),
            first=np.array([group.first for group in groups.values()]),
            last=np.array([group.last for group in groups.values()]),
            due=np.array([group.due for group in groups.values()]),
        )

    @cached_property
    def step(self) -> float:
        """Of a typical group."""
        return float(np.median(self.steps[self.steps > 0])) if self.steps.any() else 0.0

    @cached_property
    def usual_gap(self) -> float:
        """The longest that is nothing special for a typical group."""
        patience = self.patience[self.steps > 0, 0]
        return float(np.median(patience)) / GAP_FACTOR if len(patience) else DAY

    @cached_property
    def end(self) -> float:
        return float((self.last[self.steps > 0] if self.steps.any() else self.last).max())

    @cached_property
    def retired(self) -> Mask:
        """The groups that had been silent, and away for a day, by the end."""
        return np.asarray(self.end > np.maximum(self.due, self.last + DAY))

    @cached_property
    def active(self) -> list[str]:
        return [self.names[at] for at in np.flatnonzero(~self.retired)]

    def places(self, names: Sequence[str]) -> Ints:
        """Of each group in these arrays, or -1 if its pace is not known."""
        return np.array([self._places.get(name, -1) for name in names], int)

    def steps_of(self, names: Sequence[str]) -> Floats:
        return np.asarray(np.append(self.steps, self.step)[self.places(names)])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {self.names[at]: at for at in np.flatnonzero(self.steps > 0).tolist()}

    def arrays(self) -> dict[str, Floats]:
        return {
            "cadence.steps": self.steps,
            "cadence.patience": self.patience,
            "cadence.last": self.last,
            "cadence.first": self.first,
            "cadence.due": self.due,
            "cadence.schedule": self.schedule.astype(float),
            "cadence.open_slots": np.packbits(self.schedules.open_slots, axis=1).astype(float),
        }

    @staticmethod
    def load(names: list[str], stored: Stored) -> "Cadence":
        steps, last = stored.array("cadence.steps", len(names)), stored.array("cadence.last", len(names))
        patience = stored.array("cadence.patience", len(names), -1)
        require(names and (steps >= 0).all() and (patience >= 0).all() and patience.shape[1] > 1, "cadence")
        if "cadence.first" not in stored.parts and "cadence.schedule" not in stored.parts:  # model format 2
            patience = np.where(patience > 0, np.maximum(patience, SILENT_STEPS * steps[:, None]), 0)
            always, first = np.zeros(patience.shape, int), np.full(len(names), NEVER)
            return Cadence(
                names, steps, patience, always, Schedules(ALWAYS[None]), first, last, last + patience[:, 0]
            )
        schedule = stored.array("cadence.schedule", *patience.shape)
        packed = stored.array("cadence.open_slots", -1, WEEK_SLOTS // 8)
        require(np.isin(packed, np.arange(256)).all() and packed.any(axis=1).all(), "schedules")
        require(np.isin(schedule, np.arange(len(packed))).all(), "schedules")
        schedules = Schedules(np.unpackbits(packed.astype(np.uint8), axis=1).astype(bool))
        first, due = stored.array("cadence.first", len(names)), stored.array("cadence.due", len(names))
        return Cadence(names, steps, patience, schedule.astype(int), schedules, first, last, due)


@dataclass(frozen=True)
class _Pace:
    patience: float
    open_slots: Mask

    @staticmethod
    def of(times: Times, step: float, unthinned_from: float) -> "_Pace":
        gaps = np.diff(times.instants)
        thinned = times.instants[:-1] < unthinned_from
        real = ~thinned
        if thinned.any():
            real |= gaps > OUTAGE_FACTOR * np.median(gaps[thinned])  # too long to come from thinning
        if not (long := real & (gaps > SILENT_STEPS * step)).any() or step >= DAY:
            open_slots = ALWAYS
        else:
            starts, ends = times.clock[:-1][long] + step, times.clock[1:][long]
            open_slots = learn_schedule(starts, ends, times.clock[0], times.clock[-1])
        if open_slots is not ALWAYS:
            gaps = np.diff(
                Schedules(open_slots[None]).open_seconds(np.zeros(len(gaps) + 1, int), times.clock)
            )
        longest = _longest_usual(gaps[real & (gaps > 0)], span=float(gaps.sum()))
        return _Pace(max(SILENT_STEPS * step, GAP_FACTOR * longest), open_slots)

    def due_after(self, times: Times) -> float:
        if self.open_slots is ALWAYS:
            return float(times.instants[-1] + self.patience)
        schedules = Schedules(self.open_slots[None])
        (wait,) = schedules.wait(np.zeros(1, int), times.clock[-1:], np.array([self.patience]))
        return float(times.instants[-1] + wait)


UNKNOWN = _Pace(0.0, ALWAYS)


@dataclass(frozen=True)
class _Group:
    step: float
    first: float
    last: float
    due: float
    paces: list[_Pace]  # its own, then each column's

    @staticmethod
    def of(values: Floats, times: Times, recent: int) -> "_Group":
        unthinned_from, step = times.instants[-recent:][0], usual_step(times.instants[-recent:])
        dated = _without_misdated(times.instants, step)
        values, times = values[dated], times[dated]
        first, last = float(times.instants[0]), float(times.instants[-1])
        dense = slice(times.instants.searchsorted(min(unthinned_from, last) - WEEKS_SPAN), None)
        values, times = values[dense], times[dense]
        if np.count_nonzero(np.diff(times.instants)) + 1 < FEWEST_ROWS:
            return _Group(0.0, first, last, last, [UNKNOWN] * (1 + values.shape[1]))
        own = _Pace.of(times, step, unthinned_from)
        by_pattern = {np.ones(len(values), bool).tobytes(): own}  # columns are often empty together
        columns = []
        for filled in ~np.isnan(values.T):
            if (pattern := filled.tobytes()) not in by_pattern:
                by_pattern[pattern] = _column_pace(times[filled], step, unthinned_from, own, last)
            columns.append(by_pattern[pattern])
        return _Group(step, first, last, own.due_after(times), [own, *columns])


def _column_pace(filled: Times, step: float, unthinned_from: float, group: _Pace, end: float) -> _Pace:
    """A column that had been empty for the last day, and for longer than usual, is not waited for."""
    if len(filled.instants) < FEWEST_ROWS:
        return UNKNOWN
    pace = _Pace.of(filled, step, unthinned_from)
    pace = _Pace(max(pace.patience, group.patience), pace.open_slots)
    return UNKNOWN if end > max(pace.due_after(filled), filled.instants[-1] + DAY) else pace


def _without_misdated(instants: Floats, step: float) -> slice:
    """Leaves out a few rows at either end that lie farther from the rest than any gap among those."""
    gaps, few = np.diff(instants), len(instants) // 10
    if not few:
        return slice(None)
    far = max(DAY, SILENT_STEPS * step, GAP_FACTOR * gaps[few:-few].max())
    leaps = np.flatnonzero(gaps > far) + 1
    return slice(leaps[leaps <= few].max(initial=0), leaps[leaps > few].min(initial=len(instants)))


def _longest_usual(gaps: Floats, span: float) -> float:
    """The longest gap that was no outage."""
    if not len(gaps):
        return 0.0
    outages = int(min(max(OUTAGES, span / OUTAGE_EVERY), max(len(gaps) // 10, 1), len(gaps) - 1))
    ordinary = np.partition(gaps, -1 - outages)[-1 - outages]
    return float(gaps[gaps <= OUTAGE_FACTOR * ordinary].max())
