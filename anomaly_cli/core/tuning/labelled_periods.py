"""Labels as ranges of time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask, positions_by_value
from anomaly_cli.core.groups import Groups, joined_name, split_name
from anomaly_cli.core.times import Times

ROUNDING = 1e-6  # times are written to the microsecond

Key = tuple[str, ...]  # a value for each column of the groups; "" stands for any


@dataclass(frozen=True)
class Ranges:
    """Both ends belong to a range."""

    starts: Times
    ends: Times

    def hold(self, times: Times) -> Mask:
        """Times are compared as instants if both sides have a zone, and otherwise as they were written."""
        if self.starts.zoned and times.zoned:
            return _within(times.instants, self.starts.instants, self.ends.instants)
        return _within(times.clock, self.starts.clock, self.ends.clock)


def _within(times: Floats, starts: Floats, ends: Floats) -> Mask:
    begun = np.sort(starts - ROUNDING).searchsorted(times)
    return np.asarray((begun > np.sort(ends + ROUNDING).searchsorted(times)) & ~np.isnan(times))


@dataclass(frozen=True)
class Windows:
    name: str  # of their file
    time: list[str]  # the columns of the data that hold the time
    ranges: Mapping[Key, list[Ranges]]

    @property
    def missed(self) -> str:
        return (
            f"no row lies in any window of {self.name}. Check its dates, its time zone and its group names."
        )

    def unknown_groups(self, names: Iterable[str]) -> list[str]:
        """The groups that windows name and that are none of these."""
        known = {key for name in names for key in self._keys(name)}
        return [joined_name(key) for key in self.ranges if any(key) and key not in known]

    def mark(self, groups: Groups | None, times: Times) -> Mask:
        marked = np.zeros(len(times.instants), bool)
        groups = groups or Groups.single(len(marked))
        for code, at in positions_by_value(groups.codes):
            for key in self._keys(groups.names[code]):
                for ranges in self.ranges.get(key, ()):
                    marked[at] |= ranges.hold(times[at])
        return marked

    def _keys(self, name: str) -> Iterable[Key]:
        """Those that take in this group."""
        width = len(next(iter(self.ranges), ()))
        parts = split_name(name) if width > 1 else [name] * width
        return product(*({part, ""} for part in parts))
