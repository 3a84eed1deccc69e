"""What every detector can do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.tabular.detectors.expectation import Expectation
from anomaly_cli.core.tabular.features.scaling import Scaling
from anomaly_cli.core.tabular.features.training_sample import TrainingSample
from anomaly_cli.core.tabular.settings import Settings


class Detector(Protocol):
    name: ClassVar[str]
    is_density: ClassVar[bool]  # its score is −ln p
    holds_matrix: ClassVar[bool]  # of columns by columns, which limits their number
    inverts_covariance: ClassVar[bool]  # that of every row, so it needs more rows than columns

    @classmethod
    def fit(cls, sample: TrainingSample, settings: Settings) -> "Fit": ...

    @classmethod
    def load(cls, stored: Stored, width: int) -> "Detector": ...

    def parts(self) -> dict[str, Any]:
        """What `load` reads: arrays, numbers and texts."""

    def score(self, rows: Floats) -> Floats:
        """Of complete, scaled rows. Higher is more anomalous."""

    @property
    def expectation(self) -> Expectation: ...

    @property
    def boundary(self) -> float:
        """The threshold that the method itself gives, or infinity."""

    def describe(self, scaling: Scaling, varying: Mask, constants: Floats) -> "Description": ...


@dataclass(frozen=True)
class Fit:
    """A detector, and a way to fit it again on part of its sample, which is how scores are held out."""

    scaling: Scaling
    rows: Floats  # the scaled sample, with its missing values
    detector: Detector
    refit: Callable[[Mask], Detector]
    offset: float = 0.0  # the logarithm of a density's normalising constant
    test_columns: bool = False  # whether a test of each column alone is to go beside the detector
    rounding: float = 0.0  # how much higher the same row may score on another machine


@dataclass(frozen=True)
class Description:
    parameters: dict[str, Any]  # for JSON, in the features' own units
    words: str = ""
    relations: list[tuple[int, Floats]] = field(default_factory=list)  # see `Multivariate.relations`
