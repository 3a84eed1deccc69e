"""The stage that judges each row by the rows of its group that came before it."""

import json
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, order_by_id, run_starts
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.parallel import tile_pool
from anomaly_cli.core.series.detector.following import follow
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK
from anomaly_cli.core.series.forecasts import SCORE_DECIMALS, Forecasts
from anomaly_cli.core.series.learnt import RESIDUALS, Series
from anomaly_cli.core.series.panel import FlatRows, rows_in_a_panel, similar_lengths
from anomaly_cli.core.series.peers import first_memory
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import Times

Lines = tuple[Ints, Ints, Ints]  # some groups, the places of their next rows, and where those end


class Forecaster:
    """It gives the same forecasts however the rows are cut into calls."""

    def __init__(
        self,
        series: Series,
        columns: Columns,
        memory: Mapping[str, Array] | None = None,
        *,
        detail: bool = True,
    ) -> None:
        """Goes on from the end of training, or from `memory()`. A bad one raises ValueError or KeyError."""
        self._series, self._columns = series, columns
        self._detail = detail or series.scored_by == RESIDUALS
        names, self._memory = series.names, series.memory[np.arange(len(series.names))]
        if memory is not None:
            names = Stored({"names": json.loads(memory["names"].item())}).texts("names")
            self._memory = Memory.restored(memory, len(names), len(columns.owners), series.pace)
            require((self._memory.profile < len(series.names)).all(), "profiles")
        self._ids = {name: at for at, name in enumerate(names)}
        require(len(self._ids) == len(names), "names")

    def memory(self) -> dict[str, Array]:
        return self._memory.arrays() | {"names": np.array(json.dumps(list(self._ids)))}

    def forget(self, names: Iterable[str]) -> None:
        """For new groups that are gone, so that short-lived ones do not pile up."""
        if gone := (set(names) & set(self._ids)) - set(self._series.names):
            kept = {name: at for name, at in self._ids.items() if name not in gone}
            self._memory = self._memory[np.array(list(kept.values()), int)]
            self._ids = {name: at for at, name in enumerate(kept)}

    def update(self, values: Floats, groups: Groups | None, times: Times) -> Forecasts:
        forecasts = Forecasts.blank(self._columns, groups, times, detail=self._detail)
        forecasts.expectation = self._series.expectation
        blank = np.isnan(values).all(axis=1)
        if self._series.names and not blank.all():
            with np.errstate(all="ignore"):
                named = groups or Groups.single(len(values))
                self._judge(self._columns.features(values), named, np.flatnonzero(~blank), forecasts)
        forecasts.scores[:] = np.where(blank, np.nan, forecasts.scores.round(SCORE_DECIMALS))
        return forecasts

    def _judge(self, features: Floats, groups: Groups, rows: Ints, forecasts: Forecasts) -> None:
        rows = rows[order_by_id(groups.codes[rows])]
        starts = run_starts(groups.codes[rows])
        names = [groups.names[code] for code in groups.codes[rows[starts]].tolist()]
        self._admit(names, features[rows[starts]])
        ids, flat = np.array([self._ids[name] for name in names]), FlatRows(features, forecasts.times)

        def judge(lines: Lines) -> None:
            own, places, lengths = lines
            memory = self._memory[own]
            with np.errstate(all="ignore"):
                np.setbufsize(512)  # or numpy copies each sliced operand. `errstate` undoes this
                panel = flat.panel(memory.profile, places, lengths)
                found = follow(panel, self._series, self._columns, memory, detail=self._detail)
            self._memory[own] = memory
            forecasts.fill(places, found)

        for panels in self._rounds(ids, rows, starts, features.shape[1]):
            list(tile_pool.map(judge, panels) if len(panels) > 1 else map(judge, panels))

    def _admit(self, names: list[str], first_rows: Floats) -> None:
        """Give a memory to each group that has none."""
        new = [at for at, name in enumerate(names) if name not in self._ids]
        if new:
            memories = first_memory(self._series, self._columns, [names[at] for at in new], first_rows[new])
            self._memory = Memory.joined([self._memory, memories])
            for at in new:
                self._ids[names[at]] = len(self._ids)

    def _rounds(self, ids: Ints, rows: Ints, starts: Ints, width: int) -> Iterator[list[Lines]]:
        """Panels that share no group, so that they can be judged side by side. `rows` is sorted by group.

        A line leaves room at its start for the rows of the group's unfinished block, and ends with a block.
        """
        most, ends = rows_in_a_panel(width), np.append(starts[1:], len(rows))
        while len(ids):
            counts = np.minimum(ends - starts, most)
            waiting = self._memory.rows[ids] % BLOCK
            lengths = waiting + counts
            padded = -(-lengths // BLOCK) * BLOCK
            panels = []
            for lines in similar_lengths(padded, most):
                offsets = np.arange(padded[lines[0]]) - waiting[lines, None]
                own = (offsets >= 0) & (offsets < counts[lines, None])
                places = np.where(own, rows.take(starts[lines, None] + offsets, mode="clip"), -1)
                panels.append((ids[lines], places, lengths[lines]))
            yield panels
            left = starts + counts < ends
            ids, starts, ends = ids[left], (starts + counts)[left], ends[left]
