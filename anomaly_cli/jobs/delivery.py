"""Pieces of scored output to their destination: one table, or one file for each input."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

import pyarrow as pa

from anomaly_cli.core.errors import UserError
from anomaly_cli.jobs.runner import Runner
from anomaly_cli.jobs.scoring import Piece, Scoring, Tally
from anomaly_cli.jobs.top import best
from anomaly_cli.output import messages
from anomaly_cli.output.files import result_path, sink
from anomaly_cli.output.rows import Scored, Writer
from anomaly_cli.storage.atomic import check_destinations, writing
from anomaly_cli.tables.bundles import bundled
from anomaly_cli.tables.compression import split_ending
from anomaly_cli.tables.source import Source

Warn = Callable[[str], None]


def write_table(job: Scoring, sources: Sequence[Source], run: Runner, warn: Warn) -> Tally:
    """All the inputs as one table, laid out like the first."""
    writer = job.writer(next(run(Scoring.layout, [(sources[0],)], job)))
    with writing(job.output.path) as stream:
        return _write(job, writer, job.pieces(writer, sources, run), stream, warn)


def write_files(
    job: Scoring, sources: Sequence[Source], folder: str, run: Runner
) -> Iterator[Tally | UserError]:
    """One result for each input, or what stopped it."""
    paths = [os.path.join(folder, name) for name in _result_names(sources, job.output.format)]
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {folder}: {error.strerror}.") from error
    check_destinations(paths, [source.name for source in sources])
    left = map(os.path.abspath, paths)
    tasks = [(bundle, list(islice(left, len(bundle)))) for bundle in bundled(sources)]
    return chain.from_iterable(run(_write_bundle, tasks, job))


def _write_bundle(job: Scoring, bundle: list[Source], paths: list[str]) -> list[Tally | UserError]:
    try:
        opened = job.open(bundle)
    except UserError as error:
        if len(bundle) == 1:
            return [error]
        return [_write_bundle(job, [source], [path])[0] for source, path in zip(bundle, paths, strict=True)]
    return [_write_file(job, *each, path) for each, path in zip(opened, paths, strict=True)]


def _write_file(job: Scoring, writer: Writer, pieces: Iterable[Piece], path: str) -> Tally | UserError:
    try:
        with writing(path) as stream:
            return _write(job, writer, pieces, stream, lambda _: None)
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
