"""Rows to scores: the step between parsing and formatting, which every command that scores goes through."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import is_chronological
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.reasons import Reason
from anomaly_cli.jobs.runner import Runner, run_here
from anomaly_cli.tables.bundles import Reader, bundled, read_bundle
from anomaly_cli.tables.columns.labels import Label
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import Dependence, RowReader, Rows
from anomaly_cli.tables.source import Source

if TYPE_CHECKING:
    from anomaly_cli.core.series.forecasts import Forecasts
    from anomaly_cli.output.recording import Recording

Result = TypeVar("Result")


@dataclass(frozen=True)
class Judged:
    model: Model
    rows: Rows
    scores: Floats  # NaN for a row that could not be scored
    forecasts: "Forecasts | None" = None  # if the model scores by time
    recording: "Recording | None" = None  # of the whole run, and complete when that is

    def reasons(self, chosen: Ints) -> list[list[Reason]]:
        if not len(chosen):
            return []
        rows = self.rows.take(chosen)
        named = [name for name in self.model.columns.levels if name in rows.positions]
        texts = rows.block.texts([rows.positions[name] for name in named])
        typed = {
            name: [cell.strip() for cell in cells.to_pylist()]
            for name, cells in zip(named, texts, strict=True)
        }
        return self.model.reasons(chosen, self.rows.values, self.rows.groups, self.forecasts, typed)


@dataclass(frozen=True)
class Judging:
    """`finish` is applied to each block on several threads, and its results come in the inputs' order."""

    read_options: ReadOptions
    model: Model
    label: Label | None = None
    timed: bool = False  # read the times even if the scores do not depend on them
    detail: bool = True  # without it, a series gives scores and no reasons, sooner
    recorded: bool = False  # keep what the charts of a series need

    def reader(self, source: Source, *, keep: bool = False) -> RowReader:
        model = self.model
        times: Dependence = "shown" if self.timed and model.columns.time else "none"
        if model.series and model.needs_forecasts:
            times = "dates" if model.series.needs_dates else "order"
        return RowReader(source, self.read_options, model.columns, self.label, keep=keep, times=times)

    def file(self, finish: Callable[[Judged], Result], reader: Reader, *, live: bool) -> Iterator[Result]:
        if self.model.needs_forecasts:
            return ordered_map(finish, self._in_order([reader], live=live))
        return reader.map(
            lambda rows: finish(Judged(self.model, rows, self.model.score(rows.values, rows.groups)))
        )

    def files(
        self, finish: Callable[[Judged], Result], sources: Sequence[Source], run: Runner = run_here
    ) -> Iterator[Result]:
        """A series goes on from one input to the next, so those are parsed anywhere but judged here."""
        tasks = [(bundle,) for bundle in bundled(sources)]
        if self.model.needs_forecasts:
            live = any(source.is_stream for source in sources)
            inputs = chain.from_iterable(run(_parsed, tasks, self))
            return ordered_map(finish, self._in_order(inputs, live=live))
        return chain.from_iterable(run(_finished, tasks, (self, finish)))

    def _in_order(self, inputs: Iterable[Iterable[Rows]], *, live: bool) -> Iterator[Judged]:
        from anomaly_cli.jobs.sequencing import Sequencer

        sequencer = Sequencer(self.model, detail=self.detail, recorded=self.recorded)
        for blocks in inputs:
            for rows, forecasts in sequencer.follow(iter(blocks), live=live):
                yield Judged(
                    self.model,
                    rows,
                    self.model.score(rows.values, rows.groups, forecasts),
                    forecasts,
                    sequencer.recording,
                )


def _parsed(judging: Judging, bundle: Sequence[Source]) -> Iterator[Iterator[Rows]]:
    return map(iter, read_bundle(bundle, judging.reader, apart=lambda rows: not is_chronological(rows.timed)))


def _finished(job: tuple[Judging, Callable[[Judged], Result]], bundle: Sequence[Source]) -> Iterator[Result]:
    judging, finish = job
    readers = read_bundle(bundle, judging.reader)
    return chain.from_iterable(judging.file(finish, reader, live=False) for reader in readers)
