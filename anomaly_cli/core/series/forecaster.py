"""The ordered stage of a model with a time column: it judges each row by the rows before it."""

import json
from collections.abc import Iterable, Mapping

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, positions_by_value
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.series.cohorts import follow_fleet
from anomaly_cli.core.series.following import outside
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.core.series.learnt import RESIDUALS, Series
from anomaly_cli.core.series.newcomers import Newcomer
from anomaly_cli.core.series.profile import Context, Memory
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.times import Times

SCORE_DECIMALS = 4  # more would only show the rounding of single precision


class Forecaster:
    """Takes each group's rows oldest first, and gives the same forecasts however they are cut into calls."""

    def __init__(
        self,
        series: Series,
        columns: Columns,
        memory: Mapping[str, Array] | None = None,
        *,
        detail: bool = True,
    ) -> None:
        """Goes on from the end of training, or from `memory()`. A bad one raises ValueError or KeyError."""
        self._columns, self._series = columns, series
        self._detail = detail or series.scored_by == RESIDUALS
        self._context = Context.of(columns, series.each_day)
        self._ids = {name: at for at, name in enumerate(series.names)}
        self._memory, self._newcomers = series.memory[np.arange(len(self._ids))], {}
        if memory is not None:
            sizes = len(columns.owners), series.each_day
            self._memory = Memory.checked(memory, "", len(self._ids), *sizes)
            names = Stored({"newcomers": json.loads(memory["newcomers"].item())}).texts("newcomers")
            self._newcomers = {name: Newcomer.load(memory, f"{at}.", *sizes) for at, name in enumerate(names)}

    def memory(self) -> dict[str, Array]:
        arrays = self._memory.arrays("") | {"newcomers": np.array(json.dumps(list(self._newcomers)))}
        for at, newcomer in enumerate(self._newcomers.values()):
            arrays |= newcomer.arrays(f"{at}.")
        return arrays

    def forget(self, names: Iterable[str]) -> None:
        """For new groups that are gone, so that short-lived ones do not pile up."""
        for name in names:
            self._newcomers.pop(name, None)

    def update(self, values: Floats, groups: Groups | None, times: Times) -> Forecasts:
        series = self._series
        found = Forecasts.blank(self._columns, groups, times, detail=self._detail)
        named = groups or Groups.single(len(values))
        names, codes = named.names, named.codes
        ids = np.array([self._ids.get(name, -1) for name in names], int)[codes]
        blank, timed = np.isnan(values).all(axis=1), ~np.isnan(times.instants)
        with np.errstate(all="ignore"):
            np.setbufsize(512)  # or numpy copies each sliced operand into a buffer. `errstate` undoes this
            features = self._columns.features(values)
            if len(rows := np.flatnonzero((ids >= 0) & timed & ~blank)):
                own = features if len(rows) == len(values) else features[rows]
                follow_fleet(series.profile, self._memory, self._context, own, ids[rows], rows, found)
            new = np.flatnonzero((ids < 0) & timed & ~blank)
            for code, at in positions_by_value(codes[new]):
                if (newcomer := self._newcomers.get(names[code])) is None:
                    newcomer = self._newcomers[names[code]] = Newcomer.blank(features.shape[1])
                newcomer.follow(self._context, series.donors, features, new[at], found)
            if len(rows := np.flatnonzero((ids >= 0) & ~timed & ~blank)):
                self._judge_by_range(features[rows], ids[rows], rows, found)
        found.scores[:] = np.where(blank, np.nan, found.scores.round(SCORE_DECIMALS))
        return found

    def _judge_by_range(self, features: Floats, ids: Ints, rows: Ints, found: Forecasts) -> None:
        """With no time, all that is known is where a group's values have lain."""
        profile = self._series.profile
        features = np.where((profile.counter | (profile.slope != 0))[ids], np.nan, features)[..., None]
        low, high = np.split(profile.value_range[ids], 2, axis=-1)
        band = (profile.unit * profile.spread.mean(axis=-1))[ids, :, None] / 2
        cells = outside(features, low, high, band, self._context.sides)[..., 0]
        found.scores[rows] = cells.max(axis=1)
        if self._detail:
            found.features[rows], found.blame[rows] = features[..., 0], cells
            found.centre[rows], found.band[rows] = (low + high)[..., 0] / 2, (band + (high - low) / 2)[..., 0]
