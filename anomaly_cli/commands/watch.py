from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from anomaly_cli.commands import options
from anomaly_cli.commands.options import duration, option

if TYPE_CHECKING:
    from anomaly_cli.core.alerts.monitor import Update
    from anomaly_cli.jobs.watch import Watch, WatchOptions
    from anomaly_cli.output.events import EventWriter
    from anomaly_cli.output.recording import Recording
    from anomaly_cli.tables.options import ReadOptions


@click.command(epilog="\b\nExample:\n  anomaly watch model.npz metrics.csv --state state.npz")
@options.model_argument
@options.files
@options.bundle(
    "watch_options",
    options.lazily("jobs.watch", "WatchOptions"),
    option("--state", metavar="FILE", type=options.PATH, help="Remember here what has been seen and told."),
    duration("--for", "lasting", purpose="Open only what has lasted this long, such as 15m."),
    duration("--silent-after", purpose="How long a group or a column may go without reporting."),
    option(
        "--rules", metavar="FILE", type=options.PATH, help="Read limits, mutes and more from this TOML file."
    ),
)
@click.option(
    "--format", "form", type=click.Choice(["text", "csv", "jsonl"]), default="text", help="Default: text."
)
@click.option("--exit-code", is_flag=True, help="Exit 1 if an incident is open, or opened in this run.")
@options.report
@options.read_options
@options.quiet
def watch(
    model_path: str,
    files: tuple[str, ...],
    watch_options: WatchOptions,
    form: str,
    exit_code: bool,
    report: str | None,
    read_options: ReadOptions,
    quiet: bool,
) -> None:
    """Report incidents: a line when each opens, worsens, goes on for another day, and closes.

    With --state, a run goes on from the last, and reads only what a log has gained.
    Without it, the input is replayed from the model, which is how to try it on history.
    """
    from anomaly_cli.core.errors import UserError
    from anomaly_cli.jobs.watch import Watch
    from anomaly_cli.output import messages
    from anomaly_cli.output.events import EventWriter
    from anomaly_cli.storage import model_file
    from anomaly_cli.storage.atomic import check_destinations
    from anomaly_cli.tables.source import sources_for

    inputs = [model_path, *files, *filter(None, [watch_options.rules])]
    check_destinations(["-", watch_options.state, report], inputs)
    model = model_file.load(model_path)
    job = Watch(
        model, watch_options, read_options, (lambda _: None) if quiet else messages.warn, messages.warn
    )
    recording = None
    if report:
        from anomaly_cli.output.recording import Recording

        recording = Recording(model)
    with messages.progress("Watching", quiet=quiet):
        _write(job, job.run(sources_for(files)), EventWriter(model.columns, form), recording)
    if report and recording:
        from anomaly_cli.commands.showing import show_watched

        recording.note(job.monitor.open_events)
        with messages.progress("Drawing", quiet=quiet):
            show_watched(
                report, model, recording, ["unreadable rows went unwatched."] if job.unreadable else []
            )
    if job.unreadable and not read_options.skip_bad_rows:
        raise UserError("unreadable rows went unwatched. --skip-bad-rows accepts that.")
    raise click.exceptions.Exit(int(exit_code and (job.opened or job.monitor.any_open)))


def _write(job: Watch, updates: Iterable[Update], writer: EventWriter, recording: Recording | None) -> None:
    from anomaly_cli.core.words import printable
    from anomaly_cli.output import messages
    from anomaly_cli.storage.atomic import writing

    header = writer.header()
    with writing("-") as stream:
        for update in updates:
            if recording:
                recording.add(update)
            if lines := writer.lines(update.told, zoned=job.monitor.zoned):
                messages.make_way(stream)
                text, header = header + lines, ""
                stream.write((printable(text, lines=True) if stream.isatty() else text).encode())
                stream.flush()
