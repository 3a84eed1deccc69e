"""Several series side by side, so that one array operation serves them all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.times import Times


@dataclass(frozen=True)
class Panel:
    """Each line is one group's rows, oldest first. Lines are padded to one length, with NaN throughout."""

    groups: Ints  # (groups,): each line's place among the model's groups
    values: Floats  # (groups, features, rows)
    times: Times  # (groups, rows)
    lengths: Ints  # (groups,): where the padding at the end begins


def similar_lengths(lengths: Ints, most_rows: int) -> Iterator[Ints]:
    """The places of lines that suit one panel: at most half is padding, and it has about `most_rows`."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        count = min(int(np.count_nonzero(2 * lengths[order] >= longest)), most_rows // longest + 1)
        yield order[:count]
        order = order[count:]


class FlatRows:
    """Rows in any order, from which panels are drawn."""

    def __init__(self, features: Floats, times: Times) -> None:
        self._table = np.full((features.shape[1] + 2, len(features) + 1), np.nan)  # the last row is padding
        self._table[:, :-1] = [times.instants, times.clock, *features.T]
        self._zoned = times.zoned

    def panel(self, groups: Ints, rows: Ints, lengths: Ints) -> Panel:
        """`rows` is (groups, rows), with −1 for padding."""
        instants, clock = self._table[:2].take(rows, axis=1)
        values = np.ascontiguousarray(self._table[2:].take(rows, axis=1).swapaxes(0, 1))
        return Panel(groups, values, Times(instants, clock, self._zoned), lengths)


def rows_in_a_panel(width: int) -> int:
    """The rows of a panel whose arrays stay in the processor's cache."""
    return max((1 << 17) // width, 512)
