"""Rows to scores: the step between parsing and formatting, which every command that scores goes through."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.model import Model
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.tuning.thresholds import Threshold
from anomaly_cli.jobs.stages.flags import at_most_one
from anomaly_cli.jobs.stages.runner import Runner, run_here
from anomaly_cli.tables.columns.labels import Label
from anomaly_cli.tables.events.table import BucketBlock
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import Dependence, RowReader, Rows
from anomaly_cli.tables.source import Source

if TYPE_CHECKING:
    from anomaly_cli.core.series.forecasts import Forecasts
    from anomaly_cli.output.recording import Recording

Result = TypeVar("Result")


@dataclass(frozen=True)
class Cutoff:
    """The flags that set a threshold."""

    false_alarm_rate: float | None = None
    threshold: float | None = None
    epsilon: float | None = None

    def __post_init__(self) -> None:
        at_most_one(false_alarm_rate=self.false_alarm_rate, threshold=self.threshold, epsilon=self.epsilon)

    def apply(self, model: Model) -> Model:
        if self.false_alarm_rate:
            return model.at_rate(self.false_alarm_rate)
        if self.epsilon:
            return model.at_epsilon(self.epsilon)
        if self.threshold is not None:
            return replace(model, threshold=Threshold(self.threshold, "given"))
        return model


@dataclass(frozen=True)
class ScoredRows:
    model: Model
    rows: Rows
    scores: Floats  # NaN for a row that could not be scored
    forecasts: "Forecasts | None" = None
    recording: "Recording | None" = None  # of the whole run, and complete when that is

    @property
    def partial(self) -> Mask:
        """Buckets that the input covers only in part. They have no score, and that is no alarm."""
        block = self.rows.block
        return block.partial if isinstance(block, BucketBlock) else np.zeros(len(block), bool)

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

    def expected(self, chosen: Ints) -> list[Floats]:
        """As `Model.expected` gives them."""
        return [
            each[chosen] for each in self.model.expected(self.rows.values, self.rows.groups, self.forecasts)
        ]


@dataclass(frozen=True)
class Scorer:
    """`finish` is applied to each block on several threads, and its results come in the inputs' order."""

    read_options: ReadOptions
    model: Model
    label: Label | None = None
    timed: bool = False  # read the times even if the scores do not depend on them
    detail: bool = True  # without it, a series gives scores and no reasons, sooner
    recorded: bool = False  # keep what the charts of a series need
    banded: bool = False  # forecast the rows of any model that knows their times

    @property
    def makes_forecasts(self) -> bool:
        series = self.model.series
        return self.model.needs_forecasts or bool(self.banded and series and series.names)

    def reader(self, source: Source, *, keep: bool = False) -> RowReader:
        model = self.model
        times: Dependence = "shown" if self.timed and model.columns.time else "none"
        if model.series and self.makes_forecasts:
            times = "dates" if model.series.needs_dates else "order"
        return RowReader(source, self.read_options, model.columns, self.label, keep=keep, times=times)

    def file(
        self, finish: Callable[[ScoredRows], Result], reader: RowReader, *, live: bool
    ) -> Iterator[Result]:
        if self.makes_forecasts:
            return ordered_map(finish, self._in_order([reader], live=live))
        return reader.map(lambda rows: finish(self._scored(rows)))

    def files(
        self, finish: Callable[[ScoredRows], Result], sources: Sequence[Source], run: Runner = run_here
    ) -> Iterator[Result]:
        """A series goes on from one input to the next, so those are parsed anywhere but scored here."""
        tasks = [(source,) for source in sources]
        run = run_here if self.model.columns.events else run  # buckets are gathered here
        if self.makes_forecasts:
            live = any(source.is_stream for source in sources)
            return ordered_map(finish, self._in_order(run(_parsed, tasks, self), live=live))
        return chain.from_iterable(run(_finished, tasks, (self, finish)))

    def _in_order(self, inputs: Iterable[Iterable[Rows]], *, live: bool) -> Iterator[ScoredRows]:
        from anomaly_cli.jobs.stages.sequencing import Sequencer

        recorded = self.recorded and self.model.needs_forecasts
        sequencer = Sequencer(self.model, detail=self.detail, recorded=recorded)
        for blocks in inputs:
            for rows, forecasts in sequencer.follow(iter(blocks), live=live):
                yield self._scored(rows, forecasts, sequencer.recording)
        sequencer.finish()

    def _scored(
        self, rows: Rows, forecasts: "Forecasts | None" = None, recording: "Recording | None" = None
    ) -> ScoredRows:
        scores = self.model.score(rows.values, rows.groups, forecasts)
        return ScoredRows(self.model, rows, scores, forecasts, recording)


def _parsed(scorer: Scorer, source: Source) -> Iterator[Rows]:
    return iter(scorer.reader(source))


def _finished(job: tuple[Scorer, Callable[[ScoredRows], Result]], source: Source) -> Iterator[Result]:
    scorer, finish = job
    return scorer.file(finish, scorer.reader(source), live=False)
