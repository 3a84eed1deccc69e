"""Labelled files to scores and labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.times import Times
from anomaly_cli.core.tuning.labelled_periods import Windows
from anomaly_cli.core.words import listed
from anomaly_cli.jobs.gathering import mistakes, unused
from anomaly_cli.jobs.judging import Judged, Judging
from anomaly_cli.jobs.runner import Runner, run_here
from anomaly_cli.output.findings import OddRow
from anomaly_cli.tables.columns.labels import Label
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source


@dataclass(frozen=True)
class Labelled:
    """The rows that have a measurement."""

    scores: Floats
    anomalous: Mask
    learnt: Mask  # anomalies that the model was fitted on
    groups: Groups | None
    values: Floats  # no columns, unless they were asked for or the model knows about time
    times: Times | None
    unscored: int
    mistakes: Sequence[OddRow] = ()  # the worst of each block, for --report
    unused: Sequence[str] = ()  # columns of the first input

    @property
    def timed(self) -> Timed | None:
        """If `watch` could follow these rows."""
        usable = self.times and self.values.size and np.isfinite(self.times.instants).any()
        return Timed(self.values, self.groups, self.times) if usable and self.times else None


@dataclass(frozen=True)
class Labelling:
    read_options: ReadOptions
    model: Model
    label: Label | None
    with_values: bool = False
    with_mistakes: bool = False

    def files(self, sources: Sequence[Source], run: Runner = run_here) -> Labelled:
        judging = Judging(self.read_options, self.model, self.label, timed=True, detail=self.with_mistakes)
        parts = list(judging.files(self._block, sources, run))
        if not any(len(part.scores) for part in parts):
            raise UserError(f"{sources[0].name} has no labelled rows with a measurement.")
        anomalous = np.concatenate([part.anomalous for part in parts])
        groups = parts[0].groups and Groups.joined([part.groups for part in parts if part.groups])
        if isinstance(self.label, Windows):
            self._check(self.label, anomalous, groups.names if groups else [])
        times = [part.times for part in parts if part.times]
        return Labelled(
            np.concatenate([part.scores for part in parts]),
            anomalous,
            np.concatenate([part.learnt for part in parts]),
            groups,
            np.concatenate([part.values for part in parts]),
            Times.joined(times) if times else None,
            sum(part.unscored for part in parts),
            [row for part in parts for row in part.mistakes],
            parts[0].unused,
        )

    def _check(self, windows: Windows, anomalous: Mask, groups: list[str]) -> None:
        """A window that misses its rows would turn a real incident into a false one."""
        if strangers := windows.strangers([*groups, *self.model.group_names, *self.model.small_groups]):
            raise UserError(
                f"{windows.name} names {listed(strangers)}: no such group is in the model or the rows."
            )
        if windows.ranges and not anomalous.any():
            raise UserError(windows.missed)

    def _block(self, judged: Judged) -> Labelled:
        rows, series = judged.rows, self.model.series
        used = rows.block.readable() & ~np.isnan(judged.scores)
        learnt = np.zeros(len(used), bool)
        learnt[rows.anomalous] = self.model.was_taught(rows.values[rows.anomalous])
        return Labelled(
            judged.scores[used],
            rows.anomalous[used],
            learnt[used],
            rows.groups and rows.groups[used],
            rows.values[used, : None if self.with_values or series else 0],
            rows.times[used] if rows.times and series else None,
            int((~used).sum()),
            mistakes(judged) if self.with_mistakes else (),
            unused(rows),
        )
