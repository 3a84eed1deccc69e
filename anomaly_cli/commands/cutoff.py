"""The threshold options, applied to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from anomaly_cli.commands.options import at_most_one
from anomaly_cli.core.model import Model
from anomaly_cli.core.tuning.thresholds import Threshold


@dataclass(frozen=True)
class Cutoff:
    false_alarm_rate: float | None
    threshold: float | None
    epsilon: float | None

    def __post_init__(self) -> None:
        at_most_one(**vars(self))

    def check(self, model: str, by: Sequence[str]) -> None:
        """Refuse before the work of fitting, not after it."""
        if self.epsilon:
            from anomaly_cli.core.tabular.model import check_epsilon

            check_epsilon(model, grouped=bool(by))

    def apply(self, model: Model) -> Model:
        if self.false_alarm_rate:
            return model.at_rate(self.false_alarm_rate)
        if self.epsilon:
            return model.at_epsilon(self.epsilon)
        return (
            model if self.threshold is None else replace(model, threshold=Threshold(self.threshold, "given"))
        )
