"""The time options, applied to what `fit` and `scan` have read."""

from collections.abc import Callable
from dataclasses import replace

from anomaly_cli.commands.options import textbook_options
from anomaly_cli.core.model import Model
from anomaly_cli.core.series.fitting import train_with_time
from anomaly_cli.jobs.summarising import Summarised, Summarising
from anomaly_cli.tables.columns.timeline import TimeOptions


def learnt(
    job: Summarising,
    read: Summarised,
    asked: TimeOptions | None,
    alone: Callable[[], Model],
    *,
    scan: bool = False,
) -> Model:
    """`alone` fits the model that judges each row by itself, which is used unless time does better."""
    model = train_with_time(
        read.summary,
        read.history,
        job.columns,
        alone,
        forced=bool(asked and asked.time),
        detector=job.settings if textbook_options() else None,
        scan=scan,
    )
    complete = [name for at, name in enumerate(job.columns.names) if at not in read.incomplete]
    columns = replace(model.columns, complete=complete, semicolon_decimal=read.semicolon_decimal)
    return replace(model, columns=columns)
