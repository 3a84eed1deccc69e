import os
import time

import click

from anomaly_cli.commands import options

FORMATS = click.Choice(["text", "jsonl", "prometheus"])


@click.command(epilog="\b\nExample:\n  anomaly status watch.state --exit-code")
@click.argument("state", type=options.PATH)
@click.option("--format", "form", type=FORMATS, default="text", help="Default: text.")
@click.option("--exit-code", is_flag=True, help="Exit 1 if an incident is open.")
@options.quiet
def status(state: str, form: str, exit_code: bool, quiet: bool) -> None:
    """Show the incidents that are open, worst first.

    STATE is the file of `watch --state`. It is only read. If no row has come for too long, the whole input
    is shown as silent.
    """
    from anomaly_cli.jobs.status import read
    from anomaly_cli.output.status import as_jsonl, as_prometheus, as_text
    from anomaly_cli.storage.atomic import writing

    saved, now = read(state), time.time()
    events = saved.status.incidents(now)
    if form == "jsonl":
        text = as_jsonl(saved.status, events)
    elif form == "prometheus":
        text = as_prometheus(saved.status, events, os.path.basename(state))
    else:
        text = as_text(saved.status, events, saved.accepted, now)
    with writing("-") as stream:
        stream.write(text.encode())
    if exit_code and events:
        raise click.exceptions.Exit(1)
