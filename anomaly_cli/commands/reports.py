"""What more than one command says or does once its work is done."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from anomaly_cli.core.words import count, listed
from anomaly_cli.output import messages
from anomaly_cli.storage.atomic import writing

if TYPE_CHECKING:
    from anomaly_cli.core.model import Model
    from anomaly_cli.core.tuning.metrics import Curve
    from anomaly_cli.jobs.labelled import Labelled
    from anomaly_cli.jobs.scoring import Scoring, Tally
    from anomaly_cli.tables.options import ReadOptions


def print_json(report: dict[str, Any]) -> None:
    with writing("-") as stream:
        stream.write(json.dumps(report, allow_nan=False).encode() + b"\n")


def warn_of(warnings: Iterable[str], *, quiet: bool) -> None:
    for warning in () if quiet else warnings:
        messages.warn(warning)


def row_warnings(read_options: "ReadOptions", *, quiet: bool) -> Callable[[str], None]:
    """How to name an unreadable row. While it fails the command, not even -q hides it."""
    return lambda problem: warn_of([problem], quiet=quiet and read_options.skip_bad_rows)


def finish_labelled(
    model: "Model",
    rows: "Labelled",
    curve: "Curve",
    plot: str | None,
    report: str | None = None,
    incidents: Mapping[str, float | None] | None = None,
) -> None:
    if plot or report:
        from anomaly_cli.commands.showing import show_labelled

        show_labelled(model, rows, curve, labelled_notes(rows, model), plot, report, incidents or {})


def labelled_notes(rows: "Labelled", model: "Model") -> Iterator[str]:
    if rows.unscored:
        yield f"left out {count(rows.unscored, 'row')} that could not be scored."
    if learnt := int(rows.learnt.sum()):
        yield (
            f"the model was fitted on {count(learnt, 'anomalous row')} of these. Such rows flatter the "
            "figures, and `tune` does not move the threshold for them: use other rows."
        )
    if rows.groups and (pooled := model.unknown_groups(rows.groups)):
        yield _pooled_note(model, sum(pooled.values()), list(pooled))


def _pooled_note(model: "Model", rows: int, groups: list[str]) -> str:
    judged = "learnt a baseline as it went for" if model.needs_forecasts else "the pooled baseline judged"
    return (
        f"{judged} {count(rows, 'row')} whose {model.columns.by} was rare "
        f"or never seen in training, such as {listed(groups)}."
    )


def lacking_notes(names: list[str]) -> Iterator[str]:
    if names:
        yield f"went on without {listed(names)}, which the model has and an input lacks."


def is_silent(job: "Scoring", tally: "Tally") -> bool:
    """With --only-anomalies a clean input prints nothing at all, so that cron sends no mail."""
    return job.output.only_anomalies and not tally.alarms


def finish_scoring(
    job: "Scoring",
    tally: "Tally",
    *,
    quiet: bool,
    failure: str | None = None,
    left_out: Mapping[str, str] | None = None,
) -> None:
    """Draw the picture and the report, say what became of the rows, and exit accordingly."""
    unchecked = list(_unchecked(job, tally, left_out or {}))
    if job.output.is_drawn:
        from anomaly_cli.commands.showing import show_scores

        notes = [
            *filter(None, [failure]),
            *unchecked,
            *_notes(job, tally),
            *tally.problems,
        ]
        with messages.progress("Drawing", quiet=quiet):
            show_scores(job, tally, notes, left_out or {})
    warn_of(unchecked, quiet=quiet)  # an all-clear that could not see them is not one
    warn_of(_notes(job, tally), quiet=quiet or is_silent(job, tally))
    if tally.unreadable and not job.read_options.skip_bad_rows:
        failure = (
            failure
            or f"{count(tally.unreadable, 'unreadable row')} went unscored. --skip-bad-rows accepts that."
        )
    if failure:
        messages.error(failure)
    raise click.exceptions.Exit(2 if failure else int(job.output.exit_code and tally.alarms > 0))


def _unchecked(job: "Scoring", tally: "Tally", left_out: Mapping[str, str]) -> Iterator[str]:
    from anomaly_cli.tables.columns.measurements import doubts

    yield from lacking_notes(tally.lacking)
    yield from doubts(left_out)
    columns = job.model.columns
    if not isinstance(tally.filled, int) and tally.rows > tally.unreadable:
        expected = set(columns.complete) - set(tally.lacking)
        unfilled = (name for name, seen in zip(columns.names, tally.filled, strict=True) if not seen)
        if empty := [name for name in unfilled if name in expected]:
            yield f"the input has no value for {listed(empty)}, which training always had."


def _notes(job: "Scoring", tally: "Tally") -> Iterator[str]:
    if tally.blank:
        yield f"{count(tally.blank, 'row')} with no measurement went unscored."
    if tally.unreadable and job.read_options.skip_bad_rows:
        yield f"{count(tally.unreadable, 'unreadable row')} went unscored."
    if tally.untimed:
        yield f"{count(tally.untimed, 'row')} had no usable time, only values. See --time-format."
    if tally.pooled:
        yield _pooled_note(job.model, tally.pooled, tally.pooled_groups)
