from __future__ import annotations

from typing import TYPE_CHECKING

import click

from anomaly_cli.commands import options

if TYPE_CHECKING:
    from anomaly_cli.jobs.stages.flags import Flags
    from anomaly_cli.jobs.stages.pieces import Output


@click.command(epilog="\b\nExample:\n  anomaly scan export.csv --top 10 --explain")
@options.files
@options.output
@options.flags(
    options.option("--model", type=options.MODELS, help="The detector (default: multivariate)."),
    options.SEED,
    *options.THRESHOLD,
    *options.COLUMNS,
    *options.TIME,
    *options.READING,
)
@options.quiet
def scan(files: tuple[str, ...], output: Output, flags: Flags, quiet: bool) -> None:
    """Find the odd rows of one table, with no model file.

    Learns from the table's central rows, and flags those that stand out: possibly none.
    The input is read twice, so a pipe is kept in a temporary file.
    """
    from anomaly_cli.commands import notes
    from anomaly_cli.jobs import scan as job
    from anomaly_cli.jobs.score import score
    from anomaly_cli.jobs.stages.pieces import Scoring
    from anomaly_cli.output import advice, messages
    from anomaly_cli.storage.atomic import check_destinations
    from anomaly_cli.tables.source import sources_for

    check_destinations([output.path, output.plot, output.report], files)
    with messages.progress("Learning", quiet=quiet):
        fitted = job.scan(sources_for(files), flags)
    scoring = Scoring(fitted.read_options, fitted.model, output)
    with messages.progress("Scoring", quiet=quiet):
        tally = score(scoring, fitted.sources, notes.row_warnings(scoring.read_options, quiet=quiet))

    if not (quiet or notes.is_silent(scoring, tally)):
        hint = "" if tally.flagged or output.top else " (--top N shows the oddest rows anyway)"
        notes.summarise(fitted, ("flagged", f"{tally.flagged:,}{hint}"))
        notes.warn_of([*advice.about_the_rate(fitted.model), *fitted.warnings])
    notes.finish_scoring(scoring, tally, quiet=quiet, left_out=fitted.left_out)
