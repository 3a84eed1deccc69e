"""What a model has learnt about time."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.cadence import Cadence
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import Pace, Profile
from anomaly_cli.core.series.expectation import Expectation
from anomaly_cli.core.times import iso
from anomaly_cli.core.words import duration_words, step_words

# What scores a row: the detector on its values, the series detector, or the detector on its residuals.
SCORED_BY = ALONE, CHART, RESIDUALS = ("values", "chart", "residuals")
FEWEST_ROWS = 20  # for a profile. A group with fewer is judged by its peers


@dataclass(frozen=True)
class Series:
    """Every model with a time column has one. `watch` follows it, whatever scores the rows."""

    scored_by: str
    names: list[str]  # of the groups that have a profile; "" if there are no groups
    span: list[float]  # the first row's instant and clock, then the last row's
    expectation: Expectation
    pace: Pace
    profile: Profile
    memory: Memory  # at the end of training. It is copied before it is changed
    cadence: Cadence
    fit_id: int = 0  # tells one fit from another. Tuning leaves it as it is
    sensitivity: float = 1.0  # of `watch`: above 1, less opens an incident
    sensitivities: dict[str, float] = field(default_factory=dict)  # of some groups, in place of that

    def identified(self) -> "Series":
        checksum = zlib.crc32(json.dumps([self.names, self.span]).encode())
        for array in (self.profile.typical, self.profile.unit, self.profile.spans):
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return replace(self, fit_id=checksum)

    @property
    def by_time(self) -> bool:
        return self.scored_by != ALONE

    @property
    def step(self) -> float | None:
        return float(np.median(self.profile.step)) if self.names else None

    @property
    def needs_dates(self) -> bool:
        """Whether the day matters to what is expected, and not only the hour."""
        return self.expectation.needs_dates

    @property
    def fewest_rows(self) -> int:
        """That any group was learnt from."""
        return int(self.memory.rows.min())

    def as_json(self, columns: Columns) -> dict[str, Any]:
        first, last = (
            iso(at, clock - at, zoned=columns.zoned) for at, clock in (self.span[:2], self.span[2:])
        )
        found = {"by_time": self.by_time, "step_seconds": self.step, "first_time": first, "last_time": last}
        if not self.by_time:
            return found | {"seasons": [], "counters": [], "trends": [], "holidays": None}
        counters = np.unique(columns.owners[self.profile.counter.any(axis=0)])
        return (
            found | self.expectation.as_json(columns) | {"counters": [columns.names[at] for at in counters]}
        )

    def in_words(self, columns: Columns) -> Iterator[tuple[str, str]]:
        found, length = self.as_json(columns), self.span[2] - self.span[0] + (self.step or 0)
        step = f", a row every {step_words(self.step)}" if self.step else ""
        yield "time", f"{' and '.join(columns.time)}{step}"
        yield "span", f"{duration_words(length)}, from {found['first_time']} to {found['last_time']}"
        if not self.by_time:
            enough = self.memory.rows.max(initial=0) >= FEWEST_ROWS
            why = "time does not help to predict them" if enough else "too little history for a level"
            yield "seasons", f"none; rows are judged alone ({why})"
            return
        yield from self.expectation.in_words(columns, length)
        if found["counters"]:
            yield "counters", f"{', '.join(found['counters'])} (judged by their rate)"
