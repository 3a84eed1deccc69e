"""The groups that are waited for, and what is remembered of each and of its columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.arrival.clock import are_times
from anomaly_cli.core.alerts.silence import columns, groups, records
from anomaly_cli.core.alerts.silence.patience import Patience
from anomaly_cli.core.alerts.silence.records import GONE, GONE_AFTER, REPORTING, SILENT
from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.groups import numbered
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import NEVER


@dataclass(frozen=True)
class Dropped:
    """An open silence of a group or a column that a refitted model no longer has."""

    group: str
    column: str
    start: float


class Roll:
    """`groups` has a record for each id, and `columns` one for each id and column."""

    def __init__(self, patience: Patience, memory: Mapping[str, Any] | None = None) -> None:
        self._patience = patience
        self.ids: dict[str, int] = {}
        self.column_names = patience.columns
        self.groups = records.blank(groups.FIELDS, 0)
        self.columns = records.blank(columns.FIELDS, 0, len(self.column_names))
        self.dropped: list[Dropped] = []
        self._sole_column = ""
        if memory is None:
            self._expect_trained()
        else:
            self._restore(Stored(memory))
        self.limits = patience.limits(list(self.ids))

    @property
    def sole_column(self) -> str:
        """With one column, a silent group names it. A refit does not change that while one is silent."""
        if not (self.groups.status == SILENT).any():
            self._sole_column = self.column_names[0] if len(self.column_names) == 1 else ""
        return self._sole_column

    def memory(self) -> dict[str, Any]:
        return {
            "names": list(self.ids),
            "column_names": self.column_names,
            "sole_column": [self._sole_column],
            "dropped_groups": [each.group for each in self.dropped],
            "dropped_columns": [each.column for each in self.dropped],
            "dropped_starts": np.array([each.start for each in self.dropped], float),
            **records.saved(self.groups, "group_"),
            **records.saved(self.columns, "column_"),
        }

    def _restore(self, stored: Stored) -> None:
        size = len(numbered(stored.texts("names"), self.ids))
        require(size == len(self.ids), "names")
        self.column_names = stored.texts("column_names")
        (self._sole_column,) = stored.texts("sole_column")
        self.groups = records.restored(groups.FIELDS, stored, "group_", size)
        self.columns = records.restored(columns.FIELDS, stored, "column_", size, len(self.column_names))
        starts = stored.array("dropped_starts", -1)
        dropped = zip(stored.texts("dropped_groups"), stored.texts("dropped_columns"), starts, strict=True)
        self.dropped = [Dropped(*each) for each in dropped]
        times = [self.groups[name] for name in ("since", "latest", "heard", "due")]
        require(all(map(are_times, [*times, self.columns.filled, starts])), "times")
        silent_groups = self.groups.since[self.groups.status == SILENT]
        open_starts = silent_groups, self.columns.filled[self.columns.status == SILENT], starts
        require(all((each > NEVER).all() for each in open_starts), "times")
        require(((self.groups.lag >= 0) & (self.groups.lag <= groups.LAG_MEMORY)).all(), "lag")

    def ids_of(self, rows: Timed) -> Ints:
        """New groups are added."""
        ids = rows.ids(self.ids)
        if len(self.ids) > len(self.groups):
            self._grow()
            self.limits = self._patience.limits(list(self.ids))
        return ids

    def forget_gone(self, now: float) -> list[str]:
        forgotten = (self.groups.status == GONE) & (now > self.groups.since + GONE_AFTER)
        if not forgotten.any():
            return []
        names = [self.limits.names[at] for at in np.flatnonzero(forgotten)]
        self._keep(~forgotten)
        return names

    def refit(self, *, regrouped: bool) -> None:
        """What the new model's history had lacked for its last day is no longer waited for."""
        cadence, names = self._patience.cadence, list(self.ids)
        active = set(cadence.active)
        retired = np.array([name not in active for name in names], bool) & (self.groups.since <= cadence.end)
        lost = np.full(len(names), regrouped) | (retired & (self.groups.status == SILENT))
        for at in np.flatnonzero(lost & (self.groups.status == SILENT)):
            self.dropped.append(Dropped(names[at], self.sole_column, self.groups.since[at]))

        old_names, new_names = self.column_names, self._patience.columns
        for at, column in np.argwhere(self.columns.status == SILENT):
            name = old_names[column]
            if (
                lost[at]
                or name not in new_names
                or np.isinf(self.limits.seconds[at, 1 + new_names.index(name)])
            ):
                self.dropped.append(Dropped(names[at], name, self.columns.filled[at, column]))
                self.columns.status[at, column] = GONE

        table = records.blank(columns.FIELDS, len(names), len(new_names))
        for column, name in enumerate(new_names):
            if name in old_names:
                table[:, column] = self.columns[:, old_names.index(name)]
        self.columns, self.column_names = table, new_names
        self._keep(~lost)
        self._expect_trained()
        self.limits = self._patience.limits(list(self.ids))

    def _expect_trained(self) -> None:
        """The model's groups are waited for, although they have not reported yet."""
        cadence, known = self._patience.cadence, len(self.ids)
        places = [at for at in np.flatnonzero(~cadence.retired) if cadence.names[at] not in self.ids]
        numbered([cadence.names[at] for at in places], self.ids)
        self._grow()
        added = self.groups[known:]
        added.status, added.first, added.since = REPORTING, cadence.first[places], cadence.last[places]
        self.columns.filled[known:] = cadence.last[places, None]

    def _grow(self) -> None:
        added = len(self.ids) - len(self.groups)
        self.groups = records.joined(self.groups, records.blank(groups.FIELDS, added))
        self.columns = records.joined(
            self.columns, records.blank(columns.FIELDS, added, len(self.column_names))
        )

    def _keep(self, kept: Mask) -> None:
        names = [name for name, at in self.ids.items() if kept[at]]
        self.ids = {name: at for at, name in enumerate(names)}
        self.groups, self.columns = self.groups[kept], self.columns[kept]
        self.limits = self._patience.limits(names)
