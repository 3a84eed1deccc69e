"""The Python interface: the jobs of the commands, on DataFrames. Keywords are the flags, with _ for -."""

import csv
import io
import os
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeAlias

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from anomaly_cli.commands import fit as fit_command
from anomaly_cli.commands import options
from anomaly_cli.commands import scan as scan_command
from anomaly_cli.commands import score as score_command
from anomaly_cli.commands import watch as watch_command
from anomaly_cli.core import model as core
from anomaly_cli.core.errors import UserError
from anomaly_cli.jobs import fit as fit_job
from anomaly_cli.jobs import scan as scan_job
from anomaly_cli.jobs.stages.events import rows_for
from anomaly_cli.jobs.stages.flags import Flags, picked
from anomaly_cli.jobs.stages.pieces import Output, Scoring, best
from anomaly_cli.jobs.stages.scoring import Cutoff, ScoredRows
from anomaly_cli.jobs.watch import Watch, WatchOptions
from anomaly_cli.output import description
from anomaly_cli.output.events import EventWriter
from anomaly_cli.output.rows import Scored
from anomaly_cli.storage import model_file
from anomaly_cli.storage.atomic import check_destinations
from anomaly_cli.tables.formats.memory import FrameSource
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source, sources_for

Path = str | os.PathLike[str]
Data: TypeAlias = pd.DataFrame | pd.Series | Path | Sequence[Path]
# These are about a terminal or about files of results, and here the result is returned.
NOT_KEYWORDS = {"format", "json", "quiet", "exit_code", "plot", "report", "output_dir", "help"}


class Model:
    """What `fit` and `load` give."""

    def __init__(self, model: core.Model) -> None:
        self._model = model

    def __repr__(self) -> str:
        return "\n".join(f"{title:<12}{words}" for title, words in description.in_words(self._model, {}))

    def inspect(self) -> dict[str, Any]:
        """What `anomaly inspect --json` shows."""
        return description.as_json(self._model)

    def save(self, path: Path) -> None:
        with _quietly():
            check_destinations([os.fspath(path)], [])
            model_file.metadata_at(os.fspath(path))  # refuses to replace what is no model
            model_file.save(self._model, os.fspath(path))

    def score(self, data: Data, **keywords: Any) -> pd.DataFrame:
        """The rows, with their index and the columns that `anomaly score` adds. Of events, their buckets."""
        with _quietly():
            flags = _flags(score_command.score, keywords, without=("output", "scheduler"))
            model = picked(Cutoff, flags).apply(self._model)
            return _scored(model, data, _sources(data, model), flags)

    def watch(self, data: Data, **keywords: Any) -> pd.DataFrame:
        """A row for each line of `anomaly watch --format jsonl`. `--for` is the keyword `for_`."""
        with _quietly():
            flags = _flags(watch_command.watch, keywords)
            watch_options, read_options = picked(WatchOptions, flags), picked(ReadOptions, flags)
            check_destinations([watch_options.state], [])
            job = Watch(self._model, watch_options, read_options, lambda _: None)
            writer = EventWriter(self._model.columns, "jsonl")
            records = [
                record
                for update in job.run(_sources(data, self._model))
                for record in writer.records(update.told, zoned=job.monitor.zoned)
            ]
            if job.unreadable and not read_options.skip_bad_rows:
                raise UserError("unreadable rows went unwatched. skip_bad_rows=True accepts that.")
            return pd.DataFrame(records, columns=None if records else writer.keys)


def fit(data: Data, **keywords: Any) -> Model:
    """Learn what normal rows look like. With `output`, the model is saved there, as `update` needs."""
    with _quietly():
        flags = dict(_flags(fit_command.fit, keywords))
        path, update, scheduler = (flags.pop(name, None) for name in ("path", "update", "scheduler"))
        if update and not path:
            raise UserError("update=True needs output=, the path of the model.")
        check_destinations([path], [])
        fitted = fit_job.fit(_sources(data), flags, path, update=bool(update), scheduler=scheduler)
        return Model(fitted.model)


def load(path: Path) -> Model:
    with _quietly():
        return Model(model_file.load(os.fspath(path)))


def scan(data: Data, **keywords: Any) -> pd.DataFrame:
    """As `Model.score`, by a model of these very rows."""
    with _quietly():
        flags = _flags(scan_command.scan, keywords, without=("output",))
        fitted = scan_job.scan(_sources(data), flags)
        return _scored(fitted.model, data, fitted.sources, flags)


def _scored(model: core.Model, data: Data, sources: Sequence[Source], flags: Flags) -> pd.DataFrame:
    job = Scoring(picked(ReadOptions, flags), model, picked(Output, flags))
    sources = rows_for(model, sources, job.read_options)
    writer = job.writer(job.layout(sources[0]), "parquet")  # the form that has types

    def shown(scored: ScoredRows) -> Scored:
        scored.rows.block.readable()
        writer.check(scored.rows.block)
        return job.shown(scored)

    parts, order = list(job.scorer.files(shown, sources)), None
    if job.output.top and parts:
        parts, order = best(parts, job.output.top)
    batches = [pa.RecordBatch.from_struct_array(writer.lines(part)) for part in parts]
    table = pa.Table.from_batches(batches, writer.schema)
    positions = np.concatenate([np.zeros(0, int), *(part.block.lines - 1 for part in parts)])
    if order is not None:
        table, positions = table.take(order), positions[order]

    if model.columns.events:
        buckets = table.to_pandas()
        (time,) = model.columns.time
        return buckets.assign(**{time: _times(buckets[time], model.columns.timezone, model.columns.zoned)})
    if not isinstance(data, pd.DataFrame | pd.Series):
        return table.to_pandas()
    rows = pd.DataFrame(data).iloc[positions]
    rows = rows.drop(columns=writer.dropped, errors="ignore")
    return rows.assign(
        **{name: cells.array for name, cells in table.select(writer.added).to_pandas().items()}
    )


def _times(texts: pd.Series, zone: str | None, zoned: bool) -> pd.Series:
    times = pd.to_datetime(texts, utc=zoned)
    return times.dt.tz_convert(zone) if zoned and zone else times


def _sources(data: Data, model: core.Model | None = None) -> list[Source]:
    if isinstance(data, pd.DataFrame | pd.Series):
        time = model.columns.time if model else []
        return [FrameSource(pd.DataFrame(data), time[0] if len(time) == 1 else None)]
    paths: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UserError(
            f"the data must be a DataFrame, a path or a list of paths, not {type(data).__name__}."
        )
    return sources_for(list(map(os.fspath, paths)))


def _flags(command: click.Command, keywords: dict[str, Any], without: Sequence[str] = ()) -> Flags:
    """Keywords are checked by the command's own options, so that they mean what its flags mean."""
    known = {
        name.lstrip("-").replace("-", "_"): option
        for option in command.params
        if isinstance(option, click.Option)
        for name in option.opts
        if name.startswith("--") or name == "-C"
    }
    arguments = []
    for keyword, value in keywords.items():
        name = keyword.removesuffix("_")
        if name not in known or name in NOT_KEYWORDS or name in without:
            raise UserError(f"{command.name} takes no keyword {keyword!r}. See `anomaly {command.name} -h`.")
        arguments += _arguments(known[name], value)
    given = {
        option.name: option
        for option in known.values()
        if {*option.opts, *option.secondary_opts} & {*arguments}
    }
    try:
        context = click.Command(command.name, params=list(given.values())).make_context(
            command.name, arguments
        )
    except click.UsageError as error:
        raise UserError(error.format_message()) from None
    return options.given(context, context.params)


def _arguments(option: click.Option, value: Any) -> list[str]:
    flag = option.opts[-1]
    if value is None:
        return []
    if option.is_flag:
        return [flag] if value else option.secondary_opts
    if isinstance(value, timedelta):
        return [flag, f"{value.total_seconds():f}s"]
    if not pd.api.types.is_list_like(value):
        return [flag, str(value)]
    if not option.multiple:
        raise UserError(f"{flag} takes one value.")
    if option.metavar != "COLS":
        return [word for each in value for word in (flag, str(each))]
    names = io.StringIO()
    csv.writer(names, quoting=csv.QUOTE_ALL, lineterminator="").writerow(value)
    return [flag, names.getvalue()] if names.getvalue() else []


@contextmanager
def _quietly() -> Iterator[None]:
    """Nothing is printed, and the process is left as it was."""
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
            yield
    except OSError as error:
        raise UserError(str(error)) from error
    finally:
        if on_ctrl_c is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_ctrl_c)  # OSQP sets its own while it solves
