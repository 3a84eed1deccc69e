"""A model that judges each row by what was expected at its time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.model import Cells, Facts, Model
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.series.forecasts import SCORE_DECIMALS, Forecasts
from anomaly_cli.core.series.learnt import Series

if TYPE_CHECKING:
    from anomaly_cli.core.tabular.baseline import Baseline

HIGHEST_RESIDUAL_SCORE = 1e6


@dataclass(frozen=True, kw_only=True)
class SeriesModel(Model):
    needs_forecasts: ClassVar[bool] = True

    series: Series
    low: Floats  # each feature's range in training
    high: Floats
    residual_baseline: "Baseline | None" = None  # if the user named a detector, it scores the residuals
    robust: bool = False  # of that detector

    @property
    def name(self) -> str:
        return self.residual_baseline.detector.name if self.residual_baseline else "series"

    @property
    def group_names(self) -> list[str]:
        return self.series.names if self.columns.by else []

    @property
    def finest_rate(self) -> float:
        return 1 / (self.series.fewest_rows + 1)

    def facts(self) -> Facts:
        return Facts(self.low, self.high, self.low == self.high, self.robust, self.residual_baseline)

    def score(
        self, values: Floats, groups: Groups | None = None, forecasts: Forecasts | None = None
    ) -> Floats:
        assert forecasts is not None
        scores = forecasts.scores
        if self.residual_baseline:
            by_detector = _residual_scores(self.residual_baseline, forecasts.residuals)
            scores = np.where(np.isnan(scores), np.nan, by_detector)
        return np.round(scores - self.threshold.offsets(groups), SCORE_DECIMALS)

    def reasons(
        self, chosen: Ints, values: Floats, groups: Groups | None, forecasts: Forecasts | None, typed: Cells
    ) -> list[list[Reason]]:
        assert forecasts is not None
        return forecasts.reasons(chosen, typed)

    def expected(self, values: Floats, groups: Groups | None, forecasts: Forecasts | None) -> list[Floats]:
        assert forecasts is not None
        return [forecasts.expected, forecasts.low, forecasts.high]

    def at_epsilon(self, epsilon: float) -> Self:
        raise UserError("--epsilon is a density, which a series does not give. Try --no-time.")


def _residual_scores(baseline: "Baseline", residuals: Floats) -> Floats:
    """0 for a row that has no residual, such as the first of a counter."""
    assert baseline.calibration is not None
    with np.errstate(all="ignore"):
        scores = baseline.calibration.normalised(baseline.score(residuals))
    return np.where(np.isnan(residuals).all(axis=1), 0, np.fmin(scores, HIGHEST_RESIDUAL_SCORE))
