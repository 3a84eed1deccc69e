from __future__ import annotations

from typing import TYPE_CHECKING

import click

from anomaly_cli.commands import options

if TYPE_CHECKING:
    from anomaly_cli.jobs.stages.pieces import Output
    from anomaly_cli.jobs.stages.scoring import Cutoff
    from anomaly_cli.tables.options import ReadOptions


@click.command(
    epilog="\b\nExample:\n  tail -n +1 -f metrics.csv | anomaly score model.npz --only-anomalies --explain"
)
@options.model_argument
@options.files
@options.output
@click.option(
    "--output-dir", metavar="DIR", type=options.PATH, help="Write one result for each input into this folder."
)
@options.threshold
@options.read_options
@options.scheduler
@options.quiet
def score(
    model_path: str,
    files: tuple[str, ...],
    output: Output,
    output_dir: str | None,
    cutoff: Cutoff,
    read_options: ReadOptions,
    scheduler: str | None,
    quiet: bool,
) -> None:
    """Flag the rows that are not normal.

    Writes each row as it was typed, followed by anomaly_score and is_anomaly.
    Rows are streamed: memory is bounded, and a live pipe is answered at once.
    """
    from anomaly_cli.commands import notes
    from anomaly_cli.jobs import score as job
    from anomaly_cli.jobs.stages.pieces import Scoring
    from anomaly_cli.output import advice, messages
    from anomaly_cli.storage import model_file
    from anomaly_cli.storage.atomic import check_destinations
    from anomaly_cli.tables.source import sources_for

    options.at_most_one(output=output.path != "-", output_dir=output_dir)
    check_destinations([output.path, output.plot, output.report], [model_path, *files])
    scoring = Scoring(read_options, cutoff.apply(model_file.load(model_path)), output)
    sources = sources_for(files, remote=scheduler is not None)
    warn = notes.row_warnings(read_options, quiet=quiet)
    with messages.progress("Scoring", quiet=quiet):
        if output_dir is None:
            tally, failed = job.score(scoring, sources, warn, scheduler), 0
        else:
            tally, failed = job.score_each(scoring, sources, output_dir, warn, scheduler)
    if cutoff.false_alarm_rate:
        notes.warn_of(advice.about_the_rate(scoring.model), quiet=quiet or notes.is_silent(scoring, tally))
    failure = f"{failed:,} of {len(sources):,} files could not be scored." if failed else None
    notes.finish_scoring(scoring, tally, quiet=quiet, failure=failure)
