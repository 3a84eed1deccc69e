"""A model that judges each row by itself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, positions_by_value
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.model import Cells, Facts, Model
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.detectors import DETECTORS
from anomaly_cli.core.tabular.explain import expected_values, explain
from anomaly_cli.core.tabular.labels.classifier import Classifier, Judgement
from anomaly_cli.core.tabular.shared_baseline import SharedBaseline
from anomaly_cli.core.tuning.staleness import USUAL
from anomaly_cli.core.tuning.thresholds import Threshold

if TYPE_CHECKING:
    from anomaly_cli.core.series.forecasts import Forecasts

SCORE_CAP = 1e300
SCORE_DIGITS = 12  # scores are rounded, so that the one written is the one compared, and equal rows tie


@dataclass(frozen=True, kw_only=True)
class TableModel(Model):
    needs_forecasts: ClassVar[bool] = False

    robust: bool
    pooled: Baseline  # of all rows. It judges the groups that have no other
    groups: dict[str, Baseline]
    shared: SharedBaseline | None = None  # the groups that are too small, or too many, for a baseline each
    classifier: Classifier | None = None  # if it has learnt from labelled anomalies

    @property
    def name(self) -> str:
        return self.pooled.detector.name

    @cached_property
    def group_names(self) -> list[str]:
        return sorted(self._places)

    @property
    def group_baselines(self) -> list[Baseline]:
        return [*self.groups.values(), *([self.shared.baseline] if self.shared else [])]

    @property
    def finest_rate(self) -> float:
        calibrations = (baseline.calibration for baseline in (self.pooled, *self.group_baselines))
        return max((calibration.finest_rate for calibration in calibrations if calibration), default=0)

    @property
    def is_density(self) -> bool:
        return self.pooled.detector.is_density and self.columns.by is None

    @property
    def is_calibrated(self) -> bool:
        return self.pooled.calibration is not None

    @property
    def scores_are_rarities(self) -> bool:
        """Groups, and the forest, are brought to that one scale. Otherwise a score is the detector's own."""
        return self.columns.by is not None or self.classifier is not None

    def facts(self) -> Facts:
        return Facts(
            low=self.pooled.low,
            high=self.pooled.high,
            constant=~self.pooled.varying,
            robust=self.robust,
            baseline=self.pooled,
            group_baseline=next(iter(self.group_baselines), None),
            learnt_anomalies=self.classifier.anomalies if self.classifier else 0,
        )

    def score(
        self, values: Floats, groups: Groups | None = None, forecasts: "Forecasts | None" = None
    ) -> Floats:
        with np.errstate(all="ignore"):
            features = self.columns.features(values)
            features = features if groups is None else np.ascontiguousarray(features)
            if self.classifier:
                scores = self.classifier.score(self.judgement(features, groups))
            else:
                scores = self._baseline_scores(features, groups, normalised=groups is not None)
            scores = _rounded(scores - self.threshold.offsets(groups))
        scores[np.isnan(values).all(axis=1)] = np.nan
        return scores

    def reasons(
        self, chosen: Ints, values: Floats, groups: Groups | None, forecasts: "Forecasts | None", typed: Cells
    ) -> list[list[Reason]]:
        return explain(self, values[chosen], groups and groups[chosen], typed)

    def expected(self, values: Floats, groups: Groups | None, forecasts: "Forecasts | None") -> list[Floats]:
        if forecasts:
            return [forecasts.expected, forecasts.low, forecasts.high]
        return [expected_values(self, values, groups)]

    def rarity(self, scores: Floats) -> Floats:
        if self.scores_are_rarities:
            return scores
        if self.pooled.calibration:
            return self.pooled.calibration.normalised(scores)
        # An uncalibrated SVDD can only say which rows stand out.
        return np.where(scores > self.pooled.detector.boundary, USUAL + 1.0, 0)

    def at_rate(self, rate: float) -> Self:
        if self.pooled.calibration is None:
            raise UserError("this classic SVDD is not calibrated. Fit it again with --false-alarm-rate.")
        if self.scores_are_rarities:
            return super().at_rate(rate)
        return replace(self, threshold=Threshold(self.pooled.calibration.threshold(rate), "rate", rate))

    def at_epsilon(self, epsilon: float) -> Self:
        check_epsilon(self.name, grouped=self.columns.by is not None)
        return replace(self, threshold=Threshold(float(-np.log(epsilon)), "given"))

    def was_taught(self, values: Floats) -> Mask:
        if self.classifier is None:
            return super().was_taught(values)
        return self.classifier.has_seen(self.columns.features(values))

    def judgement(self, features: Floats, groups: Groups | None) -> Judgement:
        """What the forest sees of each row."""
        scaled = np.empty(features.shape)
        with np.errstate(all="ignore"):
            for baseline, at in self.baselines(groups):
                scaled[at] = baseline.completed(features[at])
            novelty = self._baseline_scores(features, groups, normalised=True)
        return Judgement(np.nan_to_num(scaled), np.fmin(novelty, SCORE_CAP))

    def baselines(self, groups: Groups | None) -> Iterator[tuple[Baseline, Ints | slice]]:
        """Each baseline in use, with the rows that it judges."""
        if groups is None:
            yield self.pooled, slice(None)
            return
        own = list(self.groups.values())
        places = np.array([self._places.get(name, -1) for name in groups.names], int)[groups.codes]
        for place, at in positions_by_value(np.minimum(places, len(own))):
            if self.shared and place == len(own):
                yield self.shared.for_rows(places[at] - len(own)), at
            else:
                yield self.pooled if place < 0 else own[place], at

    @cached_property
    def _places(self) -> dict[str, int]:
        """A number for each group: first those with a baseline each, then those that share one."""
        names = [*self.groups, *(self.shared.names if self.shared else [])]
        return {name: place for place, name in enumerate(names)}

    def _baseline_scores(self, features: Floats, groups: Groups | None, *, normalised: bool) -> Floats:
        scores = np.empty(len(features))
        for baseline, at in self.baselines(groups):
            own = baseline.score(features[at])
            scale = baseline.calibration or baseline.fence
            scores[at] = scale.normalised(own) if normalised and scale else own
        return scores


def _rounded(scores: Floats) -> Floats:
    magnitude = np.floor(np.log10(np.abs(scores).clip(1e-10, SCORE_CAP)))
    unit = 10 ** (SCORE_DIGITS - 1 - magnitude)
    rounded = np.rint(scores * unit) / unit + 0.0  # adding zero turns −0 into 0
    return np.where(np.abs(scores) < SCORE_CAP, rounded, SCORE_CAP)


def check_epsilon(detector: str, *, grouped: bool) -> None:
    if grouped or not DETECTORS[detector].is_density:
        cause = "--by" if DETECTORS[detector].is_density else f"the {detector} model"
        raise UserError(
            f"--epsilon is a density, which {cause} does not give. Use --threshold or --false-alarm-rate."
        )
