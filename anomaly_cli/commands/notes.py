"""What more than one command says or does once its work is done."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import count, duration_words, listed
from anomaly_cli.output import messages
from anomaly_cli.storage.atomic import writing

if TYPE_CHECKING:
    from anomaly_cli.core.alerts.rules import Rules
    from anomaly_cli.core.model import Model
    from anomaly_cli.jobs.fit import Fitted
    from anomaly_cli.jobs.stages.labelled import Labelled
    from anomaly_cli.jobs.stages.pieces import Scoring
    from anomaly_cli.jobs.stages.tally import Tally
    from anomaly_cli.tables.options import ReadOptions


def print_json(report: dict[str, Any]) -> None:
    with writing("-") as stream:
        stream.write(json.dumps(report, allow_nan=False).encode() + b"\n")


def warn_of(warnings: Iterable[str], *, quiet: bool = False) -> None:
    for warning in () if quiet else warnings:
        messages.warn(warning)


def row_warnings(read_options: "ReadOptions", *, quiet: bool) -> Callable[[str], None]:
    """How to name an unreadable row. While it fails the command, not even -q hides it."""
    return lambda problem: warn_of([problem], quiet=quiet and read_options.skip_bad_rows)


def summarise(fitted: "Fitted", *last_lines: tuple[str, str]) -> None:
    """What `fit` or `scan` has learnt, on standard error."""
    from anomaly_cli.output import console, description

    training = fitted.training
    kinds = {
        "labelled anomalous": 0 if fitted.model.facts().learnt_anomalies else training.anomalous,
        "unreadable": training.unreadable,
        "of an unfinished bucket" if fitted.model.columns.events else "with no measurement": training.blank,
        "before --last": training.earlier,
        "dated far ahead of the rest": training.ahead,
    }
    unused = ", ".join(f"{rows:,} {kind}" for kind, rows in kinds.items() if rows)
    lines = list(
        description.in_words(fitted.model, fitted.left_out, f" (left out: {unused})" if unused else "")
    )
    if not fitted.model.needs_forecasts and training.are_events:
        lines.append(("events", "each is judged alone. To watch how many there are, add --every 1h or such"))
    console.show(console.STDERR, console.facts([*lines, *last_lines]))


def loaded_rules(path: str | None, model: "Model", *, quiet: bool) -> "Rules":
    from anomaly_cli.core.alerts.rules import NO_RULES
    from anomaly_cli.storage import rules_file

    if path is None:
        return NO_RULES
    if model.series is None:
        raise UserError("--rules are for incidents, and the model has no time column.")
    rules = rules_file.load(path, model.columns)
    warn_of(rules.unmatched(model.series.cadence.names), quiet=quiet)
    return rules


def incidents_a_week(fitted: "Fitted") -> Iterator[tuple[str, str]]:
    from anomaly_cli.core.alerts.rehearsal import rehearse

    if rehearsal := rehearse(fitted.model, fitted.training.history):
        number = rehearsal.incidents_a_week
        how_many = f"about {number:,.0f} a week" if number >= 10 else f"about {number:.2g} a week"
        sample = ", judging by a sample of the groups" if rehearsal.is_sample else ""
        span = f"had `watch` run on the last {duration_words(rehearsal.seconds)} of this history{sample}"
        yield "incidents", f"{how_many if number else 'none'}, {span}"


def of_labelled_rows(rows: "Labelled", model: "Model") -> Iterator[str]:
    yield from rows.notes
    if rows.unscored:
        yield f"left out {count(rows.unscored, 'row')} that could not be scored."
    if learnt := int(rows.taught.sum()):
        yield (
            f"the model was fitted on {count(learnt, 'anomalous row')} of these. Such rows flatter the "
            "figures, and `tune` does not move the threshold for them: use other rows."
        )
    if rows.groups and (unknown := model.unknown_groups(rows.groups)):
        yield _of_unknown_groups(model, sum(unknown.values()), list(unknown))


def _of_unknown_groups(model: "Model", rows: int, groups: list[str]) -> str:
    judged = "learnt a baseline as it went for" if model.needs_forecasts else "the pooled baseline judged"
    return (
        f"{judged} {count(rows, 'row')} whose {model.columns.by} was rare "
        f"or never seen in training, such as {listed(groups)}."
    )


def of_lacking(names: list[str]) -> Iterator[str]:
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
    from anomaly_cli.tables.columns.measurements import unchecked_warnings

    yield from of_lacking(tally.lacking)
    yield from unchecked_warnings(left_out)
    yield from tally.notes
    if tally.rows > tally.unreadable and not job.model.columns.events:
        present = tally.filled | set(tally.lacking)
        if empty := [name for name in job.model.columns.complete if name not in present]:
            yield f"the input has no value for {listed(empty)}, which training always had."


def _notes(job: "Scoring", tally: "Tally") -> Iterator[str]:
    if tally.blank:
        yield f"{count(tally.blank, 'row')} with no measurement went unscored."
    if tally.unreadable and job.read_options.skip_bad_rows:
        yield f"{count(tally.unreadable, 'unreadable row')} went unscored."
    if tally.partial:
        yield f"{count(tally.partial, 'row')} went unscored: the input begins or ends inside that bucket."
    if tally.untimed:
        yield f"{count(tally.untimed, 'row')} had no usable time, only values. See --time-format."
    if tally.unknown:
        yield _of_unknown_groups(job.model, tally.unknown, tally.unknown_groups)
