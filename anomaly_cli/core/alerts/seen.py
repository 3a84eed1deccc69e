"""Which rows are new, when inputs may overlap in any way."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.groups import numbered
from anomaly_cli.core.ordering import Runs, Timed
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import HOUR, NEVER

LATE_STEPS = 120  # a row may be this late, up to the hour that the end of summer time repeats
MOST_FINGERPRINTS = 1 << 20


class Seen:
    """A row later than its group's newest is new, and one far behind it is not. Between, its values tell."""

    def __init__(self, step: float) -> None:
        self.lateness = min(LATE_STEPS * step, HOUR)
        self.ids: dict[str, int] = {}
        self.newest, self.floors = np.zeros(0), np.zeros(0)  # by group; nothing up to a floor is new
        self.floor = NEVER  # for the groups to come
        self.recent = np.zeros((0, 3))  # group, time and fingerprint

    def admit(self, rows: Timed) -> Mask:
        """The new rows, which count as seen from now on."""
        ids, instants = rows.ids(self.ids), rows.times.instants
        added = np.full(len(self.ids) - len(self.newest), self.floor)
        self.newest, self.floors = np.append(self.newest, added), np.append(self.floors, added)

        runs = Runs(ids)
        newest = np.maximum(runs.running_max(instants[runs.order]), self.newest[runs.ids])
        before = runs.unsorted(runs.previous(newest, self.newest))
        self.newest[runs.present] = newest[runs.last]
        new = (instants > self.floors[ids]) & (instants >= before - self.lateness)
        if (new & (instants <= before)).any():
            at, known = np.flatnonzero(new), len(self.recent)
            firsts = np.unique(np.append(self.recent[:, 2], _fingerprints(rows[at])), return_index=True)[1]
            new[np.delete(at, firsts[firsts >= known] - known)] = False
        kept = np.flatnonzero(new & (instants >= self.newest[ids] - self.lateness))
        recent = np.vstack(
            [self.recent, np.column_stack([ids[kept], instants[kept], _fingerprints(rows[kept])])]
        )
        self.recent = recent[recent[:, 1] >= self.newest[_ids(recent)] - self.lateness][-MOST_FINGERPRINTS:]
        return new

    def seal(self, *, regrouped: bool) -> None:
        """For another model, whose fingerprints will differ, and perhaps its groups."""
        self.floors, self.recent = self.newest.copy(), self.recent[:0]
        if regrouped:
            self.forget(list(self.ids))

    def forget(self, names: list[str]) -> None:
        kept = np.isin(np.arange(len(self.ids)), [self.ids.get(name, -1) for name in names], invert=True)
        self.floor = float(self.newest[~kept].max(initial=self.floor))
        self.ids = {name: at for at, name in enumerate(name for name in self.ids if kept[self.ids[name]])}
        self.newest, self.floors, self.recent = (
            self.newest[kept],
            self.floors[kept],
            self.recent[kept[_ids(self.recent)]],
        )
        self.recent[:, 0] = (kept.cumsum() - 1)[_ids(self.recent)]

    def memory(self) -> dict[str, Any]:
        arrays = {name: np.asarray(getattr(self, name)) for name in ("newest", "floors", "floor", "recent")}
        return {"names": list(self.ids), **arrays}

    def recall(self, stored: Stored) -> None:
        size = len(numbered(stored.texts("names"), self.ids))
        self.newest, self.floors = (stored.array(name, size) for name in ("newest", "floors"))
        self.floor, self.recent = stored.number("floor"), stored.array("recent", -1, 3)
        require(len(self.ids) == size and np.isin(self.recent[:, 0], np.arange(size)).all(), "recent")


def _ids(recent: Floats) -> Ints:
    return recent[:, 0].astype(int)


def _fingerprints(rows: Timed) -> Floats:
    """53 bits of a hash of each row's group, time and values. The mixing is SplitMix64's."""
    groups = rows.named
    names = np.array([zlib.crc32(name.encode(errors="replace")) for name in groups.names], np.uint64)
    hashes: NDArray[np.uint64] = names[groups.codes]
    for cells in (rows.times.instants, *rows.values.T):
        hashes = hashes ^ np.where(np.isnan(cells), np.nan, cells + 0.0).view(np.uint64)
        hashes = (hashes ^ (hashes >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        hashes = (hashes ^ (hashes >> 27)) * np.uint64(0x94D049BB133111EB)
    return (hashes >> 11).astype(float)
