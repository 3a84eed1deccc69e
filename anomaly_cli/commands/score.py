from __future__ import annotations

from typing import TYPE_CHECKING

import click

from anomaly_cli.commands import options

if TYPE_CHECKING:
    from anomaly_cli.commands.cutoff import Cutoff
    from anomaly_cli.jobs.scoring import Output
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
    from anomaly_cli.commands import reports
    from anomaly_cli.core import progress
    from anomaly_cli.jobs.delivery import write_files, write_table
    from anomaly_cli.jobs.runner import runner_for
    from anomaly_cli.jobs.scoring import Scoring, Tally
    from anomaly_cli.output import advice, messages
    from anomaly_cli.storage import model_file
    from anomaly_cli.storage.atomic import check_destinations
    from anomaly_cli.tables.source import sources_for

    options.at_most_one(output=output.path != "-", output_dir=output_dir)
    check_destinations([output.path, output.plot, output.report], [model_path, *files])
    job = Scoring(read_options, cutoff.apply(model_file.load(model_path)), output)
    sources = sources_for(files, remote=scheduler is not None)
    warn = reports.row_warnings(read_options, quiet=quiet)
    tally, failed = Tally(), 0
    with messages.progress("Scoring", quiet=quiet), runner_for(scheduler) as run:
        if output_dir is None:
            tally = write_table(job, sources, run, warn)
        else:
            for done, result in enumerate(write_files(job, sources, output_dir, run), 1):
                progress.current.step = f"Scored {done:,} of {len(sources):,} files"
                if isinstance(result, Tally):
                    tally.add(result)
                    for problem in result.problems:
                        warn(problem)
                else:
                    failed += 1
                    messages.error(str(result))
    if cutoff.false_alarm_rate:
        reports.warn_of(advice.about_the_rate(job.model), quiet=quiet or reports.is_silent(job, tally))
    failure = f"{failed:,} of {len(sources):,} files could not be scored." if failed else None
    reports.finish_scoring(job, tally, quiet=quiet, failure=failure)
