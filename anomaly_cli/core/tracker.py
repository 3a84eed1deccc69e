"""The ordered stage of a model with a time column: it judges each row by the rows before it."""

import json
from collections.abc import Iterable, Mapping

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, positions_by_value
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.model import Model
from anomaly_cli.core.series.cohorts import follow_fleet
from anomaly_cli.core.series.following import outside
from anomaly_cli.core.series.model import ALONE, RESIDUALS
from anomaly_cli.core.series.newcomers import Newcomer
from anomaly_cli.core.series.profile import Context, Memory
from anomaly_cli.core.series.verdicts import Verdicts
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.times import Times

SCORE_DECIMALS = 4  # more would only show the rounding of single precision


class Tracker:
    """Takes each group's rows oldest first, and gives the same verdicts however they are cut into calls."""

    def __init__(
        self, model: Model, memory: Mapping[str, Array] | None = None, *, detail: bool = True
    ) -> None:
        """Goes on from the end of training, or from `memory()`. A bad one raises ValueError or KeyError."""
        assert model.series is not None
        self.model, self._series = model, model.series
        self._detail = detail or model.series.scored_by == RESIDUALS
        self._context = Context.of(model.columns, model.series.each_day)
        self._ids = {name: at for at, name in enumerate(model.series.names)}
        self._memory, self._newcomers = model.series.memory[np.arange(len(self._ids))], {}
        if memory is not None:
            sizes = len(model.columns.owners), model.series.each_day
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

    def judge(self, values: Floats, groups: Groups | None, times: Times) -> Verdicts:
        model, series = self.model, self._series
        found = Verdicts.blank(model.columns, groups, times, detail=self._detail)
        named = groups or Groups.single(len(values))
        names, codes = named.names, named.codes
        ids = np.array([self._ids.get(name, -1) for name in names], int)[codes]
        blank, timed = np.isnan(values).all(axis=1), ~np.isnan(times.instants)
        with np.errstate(all="ignore"):
            np.setbufsize(512)  # or numpy copies each sliced operand into a buffer. `errstate` undoes this
            features = model.columns.features(values)
            if len(rows := np.flatnonzero((ids >= 0) & timed & ~blank)):
                own = features if len(rows) == len(values) else features[rows]
                follow_fleet(series.profile, self._memory, self._context, own, ids[rows], rows, found)
            unknown, new = (
                [np.flatnonzero((ids < 0) & ~timed & ~blank)],
                np.flatnonzero((ids < 0) & timed & ~blank),
            )
            for code, at in positions_by_value(codes[new]):
                if (newcomer := self._newcomers.get(names[code])) is None:
                    newcomer = self._newcomers[names[code]] = Newcomer.blank(features.shape[1])
                unknown.append(newcomer.follow(self._context, series.donors, features, new[at], found))
            if len(rows := np.flatnonzero((ids >= 0) & ~timed & ~blank)):
                self._judge_by_range(features[rows], ids[rows], rows, found)
            found.chart_scores[:] = found.chart_scores.round(SCORE_DECIMALS)
            found.scores[:] = self._scores(values, groups, found, np.concatenate(unknown))
            if model.by_time and model.threshold.groups:
                found.scores[:] = (found.scores - model.threshold.offsets(groups)).round(SCORE_DECIMALS)
        found.scores[blank] = np.nan
        return found

    def _scores(self, values: Floats, groups: Groups | None, found: Verdicts, unknown: Ints) -> Floats:
        model, profile = self.model, self._series.profile
        if self._series.scored_by == ALONE:
            return model.score(values, groups)
        if self._series.scored_by == RESIDUALS:
            scores = np.where(np.isnan(found.step), found.chart_scores, model.pooled_scores(found.residuals))
            return scores.round(SCORE_DECIMALS)
        scores = found.chart_scores.copy()
        if len(unknown):  # judged by all the groups' values, as far as those stand still
            moving = (profile.counter | (profile.slope != 0)).any(axis=0)
            features = np.where(moving, np.nan, model.columns.features(values[unknown]))
            scores[unknown] = model.pooled_scores(features).round(SCORE_DECIMALS)
            if self._detail:
                middle, unit = np.median(profile.middle, axis=0), np.median(profile.unit, axis=0)
                found.features[unknown], found.centre[unknown] = features, middle
                found.blame[unknown], found.band[unknown] = np.abs(features - middle) / unit, np.inf
        return scores

    def _judge_by_range(self, features: Floats, ids: Ints, rows: Ints, found: Verdicts) -> None:
        """With no time, all that is known is where a group's values have lain."""
        profile = self._series.profile
        features = np.where((profile.counter | (profile.slope != 0))[ids], np.nan, features)[..., None]
        low, high = np.split(profile.value_range[ids], 2, axis=-1)
        band = (profile.unit * profile.spread.mean(axis=-1))[ids, :, None] / 2
        cells = outside(features, low, high, band, self._context.sides)[..., 0]
        found.chart_scores[rows] = cells.max(axis=1)
        if self._detail:
            found.features[rows], found.blame[rows] = features[..., 0], cells
            found.centre[rows], found.band[rows] = (low + high)[..., 0] / 2, (band + (high - low) / 2)[..., 0]
