from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from anomaly_cli.commands import options

if TYPE_CHECKING:
    from anomaly_cli.commands.cutoff import Cutoff
    from anomaly_cli.jobs.marking import Marking
    from anomaly_cli.tables.options import ReadOptions


@click.command(epilog="\b\nExample:\n  anomaly evaluate model.npz incidents.csv --label incident")
@options.model_argument
@options.files
@options.labels(required=True, purpose="The column that marks anomalies")
@options.threshold
@options.plot
@options.report
@options.read_options
@options.scheduler
@options.as_json
@options.quiet
def evaluate(
    model_path: str,
    files: tuple[str, ...],
    marking: Marking,
    cutoff: Cutoff,
    plot: str | None,
    report: str | None,
    read_options: ReadOptions,
    scheduler: str | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Measure a model against labelled rows.

    With a time column, it also matches the incidents of `watch` against the labelled events.
    Holds one score for each row in memory, and with a time column its values too.
    """
    from anomaly_cli.commands import reports
    from anomaly_cli.core.tuning.metrics import Curve
    from anomaly_cli.core.tuning.replay import incident_figures
    from anomaly_cli.jobs.labelled import Labelling
    from anomaly_cli.jobs.runner import runner_for
    from anomaly_cli.output import advice, description, messages
    from anomaly_cli.storage import model_file
    from anomaly_cli.storage.atomic import check_destinations
    from anomaly_cli.tables.source import sources_for

    check_destinations([plot, report], [model_path, *files, *marking.files])
    model = cutoff.apply(model_file.load(model_path))
    sources = sources_for(files, remote=scheduler is not None)
    with messages.progress("Scoring", quiet=quiet), runner_for(scheduler) as run:
        label = marking.labels(model.columns, sources, read_options, run)
        rows = Labelling(read_options, model, label, with_mistakes=bool(report)).files(sources, run)
        incidents = incident_figures(model, rows.timed, rows.anomalous)
    curve = Curve.of(rows.scores, rows.anomalous)
    found = curve.figures(model.threshold.value) | incidents

    reports.finish_labelled(model, rows, curve, plot, report, incidents)
    if as_json:
        reports.print_json(found | {"epsilon": description.epsilon(model), "unscored": rows.unscored})
    else:
        from anomaly_cli.output import console, figures

        tables = figures.confusion_matrix(found), "", figures.measures({"value": found}), ""
        console.show(
            console.STDOUT, *tables, console.facts([("threshold", description.threshold_words(model))])
        )
        if os.isatty(console.STDOUT):
            console.show(
                console.STDOUT, "", figures.histogram(rows.scores, rows.anomalous, model.threshold.value)
            )
    reports.warn_of(reports.labelled_notes(rows, model), quiet=quiet)
    if cutoff.false_alarm_rate:
        reports.warn_of(advice.about_the_rate(model), quiet=quiet)
