from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from anomaly_cli.commands import options
from anomaly_cli.commands.options import POSITIVE, SHARE, at_most_one, flag, option

if TYPE_CHECKING:
    from anomaly_cli.commands.cutoff import Cutoff
    from anomaly_cli.core.model import Model
    from anomaly_cli.core.tabular.settings import Settings
    from anomaly_cli.jobs.marking import Marking
    from anomaly_cli.tables.columns.survey import ColumnOptions
    from anomaly_cli.tables.columns.timeline import TimeOptions
    from anomaly_cli.tables.options import ReadOptions


def _settings(model: str, robust: bool, seed: int, no_scale: bool, **svdd: str | float | None) -> Settings:
    from anomaly_cli.core.tabular.settings import Settings

    given: dict[str, Any] = {name: value for name, value in svdd.items() if value is not None}
    kernel = given.get("kernel", "rbf")
    at_most_one(nu=svdd["nu"], cost=svdd["cost"])
    at_most_one(gamma=svdd["gamma"], bandwidth=svdd["bandwidth"])
    if robust and model == "svdd":
        raise click.UsageError(
            "--robust is for --model gaussian or multivariate. The automatic SVDD is robust already."
        )
    for name in [*given, *["no_scale"] * no_scale]:
        needs = {"gamma": "rbf", "bandwidth": "rbf", "degree": "poly"}.get(name, kernel)
        if model != "svdd" or needs != kernel:
            raise click.UsageError(
                f"{flag(name)} is for {'--model svdd' if model != 'svdd' else f'--kernel {needs}'}."
            )
    if "bandwidth" in given:
        given["gamma"] = given.pop("bandwidth") ** -2
    return Settings(model, robust, seed=seed, scale=not no_scale, **given)


@click.command(epilog="\b\nExample:\n  anomaly fit last-week.csv --by host -o model.npz")
@options.files
@click.option(
    "-o", "--output", "path", metavar="MODEL", type=options.PATH, required=True, help="Save the model here."
)
@options.bundle(
    "settings",
    _settings,
    option("--model", type=options.MODELS, default="svdd", help="The detector (default: svdd)."),
    option("--robust", is_flag=True, help="Gaussian models: do not let anomalies drag the fit along."),
    option("--nu", type=SHARE, help="Classic SVDD: the share of rows left outside the sphere."),
    option("-C", "cost", type=POSITIVE, help="Classic SVDD: the bound on a row's weight, 1 / (nu m)."),
    option("--kernel", type=click.Choice(["rbf", "poly", "linear"]), help="SVDD: the kernel (default: rbf)."),
    option("--gamma", type=POSITIVE, help="rbf: exp(-gamma |x - y|^2)."),
    option("--bandwidth", type=options.Number(1e-100, 1e100), metavar="S", help="rbf: gamma = 1 / S^2."),
    option("--degree", type=click.IntRange(1, 10), metavar="N", help="poly: (x.y + 1)^N (default 2)."),
    option("--no-scale", is_flag=True, help="SVDD: show the kernel the columns in their own units."),
    options.SEED,
)
@options.threshold
@options.columns
@options.time_options(
    options.duration("--last", purpose="Learn only from the end of the history, such as 14d.")
)
@options.labels(required=False, purpose="The column that marks anomalies to learn from, or to leave out")
@options.read_options
@options.scheduler
@options.as_json
@options.quiet
def fit(
    files: tuple[str, ...],
    path: str,
    settings: Settings,
    cutoff: Cutoff,
    column_options: ColumnOptions,
    time_options: TimeOptions | None,
    marking: Marking,
    read_options: ReadOptions,
    scheduler: str | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Learn what normal rows look like.

    With a time column, it learns each host's seasons, trends and counters. The threshold is set for 1%
    false alarms, measured on held-out rows.
    Memory is bounded, except for a classic SVDD (--nu or -C), which holds every row.
    """
    from anomaly_cli.commands import reports
    from anomaly_cli.commands.learning import learnt
    from anomaly_cli.core.tabular.fitting.training import train
    from anomaly_cli.core.tabular.labels.supervision import supervised
    from anomaly_cli.core.tuning.labelled_periods import Windows
    from anomaly_cli.jobs.runner import runner_for
    from anomaly_cli.jobs.summarising import Summarising
    from anomaly_cli.output import advice, description, messages
    from anomaly_cli.storage import model_file
    from anomaly_cli.storage.atomic import check_destinations, descriptor
    from anomaly_cli.tables.columns.timeline import survey_with_time
    from anomaly_cli.tables.source import sources_for

    if as_json and descriptor(path) == 1:
        raise click.UsageError("the model and --json cannot both go to standard output.")
    cutoff.check(settings.model, column_options.by)
    check_destinations([path], [*files, *marking.files])
    was_tuned = model_file.was_tuned(model_file.metadata_at(path) or {})
    sources = sources_for(files, remote=scheduler is not None)
    with messages.progress("Reading", quiet=quiet) as say:
        with runner_for(scheduler) as run:
            asked = read_options, column_options, marking.column, time_options
            columns, left_out = next(run(survey_with_time, [asked], sources))
            label = marking.labels(columns, sources, read_options, run)
            job = Summarising(read_options, columns, settings, label)
            read = job.of_the_last(time_options.last if time_options else None, sources, run).files(
                sources, run
            )
        say(f"Learning from {read.summary.count:,} rows")
        calibrate = not settings.classic or cutoff.false_alarm_rate is not None or columns.by is not None

        def alone() -> Model:
            plain = train(read.summary, columns, settings, calibrate=calibrate)
            return plain if options.textbook_options() else supervised(plain, read.summary, settings.seed)

        model = learnt(job, read, time_options, alone)
    model = cutoff.apply(model)
    model_file.save(model, path)

    if as_json:
        reports.print_json(description.as_json(model) | {"left_out": left_out})
    if not quiet:
        from anomaly_cli.output import console

        note = read.note(learnt_labels=bool(model.facts().learnt_anomalies))
        console.show(
            console.STDERR, console.facts([*description.in_words(model, left_out, note), ("saved", path)])
        )
    if isinstance(label, Windows) and label.ranges and not read.anomalous:
        reports.warn_of([label.missed], quiet=quiet)
    gone = [f"the tuned threshold in {path} is gone. Run `anomaly tune` again to get one."] * was_tuned
    reports.warn_of(
        chain(reports.lacking_notes(read.lacking), advice.about_the_fit(model, read.summary), gone),
        quiet=quiet,
    )
