from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from anomaly_cli.commands import options

if TYPE_CHECKING:
    from anomaly_cli.jobs.evaluate import Evaluation
    from anomaly_cli.jobs.stages.labelled import Labels
    from anomaly_cli.jobs.stages.scoring import Cutoff
    from anomaly_cli.tables.options import ReadOptions


@click.command(epilog="\b\nExample:\n  anomaly evaluate model.npz incidents.csv --label incident")
@options.model_argument
@options.files
@options.labels
@options.threshold
@options.rules
@options.plot
@options.report
@options.read_options
@options.scheduler
@options.as_json
@options.quiet
def evaluate(
    model_path: str,
    files: tuple[str, ...],
    labels: Labels,
    cutoff: Cutoff,
    rules: str | None,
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
    from anomaly_cli.commands import notes
    from anomaly_cli.jobs import evaluate as job
    from anomaly_cli.output import advice, description, messages
    from anomaly_cli.storage import model_file
    from anomaly_cli.storage.atomic import check_destinations
    from anomaly_cli.tables.source import sources_for

    check_destinations([plot, report], [model_path, *files, *labels.files, *filter(None, [rules])])
    model = cutoff.apply(model_file.load(model_path))
    sources = sources_for(files, remote=scheduler is not None)
    with messages.progress("Scoring", quiet=quiet):
        found = job.evaluate(
            model,
            sources,
            labels,
            read_options,
            rules=notes.loaded_rules(rules, model, quiet=quiet),
            with_mistakes=bool(report),
            scheduler=scheduler,
        )

    warnings = list(notes.of_labelled_rows(found.rows, model))
    if plot or report:
        from anomaly_cli.commands.showing import show_labelled

        show_labelled(
            model, found.rows, found.curve, warnings, plot, report, found.incident_figures, found.matches
        )
    if as_json:
        notes.print_json(
            found.figures | {"epsilon": description.epsilon(model), "unscored": found.rows.unscored}
        )
    else:
        _show(found)
    notes.warn_of(warnings, quiet=quiet)
    if cutoff.false_alarm_rate:
        notes.warn_of(advice.about_the_rate(model), quiet=quiet)


def _show(found: Evaluation) -> None:
    from anomaly_cli.output import console, description, figures

    threshold = console.facts([("threshold", description.threshold_words(found.model))])
    tables = figures.confusion_matrix(found.figures), "", figures.measures({"value": found.figures})
    console.show(console.STDOUT, *tables, "", threshold)
    if os.isatty(console.STDOUT):
        histogram = figures.histogram(found.rows.scores, found.rows.anomalous, found.model.threshold.value)
        console.show(console.STDOUT, "", histogram)
