"""What every fitted model can do. `TableModel` judges each row alone, and `SeriesModel` by its time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.tuning.thresholds import Threshold

if TYPE_CHECKING:
    from anomaly_cli.core.series.forecasts import Forecasts
    from anomaly_cli.core.series.learnt import Series
    from anomaly_cli.core.tabular.baseline import Baseline

Cells = Mapping[str, Sequence[str]]  # of the categorical columns, as they were typed


@dataclass(frozen=True)
class Facts:
    """What a description needs to know of a model, besides its fields."""

    low: Floats  # each feature's range in training
    high: Floats
    constant: Mask  # for each feature
    robust: bool
    baseline: "Baseline | None"  # the detector of all groups together
    group_baseline: "Baseline | None" = None  # one that stands for those of the groups
    learnt_anomalies: int = 0


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """`values` has shape (rows, columns). `forecasts` are those of the same rows, from a `Forecaster`."""

    needs_forecasts: ClassVar[bool]  # to score rows, which must then be taken in the order of their times

    columns: Columns
    rows: int  # in training
    threshold: Threshold
    small_groups: list[str]  # seen in training, but too seldom for a baseline
    series: "Series | None" = None  # if there is a time column. `watch` follows it
    options: Mapping[str, Any] = field(default_factory=dict)  # of its fit, which `fit --update` repeats

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def group_names(self) -> list[str]:
        """Those that have a baseline of their own."""

    @property
    @abstractmethod
    def finest_rate(self) -> float:
        """The lowest false-alarm rate that is measured for every group, not extrapolated."""

    @abstractmethod
    def facts(self) -> Facts: ...

    @abstractmethod
    def score(
        self, values: Floats, groups: Groups | None = None, forecasts: "Forecasts | None" = None
    ) -> Floats:
        """NaN for a row with no measurement; otherwise finite."""

    @abstractmethod
    def reasons(
        self, chosen: Ints, values: Floats, groups: Groups | None, forecasts: "Forecasts | None", typed: Cells
    ) -> list[list[Reason]]:
        """For each chosen row, worst first. `typed` holds the cells of those rows alone."""

    @abstractmethod
    def expected(self, values: Floats, groups: Groups | None, forecasts: "Forecasts | None") -> list[Floats]:
        """The expected values and, given forecasts, the low and the high end of their band."""

    @abstractmethod
    def at_epsilon(self, epsilon: float) -> Self:
        """With the threshold that flags densities below `epsilon`."""

    @property
    def is_density(self) -> bool:
        """Whether a score is −ln p."""
        return False

    @property
    def is_calibrated(self) -> bool:
        """Whether a threshold can be set by its false-alarm rate."""
        return True

    @property
    def scores_are_rarities(self) -> bool:
        """Whether a score is its own `rarity`."""
        return True

    def rarity(self, scores: Floats) -> Floats:
        """−log₁₀ of the share of normal rows that score as high."""
        return scores

    def at_rate(self, rate: float) -> Self:
        """With the threshold that flags this share of normal rows."""
        return replace(self, threshold=Threshold(float(-np.log10(rate)), "rate", rate))

    def was_taught(self, values: Floats) -> Mask:
        """Whether each row is one of the labelled anomalies that it learnt from."""
        return np.zeros(len(values), bool)

    def flags(self, scores: Floats) -> Mask:
        return scores > self.threshold.value

    def unknown_groups(self, groups: Groups) -> dict[str, int]:
        """How many rows there are of each group that has no baseline of its own."""
        sizes = zip(groups.names, np.bincount(groups.codes).tolist(), strict=False)
        known = set(self.group_names)
        return {name: size for name, size in sizes if size and name not in known}
