"""How often each group and column reported in training, and so how long it may be quiet."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY, Times

MISSED_STEPS = 5  # a silence is longer than this many steps,
GAP_FACTOR = 2  # and than this many times the longest gap that has happened twice


@dataclass(frozen=True)
class Cadence:
    """In seconds, by group. A patience of 0 means that there is no telling."""

    names: list[str]
    steps: Floats
    patience: Floats  # the group's own, then one for each column
    last: Floats  # when it last reported

    @staticmethod
    def of(series: Iterable[tuple[str, Floats, Times]], recent: int) -> "Cadence":
        """Each series is oldest first, and has been thinned but for its `recent` rows."""
        found = {name: _measured(values, times.instants, recent) for name, values, times in series}
        table = np.array(list(found.values()))
        return Cadence(list(found), table[:, 0], table[:, 2:], table[:, 1])

    @cached_property
    def step(self) -> float:
        """Of a typical group."""
        return float(np.median(self.steps[self.steps > 0])) if self.steps.any() else 0.0

    @cached_property
    def shortest_patience(self) -> float:
        return float(self.patience[self.steps > 0, 0].min(initial=np.inf))

    @cached_property
    def end(self) -> float:
        return float(self.last.max())

    @cached_property
    def active(self) -> list[str]:
        """The groups that had not been retired by the end."""
        recent = self.end - self.last <= np.maximum(self.patience[:, 0], DAY)
        return [name for name, active in zip(self.names, recent, strict=True) if active]

    def arrays(self) -> dict[str, Floats]:
        return {f"cadence.{name}": getattr(self, name) for name in ("steps", "patience", "last")}

    @staticmethod
    def load(names: list[str], stored: Stored) -> "Cadence":
        steps, last = (stored.array(f"cadence.{name}", len(names)) for name in ("steps", "last"))
        patience = stored.array("cadence.patience", len(names), -1)
        require(names and (steps >= 0).all() and (patience >= 0).all() and patience.shape[1] > 1, "cadence")
        return Cadence(names, steps, patience, last)


def _measured(values: Floats, instants: Floats, recent: int) -> Floats:
    """The step, the last time, and the patience with the group and with each column."""
    values, older, instants = values[-recent:], np.diff(instants[: 1 - recent]), instants[-recent:]
    gaps = np.diff(np.unique(instants))
    if len(gaps) < MISSED_STEPS:
        return np.array([0, instants[-1], *[0] * (1 + values.shape[1])])
    step = np.median(gaps)
    nights = older[older > 3 * np.median(older)] if len(older) else older  # too long to come from thinning
    own = max(MISSED_STEPS * step, _allowance(np.append(gaps, nights)))
    columns = np.full(values.shape[1], own)
    for column in np.flatnonzero(np.isnan(values).any(axis=0)):
        filled = instants[~np.isnan(values[:, column])]
        patience = max(own, _allowance(np.diff(filled))) if len(filled) > MISSED_STEPS else 0
        columns[column] = patience if patience and instants[-1] - filled[-1] <= max(patience, DAY) else 0
    return np.array([step, instants[-1], own, *columns])


def _allowance(gaps: Floats) -> float:
    """The longest gap may have been an outage."""
    return GAP_FACTOR * float(np.partition(gaps, -2)[-2])
