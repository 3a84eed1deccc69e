"""Labelled files to scores and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.features.columns import Columns
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.model import Model
from anomaly_cli.jobs.gathering import mistakes, unused
from anomaly_cli.jobs.judging import Judged, Judging
from anomaly_cli.jobs.runner import Runner, run_here
from anomaly_cli.output.findings import OddRow
from anomaly_cli.tables.labels import Label
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader, Rows
from anomaly_cli.tables.source import Source


@dataclass(frozen=True)
class Labelled:
    """The rows that have a measurement: their scores, or else their values."""

    numbers: Floats
    anomalous: Mask
    groups: Groups | None
    unscored: int
    mistakes: Sequence[OddRow] = ()  # the worst of each block, for --report
    unused: Sequence[str] = ()  # columns of the first input

    def scored_by(self, model: Model) -> "Labelled":
        return replace(self, numbers=model.score(self.numbers, self.groups))


@dataclass(frozen=True)
class Labelling:
    read_options: ReadOptions
    columns: Columns
    label: Label
    model: Model | None  # without one, the values are kept
    with_mistakes: bool = False

    def files(self, sources: Sequence[Source], run: Runner = run_here) -> Labelled:
        if self.model:
            parts = list(Judging(self.read_options, self.model, self.label).files(self._judged, sources, run))
        else:
            parts = list(chain.from_iterable(run(Labelling.file, [(source,) for source in sources], self)))
        if not any(len(part.numbers) for part in parts):
            raise UserError(f"{sources[0].name} has no labelled rows with a measurement.")
        return Labelled(
            np.concatenate([part.numbers for part in parts]),
            np.concatenate([part.anomalous for part in parts]),
            parts[0].groups and Groups.joined([part.groups for part in parts if part.groups]),
            sum(part.unscored for part in parts),
            [row for part in parts for row in part.mistakes],
            parts[0].unused,
        )

    def file(self, source: Source) -> list[Labelled]:
        return list(RowReader(source, self.read_options, self.columns, self.label).map(self._block))

    def _judged(self, judged: Judged) -> Labelled:
        part = self._block(judged.rows, judged.scores)
        return replace(part, mistakes=mistakes(judged)) if self.with_mistakes else part

    def _block(self, rows: Rows, scores: Floats | None = None) -> Labelled:
        used = rows.block.readable() & ~np.isnan(rows.values).all(axis=1)
        numbers = rows.values if scores is None else scores
        groups = rows.groups[used] if rows.groups else None
        return Labelled(numbers[used], rows.anomalous[used], groups, int((~used).sum()), (), unused(rows))
