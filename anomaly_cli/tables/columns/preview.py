"""A look at the first rows of the inputs, before anything is learnt from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.columns import Columns
from anomaly_cli.tables.block import Table
from anomaly_cli.tables.cells.distinct import distinct_cells
from anomaly_cli.tables.cells.missing import MissingValues
from anomaly_cli.tables.cells.times import joined_cells, read_times
from anomaly_cli.tables.columns.names import locate
from anomaly_cli.tables.formats.opening import open_table
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

HEAD_ROWS, HEAD_CELLS = 1000, 100_000  # the time column is chosen by this much of the top
FLEET_TIMES, FLEET_ROWS = 200, 50_000  # and the groups by the rows of the first few times, wherever they are
FLEET_ROUNDS = 5  # hosts that take turns are followed until each has had this many


@dataclass(frozen=True)
class TimedCells:
    instants: Floats
    columns: list[pa.Array]


@dataclass(frozen=True)
class Preview:
    sources: Sequence[Source]
    read_options: ReadOptions

    def tables(self) -> Iterator[Table]:
        return (open_table(source, self.read_options, keep=True) for source in self.sources)

    def blocks(self, names: Sequence[str]) -> Iterator[list[pa.Array]]:
        """These columns' cells, from every input that has them."""
        for table in self.tables() if names else ():
            found = [at for at in locate(names, table.layout.names) if at is not None]
            if len(found) == len(names):
                yield from (block.texts(found) for block in table.blocks())

    def head(self, names: Sequence[str]) -> dict[str, pa.Array]:
        """The filled cells at the top of each column that is mostly filled."""
        parts, room = [], int(np.clip(HEAD_CELLS // max(len(names), 1), 10, HEAD_ROWS))
        for cells in self.blocks(names):
            parts.append([column[:room] for column in cells])
            room -= len(cells[0])
            if room <= 0:
                break
        missing, head = pa.array(MissingValues(self.read_options.na).spellings), {}
        for name, pieces in zip(names, zip(*parts, strict=True), strict=False):
            column = pa.concat_arrays(pieces)
            filled = column.filter(pc.invert(pc.is_in(column, missing)))
            if 2 * len(filled) >= len(column):
                head[name] = filled
        return head

    def first_steps(
        self, columns: Columns, names: Sequence[str], may_change: Callable[[str], bool]
    ) -> tuple[Floats, dict[str, Ints]]:
        """The rows of the first few times: their instants, and each of the columns `names` as codes.

        An input sorted by host shows only one at its top. So the rest is searched too, if a column
        that `may_change` is constant there.
        """
        blocks = self._timed(columns, names)
        top, first_times = _top(blocks)
        constant = (
            name for name, cells in zip(names, top[0].columns, strict=True) if len(cells.unique()) == 1
        )
        search_on = any(map(may_change, constant))
        instants, parts = [], []
        for block in chain(top, blocks):
            near = (block.instants >= first_times.min()) & (block.instants <= first_times.max())
            instants.append(block.instants[near])
            parts.append([cells.filter(near) for cells in block.columns])
            ended = not (search_on or near[len(near) // 2 :].any())
            if ended or sum(map(len, instants)) > FLEET_ROWS:
                break
        codes = (distinct_cells(pa.concat_arrays(cells))[0] for cells in zip(*parts, strict=True))
        return np.concatenate(instants), dict(zip(names, codes, strict=True))

    def _timed(self, columns: Columns, names: Sequence[str]) -> Iterator[TimedCells]:
        width, day_first = len(columns.time), columns.day_first is not False
        for cells in self.blocks([*columns.time, *names]):
            times = read_times(joined_cells(cells[:width]), form=columns.time_format, day_first=day_first)
            yield TimedCells(times.instants, cells[width:])


def _top(blocks: Iterator[TimedCells]) -> tuple[list[TimedCells], Floats]:
    """The first blocks, and as many of their first times as it takes for every host to come round."""
    top = []
    for block in blocks:
        top.append(block)
        instants = np.concatenate([each.instants for each in top])
        instants = instants[~np.isnan(instants)]
        times = instants[np.sort(np.unique(instants, return_index=True)[1])]
        columns = zip(*(each.columns for each in top), strict=True)
        most_hosts = max(len(pa.chunked_array(cells).unique()) for cells in columns)
        wanted = max(FLEET_TIMES, FLEET_ROUNDS * most_hosts * len(times) // max(len(instants), 1))
        if len(times) >= wanted or len(instants) > FLEET_ROWS:
            break
    return top, times[:wanted]
