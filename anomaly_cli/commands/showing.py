"""`--plot` and `--report`, once a command's work is done. Only a command that has one imports this."""

from collections.abc import Iterable, Mapping

import click
import numpy as np

from anomaly_cli.core.model import Model
from anomaly_cli.core.tuning.incident_metrics import Matches
from anomaly_cli.core.tuning.metrics import Curve
from anomaly_cli.jobs.gathering import WORST_MISTAKES
from anomaly_cli.jobs.stages.labelled import Labelled
from anomaly_cli.jobs.stages.pieces import Scoring
from anomaly_cli.jobs.stages.tally import Tally
from anomaly_cli.output import plots
from anomaly_cli.output.charts.evaluation import Evaluation
from anomaly_cli.output.findings import Findings
from anomaly_cli.output.recording import Recording
from anomaly_cli.output.report import Run

UNUSED = "not in the model"


def show_scores(job: Scoring, tally: Tally, notes: Iterable[str], left_out: Mapping[str, str]) -> None:
    findings = tally.findings or Findings.of_nothing(job.model)
    if job.output.plot:
        plots.plot_scores(job.output.plot, job.model, findings, tally.flagged, tally.recording)
    if job.output.report:
        from anomaly_cli.output.report.rows import write_table
        from anomaly_cli.output.report.series import write_series

        run = _run(job.model, notes, left_out or dict.fromkeys(findings.unused, UNUSED))
        path, unscored = job.output.report, tally.alarms - tally.flagged
        if tally.recording and not np.isnan(tally.recording.span).any():
            write_series(path, run, tally.recording, unscored)
        else:
            write_table(path, run, findings, tally.flagged, unscored)


def show_labelled(
    model: Model,
    rows: Labelled,
    curve: Curve,
    notes: Iterable[str],
    plot: str | None,
    report: str | None,
    incidents: Mapping[str, float | None],
    matches: Mapping[str, Matches] | None = None,
) -> None:
    evaluation = Evaluation(rows.scores, rows.anomalous, curve, model.threshold.value)
    if plot:
        plots.plot_evaluation(plot, evaluation)
    if report:
        from anomaly_cli.output.report.rows import write_evaluation

        ranked = sorted(rows.mistakes, key=lambda row: row.score)
        misses = [row for row in ranked if row.score <= model.threshold.value]
        false_alarms = ranked[len(misses) :][::-1]
        run = _run(model, notes, dict.fromkeys(rows.unused, UNUSED))
        mistakes = misses[:WORST_MISTAKES], false_alarms[:WORST_MISTAKES]
        write_evaluation(report, run, evaluation, rows.times, incidents, matches or {}, *mistakes)


def show_watched(report: str, model: Model, recording: Recording, notes: Iterable[str]) -> None:
    from anomaly_cli.output.report.series import write_series

    columns = model.columns
    used = {*columns.names, *columns.by_columns, *columns.time}
    write_series(
        report, _run(model, notes, {name: UNUSED for name in columns.header if name not in used}), recording
    )


def _run(model: Model, notes: Iterable[str], left_out: Mapping[str, str]) -> Run:
    context = click.get_current_context()
    inputs = ["standard input" if name == "-" else name for name in context.params["files"]]
    return Run(context.obj, inputs, model, list(notes), left_out, is_scan=context.info_name == "scan")
