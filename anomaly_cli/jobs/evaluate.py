"""`evaluate`: how well a model's flags, and its incidents, match labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from anomaly_cli.core.alerts.rules import NO_RULES, Rules
from anomaly_cli.core.model import Model
from anomaly_cli.core.tuning.incident_metrics import Matches
from anomaly_cli.core.tuning.metrics import Curve, Figures
from anomaly_cli.core.tuning.replay import replay
from anomaly_cli.jobs.stages.labelled import Labelled, Labelling, Labels
from anomaly_cli.jobs.stages.runner import runner_for
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source


@dataclass(frozen=True)
class Evaluation:
    model: Model
    rows: Labelled
    curve: Curve
    matches: dict[str, Matches]  # by group; empty unless `watch` could follow the rows

    @property
    def incident_figures(self) -> Figures:
        return Matches.total(self.matches.values()).figures() if self.matches else {}

    @property
    def figures(self) -> Figures:
        return self.curve.figures(self.model.threshold.value) | self.incident_figures


def evaluate(
    model: Model,
    sources: Sequence[Source],
    labels: Labels,
    read_options: ReadOptions,
    *,
    rules: Rules = NO_RULES,
    with_mistakes: bool = False,
    scheduler: str | None = None,
) -> Evaluation:
    labels.require()
    with runner_for(scheduler) as run:
        label = labels.read(model.columns, sources, read_options, run)
        rows = Labelling(read_options, model, label, with_mistakes=with_mistakes).files(sources, run)
    matches = {}
    if model.series and (timed := rows.timed):
        (matches,) = replay(model, timed, rows.anomalous, [model.series], rules)
    return Evaluation(model, rows, Curve.of(rows.scores, rows.anomalous), matches)
