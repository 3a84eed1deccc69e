"""One file to pieces of scored output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.model import Model
from anomaly_cli.jobs.judging import Judged, Judging
from anomaly_cli.jobs.runner import Runner
from anomaly_cli.jobs.top import highest
from anomaly_cli.output.files import form_for
from anomaly_cli.output.rows import Scored, Writer
from anomaly_cli.tables.block import PROBLEMS_NAMED, Layout
from anomaly_cli.tables.bundles import read_bundle
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import Rows
from anomaly_cli.tables.source import Source

if TYPE_CHECKING:
    from anomaly_cli.output.findings import Findings
    from anomaly_cli.output.recording import Recording


@dataclass(frozen=True)
class Output:
    format: str | None = None
    only_anomalies: bool = False
    top: int | None = None
    explain: bool = False
    path: str = "-"
    exit_code: bool = False
    plot: str | None = None
    report: str | None = None

    def __post_init__(self) -> None:
        form_for(self.path, self.format)  # refuses a wrong ending before any work is done

    @property
    def is_drawn(self) -> bool:
        return bool(self.plot or self.report)


@dataclass
class Tally:
    rows: int = 0
    flagged: int = 0
    unreadable: int = 0
    blank: int = 0  # rows with no measurement
    problems: list[str] = field(default_factory=list)  # of the first few unreadable rows
    pooled: int = 0  # rows whose group has no baseline of its own
    pooled_groups: list[str] = field(default_factory=list)  # the first few
    lacking: list[str] = field(default_factory=list)  # columns that an input did without
    filled: Ints | int = 0  # the blocks in which each column has a value
    untimed: int = 0  # rows that were scored without the time that they should have had
    findings: "Findings | None" = None  # these two only for --plot and --report
    recording: "Recording | None" = None

    @property
    def alarms(self) -> int:
        """A row that could not be scored is never taken for normal."""
        return self.flagged + self.unreadable + self.blank

    def add(self, later: "Tally") -> None:
        for name, value in vars(later).items():
            if name not in ("findings", "recording"):
                vars(self)[name] += value
        if later.findings:
            self.findings = self.findings.merged(later.findings) if self.findings else later.findings
        self.recording = self.recording or later.recording
        if self.recording and later.recording and later.recording is not self.recording:
            self.recording.merge(later.recording)
        del self.problems[PROBLEMS_NAMED:]
        self.lacking = list(dict.fromkeys(self.lacking))
        self.pooled_groups = list(dict.fromkeys(self.pooled_groups))[:PROBLEMS_NAMED]


@dataclass(frozen=True)
class Piece:
    tally: Tally
    shown: pa.Array | Scored  # lines; or, for --top, the candidates, of which few will be formatted


@dataclass(frozen=True)
class Scoring:
    read_options: ReadOptions
    model: Model
    output: Output

    def writer(self, layout: Layout) -> Writer:
        numeric = [name for name in self.model.columns.names if name not in self.model.columns.levels]
        return Writer(
            layout, form_for(self.output.path, self.output.format), numeric, explain=self.output.explain
        )

    @property
    def judging(self) -> Judging:
        return Judging(
            self.read_options,
            self.model,
            timed=self.output.is_drawn,
            recorded=self.output.is_drawn,
            detail=self.output.explain or self.output.is_drawn,
        )

    def layout(self, source: Source) -> Layout:
        return self.judging.reader(source, keep=True).layout

    def open(self, bundle: Sequence[Source]) -> list[tuple[Writer, Iterator[Piece]]]:
        """The scored rows of each input on its own."""
        judging, opened = self.judging, []
        for reader in read_bundle(bundle, judging.reader, apart=lambda _: True):
            finish = partial(self._piece, writer := self.writer(reader.layout))
            opened.append((writer, judging.file(finish, reader, live=bundle[0].is_stream)))
        return opened

    def pieces(self, writer: Writer, sources: Sequence[Source], run: Runner) -> Iterator[Piece]:
        return self.judging.files(partial(self._piece, writer), sources, run)

    def _piece(self, writer: Writer, judged: Judged) -> Piece:
        columns, rows, scores = self.model.columns, judged.rows, judged.scores
        writer.check(rows.block)
        tally, chosen = self._tally(rows, scores, self.model.flags(scores)), np.arange(len(scores))
        if self.output.is_drawn:
            from anomaly_cli.jobs.gathering import findings

            tally.findings, tally.recording = findings(judged), judged.recording
        if self.output.only_anomalies or self.output.top:
            chosen = self._chosen(scores)
            rows, scores = rows.take(chosen), scores[chosen]
        flagged, reasons = self.model.flags(scores), None
        if self.output.explain:
            explained = np.flatnonzero(~np.isnan(scores) if self.output.top else flagged)
            reasons = dict(zip(explained.tolist(), judged.reasons(chosen[explained]), strict=True))
        numbers = {
            rows.positions[name]: rows.values[:, column]
            for column, name in enumerate(columns.names)
            if name in rows.positions and name not in columns.levels
        }
        scored = Scored(rows.block, numbers, scores, flagged, reasons)
        return Piece(tally, scored if self.output.top else writer.lines(scored))

    def _chosen(self, scores: Floats) -> Ints:
        unscored = np.isnan(scores)
        rows = np.flatnonzero(
            self.model.flags(scores) | unscored if self.output.only_anomalies else ~unscored
        )
        return rows[highest(scores[rows], self.output.top)] if self.output.top else rows

    def _tally(self, rows: Rows, scores: Floats, flagged: Mask) -> Tally:
        unreadable, scored = int(rows.block.unreadable.sum()), ~np.isnan(scores)
        tally = Tally(
            len(scores),
            int(flagged.sum()),
            unreadable,
            int((~scored).sum()) - unreadable,
            rows.block.problems,
            lacking=list(rows.lacking),
            filled=np.where(np.isnan(rows.values).all(axis=0), 0, 1),
        )
        if rows.times and self.model.needs_forecasts and not set(self.model.columns.time) & set(rows.lacking):
            tally.untimed = int(np.isnan(rows.times.instants[scored]).sum())
        if rows.groups:
            pooled = self.model.unknown_groups(rows.groups[scored])
            tally.pooled, tally.pooled_groups = sum(pooled.values()), list(pooled)
        return tally
