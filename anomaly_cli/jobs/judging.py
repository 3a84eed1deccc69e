"""Rows to scores: the step between parsing and formatting, which every command that scores goes through."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.explain import explain
from anomaly_cli.core.model import Model
from anomaly_cli.core.reasons import Reason
from anomaly_cli.jobs.runner import Runner, run_here
from anomaly_cli.tables.labels import Label
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import Dependence, RowReader, Rows
from anomaly_cli.tables.source import Source

Result = TypeVar("Result")


@dataclass(frozen=True)
class Judged:
    model: Model
    rows: Rows
    scores: Floats  # NaN for a row that could not be scored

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
        return explain(self.model, rows.values, rows.groups, typed)


@dataclass(frozen=True)
class Judging:
    """`finish` is applied to each block on several threads, and its results come in the inputs' order."""

    read_options: ReadOptions
    model: Model
    label: Label | None = None
    timed: bool = False  # read the times even if the scores do not depend on them

    def reader(self, source: Source, *, keep: bool = False) -> RowReader:
        times: Dependence = "shown" if self.timed and self.model.columns.time else "none"
        return RowReader(source, self.read_options, self.model.columns, self.label, keep=keep, times=times)

    def file(self, finish: Callable[[Judged], Result], reader: RowReader) -> Iterator[Result]:
        return reader.map(
            lambda rows: finish(Judged(self.model, rows, self.model.score(rows.values, rows.groups)))
        )

    def files(
        self, finish: Callable[[Judged], Result], sources: Sequence[Source], run: Runner = run_here
    ) -> Iterator[Result]:
        return chain.from_iterable(run(_finished, [(source,) for source in sources], (self, finish)))


def _finished(job: tuple[Judging, Callable[[Judged], Result]], source: Source) -> Iterator[Result]:
    judging, finish = job
    return judging.file(finish, judging.reader(source))
