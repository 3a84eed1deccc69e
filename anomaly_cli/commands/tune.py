from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from anomaly_cli.commands import options
from anomaly_cli.commands.options import SHARE, option

if TYPE_CHECKING:
    from anomaly_cli.core.tuning.search import Entry
    from anomaly_cli.core.tuning.thresholds import Goal
    from anomaly_cli.jobs.marking import Marking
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
@options.labels(required=True, purpose="The column that marks anomalies")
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
@options.plot
@options.read_options
@options.as_json
@options.quiet
def tune(
    model_path: str,
    files: tuple[str, ...],
    marking: Marking,
    path: str | None,
    goal: Goal,
    train: tuple[str, ...],
    seed: int,
    plot: str | None,
    read_options: ReadOptions,
    as_json: bool,
    quiet: bool,
) -> None:
    """Pick the threshold with the highest F1 on labelled rows.

    False alerts alone raise it past them, and missed anomalies alone lower it. With a time column, it also
    picks the sensitivity of `watch`. With --train, first pick the best model, on MODEL's columns.
    """
    from anomaly_cli.commands import reports
    from anomaly_cli.core.tuning.choosing import with_sensitivity, with_threshold
    from anomaly_cli.core.tuning.metrics import Curve
    from anomaly_cli.jobs.labelled import Labelling
    from anomaly_cli.jobs.searching import best_model
    from anomaly_cli.output import description, messages
    from anomaly_cli.storage import model_file
    from anomaly_cli.storage.atomic import check_destinations, descriptor, guarding
    from anomaly_cli.tables.source import sources_for

    path, inputs = path or model_path, [*files, *train, *marking.files]
    if as_json and descriptor(path) == 1:
        raise click.UsageError("the model and --json cannot both go to standard output.")
    check_destinations([path], inputs)
    check_destinations([plot], [model_path, *inputs])
    click.get_current_context().with_resource(guarding(path))  # a refit may finish while we read
    old = model = model_file.load(model_path)
    model_file.metadata_at(path)
    sources = sources_for([*files, *train])
    labelled, training = sources[: len(files)], sources[len(files) :]
    entries: list[Entry] = []
    with messages.progress("Reading", quiet=quiet) as say:
        label = marking.labels(old.columns, labelled, read_options)
        plain = replace(old, threshold=replace(old.threshold, groups={}))
        job = Labelling(read_options, plain, label, with_values=bool(train))
        rows = job.files(labelled)
        scores = rows.scores
        if train:
            winner, entries = best_model(job, rows, training, seed, say)
            model, scores = old if winner.model is plain else winner.model, winner.scores
            rows = replace(rows, learnt=rows.learnt & False)  # these scores are held out
        say("Tuning")
        if (rows.anomalous != rows.learnt).any() or not rows.learnt.any():
            fair = ~rows.learnt
            model = with_threshold(
                model, scores[fair], rows.anomalous[fair], rows.groups and rows.groups[fair], goal
            )
        model, was, now = with_sensitivity(model, rows.timed, rows.anomalous, goal)
    before = Curve.of(rows.scores - old.threshold.offsets(rows.groups), rows.anomalous)
    rows = replace(rows, scores=scores - model.threshold.offsets(rows.groups))
    curve = Curve.of(rows.scores, rows.anomalous)
    reports.finish_labelled(model, rows, curve, plot)
    model_file.save(model, path)

    was, now = before.figures(old.threshold.value) | was, curve.figures(model.threshold.value) | now
    if as_json:
        board = [
            {"model": entry.name, "roc_auc": entry.roc_auc, "average_precision": entry.average_precision}
            for entry in entries
        ]
        report: dict[str, Any] = {"model": model.name, "unscored": rows.unscored, "before": was}
        reports.print_json(now | description.tuning_as_json(model) | report | {"leaderboard": board})
    elif not quiet:
        from anomaly_cli.output import console, figures

        words = [
            ("threshold before", description.threshold_words(old)),
            ("threshold after", description.threshold_words(model)),
            *description.sensitivity_words(model),
            ("saved", path),
        ]
        stream = console.STDERR if descriptor(path) == 1 else console.STDOUT
        if train:
            console.show(stream, figures.leaderboard(entries), "")
        console.show(
            stream, figures.measures({"before": was, "after": now}, counts=True), "", console.facts(words)
        )
    reports.warn_of([*reports.labelled_notes(rows, model), *[OPTIMISTIC] * bool(train)], quiet=quiet)
