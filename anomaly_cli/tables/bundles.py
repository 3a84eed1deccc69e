"""Many small files, parsed together: each call of the parser costs as much as a thousand rows do."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from anomaly_cli.core.arrays import positions_by_value
from anomaly_cli.core.groups import Groups
from anomaly_cli.tables.block import Block, Layout
from anomaly_cli.tables.formats.csv.block import CsvBlock
from anomaly_cli.tables.rows import RowReader, Rows
from anomaly_cli.tables.source import Source

Result = TypeVar("Result")
BUNDLE_BYTES = 2 << 20  # the same on every machine, because it decides which rows a fit samples
FEWEST_FILES = 32
_opening = threading.Lock()  # that is all Python, and two threads at it are slower than one


def bundled(sources: Sequence[Source]) -> list[list[Source]]:
    """The inputs in their order. Small files share a bundle, if there are many."""
    bundles: list[list[Source]] = []
    room = -1.0
    for source in sources:
        if source.size > room or len(sources) < FEWEST_FILES:
            bundles.append([])
            room = BUNDLE_BYTES
        bundles[-1].append(source)
        room -= source.size
    return bundles


@dataclass(frozen=True)
class Parsed:
    """Stands in for a `RowReader` whose rows have been read."""

    layout: Layout
    lacking: list[str]
    rows: list[Rows] = field(default_factory=list)

    def map(self, function: Callable[[Rows], Result]) -> Iterator[Result]:
        return map(function, self.rows)

    def __iter__(self) -> Iterator[Rows]:
        return iter(self.rows)


Reader = RowReader | Parsed


class _Task(NamedTuple):
    place: int  # of its file in the bundle
    block: Block
    day_first: bool | None

    def kind(self) -> object:
        """Equal for blocks that can be parsed as one."""
        block = self.block
        return (block.layout, block.decimal, self.day_first) if isinstance(block, CsvBlock) else object()


def read_bundle(
    bundle: Sequence[Source],
    reader_for: Callable[[Source], RowReader],
    apart: Callable[[Rows], bool] = lambda _: False,
) -> Sequence[Reader]:
    """A reader for each input. One may have the rows of those after it, unless they must stay `apart`."""
    if len(bundle) == 1:
        return [reader_for(bundle[0])]
    readers, tasks = [], []
    with _opening:
        for place, source in enumerate(bundle):
            readers.append(reader_for(source))
            tasks += [_Task(place, *task) for task in readers[-1].blocks()]
    parsed = [Parsed(reader.layout, reader.lacking) for reader in readers]
    for first, *others in _batches(tasks, readers[0]):
        alike = [first, *others]
        rows = readers[first.place].read(_joined(alike), first.day_first) if others else None
        if rows is None or rows.block.problems:  # each file names its own faults
            for task in alike:
                parsed[task.place].rows.append(readers[task.place].read(task.block, task.day_first))
        elif rows.block.inputs and apart(rows):
            for at, own in positions_by_value(rows.block.inputs.codes):
                parsed[alike[at].place].rows.append(rows.take(own))
        else:
            parsed[first.place].rows.append(rows)
    return parsed


def _batches(tasks: list[_Task], reader: RowReader) -> Iterator[list[_Task]]:
    """Runs of blocks to be parsed as one, cut as the reader would cut a block of that length."""
    for alike in (list(run) for _, run in groupby(tasks, _Task.kind)):
        size = max(len(alike) // reader.blocks_for(sum(len(task.block) for task in alike)), 1)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _joined(tasks: list[_Task]) -> Block:
    blocks = [task.block for task in tasks]
    inputs = Groups(np.repeat(np.arange(len(blocks)), list(map(len, blocks))), [each.name for each in blocks])
    records, lines = [each.records for each in blocks], [each.lines for each in blocks]
    return replace(blocks[0], records=pa.concat_arrays(records), lines=np.concatenate(lines), inputs=inputs)
