"""What the user has said about some groups and columns, in a rules file."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import split_name


@dataclass(frozen=True)
class Window:
    """From `start` up to `end`, in seconds since 1970."""

    start: float
    end: float
    zoned: bool  # if not, it follows the clock of the rows


@dataclass(frozen=True)
class Rule:
    """All that holds for one column of one group. Durations are in seconds, and None leaves it to a flag."""

    direction: str = "both"
    min_change: float = 0.0  # in the column's unit
    min_share: float = 0.0  # of what was expected
    above: float = math.inf
    below: float = -math.inf
    lasting: float | None = None
    silent_after: float | None = None
    mute: tuple[Window, ...] = ()

    def muted(self, instants: Floats, clock: Floats) -> Mask:
        muted = np.zeros(np.shape(instants), bool)
        for window in self.mute:
            times = instants if window.zoned else clock
            muted |= (window.start <= times) & (times < window.end)
        return muted


@dataclass(frozen=True)
class Entry:
    """One [[rule]] of the file."""

    match: Mapping[str, str]  # globs, by a group column's name or "column"
    settings: Mapping[str, Any]  # the fields of `Rule` that it sets


class Rules:
    def __init__(self, entries: Sequence[Entry] = (), columns: Columns | None = None) -> None:
        self.entries = entries
        self._by = columns.by_columns if columns else []
        self._names = columns.names if columns else []
        self.of = lru_cache(maxsize=1 << 18)(self._merged)

    def _merged(self, group: str | None, column: str | None) -> Rule:
        """A column of None is the group as a whole, and a group of None the whole input."""
        settings: dict[str, Any] = {}
        for entry in self.entries:
            if self._matches(entry, group, column):
                settings.update(entry.settings)
        return Rule(**settings)

    def unmatched(self, groups: Iterable[str]) -> list[str]:
        """A warning for each rule that applies to no column of these groups."""
        cells = [(group, column) for group in groups for column in self._names]
        return [
            f"rule {number} matches no group and column of the model."
            for number, entry in enumerate(self.entries, 1)
            if not any(self._matches(entry, group, column) for group, column in cells)
        ]

    def _matches(self, entry: Entry, group: str | None, column: str | None) -> bool:
        labels = labels_of(group, self._by)
        for key, glob in entry.match.items():
            if key in self._by:
                candidates = [labels.get(key, "")]
            elif len(self._names) == 1:  # in the long form, the group says what is measured
                candidates = [*self._names, *labels.values()]
            else:
                candidates = [column or ""]
            # A name such as load[1m] is no glob for itself.
            if not any(name == glob or fnmatchcase(name, glob) for name in candidates):
                return False
        return True


def labels_of(group: str | None, by: Sequence[str]) -> dict[str, str]:
    """The value of each group column. A group from before a refit may have had other columns."""
    if group is None:
        return {}
    values = split_name(group) if len(by) > 1 else [group]
    return dict(zip(by, values, strict=False))


NO_RULES = Rules()
