"""Which rows are new, when inputs may overlap in any way."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from anomaly_cli.core.alerts.arrival.coverage import Coverage
from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.hashing import fingerprints, name_checksums
from anomaly_cli.core.ordering import Runs, Timed
from anomaly_cli.core.series.cadence import Cadence
from anomaly_cli.core.stored import Stored
from anomaly_cli.core.times import HOUR, NEVER

# Fingerprints are kept for so many steps, fewer in a large fleet, and past the hour that summer time repeats.
KEPT_STEPS, KEPT_ROWS, SHORTEST_MEMORY = (120, 1000), 1 << 17, 2 * HOUR
MOST_FINGERPRINTS = 1 << 20
EMPTY = -1.2345e-300  # stands for a missing value, which no single-precision number equals


class Repeats:
    """A recent row is new unless its fingerprint is known. An older one is new if it falls in a gap.

    An old row at a time that has had its rows is a repeat, or else a clock has been set far back.
    It is passed over, and counted.
    """

    def __init__(self, cadence: Cadence, coverage: Coverage, memory: Mapping[str, Any] | None = None) -> None:
        self.coverage = coverage
        steps = np.clip(KEPT_ROWS / max(len(cadence.active), 1), *KEPT_STEPS)
        self._memory_seconds = max(steps * cadence.step, SHORTEST_MEMORY)
        self._recent = np.zeros((0, 2))  # a fingerprint, and the later of its row's time and arrival
        self._horizon = NEVER  # every row since then has its fingerprint here
        self._last_blank = NEVER
        self._was_sealed = False
        if memory is not None:
            stored = Stored(memory)
            self._recent = stored.array("recent", -1, 2)
            self._horizon, self._last_blank = stored.number("horizon"), stored.number("last_blank")
        self._unsure, self._known, self._held = 0, 0, len(self._recent)

    def memory(self) -> dict[str, Any]:
        horizon, last_blank = np.array(self._horizon), np.array(self._last_blank)
        return {"recent": self._recent, "horizon": horizon, "last_blank": last_blank}

    def passed_over(self) -> int:
        """The old rows since the last call, unless the recent ones came again too, as in a long export."""
        is_export = self._was_sealed or 2 * self._known >= max(self._held, 1)
        count, self._was_sealed = 0 if is_export else self._unsure, False
        self._unsure, self._known, self._held = 0, 0, len(self._recent)
        return count

    def new(self, rows: Timed) -> Mask:
        """A blank row only shows that time has passed, so that it is still new when it is filled in."""
        if not (blank := rows.blank).any():
            return self._new_measured(rows)
        new = blank & (rows.times.instants > self._last_blank)
        new[~blank] = self._new_measured(rows[~blank])
        self._last_blank = max(self._last_blank, float(rows.times.instants[blank].max()))
        return new

    def _new_measured(self, rows: Timed) -> Mask:
        ids, instants = self.coverage.ids(rows), rows.times.instants
        runs = Runs(ids)
        in_runs = instants[runs.order]
        if (in_runs > runs.previous(in_runs, self.coverage.newest)).all():
            return np.ones(len(rows), bool)

        prints = _fingerprints(rows)
        known = np.isin(prints, self._recent[:, 0])
        unmatchable = (instants <= self._horizon) | self.coverage.is_sealed(ids, instants)
        unsure = ~known & unmatchable & self.coverage.covers(ids, instants)
        self._known += int(np.count_nonzero(known))
        self._unsure += int(np.count_nonzero(unsure))
        first_of_its_kind = np.zeros(len(rows), bool)
        first_of_its_kind[np.unique(prints, return_index=True)[1]] = True
        return first_of_its_kind & ~known & ~unsure

    def remember(self, rows: Timed, now: Floats) -> None:
        """The new rows, with the clock at each."""
        measured = ~rows.blank
        self.coverage.add(self.coverage.ids(rows)[measured], rows.times.instants[measured])
        stamps, oldest = np.maximum(rows.times.instants, now), now[-1] - self._memory_seconds
        kept = measured & (stamps > oldest)
        recent = np.vstack([self._recent, np.column_stack([_fingerprints(rows[kept]), stamps[kept]])])
        expired = recent[:, 1] <= oldest
        expired[:-MOST_FINGERPRINTS] = True
        dropped = np.append(recent[expired, 1], stamps[measured & ~kept])
        self._horizon = float(dropped.max(initial=self._horizon))
        self._recent = recent[~expired]

    def seal(self) -> None:
        """For a model with other columns, by which the same rows have other fingerprints."""
        self.coverage.seal()
        self._recent, self._was_sealed = self._recent[:0], True

    def regroup(self, now: float) -> None:
        """For a model with other groups. All that is known of them is how far the input had come."""
        self.coverage.forget_all(now)
        self._recent, self._horizon, self._was_sealed = self._recent[:0], now, True


def _fingerprints(rows: Timed) -> Floats:
    """Values count in single precision, as formats may differ in a number's last digit."""
    with np.errstate(over="ignore"):
        values = rows.values.astype(np.float32).astype(float)
    values[np.isnan(values)] = EMPTY
    return fingerprints(np.column_stack([name_checksums(rows.named), rows.times.instants, values]))
