"""Rows to scores: the step between parsing and formatting, which every command that scores goes through."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.model import Model
from anomaly_cli.tables.rows import RowReader, Rows

Result = TypeVar("Result")


@dataclass(frozen=True)
class Judged:
    rows: Rows
    scores: Floats  # NaN for a row that could not be scored


class Judge:
    """Scores the inputs that it is given, one after the other."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def map(self, finish: Callable[[Judged], Result], reader: RowReader) -> Iterator[Result]:
        """`finish` of each block, in the input's order. It runs on several threads."""
        return reader.map(lambda rows: finish(Judged(rows, self.model.score(rows.values, rows.groups))))
