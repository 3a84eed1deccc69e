from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from anomaly_cli.commands import options
from anomaly_cli.commands.options import SHARE, option

if TYPE_CHECKING:
    from anomaly_cli.core.model import Model
    from anomaly_cli.core.tuning.thresholds import Goal
    from anomaly_cli.jobs.stages.labelled import Labels
    from anomaly_cli.jobs.tune import Tuned
    from anomaly_cli.tables.options import ReadOptions

OPTIMISTIC = "these figures are optimistic until checked with `anomaly evaluate` on other rows."


def _goal(beta: float | None, min_precision: float | None, min_recall: float | None) -> Goal:
    from anomaly_cli.core.tuning.thresholds import Goal

    options.at_most_one(beta=beta, min_precision=min_precision, min_recall=min_recall)
    return Goal(beta or 1, min_precision, min_recall)


@click.command(
    epilog="\b\nExample:\n  anomaly tune model.npz incidents.csv --label incident --min-recall 0.9"
)
@options.model_argument
@options.files
@options.labels
@click.option(
    "-o", "--output", "path", metavar="MODEL", type=options.PATH, help="Save here instead of updating MODEL."
)
@options.bundle(
    "goal",
    _goal,
    option(
        "--beta",
        type=options.Number(1e-6, 1e6),
        metavar="B",
        help="Maximise F-beta: recall counts B times as much.",
    ),
    option(
        "--min-precision", type=SHARE, metavar="P", help="The highest recall with at least this precision."
    ),
    option("--min-recall", type=SHARE, metavar="R", help="The highest precision with at least this recall."),
)
@click.option(
    "--train",
    metavar="FILE",
    type=options.PATH,
    multiple=True,
    help="Also search models, fitted on this file; repeatable.",
)
@options.seed
@options.rules
@options.plot
@options.read_options
@options.as_json
@options.quiet
def tune(
    model_path: str,
    files: tuple[str, ...],
    labels: Labels,
    path: str | None,
    goal: Goal,
    train: tuple[str, ...],
    seed: int,
    rules: str | None,
    plot: str | None,
    read_options: ReadOptions,
    as_json: bool,
    quiet: bool,
) -> None:
    """Pick the threshold with the highest F1 on labelled rows.

    False alerts alone raise it past them, and missed anomalies alone lower it. With a time column, it also
    picks the sensitivity of `watch`. With --train, first pick the best model, on MODEL's columns.
    """
    from anomaly_cli.commands import notes
    from anomaly_cli.jobs import tune as job
    from anomaly_cli.output import messages
    from anomaly_cli.storage import model_file
    from anomaly_cli.storage.atomic import check_destinations, descriptor, guarding
    from anomaly_cli.tables.source import sources_for

    path, inputs = path or model_path, [*files, *train, *labels.files, *filter(None, [rules])]
    if as_json and descriptor(path) == 1:
        raise click.UsageError("the model and --json cannot both go to standard output.")
    check_destinations([path], inputs)
    check_destinations([plot], [model_path, *inputs])
    with guarding(path):  # a refit may finish while we read
        old = model_file.load(model_path)
        model_file.metadata_at(path)
        sources = sources_for([*files, *train])
        labelled, training = sources[: len(files)], sources[len(files) :]
        with messages.progress("Reading", quiet=quiet):
            tuned = job.tune(
                old,
                labelled,
                labels,
                read_options,
                goal,
                rules=notes.loaded_rules(rules, old, quiet=quiet),
                training=training,
                seed=seed,
            )
        warnings = list(notes.of_labelled_rows(tuned.rows, tuned.model))
        if plot:
            from anomaly_cli.commands.showing import show_labelled

            show_labelled(tuned.model, tuned.rows, tuned.curve, warnings, plot, None, {})
        model_file.save(tuned.model, path)

    if as_json:
        notes.print_json(_as_json(tuned))
    elif not quiet:
        _show(tuned, old, path)
    notes.warn_of([*warnings, OPTIMISTIC] if train else warnings, quiet=quiet)


def _as_json(tuned: Tuned) -> dict[str, Any]:
    from anomaly_cli.output import description

    return {
        **tuned.after,
        **description.tuning_as_json(tuned.model),
        "model": tuned.model.name,
        "unscored": tuned.rows.unscored,
        "before": tuned.before,
        "leaderboard": [
            {"model": entry.name, "roc_auc": entry.roc_auc, "average_precision": entry.average_precision}
            for entry in tuned.leaderboard
        ],
    }


def _show(tuned: Tuned, old: Model, path: str) -> None:
    from anomaly_cli.output import console, description, figures
    from anomaly_cli.storage.atomic import descriptor

    stream = console.STDERR if descriptor(path) == 1 else console.STDOUT
    if tuned.leaderboard:
        console.show(stream, figures.leaderboard(tuned.leaderboard), "")
    lines = [
        ("threshold before", description.threshold_words(old)),
        ("threshold after", description.threshold_words(tuned.model)),
        *description.sensitivity_words(tuned.model),
        ("saved", path),
    ]
    measures = figures.measures({"before": tuned.before, "after": tuned.after}, counts=True)
    console.show(stream, measures, "", console.facts(lines))
