from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from anomaly_cli.commands import options
from anomaly_cli.commands.options import duration, option

if TYPE_CHECKING:
    from anomaly_cli.jobs.watching import WatchOptions
    from anomaly_cli.tables.options import ReadOptions


@click.command(epilog="\b\nExample:\n  anomaly watch model.npz metrics.csv --state state.npz")
@options.model_argument
@options.files
@options.bundle(
    "watch_options",
    options.lazily("jobs.watching", "WatchOptions"),
    option("--state", metavar="FILE", type=options.PATH, help="Remember here what has been seen and told."),
    option("--format", type=click.Choice(["text", "csv", "jsonl"]), default="text", help="Default: text."),
    duration("--for", "lasting", purpose="Open only what has lasted this long, such as 15m."),
    duration("--silent-after", purpose="How long a group or a column may go without reporting."),
    option("--exit-code", is_flag=True, help="Exit 1 if an incident is open, or opened in this run."),
)
@options.report
@options.read_options
@options.quiet
def watch(
    model_path: str,
    files: tuple[str, ...],
    watch_options: WatchOptions,
    report: str | None,
    read_options: ReadOptions,
    quiet: bool,
) -> None:
    """Report incidents: one line when each opens, and one when it closes.

    With --state, a run goes on from the last, and reads only what a log has gained.
    Without it, the input is replayed from the model, which is how to try it on history.
    """
    from anomaly_cli.core.errors import UserError
    from anomaly_cli.jobs.watching import Watching
    from anomaly_cli.output import messages
    from anomaly_cli.output.recording import Recording
    from anomaly_cli.storage import model_file, state_file
    from anomaly_cli.storage.atomic import check_destinations, writing
    from anomaly_cli.tables.source import sources_for

    check_destinations(["-", watch_options.state, report], [model_path, *files])
    model = model_file.load(model_path)
    if model.series is None:
        raise UserError(f"{model_path} has no time column, which watch needs. Fit it again, with --time COL.")
    sources = sources_for(files)
    recording = Recording(model) if report else None
    with ExitStack() as stack:
        if watch_options.state:
            stack.enter_context(state_file.locked(watch_options.state))
        job = Watching(model, watch_options, read_options, quiet=quiet)
        with writing("-") as stream, messages.progress("Watching", quiet=quiet):
            for news in job.run(sources, stream):
                if recording:
                    recording.note(
                        [*(event for event, _ in news.events), *job.monitor.ongoing], news.forecasts
                    )
    if report and recording:
        from anomaly_cli.commands.showing import show_watched

        with messages.progress("Drawing", quiet=quiet):
            show_watched(report, model, recording, ["unreadable rows went unwatched."] * job.unreadable)
    if job.unreadable and not read_options.skip_bad_rows:
        raise UserError("unreadable rows went unwatched. --skip-bad-rows accepts that.")
    raise click.exceptions.Exit(int(watch_options.exit_code and (job.opened or job.monitor.any_open)))
