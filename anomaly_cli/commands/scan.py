from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import click

from anomaly_cli.commands import options

if TYPE_CHECKING:
    from anomaly_cli.commands.cutoff import Cutoff
    from anomaly_cli.jobs.scoring import Output
    from anomaly_cli.tables.columns.survey import ColumnOptions
    from anomaly_cli.tables.columns.timeline import TimeOptions
    from anomaly_cli.tables.options import ReadOptions


@click.command(epilog="\b\nExample:\n  anomaly scan export.csv --top 10 --explain")
@options.files
@options.output
@click.option(
    "--model", type=options.MODELS, default="multivariate", help="The detector (default: multivariate)."
)
@options.seed
@options.threshold
@options.columns
@options.time_options()
@options.read_options
@options.quiet
def scan(
    files: tuple[str, ...],
    output: Output,
    model: str,
    seed: int,
    cutoff: Cutoff,
    column_options: ColumnOptions,
    time_options: TimeOptions | None,
    read_options: ReadOptions,
    quiet: bool,
) -> None:
    """Find the odd rows of one table, with no model file.

    Learns from the table's central rows, and flags those that stand out: possibly none.
    The input is read twice, so a pipe is kept in a temporary file.
    """
    from anomaly_cli.commands import reports
    from anomaly_cli.commands.learning import learnt
    from anomaly_cli.core.tabular.fitting.scanning import scan_model
    from anomaly_cli.core.tabular.settings import Settings
    from anomaly_cli.jobs.delivery import write_table
    from anomaly_cli.jobs.runner import run_here
    from anomaly_cli.jobs.scoring import Scoring
    from anomaly_cli.jobs.summarising import Summarising
    from anomaly_cli.output import advice, description, messages
    from anomaly_cli.storage.atomic import check_destinations
    from anomaly_cli.tables.columns.timeline import survey_with_time
    from anomaly_cli.tables.source import sources_for

    cutoff.check(model, column_options.by)
    check_destinations([output.path, output.plot, output.report], files)
    sources, settings = sources_for(files), Settings(model, robust=True, seed=seed)
    with messages.progress("Learning", quiet=quiet):
        columns, left_out = survey_with_time(sources, read_options, column_options, None, time_options)
        learning = Summarising(read_options, columns, settings, keep=True)
        read, at_a_rate = learning.files(sources), cutoff.false_alarm_rate is not None
        alone = partial(scan_model, read.summary, columns, settings, at_a_rate=at_a_rate)
        fitted = learnt(learning, read, time_options, alone, scan=True)
    job = Scoring(read_options, cutoff.apply(fitted), output)
    with messages.progress("Scoring", quiet=quiet):
        tally = write_table(job, sources, run_here, reports.row_warnings(read_options, quiet=quiet))

    if not (quiet or reports.is_silent(job, tally)):
        from anomaly_cli.output import console

        flagged = (
            "flagged",
            f"{tally.flagged:,}"
            if tally.flagged or output.top
            else "0 (--top N shows the oddest rows anyway)",
        )
        console.show(
            console.STDERR, console.facts([*description.in_words(job.model, left_out, read.note()), flagged])
        )
        reports.warn_of(advice.about_the_rate(job.model), quiet=quiet)
    reports.finish_scoring(job, tally, quiet=quiet, left_out=left_out)
