"""A fitted model: rows of values in, scores and flags out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, positions_by_value
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.calibration import Calibration
from anomaly_cli.core.tabular.detectors import DETECTORS
from anomaly_cli.core.tabular.labels.classifier import Classifier, Judgement
from anomaly_cli.core.tabular.shared_baseline import SharedBaseline
from anomaly_cli.core.tuning.thresholds import Threshold

if TYPE_CHECKING:
    from anomaly_cli.core.series.forecasts import Forecasts
    from anomaly_cli.core.series.learnt import Series

SCORE_CAP = 1e300
SCORE_DIGITS = 12  # scores are rounded, so that the one written is the one compared, and equal rows tie


@dataclass(frozen=True)
class Model:
    robust: bool
    columns: Columns
    rows: int
    pooled: Baseline
    groups: dict[str, Baseline]
    small_groups: list[str]  # seen in training, but left to the pooled baseline
    threshold: Threshold
    series: "Series | None" = None  # if there is a time column
    classifier: Classifier | None = None  # if it has learnt from labelled anomalies
    shared: SharedBaseline | None = None  # the groups that are too small, or too many, for a baseline each

    @property
    def name(self) -> str:
        return self.pooled.detector.name

    @property
    def by_time(self) -> bool:
        """Whether a row's score depends on its time and on the rows before it. That takes a `Forecaster`."""
        return self.series is not None and self.series.by_time

    @property
    def group_names(self) -> list[str]:
        """Those that have a baseline of their own."""
        return self.series.names if self.series and self.by_time and self.columns.by else sorted(self._places)

    @property
    def group_baselines(self) -> list[Baseline]:
        return [*self.groups.values(), *([self.shared.baseline] if self.shared else [])]

    @cached_property
    def _places(self) -> dict[str, int]:
        """A number for each group: first those with a baseline each, then the rest."""
        return {
            name: at for at, name in enumerate([*self.groups, *(self.shared.names if self.shared else [])])
        }

    def pooled_scores(self, features: Floats) -> Floats:
        """By the baseline of all rows, on the scale that groups share; 0 for a row with no value."""
        assert self.pooled.calibration is not None
        scores = self.pooled.calibration.normalised(self.pooled.score(features))
        return np.where(np.isnan(features).all(axis=1), 0, np.fmin(scores, 1e6))

    def score(self, values: Floats, groups: Groups | None = None) -> Floats:
        """NaN for a row with no measurement; otherwise finite."""
        with np.errstate(all="ignore"):
            features = self.columns.features(values)
            features = features if groups is None else np.ascontiguousarray(features)
            if self.classifier:
                scores = self.classifier.score(self.judgement(features, groups))
            else:
                scores = self._baseline_scores(features, groups, normalised=groups is not None)
            scores -= self.threshold.offsets(groups)
            unit = 10 ** (SCORE_DIGITS - 1 - np.floor(np.log10(np.abs(scores).clip(1e-10, SCORE_CAP))))
            scores = np.where(np.abs(scores) < SCORE_CAP, np.rint(scores * unit) / unit + 0.0, SCORE_CAP)
        scores[np.isnan(values).all(axis=1)] = np.nan
        return scores

    def _baseline_scores(self, features: Floats, groups: Groups | None, *, normalised: bool) -> Floats:
        scores = np.empty(len(features))
        for baseline, at in self.baselines(groups):
            own, scale = baseline.score(features[at]), baseline.calibration or baseline.fence
            scores[at] = scale.normalised(own) if normalised and scale else own
        return scores

    def judgement(self, features: Floats, groups: Groups | None) -> Judgement:
        scaled = np.empty(features.shape)
        with np.errstate(all="ignore"):
            for baseline, at in self.baselines(groups):
                scaled[at] = baseline.completed(features[at])
            novelty = self._baseline_scores(features, groups, normalised=True)
        return Judgement(np.nan_to_num(scaled), np.fmin(novelty, SCORE_CAP))

    def scores_of(self, forecasts: "Forecasts") -> Floats:
        """Of a series model."""
        scores = forecasts.scores
        if self.series and self.series.scored_by == "residuals":
            with np.errstate(all="ignore"):
                scores = np.where(np.isnan(scores), scores, self.pooled_scores(forecasts.residuals))
        return np.asarray((scores - self.threshold.offsets(forecasts.groups)).round(4))

    def flags(self, scores: Floats) -> Mask:
        return scores > self.threshold.value

    def baselines(self, groups: Groups | None) -> Iterator[tuple[Baseline, Ints | slice]]:
        """Each baseline in use, with the rows that it judges."""
        if groups is None:
            yield self.pooled, slice(None)
            return
        own, places = list(self.groups.values()), [self._places.get(name, -1) for name in groups.names]
        place = np.array(places, int)[groups.codes]
        for number, at in positions_by_value(np.minimum(place, len(own))):
            if self.shared and number == len(own):
                yield self.shared.for_rows(place[at] - len(own)), at
            else:
                yield self.pooled if number < 0 else own[number], at

    def pooled_rows(self, groups: Groups) -> dict[str, int]:
        """How many rows there are of each group that has no baseline of its own."""
        sizes = zip(groups.names, np.bincount(groups.codes).tolist(), strict=False)
        known = set(self.group_names) if self.by_time else self._places
        return {name: size for name, size in sizes if size and name not in known}

    def at_rate(self, rate: float) -> "Model":
        if self.pooled.calibration is None:
            raise UserError("this classic SVDD is not calibrated. Fit it again with --false-alarm-rate.")
        if self.by_time or self.classifier:
            return replace(self, threshold=Threshold(float(-np.log10(rate)), "rate", rate))
        return replace(self, threshold=rate_threshold(self.pooled.calibration, self.columns, rate))

    def at_epsilon(self, epsilon: float) -> "Model":
        check_epsilon(self.name, self.columns.by)
        if self.by_time:
            raise UserError("--epsilon is a density, which a series does not give. Try --no-time.")
        return replace(self, threshold=Threshold(float(-np.log(epsilon)), "given"))

    @property
    def is_density(self) -> bool:
        return self.pooled.detector.is_density and self.columns.by is None and not self.by_time

    @property
    def finest_rate(self) -> float:
        """The lowest false-alarm rate that is measured for every group, not extrapolated."""
        if self.series and self.by_time:
            return 1 / (self.series.fewest_rows + 1)
        calibrations = (baseline.calibration for baseline in (self.pooled, *self.group_baselines))
        return max((calibration.finest_rate for calibration in calibrations if calibration), default=0)


def rate_threshold(calibration: Calibration, columns: Columns, rate: float) -> Threshold:
    value = calibration.threshold(rate) if columns.by is None else -np.log10(rate)
    return Threshold(float(value), "rate", rate)


def check_epsilon(model: str, by: str | None) -> None:
    if not DETECTORS[model].is_density or by is not None:
        cause = "--by" if DETECTORS[model].is_density else f"the {model} model"
        raise UserError(
            f"--epsilon is a density, which {cause} does not give. Use --threshold or --false-alarm-rate."
        )
