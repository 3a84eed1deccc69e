"""Groups that have stopped reporting, timed by the rows of the others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.alerts.arrival.clock import Ticks
from anomaly_cli.core.alerts.silence import records
from anomaly_cli.core.alerts.silence.patience import Limits, Patience
from anomaly_cli.core.alerts.silence.records import GONE, GONE_AFTER, REPORTING, SILENT, Records
from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.ordering import Runs
from anomaly_cli.core.series.cadence import GAP_FACTOR
from anomaly_cli.core.times import DAY, NEVER

PACE_REPORTS = 10  # a group's own pace is that of its last so many. A new one is not missed before
LAG_MEMORY = DAY  # rows that came late, but all came, may be as late again for this long

FIELDS = {
    "status": REPORTING,
    "first": NEVER,  # the time of its first report,
    "since": NEVER,  # of its newest, from which a silence starts,
    "latest": NEVER,  # and of the one that came last, which may be misdated
    "heard": NEVER,  # the clock when the wait for its next report began
    "due": NEVER,  # the clock when it became silent
    "lag": 0,  # how far behind the clock it has been,
    "lagged": NEVER,  # and when
    "reports": 0,
    "gaps": np.zeros(PACE_REPORTS),  # between its last reports, newest first
}


@dataclass(frozen=True)
class Change:
    """Of a group's status, at a row."""

    group: int
    status: int
    row: int
    start: float
    due: float
    told: bool = True  # one that was never missed is gone without a word


@dataclass(frozen=True)
class Reports:
    """The rows that have a measurement, sorted by group."""

    runs: Runs
    rows: Ints
    since: Floats  # the group's newest time at each


def follow_groups(
    state: Records, limits: Limits, patience: Patience, reports: Reports, ticks: Ticks
) -> list[Change]:
    """Brings `state` up to date. A wait lasts from a group's report to its next, or past the last row."""
    runs, size = reports.runs, len(ticks)
    next_rows = np.roll(reports.rows, -1)
    next_rows[runs.last] = size
    long = ticks.now[next_rows - 1] - ticks.now[reports.rows] > limits.seconds[runs.ids, 0]
    at = np.flatnonzero(long | (next_rows == size))

    first_rows = np.full(len(state), size)
    first_rows[runs.present] = reports.rows[runs.first]
    waits = records.joined(state, _after_reports(state, reports, ticks, at, patience.cadence.usual_gap))
    groups, ends = np.append(np.arange(len(state)), runs.ids[at]), np.append(first_rows, next_rows[at])

    changes = list(_Waits(waits, groups, ends, limits, patience, ticks).changes())
    state[groups[ends == size]] = waits[ends == size]
    return changes


def _after_reports(state: Records, reports: Reports, ticks: Ticks, at: Ints, usual_gap: float) -> Records:
    """The state of a group after each of these reports."""
    runs = reports.runs
    own, heard = ticks.own[reports.rows], ticks.now[reports.rows]
    after: Records = state[runs.ids[at]]
    after.status = REPORTING
    first = np.repeat(reports.since[runs.first], runs.last - runs.first + 1)[at]
    after.first = np.where(after.first == NEVER, first, after.first)
    after.since, after.latest, after.heard = reports.since[at], own[at], heard[at]
    after.reports = np.minimum(after.reports + runs.rank[at] + 1, PACE_REPORTS)

    earlier = runs.previous(own, state.latest)
    after.gaps = runs.latest(np.where(earlier == NEVER, 0, own - earlier), at, state.gaps)

    lags = heard - reports.since
    if (late := lags > usual_gap).any():
        late &= reports.since > runs.previous(reports.since, state.since)
        late &= lags >= runs.previous(lags, state.heard - state.since)  # not while it catches up
        after.lag = runs.carried(np.minimum(lags, LAG_MEMORY), late, state.lag)[at]
        after.lagged = runs.carried(heard, late, state.lagged)[at]
    after.lag[after.heard > after.lagged + LAG_MEMORY] = 0
    return after


class _Waits:
    """Each is the state of a group, and ends at a row. One that ends past the last row goes on."""

    def __init__(
        self, waits: Records, groups: Ints, ends: Ints, limits: Limits, patience: Patience, ticks: Ticks
    ) -> None:
        self._waits, self._groups, self._ends = waits, groups, ends
        self._limits, self._patience, self._ticks = limits, patience, ticks

    def changes(self) -> Iterator[Change]:
        waits, ends, size = self._waits, self._ends, len(self._ticks)
        due, missed = self._deadlines()
        reached = np.where(ends > 0, self._ticks.now[ends - 1], NEVER)
        overdue = (waits.status == REPORTING) & (reached > due)
        ending = (waits.status == SILENT) & ((ends < size) | (reached > waits.due + GONE_AFTER))
        for wait in np.flatnonzero(overdue | ending).tolist():
            if overdue[wait]:
                yield from self._open(wait, due[wait], missed=bool(missed[wait]))
            if waits.status[wait] == SILENT:
                yield from self._close(wait)

    def _deadlines(self) -> tuple[Floats, Mask]:
        """When each wait runs out, and whether that is an incident."""
        waits, groups, limits, ticks = self._waits, self._groups, self._limits, self._ticks
        # A gap that has happened twice of late is the group's new pace.
        pace = np.where(limits.fixed[groups], 0, GAP_FACTOR * np.sort(waits.gaps, axis=1)[:, -2])
        seconds = np.maximum(limits.seconds[groups, 0], pace)
        start = np.maximum(waits.since, waits.heard - waits.lag)
        offsets = ticks.offsets[np.minimum(self._ends, len(ticks) - 1)]
        wait = self._patience.wait(limits, groups, 0, start + offsets, seconds)

        # A late group gets longer. But if its next row shows that some never came, it was silent after all.
        back = np.append(ticks.own, NEVER)[self._ends]
        due = start + wait + waits.lag
        proven = (
            (waits.lag > 0) & (back > waits.since + wait) & (ticks.now[self._ends - 1] > waits.heard + wait)
        )
        due[proven] = np.minimum(due, np.nextafter(ticks.now[self._ends - 1], NEVER))[proven]

        visitor = waits.since - waits.first <= limits.visit[groups]
        known = limits.trained[groups] | (waits.reports >= PACE_REPORTS)
        missed = known & np.isfinite(seconds) & ~visitor
        unmissed = ~missed & ~(visitor & np.isfinite(seconds))
        due[unmissed] = (waits.heard + GONE_AFTER + PACE_REPORTS * limits.steps[groups])[unmissed]
        due[waits.heard == NEVER] = np.inf
        return due, missed

    def _open(self, wait: int, due: float, *, missed: bool) -> Iterator[Change]:
        waits, ticks, group = self._waits, self._ticks, int(self._groups[wait])
        row = int(ticks.now.searchsorted(due, "right"))
        if not missed:
            waits.status[wait] = GONE
            yield Change(group, GONE, row, waits.since[wait], due, told=False)
            return
        if self._patience.settings.rules.entries:
            rest = ticks[row : self._ends[wait]]
            muted = self._patience.muted(self._limits.names[group], None, rest.now, rest.offsets)
            if muted.all():
                return
            row += int(muted.argmin())
        if waits.since[wait] < waits.latest[wait] <= ticks.now[row]:  # it was ahead, but rightly so
            waits.since[wait] = waits.latest[wait]
        waits.status[wait], waits.due[wait] = SILENT, due
        yield Change(group, SILENT, row, waits.since[wait], due)

    def _close(self, wait: int) -> Iterator[Change]:
        waits, group, end = self._waits, int(self._groups[wait]), int(self._ends[wait])
        start, due = waits.since[wait], waits.due[wait]
        if (row := int(self._ticks.now.searchsorted(due + GONE_AFTER, "right"))) < end:
            waits.status[wait] = GONE
            yield Change(group, GONE, row, start, due)
        elif end < len(self._ticks):
            yield Change(group, REPORTING, end, start, due)
