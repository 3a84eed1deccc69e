from __future__ import annotations

from typing import TYPE_CHECKING

import click

from anomaly_cli.commands import options
from anomaly_cli.commands.options import POSITIVE, SHARE, option

if TYPE_CHECKING:
    from anomaly_cli.jobs.stages.flags import Flags


@click.command(epilog="\b\nExample:\n  anomaly fit last-week.csv --by host -o model.npz")
@options.files
@click.option(
    "-o", "--output", "path", metavar="MODEL", type=options.PATH, required=True, help="Save the model here."
)
@click.option("--update", is_flag=True, help="Keep the options of the model at -o, and what was tuned.")
@options.flags(
    option("--model", type=options.MODELS, help="The detector (default: svdd)."),
    option("--robust", is_flag=True, help="Gaussian models: do not let anomalies drag the fit along."),
    option("--nu", type=SHARE, help="Classic SVDD: the share of rows left outside the sphere."),
    option("-C", "cost", type=POSITIVE, help="Classic SVDD: the bound on a row's weight, 1 / (nu m)."),
    option("--kernel", type=click.Choice(["rbf", "poly", "linear"]), help="SVDD: the kernel (default: rbf)."),
    option("--gamma", type=POSITIVE, help="rbf: exp(-gamma |x - y|^2)."),
    option("--bandwidth", type=options.Number(1e-100, 1e100), metavar="S", help="rbf: gamma = 1 / S^2."),
    option("--degree", type=click.IntRange(1, 10), metavar="N", help="poly: (x.y + 1)^N (default 2)."),
    option("--no-scale", is_flag=True, help="SVDD: show the kernel the columns in their own units."),
    options.SEED,
    *options.THRESHOLD,
    *options.COLUMNS,
    *options.TIME,
    options.duration("--last", purpose="Learn only from the end of the history, such as 14d."),
    *options.label_options("The column that marks anomalies to learn from, or to leave out"),
    *options.READING,
)
@options.scheduler
@options.as_json
@options.quiet
def fit(
    files: tuple[str, ...],
    path: str,
    update: bool,
    flags: Flags,
    scheduler: str | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Learn what normal rows look like.

    With a time column, it learns each host's seasons, trends and counters. The threshold is set for 1%
    false alarms, measured on held-out rows.
    Memory is bounded, except for a classic SVDD (--nu or -C), which holds every row.
    """
    from anomaly_cli.commands import notes
    from anomaly_cli.jobs import fit as job
    from anomaly_cli.output import advice, description, messages
    from anomaly_cli.storage.atomic import check_destinations, descriptor
    from anomaly_cli.tables.source import sources_for

    if as_json and descriptor(path) == 1:
        raise click.UsageError("the model and --json cannot both go to standard output.")
    check_destinations([path], [*files, *(flags[name] for name in ("windows", "holidays") if name in flags)])
    sources = sources_for(files, remote=scheduler is not None)
    with messages.progress("Reading", quiet=quiet):
        fitted = job.fit(sources, flags, path, update=update, scheduler=scheduler)

    if as_json:
        notes.print_json(description.as_json(fitted.model) | {"left_out": fitted.left_out})
    if not quiet:
        notes.summarise(fitted, *notes.incidents_a_week(fitted), ("saved", path))
        notes.warn_of(notes.of_lacking(fitted.training.lacking))
        notes.warn_of(advice.about_the_fit(fitted.model, fitted.training.summary))
        notes.warn_of(fitted.warnings)
    if fitted.lost:  # not even -q hides that
        messages.warn(fitted.lost)
