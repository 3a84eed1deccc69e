"""The stretches of time from which each group has had rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.groups import numbered
from anomaly_cli.core.ordering import Runs, Timed
from anomaly_cli.core.series.cadence import NEXT_STEP, Cadence
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import NEVER

GAPS_A_GROUP, MOST_GAPS = 500, 1 << 16  # past these, the short and old ones are closed


class Coverage:
    """A row outside every stretch of its group has not come before, however old it is."""

    def __init__(self, cadence: Cadence, memory: Mapping[str, Any] | None = None) -> None:
        self._cadence = cadence
        self._ids: dict[str, int] = {}
        self._spans = np.zeros((0, 3))  # group, start and end, in rising order
        self._sealed = np.zeros(0)  # by group: how far it had come when its rows were last read another way
        self._floor = NEVER  # how far the groups had come that are forgotten. They may be in an export still
        if memory is not None:
            stored = Stored(memory)
            groups = len(numbered(stored.texts("names"), self._ids))
            self._spans, self._sealed = stored.array("spans", -1, 3), stored.array("sealed", groups)
            self._floor = stored.number("floor")
            require(len(self._ids) == groups and np.isin(self._spans[:, 0], range(groups)).all(), "spans")
        self._steps = cadence.steps_of(list(self._ids))

    def memory(self) -> dict[str, Any]:
        floor = np.array(self._floor)
        return {"names": list(self._ids), "spans": self._spans, "sealed": self._sealed, "floor": floor}

    def ids(self, rows: Timed) -> Ints:
        known = len(self._ids)
        ids = rows.ids(self._ids)
        if added := list(self._ids)[known:]:
            self._steps = np.append(self._steps, self._cadence.steps_of(added))
            self._sealed = np.append(self._sealed, np.full(len(added), NEVER))
            if self._floor > NEVER:
                spans = [(group, NEVER, self._floor) for group in range(known, len(self._ids))]
                self._spans = np.vstack([self._spans, spans])
        return ids

    @property
    def newest(self) -> Floats:
        """By group."""
        newest = np.full(len(self._ids), NEVER)
        np.maximum.at(newest, self._spans[:, 0].astype(int), self._spans[:, 2])
        return newest

    def covers(self, ids: Ints, instants: Floats) -> Mask:
        if not len(self._spans):
            return np.zeros(len(ids), bool)
        groups, starts, ends = self._spans.T
        at = (groups + 1j * starts).searchsorted(ids + 1j * instants, "right") - 1
        return np.asarray((at >= 0) & (groups[at] == ids) & (instants <= ends[at]))

    def is_sealed(self, ids: Ints, instants: Floats) -> Mask:
        return instants <= self._sealed[ids]

    def add(self, ids: Ints, instants: Floats) -> None:
        runs = Runs(ids)
        instants = instants[runs.order]
        steps = np.diff(instants, prepend=NEVER)
        follows = (steps >= 0) & (steps <= NEXT_STEP * self._steps[runs.ids]) & (runs.rank > 0)
        firsts = np.flatnonzero(~follows)
        lasts = np.append(firsts[1:], len(ids))[: len(firsts)] - 1
        added = np.column_stack([runs.ids[firsts], instants[firsts], instants[lasts]])
        self._spans = self._merged(np.vstack([self._spans, added]))

    def _merged(self, spans: Floats) -> Floats:
        if not len(spans):
            return spans
        groups, starts, ends = spans[np.argsort(spans[:, 0] + 1j * spans[:, 1], kind="stable")].T
        runs = Runs(groups.astype(int))
        ends = runs.running_max(ends)
        gaps = starts - np.roll(ends, 1)
        apart = (gaps > NEXT_STEP * self._steps[runs.ids]) & (runs.rank > 0)
        room = min(GAPS_A_GROUP * len(self._ids), MOST_GAPS)
        if np.count_nonzero(apart) > room:
            at = np.flatnonzero(apart)
            later_spans = np.repeat(runs.last, runs.last - runs.first + 1)[at] - at
            worth = gaps[at] / np.maximum(self._steps[runs.ids[at]], 1) / (1 + later_spans)
            apart[at[np.argpartition(-worth, room)[room:]]] = False
        firsts = np.flatnonzero(apart | (runs.rank == 0))
        lasts = np.append(firsts[1:], len(spans)) - 1
        return np.column_stack([groups[firsts], starts[firsts], ends[lasts]])

    def seal(self) -> None:
        self._sealed = self.newest

    def seal_the_history(self) -> None:
        """The rows that a model has learnt from, and that came before any was watched, count as seen."""
        if not len(self._spans):
            return
        starts = self._spans[:, 1]
        watched_from = starts[starts > self._cadence.first.min()].min(initial=np.inf)
        end = min(np.nextafter(watched_from, NEVER), self._cadence.end)
        start = min(float(self._cadence.first.min()), end)
        history = [(group, start, end) for group in self._ids.values()]
        self._spans = self._merged(np.vstack([self._spans, history]))
        self._sealed = np.maximum(self._sealed, end)

    def forget(self, names: list[str], now: float) -> None:
        kept = np.ones(len(self._ids), bool)
        kept[[self._ids[name] for name in names if name in self._ids]] = False
        self._floor = max(self._floor, min(float(self.newest[~kept].max(initial=NEVER)), now))
        self._spans = self._spans[kept[self._spans[:, 0].astype(int)]]
        self._spans[:, 0] = (kept.cumsum() - 1)[self._spans[:, 0].astype(int)]
        self._sealed, self._steps = self._sealed[kept], self._steps[kept]
        remaining = [name for name, group in self._ids.items() if kept[group]]
        self._ids = {name: group for group, name in enumerate(remaining)}

    def forget_all(self, now: float) -> None:
        self.forget(list(self._ids), now)
