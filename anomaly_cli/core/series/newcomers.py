"""A group that had no profile in training. It learns one from its first rows, and again as they double."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.series.cohorts import follow_fleet
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.core.series.history import History
from anomaly_cli.core.series.learning import FEWEST_ROWS, learn
from anomaly_cli.core.series.profile import Context, Memory, Profile
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import require
from anomaly_cli.core.times import DAY, WEEK, Times

KEPT_ROWS = 4096
ENOUGH_ROWS = 200  # for a first profile, where the fleet has no daily pattern to wait for
SETTLED_SPAN = 2 * WEEK  # with this much history, and enough rows, it stops learning


@dataclass
class Newcomer:
    history: History
    rows: int = 0
    first: float = 0  # the instant of its first row
    learnt: tuple[int, float] = (0, 0)  # the rows and the seconds behind the profile
    profile: Profile | None = None
    memory: Memory | None = None

    @classmethod
    def blank(cls, width: int) -> "Newcomer":
        return cls(History(width, KEPT_ROWS))

    def follow(self, context: Context, donors: Array, features: Floats, rows: Ints, into: Forecasts) -> Ints:
        """Judge its `rows` of the input. Gives back those that came before it had a profile."""
        unjudged = rows[:0]
        while len(rows):
            instants = into.times.instants[rows]
            self.first = self.first if self.rows else instants[0]
            due = self._due(
                self.rows + np.arange(len(rows)), instants - self.first, seasonal=bool(donors.size)
            )
            now, rows = np.split(rows, [due.argmax() if due.any() else len(rows)])
            if not (self.profile and self.memory):
                unjudged = now
            elif len(now):
                follow_fleet(self.profile, self.memory, context, features[now], 0 * now, now, into)
            if not self._settled:
                self.history.add(features[now], None, into.times[now])
            self.rows += len(now)
            if len(rows):
                ((_, values, times),) = self.history.series()
                found = learn(values.T[None], times, self.history.recent, context, donors)
                self.profile, self.memory = found.profile, found.memory
                self.learnt = self.rows, instants[len(now)] - self.first
        return unjudged

    @property
    def _settled(self) -> bool:
        return self.learnt[0] >= ENOUGH_ROWS and self.learnt[1] >= SETTLED_SPAN

    def _due(self, rows: Ints, spans: Floats, *, seasonal: bool) -> Array:
        if self.profile:
            return (rows >= 2 * self.learnt[0]) & (not self._settled)
        return (rows >= FEWEST_ROWS) & (spans >= DAY) | (rows >= ENOUGH_ROWS) & (not seasonal)

    def arrays(self, prefix: str) -> dict[str, Array]:
        kept = [] if self._settled else self.history.series()
        table = [np.column_stack([times.instants, times.clock, values]) for _, values, times in kept]
        arrays = {
            prefix + "progress": np.array([self.rows, self.first, *self.learnt]),
            prefix + "history": table[0] if table else np.zeros(0),
        }
        for part in filter(None, (self.profile, self.memory)):
            arrays |= part.arrays(prefix)
        return arrays

    @classmethod
    def load(cls, arrays: Mapping[str, Array], prefix: str, width: int, each_day: int) -> "Newcomer":
        progress, table = arrays[prefix + "progress"], arrays[prefix + "history"]
        require(progress.shape == (4,) and progress.dtype == table.dtype == float, "new group")
        table, (rows, first, learnt, span) = table.reshape(-1, width + 2), progress.tolist()
        require(
            (np.abs([*progress, *table[:, :2].ravel()]) < 1e12).all() and 0 <= learnt <= rows, "new group"
        )
        found = cls(History(width, KEPT_ROWS), int(rows), first, (int(learnt), span))
        found.history.add(table[:, 2:], None, Times(table[:, 0], table[:, 1]))
        require(found._settled or len(table) >= min(rows, FEWEST_ROWS), "new group")
        if learnt:
            found.profile = Profile.checked(arrays, prefix, 1, width, each_day)
            found.memory = Memory.checked(arrays, prefix, 1, width, each_day)
        return found
