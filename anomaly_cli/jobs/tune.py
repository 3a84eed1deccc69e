"""`tune`: a model's threshold and sensitivity from labelled rows, and with training files the model too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core import progress
from anomaly_cli.core.alerts.rules import NO_RULES, Rules
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.model import Model
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.tuning.choosing import with_sensitivity, with_threshold
from anomaly_cli.core.tuning.metrics import Curve, Figures
from anomaly_cli.core.tuning.search import Candidate, Entry, search
from anomaly_cli.core.tuning.thresholds import Goal
from anomaly_cli.jobs.stages.events import rows_for
from anomaly_cli.jobs.stages.fit_options import CUTOFF, DETECTOR
from anomaly_cli.jobs.stages.labelled import Labelled, Labelling, Labels
from anomaly_cli.jobs.stages.training import TrainingReader
from anomaly_cli.tables.columns.labels import LabelColumn
from anomaly_cli.tables.columns.names import locate
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader
from anomaly_cli.tables.source import Source


@dataclass(frozen=True)
class Tuned:
    model: Model
    rows: Labelled  # with its scores
    curve: Curve
    before: Figures
    after: Figures
    leaderboard: list[Entry]  # empty without training files


def tune(
    old: Model,
    sources: Sequence[Source],
    labels: Labels,
    read_options: ReadOptions,
    goal: Goal,
    *,
    rules: Rules = NO_RULES,
    training: Sequence[Source] = (),
    seed: int = 0,
) -> Tuned:
    labels.require()
    label = labels.read(old.columns, sources, read_options)
    # The rows are scored without the offsets of groups that have a threshold of their own.
    plain = replace(old, threshold=replace(old.threshold, groups={}))
    job = Labelling(read_options, plain, label, with_values=bool(training))
    rows = job.files(sources)
    before = Curve.of(_as_written(old, rows).scores, rows.anomalous).figures(old.threshold.value)

    model, leaderboard = old, list[Entry]()
    if training:
        winner, leaderboard = _search(job, rows, training, seed)
        model = old if winner.model is plain else _with_options(winner, old)
        rows = replace(rows, scores=winner.scores, taught=np.zeros_like(rows.taught))  # they are held out
    progress.current.begin("Tuning")
    model = _with_threshold(model, rows, goal)
    model, incidents_before, incidents_after = with_sensitivity(
        model, rows.timed, rows.anomalous, goal, rules
    )

    rows = _as_written(model, rows)
    curve = Curve.of(rows.scores, rows.anomalous)
    after = curve.figures(model.threshold.value)
    return Tuned(model, rows, curve, before | incidents_before, after | incidents_after, leaderboard)


def _as_written(model: Model, rows: Labelled) -> Labelled:
    if not model.threshold.groups:
        return rows
    return replace(rows, scores=rows.scores - model.threshold.offsets(rows.groups))


def _with_threshold(model: Model, rows: Labelled, goal: Goal) -> Model:
    """Anomalies that the model was fitted on would flatter it, so they do not move the threshold."""
    if not rows.taught.any():
        return with_threshold(model, rows.scores, rows.anomalous, rows.groups, goal)
    fair = ~rows.taught
    if not rows.anomalous[fair].any():
        return model
    return with_threshold(
        model, rows.scores[fair], rows.anomalous[fair], rows.groups and rows.groups[fair], goal
    )


def _search(
    job: Labelling, rows: Labelled, training: Sequence[Source], seed: int
) -> tuple[Candidate, list[Entry]]:
    """The training files may be labelled too."""
    if rows.anomalous.all() or not rows.anomalous.any():
        raise UserError(
            f"--train compares models on both classes, and every row is "
            f"{'anomalous' if rows.anomalous.any() else 'normal'}. Without it, one class moves the threshold."
        )
    columns, label = job.model.columns, job.label
    training = rows_for(job.model, training, job.read_options)
    names = RowReader(training[0], job.read_options, columns, keep=True).layout.names
    if isinstance(label, LabelColumn) and locate([label.column], names) == [None]:
        label = None
    settings = Settings("multivariate", seed=seed)  # its summary serves every model
    summary = TrainingReader(job.read_options, columns, settings, label).files(training).summary
    return search(summary, Candidate(job.model, rows.scores), rows.values, rows.groups, rows.anomalous, seed)


def _with_options(winner: Candidate, old: Model) -> Model:
    """So that `fit --update` makes a model like the winner."""
    assert winner.settings is not None
    chosen = ("model", "robust", "gamma_scale", "whitening", "contamination")
    searched = {name: getattr(winner.settings, name) for name in chosen}
    if (weights := winner.settings.feature_weights) is not None:
        searched["feature_weights"] = dict(zip(old.columns.feature_names, weights.tolist(), strict=True))
    kept = {name: value for name, value in old.options.items() if name not in (*DETECTOR, *CUTOFF)}
    return replace(winner.model, options=kept | {"searched": searched})
