"""Columns that have gone empty while their group goes on reporting."""

from collections.abc import Iterator

import numpy as np

from anomaly_cli.core.alerts.arrival.clock import Ticks
from anomaly_cli.core.alerts.silence.groups import Change, Reports
from anomaly_cli.core.alerts.silence.patience import Limits, Patience
from anomaly_cli.core.alerts.silence.records import GONE, GONE_AFTER, REPORTING, SILENT, Records
from anomaly_cli.core.arrays import Floats, Mask, positions_by_value
from anomaly_cli.core.series.cadence import GAP_FACTOR
from anomaly_cli.core.times import NEVER

FIELDS = {
    "status": REPORTING,
    "filled": NEVER,  # the time of its last value
    "empties": 0,  # the group's rows since
}


def follow_columns(
    state: Records, limits: Limits, patience: Patience, reports: Reports, ticks: Ticks, values: Floats
) -> Iterator[tuple[int, Change]]:
    """Brings `state`, which is (groups, columns), up to date. Gives each change with its column."""
    runs = reports.runs
    empty = np.isnan(values)
    empty[reports.rows[ticks.credible[reports.rows] < reports.since]] = True  # an old value ends no silence
    troubled = empty.any(axis=0) | (state.status[runs.present] != REPORTING).any(axis=0)
    full = np.ix_(runs.present, ~troubled)
    state.filled[full], state.empties[full] = reports.since[runs.last, None], 0
    for column in np.flatnonzero(troubled).tolist():
        follower = _Column(state[:, column], column, limits, patience, reports, ticks)
        yield from ((column, change) for change in follower.follow(empty[reports.rows, column]))


class _Column:
    def __init__(
        self, state: Records, column: int, limits: Limits, patience: Patience, reports: Reports, ticks: Ticks
    ) -> None:
        self._state, self._column = state, column
        self._limits, self._patience, self._reports, self._ticks = limits, patience, reports, ticks

    def follow(self, empty: Mask) -> list[Change]:
        state, reports, runs = self._state, self._reports, self._reports.runs
        filled = runs.carried(reports.since, ~empty, state.filled)
        empties = runs.rank - runs.carried(runs.rank, ~empty, -1 - state.empties)
        due = self._deadlines(filled, empties)
        overdue = self._unmuted(reports.since > due)

        status = np.select([reports.since > due + GONE_AFTER, overdue], [GONE, SILENT], REPORTING)
        status = runs.carried(status, overdue | ~empty, state.status)
        never_refilled = empties > runs.rank
        status[never_refilled] = np.maximum(status, state.status[runs.ids])[never_refilled]

        before, starts = runs.previous(status, state.status), runs.previous(filled, state.filled)
        # One that is gone comes back without a word, and one that was muted throughout goes without one.
        told = (status != before) & ((status == SILENT) | (before == SILENT))
        seconds = self._limits.seconds[runs.ids, 1 + self._column]
        changes = [
            Change(
                int(runs.ids[at]),
                int(status[at]),
                int(reports.rows[at]),
                starts[at],
                starts[at] + seconds[at],
            )
            for at in np.flatnonzero(told).tolist()
        ]
        state.filled[runs.present] = filled[runs.last]
        state.empties[runs.present] = empties[runs.last]
        state.status[runs.present] = status[runs.last]
        return changes

    def _deadlines(self, filled: Floats, empties: Floats) -> Floats:
        """A gap in the group's rows proves nothing, so a column must have been empty in enough of them."""
        groups, place = self._reports.runs.ids, 1 + self._column
        seconds = self._limits.seconds[groups, place]
        at = np.flatnonzero((GAP_FACTOR * empties * self._limits.steps[groups] > seconds) & (filled > NEVER))
        clock = filled[at] + self._ticks.offsets[self._reports.rows[at]]
        due = np.full(len(filled), np.inf)
        due[at] = filled[at] + self._patience.wait(self._limits, groups[at], place, clock, seconds[at])
        return due

    def _unmuted(self, overdue: Mask) -> Mask:
        if not self._patience.settings.rules.entries:
            return overdue
        candidates, column = np.flatnonzero(overdue), self._patience.columns[self._column]
        for group, places in positions_by_value(self._reports.runs.ids[candidates]):
            at = candidates[places]
            times, offsets = self._reports.since[at], self._ticks.offsets[self._reports.rows[at]]
            overdue[at] = ~self._patience.muted(self._limits.names[group], column, times, offsets)
        return overdue
