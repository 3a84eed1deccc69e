"""Labelled files to scores and labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups, numbered
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.times import Times
from anomaly_cli.core.tuning.labelled_periods import Windows
from anomaly_cli.core.words import listed
from anomaly_cli.jobs.gathering import mistakes, unused
from anomaly_cli.jobs.stages.events import notes_of, rows_for
from anomaly_cli.jobs.stages.flags import at_most_one
from anomaly_cli.jobs.stages.runner import Runner, run_here
from anomaly_cli.jobs.stages.scoring import ScoredRows, Scorer
from anomaly_cli.output.findings import OddRow
from anomaly_cli.tables.columns.labels import Label, LabelColumn
from anomaly_cli.tables.columns.survey import ColumnOptions
from anomaly_cli.tables.columns.timeline import TimeOptions, survey_with_time
from anomaly_cli.tables.columns.windows_file import read_windows
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source, sources_for


@dataclass(frozen=True)
class Labels:
    """How the user has said which rows are anomalous: by a column, or by windows of time."""

    label: str | None = None
    anomaly_value: str | None = None
    normal_value: str | None = None
    windows: str | None = None  # a path

    def __post_init__(self) -> None:
        at_most_one(label=self.label, windows=self.windows)
        if self.label is None and (self.anomaly_value, self.normal_value) != (None, None):
            raise UserError("--anomaly-value and --normal-value need --label.")

    @property
    def files(self) -> list[str]:
        return [self.windows] if self.windows else []

    def require(self) -> None:
        if self.label is None and self.windows is None:
            raise UserError("say which rows are anomalous, with --label or --windows.")

    def read(
        self, columns: Columns, sources: Sequence[Source], read_options: ReadOptions, run: Runner = run_here
    ) -> Label | None:
        """A model that takes no notice of time can still be given windows, if the inputs have times."""
        if columns.events and self.label is not None:
            raise UserError("--label marks single events, and the model judges buckets. Use --windows.")
        if self.windows is None:
            return (
                None if self.label is None else LabelColumn(self.label, self.anomaly_value, self.normal_value)
            )
        (file,) = sources_for(self.files)
        if self.windows == "-" and any(source.name == file.name for source in sources):
            raise UserError("standard input can be read only once.")
        if not columns.time:
            asked = read_options, ColumnOptions(), None, TimeOptions()
            found, _ = next(run(survey_with_time, [asked], sources))
            if not found.time:
                raise UserError(f"--windows needs a time column, and none was found in {sources[0].name}.")
            columns = replace(found, by=columns.by)
        return read_windows(file, columns, read_options.time_format)


@dataclass(frozen=True)
class Labelled:
    """The rows that have a measurement."""

    scores: Floats
    anomalous: Mask
    taught: Mask  # anomalies that the model was fitted on
    groups: Groups | None
    values: Floats  # no columns, unless they were asked for or the model knows about time
    times: Times | None
    unscored: int
    mistakes: Sequence[OddRow] = ()  # the worst of each block, for --report
    unused: Sequence[str] = ()  # columns of the first input
    notes: Sequence[str] = ()  # on events that are in no bucket

    @property
    def timed(self) -> Timed | None:
        """If `watch` could follow these rows."""
        if self.times and self.values.size and np.isfinite(self.times.instants).any():
            return Timed(self.values, self.groups, self.times)
        return None


@dataclass(frozen=True)
class Labelling:
    read_options: ReadOptions
    model: Model
    label: Label | None
    with_values: bool = False
    with_mistakes: bool = False

    def files(self, sources: Sequence[Source], run: Runner = run_here) -> Labelled:
        sources = rows_for(self.model, sources, self.read_options, run)
        scorer = Scorer(self.read_options, self.model, self.label, timed=True, detail=self.with_mistakes)
        rows = _joined(scorer.files(self._block, sources, run))
        if rows is None or not len(rows.scores):
            raise UserError(f"{sources[0].name} has no labelled rows with a measurement.")
        if isinstance(self.label, Windows):
            self._check(self.label, rows)
        return replace(rows, notes=notes_of(sources))

    def _check(self, windows: Windows, rows: Labelled) -> None:
        """A window that misses its rows would turn a real incident into a false one."""
        known = [
            *(rows.groups.names if rows.groups else []),
            *self.model.group_names,
            *self.model.small_groups,
        ]
        if unknown := windows.unknown_groups(known):
            raise UserError(
                f"{windows.name} names {listed(unknown)}: no such group is in the model or the rows."
            )
        if windows.ranges and not rows.anomalous.any():
            raise UserError(windows.missed)

    def _block(self, scored: ScoredRows) -> Labelled:
        rows, series = scored.rows, self.model.series
        used = rows.block.readable() & ~np.isnan(scored.scores)
        taught = np.zeros(len(used), bool)
        taught[rows.anomalous] = self.model.was_taught(rows.values[rows.anomalous])
        width = rows.values.shape[1] if self.with_values or series else 0
        return Labelled(
            scores=scored.scores[used],
            anomalous=rows.anomalous[used],
            taught=taught[used],
            groups=rows.groups and rows.groups[used],
            values=rows.values[used, :width],
            times=rows.times[used] if rows.times and series else None,
            unscored=int((~used).sum()),
            mistakes=mistakes(scored) if self.with_mistakes else (),
            unused=unused(rows),
        )


class _Growing:
    """An array that grows in place. Joining its parts at the end would take twice the memory."""

    def __init__(self, kind: type[np.generic]) -> None:
        self._kind, self._bytes = kind, bytearray()

    def add(self, part: NDArray[Any]) -> None:
        self._bytes += part.astype(self._kind, copy=False).tobytes()

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self._bytes, self._kind)


def _joined(parts: Iterable[Labelled]) -> Labelled | None:
    scores, values, instants, clock = (_Growing(np.float64) for _ in range(4))
    anomalous, taught, codes = _Growing(np.bool_), _Growing(np.bool_), _Growing(np.int32)
    ids: dict[str, int] = {}
    odd_rows: list[OddRow] = []
    first, unscored, zoned = None, 0, False
    for part in parts:
        first = first or part
        scores.add(part.scores)
        anomalous.add(part.anomalous)
        taught.add(part.taught)
        values.add(part.values)
        if part.groups:
            codes.add(numbered(part.groups.names, ids)[part.groups.codes])
        if part.times:
            instants.add(part.times.instants)
            clock.add(part.times.clock)
            zoned |= part.times.zoned
        unscored += part.unscored
        odd_rows += part.mistakes
    return first and Labelled(
        scores=scores.array(),
        anomalous=anomalous.array(),
        taught=taught.array(),
        groups=first.groups and Groups(codes.array(), list(ids)),
        values=values.array().reshape(len(scores.array()), first.values.shape[1]),
        times=first.times and Times(instants.array(), clock.array(), zoned),
        unscored=unscored,
        mistakes=odd_rows,
        unused=first.unused,
    )
