"""Groups and columns that have stopped reporting.

A group's silence is timed by the rows of the others. That clock skips the gaps that they all share,
such as the hour that summer time leaves out, and is not held back by a host whose own clock lags.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.groups import numbered
from anomaly_cli.core.ordering import Runs, Timed
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.series.cadence import GAP_FACTOR, Cadence
from anomaly_cli.core.series.learnt import YEARS
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY, NEVER

GONE_AFTER = 30 * DAY  # a silence that has been open for this long is the new normal
FIRST_REPORTS = 10  # from which a new group's pace is learnt
SHARED_GAP_STEPS = 1.5  # the most that a gap in the whole input counts for
REPORTING, SILENT, GONE = 0, 1, 2

# What is remembered of each group, and of each of its columns, with the value that it starts from.
OF_GROUPS = {"status": REPORTING, "since": NEVER, "heard": NEVER, "reports": 0, "longest": 0}
OF_COLUMNS = {"column_status": REPORTING, "filled": NEVER, "empties": 0}


class Silence:
    def __init__(self, cadence: Cadence, columns: list[str], after: float | None, lasting: float) -> None:
        """`after` replaces the patience that was learnt. No silence shorter than `lasting` is told."""
        self.cadence, self.columns, self.after, self.lasting = cadence, columns, after, lasting
        self.newest, self.clock, self.newest_step = NEVER, 0.0, 0.0
        self.ids: dict[str, int] = {}
        self.state = {name: np.zeros(0) for name in OF_GROUPS}
        self.state |= {name: np.zeros((0, len(columns))) for name in OF_COLUMNS}
        self._dropped: list[tuple[str, str | None, float]] = []  # open, and no longer in the model
        self._expect()

    def ongoing(self) -> Iterator[Event]:
        names, columns = list(self.ids), [None, *self.columns]
        status = np.column_stack([self.state["status"], self.state["column_status"]])
        starts = np.column_stack([self.state["since"], self.state["filled"]])
        for group, column in np.argwhere(status == SILENT):
            yield self._event(names[group], columns[column], starts[group, column], 0, self.newest, SILENT)

    @property
    def gone(self) -> list[str]:
        return [name for name, status in zip(self.ids, self.state["status"], strict=True) if status == GONE]

    def forget(self, names: list[str]) -> None:
        gone = set(names)
        self._regroup([name for name in self.ids if name not in gone])

    def follow(self, rows: Timed) -> list[Event]:
        ids = rows.ids(known := dict(self.ids))
        if len(known) > len(self.ids):
            self._regroup(list(known))
        now = np.maximum.accumulate(np.append(self.newest, rows.times.instants))
        steps = np.append(self.newest_step, self._steps[ids])
        longest = SHARED_GAP_STEPS * np.maximum(np.minimum(steps[1:], steps[:-1]), self.cadence.step or DAY)
        clock = np.append(self.clock, np.minimum(np.diff(now), longest)).cumsum()
        reporting = np.flatnonzero(~np.isnan(rows.values).all(axis=1))
        runs = Runs(ids[reporting])
        at = reporting[runs.order]
        events = [self._event(*dropped, 0, now[1], GONE) for dropped in self._dropped]
        events += self._of_columns(runs, at, now[1:], np.isnan(rows.values)[at])
        events += self._of_groups(runs, at, now[1:], clock, rows.times.instants[at])
        self.newest, self.clock, self.newest_step = float(now[-1]), float(clock[-1]), float(steps[-1])
        self._dropped = []
        return events

    def _of_groups(self, runs: Runs, at: Ints, now: Floats, clock: Floats, own: Floats) -> Iterator[Event]:
        """A wait lasts from a group's report to its next, or to the end. `clock[i]` is that before row i."""
        state, names, everyone = self.state, list(self.ids), np.arange(len(self.ids))
        if now[-1] > self.cadence.end:  # the model's groups are expected once its history is over
            expected = (state["heard"] == NEVER) & (state["since"] > NEVER)
            state["heard"][expected] = clock[1 + now.searchsorted(self.cadence.end, "right")]
        heard = runs.previous(clock[at + 1], state["heard"])
        since = runs.previous(own, state["since"])
        status = runs.previous(np.zeros(len(at)), state["status"])
        reports = state["reports"][runs.ids] + runs.rank
        early = (reports > 0) & (reports < FIRST_REPORTS)
        np.maximum.at(state["longest"], runs.ids[early], (clock[at + 1] - heard)[early])
        latest = clock[at + 1], own, np.zeros(len(at)), np.minimum(reports + 1, FIRST_REPORTS)
        for name, cells in zip(("heard", "since", "status", "reports"), latest, strict=True):
            state[name][runs.present] = cells[runs.last]

        groups, back = np.append(runs.ids, everyone), np.append(at, np.full(len(names), len(now)))
        heard, since = np.append(heard, state["heard"]), np.append(since, state["since"])
        status, reports = np.append(status, state["status"]), np.append(reports, state["reports"])
        learnt = np.maximum(self._patience[:, 0], GAP_FACTOR * state["longest"] * (not self.after))
        due = heard + np.where(self._known, self._patience[:, 0], learnt)[groups]
        due[(heard == NEVER) | (~self._known[groups] & (reports < FIRST_REPORTS))] = np.inf
        for wait in np.flatnonzero((clock[back] > due) | (status == SILENT)).tolist():
            group, level = groups[wait], status[wait]
            for reached, deadline in ((SILENT, due[wait]), (GONE, due[wait] + GONE_AFTER)):
                if level < reached and (row := int(clock[1:].searchsorted(deadline, "right"))) < back[wait]:
                    level = reached
                    yield self._event(names[group], None, since[wait], row, now[row], level)
            if (row := back[wait]) < len(now):
                if level == SILENT:
                    yield self._event(names[group], None, since[wait], row, now[row], REPORTING)
                continue
            state["status"][group] = level
            if level == GONE:
                for column in np.flatnonzero(state["column_status"][group] == SILENT):
                    state["column_status"][group, column] = GONE
                    start = state["filled"][group, column]
                    yield self._event(names[group], self.columns[column], start, row - 1, now[-1], GONE)

    def _of_columns(self, runs: Runs, at: Ints, now: Floats, empty: Mask) -> Iterator[Event]:
        """A column is silent when both the time and its group's rows say so; a gap proves nothing."""
        state, names = self.state, list(self.ids)
        odd = np.flatnonzero(empty.any(axis=0) | state["column_status"][runs.present].any(axis=0))
        filled, empties, status = (state[name][:, odd] for name in ("filled", "empties", "column_status"))
        state["filled"][runs.present], state["empties"][runs.present] = now[at[runs.last], None], 0
        if not len(odd):
            return
        place, now, before = np.arange(len(at))[:, None], now[at], filled
        last = np.maximum.accumulate(np.where(empty[:, odd], -1, place))
        lately = last >= place - runs.rank[:, None]
        filled = np.where(lately, now[last], filled[runs.ids])
        empties = np.where(lately, place - last, empties[runs.ids] + runs.rank[:, None] + 1)
        waited = np.minimum(now[:, None] - filled, 2 * empties * self._steps[runs.ids, None])
        overdue = np.where(filled > NEVER, waited - self._patience[:, 1 + odd][runs.ids], 0)
        level = np.maximum(np.digitize(overdue, [0, GONE_AFTER], right=True), status[runs.ids] * ~lately)
        earlier, starts = runs.previous(level, status), runs.previous(filled, before)
        for row, column in np.argwhere((level != earlier) & (earlier != GONE)).tolist():
            whose = names[runs.ids[row]], self.columns[odd[column]]
            yield self._event(*whose, starts[row, column], at[row], now[row], level[row, column])
        for name, cells in (("filled", filled), ("empties", empties), ("column_status", level)):
            state[name][np.ix_(runs.present, odd)] = cells[runs.last]

    def _event(
        self, group: str, column: str | None, start: float, row: int, time: float, level: float
    ) -> Event:
        outcome = {REPORTING: "recovered", SILENT: None, GONE: "new_normal"}[int(level)]
        step = float(self._steps[self.ids[group]]) if group in self.ids else self.cadence.step
        column = self.columns[0] if column is None and len(self.columns) == 1 else column
        reasons = [Reason("silent", column or "", "", step)]
        end = None if outcome is None else float(time)
        return Event(group, "silent", int(row), float(time), float(start), end, outcome, reasons=reasons)

    def _expect(self) -> None:
        """Wait for the model's groups too, although they have not reported yet."""
        last = dict(zip(self.cadence.names, self.cadence.last.tolist(), strict=True))
        added = [name for name in self.cadence.active if name not in self.ids]
        self._regroup([*self.ids, *added])
        for name in added:
            self.state["since"][self.ids[name]] = self.state["filled"][self.ids[name]] = last[name]

    def _regroup(self, names: list[str]) -> None:
        """From now on these are the groups. One that the model lacks starts out like a typical one."""
        cadence, trained = self.cadence, {name: at for at, name in enumerate(self.cadence.names)}
        rows = np.array([trained.get(name, -1) for name in names], int)
        self._known = np.append(cadence.steps, 0)[rows] > 0
        rows[~self._known] = -1
        measured = cadence.patience[cadence.steps > 0]
        typical = np.append(np.median(measured[:, 0]), measured[:, 1:].max(axis=0)) if len(measured) else 0
        patience = np.vstack([cadence.patience, np.broadcast_to(typical, len(self.columns) + 1)])[rows]
        self._steps = np.append(cadence.steps, cadence.step)[rows]
        if self.after:  # nobody is silent between one step and the next
            asked = np.maximum(self.after, SHARED_GAP_STEPS * self._steps[:, None])
            patience = np.where((patience > 0) | (not len(measured)), asked, 0)
        self._patience = np.where(patience > 0, np.maximum(patience, self.lasting), np.inf)

        old = np.array([self.ids.get(name, -1) for name in names], int)
        for name, start in (OF_GROUPS | OF_COLUMNS).items():
            cells = self.state[name]
            self.state[name] = np.concatenate([cells, np.full((1, *cells.shape[1:]), start)])[old]
        self.ids = {name: at for at, name in enumerate(names)}

    def memory(self) -> dict[str, Any]:
        clocks = np.array([self.newest, self.clock, self.newest_step])
        return {"names": list(self.ids), "columns": self.columns, "clocks": clocks, **self.state}

    def recall(self, stored: Stored, *, refitted: bool, regrouped: bool) -> None:
        """After a refit, what the new model does not expect to report is no longer waited for."""
        names, columns = stored.texts("names"), stored.texts("columns")
        self.ids = {}
        require(len(numbered(names, self.ids)) == len(self.ids), "names")
        self.newest, self.clock, self.newest_step = stored.array("clocks", 3).tolist()
        state = {name: stored.array(name, len(names)) for name in OF_GROUPS}
        state |= {name: stored.array(name, len(names), len(columns)) for name in OF_COLUMNS}
        require(all(np.isin(state[name], range(3)).all() for name in ("status", "column_status")), "status")
        times = np.concatenate([[self.newest], state["since"], state["filled"].ravel()])
        require(((times == NEVER) | ((times > YEARS[0]) & (times < YEARS[1]))).all(), "times")
        require(refitted or columns == self.columns, "columns")
        old = [columns.index(name) if name in columns else -1 for name in self.columns]
        self.state = state | {
            name: np.column_stack([state[name], np.full(len(names), start)])[:, old]
            for name, start in OF_COLUMNS.items()
        }
        if not refitted:
            self._regroup(names)
            return
        active, silent = set(self.cadence.active), state["status"] == SILENT
        trained = (state["since"] <= self.cadence.end) & silent
        kept = [name for at, name in enumerate(names) if name in active or not (regrouped or trained[at])]
        self._regroup(kept)
        self._expect()
        for at in np.flatnonzero(silent):
            if names[at] not in self.ids:
                self._dropped.append((names[at], None, state["since"][at]))
        for at, column in np.argwhere(state["column_status"] == SILENT):
            if names[at] in self.ids and columns[column] in self.columns:
                cell = self.ids[names[at]], self.columns.index(columns[column])
                if self._patience[:, 1:][cell] < np.inf:
                    continue
                self.state["column_status"][cell] = GONE
            self._dropped.append((names[at], columns[column], state["filled"][at, column]))
