"""`fit`: from training files to a model, afresh or as an update of an earlier one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core import progress
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.model import Model
from anomaly_cli.core.tabular.fitting.training import train
from anomaly_cli.core.tabular.labels.supervision import supervised
from anomaly_cli.core.tuning.labelled_periods import Windows
from anomaly_cli.core.tuning.thresholds import Threshold
from anomaly_cli.jobs.stages.events import notes_of, training_buckets
from anomaly_cli.jobs.stages.fit_options import CUTOFF, FitOptions
from anomaly_cli.jobs.stages.flags import Flags
from anomaly_cli.jobs.stages.runner import Runner, run_here, runner_for
from anomaly_cli.jobs.stages.training import Training, TrainingReader
from anomaly_cli.storage import model_file
from anomaly_cli.tables.columns.timeline import survey_with_time
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source


@dataclass(frozen=True)
class Fitted:
    model: Model
    sources: Sequence[Source]  # of the rows that it learnt from
    read_options: ReadOptions
    training: Training
    left_out: dict[str, str]  # the reason for each column that is not used
    warnings: list[str]
    lost: str | None = None  # what the model that was replaced had been taught, and this one has not


def fit(
    sources: Sequence[Source],
    flags: Flags,
    path: str | None = None,
    *,
    update: bool = False,
    scheduler: str | None = None,
) -> Fitted:
    """The model is saved at `path`. With `update`, one that is there lends its options and its tuning."""
    replaced = model_file.metadata_at(path) if path else None
    earlier = model_file.load(path) if path and replaced and update else None
    options = FitOptions.updating(earlier.options, flags) if earlier else FitOptions(flags)
    fitted = _learn(sources, options, earlier, scheduler)
    model, lost = fitted.model, None
    if earlier:
        model = _with_tuning(model, earlier, threshold=not flags.keys() & set(CUTOFF))
        if earlier.facts().learnt_anomalies and not model.facts().learnt_anomalies:
            lost = f"what {path} had learnt from labels is gone: these rows have no labelled anomaly."
    elif replaced and (tuned := model_file.what_was_tuned(replaced)):
        remedy = "Run `anomaly tune` again, and refit with --update to keep it."
        lost = f"the tuned {tuned} in {path} is gone. {remedy}"
    if path:
        model_file.save(model, path)
    return replace(fitted, model=model, lost=lost)


def surveyed(
    sources: Sequence[Source], options: FitOptions, run: Runner, earlier: Model | None = None
) -> tuple[Sequence[Source], Columns, dict[str, str]]:
    """The sources of the rows to learn from, their columns, and why each of the others is left out."""
    holidays, dates = _holidays(options, earlier)
    asked = options.read_options, options.column_options
    if every := options.flags.get("every"):
        from anomaly_cli.tables.events.survey import survey_events

        of_events = options.time_options, every, options.flags.get("measure", ())
        columns, left_out = next(run(survey_events, [asked + of_events], sources))
        buckets = training_buckets(columns, sources, options.read_options, run)
        sources, columns = [buckets], buckets.columns
    else:
        of_rows = options.labels.label, options.time_options
        columns, left_out = next(run(survey_with_time, [asked + of_rows], sources))
    if "holidays" in options.flags and not columns.time:
        raise UserError(
            f"--holidays needs a time column, and none was found in {sources[0].name}. See --time."
        )
    return sources, replace(columns, holidays=holidays, holiday_dates=dates), left_out


def _holidays(options: FitOptions, earlier: Model | None) -> tuple[str | None, list[str]]:
    """An update keeps those of the earlier model, whose file of dates may be gone."""
    if "holidays" not in options.flags:
        return (earlier.columns.holidays, earlier.columns.holiday_dates) if earlier else (None, [])
    from anomaly_cli.tables.holiday_list import read_holidays

    name, dates = read_holidays(options.flags["holidays"])
    return os.path.basename(name), dates  # a model holds no path


def _learn(
    sources: Sequence[Source], options: FitOptions, earlier: Model | None, scheduler: str | None
) -> Fitted:
    with runner_for(scheduler) as run:
        sources, columns, left_out = surveyed(sources, options, run, earlier)
        run = run_here if columns.events else run  # the buckets are here
        label = options.labels.read(columns, sources, options.read_options, run)
        settings = options.settings_for(columns)
        reader = TrainingReader(options.read_options, columns, settings, label)
        if last := options.flags.get("last"):
            reader = reader.of_the_last(last, sources, run)
        training = reader.files(sources, run)
    progress.current.begin(f"Learning from {training.summary.count:,} rows")

    def train_table() -> Model:
        calibrate = not settings.classic or "false_alarm_rate" in options.flags or columns.by is not None
        model = train(training.summary, columns, settings, calibrate=calibrate)
        return model if options.textbook else supervised(model, training.summary, settings.seed)

    model, warnings = training.model(columns, options, train_table), notes_of(sources)
    if isinstance(label, Windows) and label.ranges and not training.anomalous:
        warnings.append(label.missed)
    return Fitted(model, sources, options.read_options, training, left_out, warnings)


def _with_tuning(model: Model, earlier: Model, *, threshold: bool) -> Model:
    """With what `tune` set in the earlier model. What it set for a group goes if the groups are others."""
    same_groups = model.columns.by_columns == earlier.columns.by_columns
    if model.series and earlier.series:
        sensitivities = earlier.series.sensitivities if same_groups else {}
        series = replace(model.series, sensitivity=earlier.series.sensitivity, sensitivities=sensitivities)
        model = replace(model, series=series)
    if not threshold or earlier.threshold.origin != "tuned":
        return model
    value = earlier.threshold.value
    if _scale(model) != _scale(earlier) and model.is_calibrated:
        # Its scores mean something else, so keep the share of normal rows that the threshold passes.
        rarity = min(float(earlier.rarity(np.array([value]))[0]), 300)
        value = model.at_rate(10**-rarity).threshold.value
    groups = earlier.threshold.groups if same_groups else {}
    return replace(model, threshold=Threshold(value, "tuned", groups=groups))


def _scale(model: Model) -> object:
    """Equal for two models whose scores can be compared."""
    if model.scores_are_rarities:
        return "rarity"
    return model.name, model.columns.feature_names, list(model.columns.log_units), model.options.get("kernel")
