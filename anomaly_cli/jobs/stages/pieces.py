"""Scored blocks to pieces of output: the rows that were asked for, with the columns that are added."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from anomaly_cli.core.arrays import Ints, highest
from anomaly_cli.core.model import Model
from anomaly_cli.jobs.stages.flags import at_most_one
from anomaly_cli.jobs.stages.runner import Runner
from anomaly_cli.jobs.stages.scoring import ScoredRows, Scorer
from anomaly_cli.jobs.stages.tally import Tally
from anomaly_cli.output.files import form_for
from anomaly_cli.output.rows import EXPECTED_PARTS, Scored, Writer
from anomaly_cli.tables.block import Layout
from anomaly_cli.tables.events.table import BucketBlock
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source


@dataclass(frozen=True)
class Output:
    format: str | None = None
    only_anomalies: bool = False
    top: int | None = None
    explain: bool = False
    expected: bool = False
    path: str = "-"
    exit_code: bool = False
    plot: str | None = None
    report: str | None = None

    def __post_init__(self) -> None:
        form_for(self.path, self.format)  # refuses a wrong ending before any work is done
        at_most_one(**{"expected": self.expected, "format scores": self.format == "scores"})

    @property
    def is_drawn(self) -> bool:
        return bool(self.plot or self.report)


@dataclass(frozen=True)
class Piece:
    tally: Tally
    shown: pa.Array | Scored  # lines; or, for --top, the candidates, of which few will be formatted


@dataclass(frozen=True)
class Scoring:
    read_options: ReadOptions
    model: Model
    output: Output

    @property
    def scorer(self) -> Scorer:
        output = self.output
        return Scorer(
            self.read_options,
            self.model,
            timed=output.is_drawn or form_for(output.path, output.format) == "xlsx",
            recorded=output.is_drawn,
            detail=output.explain or output.expected or output.is_drawn,
            banded=output.expected,
        )

    def layout(self, source: Source) -> Layout:
        return self.scorer.reader(source, keep=True).layout

    def writer(self, layout: Layout, form: str | None = None) -> Writer:
        parts = EXPECTED_PARTS if self.scorer.makes_forecasts else EXPECTED_PARTS[:1]
        expected = [f"{name}_{part}" for name in self._measurements for part in parts]
        return Writer(
            layout,
            form or form_for(self.output.path, self.output.format),
            list(self._measurements),
            expected=expected if self.output.expected else [],
            hidden=self.model.columns.unwatched,
            explain=self.output.explain,
        )

    def open(self, source: Source) -> tuple[Writer, Iterator[Piece]]:
        """The scored rows of one input on its own."""
        reader = self.scorer.reader(source)
        writer = self.writer(reader.layout)
        return writer, self.scorer.file(partial(self._piece, writer), reader, live=source.is_stream)

    def pieces(self, writer: Writer, sources: Sequence[Source], run: Runner) -> Iterator[Piece]:
        return self.scorer.files(partial(self._piece, writer), sources, run)

    def _piece(self, writer: Writer, scored: ScoredRows) -> Piece:
        writer.check(scored.rows.block)
        tally = Tally.of(scored)
        if self.output.is_drawn:
            from anomaly_cli.jobs.gathering import findings

            tally.findings = findings(scored)
        shown = self.shown(scored)
        return Piece(tally, shown if self.output.top else writer.lines(shown))

    def shown(self, scored: ScoredRows) -> Scored:
        rows, scores, chosen = scored.rows, scored.scores, np.arange(len(scored.scores))
        if self.output.only_anomalies or self.output.top:
            chosen = self._chosen(scored)
            rows, scores = rows.take(chosen), scores[chosen]
        flagged, reasons, expected = self.model.flags(scores), None, []
        if self.output.explain:
            explained = np.flatnonzero(~np.isnan(scores) if self.output.top else flagged)
            reasons = dict(zip(explained.tolist(), scored.reasons(chosen[explained]), strict=True))
        if self.output.expected:
            parts = scored.expected(chosen)
            expected = [part[:, column] for column in self._measurements.values() for part in parts]
        numbers = {
            rows.positions[name]: rows.values[:, column]
            for name, column in self._measurements.items()
            if name in rows.positions
        }
        if isinstance(rows.block, BucketBlock):
            numbers = {at: rows.block.numbers(at) for at in numbers}
        time, clocks = self.model.columns.time, {}
        if rows.times and len(time) == 1 and time[0] in rows.positions:
            clocks[rows.positions[time[0]]] = rows.times.clock
        return Scored(rows.block, numbers, expected, scores, flagged, reasons, clocks)

    @property
    def _measurements(self) -> dict[str, int]:
        """The numeric columns that are written, and their places among the model's."""
        columns = self.model.columns
        others = {*columns.levels, *columns.unwatched}
        return {name: column for column, name in enumerate(columns.names) if name not in others}

    def _chosen(self, scored: ScoredRows) -> Ints:
        scores, unscored = scored.scores, np.isnan(scored.scores)
        wanted = (
            self.model.flags(scores) | (unscored & ~scored.partial)
            if self.output.only_anomalies
            else ~unscored
        )
        rows = np.flatnonzero(wanted)
        return rows[highest(scores[rows], self.output.top)] if self.output.top else rows


def best(parts: list[Scored], number: int) -> tuple[list[Scored], Ints]:
    """Of parts that are each highest first, the best rows; and the order in which to show those."""
    winners = highest(np.concatenate([part.scores for part in parts]), number)
    owners = np.repeat(np.arange(len(parts)), [len(part.scores) for part in parts])[winners]
    kept = [parts[at].head(size) for at, size in enumerate(np.bincount(owners).tolist()) if size]
    return kept, winners.argsort().argsort()
