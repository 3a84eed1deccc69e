"""`score`: the rows of the inputs with their scores, as one table or as one file for each input."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import BinaryIO

import pyarrow as pa

from anomaly_cli.core import progress
from anomaly_cli.core.errors import UserError
from anomaly_cli.jobs.stages.events import notes_of, rows_for
from anomaly_cli.jobs.stages.pieces import Piece, Scoring, best
from anomaly_cli.jobs.stages.runner import run_here, runner_for
from anomaly_cli.jobs.stages.tally import Tally
from anomaly_cli.output import messages
from anomaly_cli.output.files import result_path, sink
from anomaly_cli.output.rows import Scored, Writer
from anomaly_cli.storage.atomic import check_destinations, writing
from anomaly_cli.tables.compression import split_ending
from anomaly_cli.tables.source import Source

Warn = Callable[[str], None]  # names an unreadable row


def score(job: Scoring, sources: Sequence[Source], warn: Warn, scheduler: str | None = None) -> Tally:
    """All the inputs as one table, laid out like the first."""
    with runner_for(scheduler) as run:
        if job.model.columns.events:
            sources, run = rows_for(job.model, sources, job.read_options, run), run_here
        writer = job.writer(next(run(Scoring.layout, [(sources[0],)], job)))
        with writing(job.output.path) as stream:
            tally = _write(job, writer, job.pieces(writer, sources, run), stream, warn)
    return replace(tally, notes=notes_of(sources))


def score_each(
    job: Scoring, sources: Sequence[Source], folder: str, warn: Warn, scheduler: str | None = None
) -> tuple[Tally, int]:
    """One result for each input. Also gives the number of inputs that failed, which stop no others."""
    paths = [os.path.join(folder, name) for name in _result_names(sources, job.output.format)]
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {folder}: {error.strerror}.") from error
    check_destinations(paths, [source.name for source in sources])
    tasks = list(zip(sources, map(os.path.abspath, paths), strict=True))
    tally, failed = Tally(), 0
    with runner_for(scheduler) as run:
        for done, result in enumerate(run(_write_file, tasks, job), 1):
            progress.current.step = f"Scored {done:,} of {len(sources):,} files"
            if isinstance(result, UserError):
                failed += 1
                messages.error(str(result))
                continue
            tally.add(result)
            for problem in result.problems:
                warn(problem)
    return tally, failed


def _write_file(job: Scoring, source: Source, path: str) -> Tally | UserError:
    try:
        (source,) = rows_for(job.model, [source], job.read_options)
        writer, pieces = job.open(source)
        with writing(path) as stream:
            tally = _write(job, writer, pieces, stream, lambda _: None)
        return replace(tally, notes=notes_of([source]))
    except UserError as error:
        return error


def _result_names(sources: Sequence[Source], form: str | None) -> list[str]:
    """Each input's base name. Inputs that share one get their folders in front, and then a number."""
    if any(source.path is None for source in sources):
        raise UserError("--output-dir names each result after its input, so it cannot take standard input.")
    paths = [split_ending(os.path.abspath(source.name))[0] for source in sources]
    paths = [result_path(path, form) for path in paths]
    uses = Counter(os.path.basename(path).casefold() for path in paths)
    root = os.path.commonpath([os.path.dirname(path) for path in paths])
    names: dict[str, str] = {}
    for path in paths:
        name = os.path.basename(path)
        if uses[name.casefold()] > 1:
            name = os.path.relpath(path, root).replace(os.sep, "-")
        (stem, extension), number = os.path.splitext(name), 1
        while name.casefold() in names:
            name = f"{stem}-{(number := number + 1)}{extension}"
        names[name.casefold()] = name
    return list(names.values())


def _write(job: Scoring, writer: Writer, pieces: Iterable[Piece], stream: BinaryIO, warn: Warn) -> Tally:
    output, tally = job.output, Tally()
    top: list[Scored] = []
    with sink(stream, output.path, writer) as put:
        if not (output.only_anomalies or output.top):
            put(None)
        for piece in pieces:
            named = len(tally.problems)
            tally.add(piece.tally)
            if isinstance(piece.shown, Scored):
                top, order = best([*top, piece.shown], output.top or 0)
            elif len(piece.shown):
                put(piece.shown)
            for problem in tally.problems[named:]:
                warn(problem)
        if top and stream.isatty() and output.format is None:
            from anomaly_cli.output.ranking import ranking_table

            messages.make_way(stream)
            stream.write(ranking_table(writer, top, order).encode())
        elif top:
            put(pa.concat_arrays([writer.lines(part) for part in top]).take(order))
        elif not output.only_anomalies:
            put(None)
    return tally
