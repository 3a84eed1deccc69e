"""What the tracker found in a run of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.reasons import MOST_REASONS, Reason
from anomaly_cli.core.times import DAY, HOUR, WEEK, Times

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
RULES = ("peak", "outlier", "record", "drift", "stuck")
RATE_UNITS = (("day", DAY, DAY), ("hour", HOUR, HOUR / 4), ("second", 1, 0))  # and the least step for each


@dataclass(frozen=True)
class Forecasts:
    """In the input's order. Only the scores are filled in if the tracker was asked for no detail."""

    columns: Columns
    groups: Groups | None
    times: Times
    scores: Floats  # −log₁₀ of the share of normal rows that are as odd; NaN for a row with no measurement
    urgency: Floats  # above 1 it opens an incident
    step: Floats  # NaN for a row that is not part of a series: one with no time, or of a new group
    acceptance: Floats  # the rows that a change must last to become normal
    # From here on, a line for each row and an entry for each feature.
    features: Floats  # a counter's is its rate in a second
    centre: Floats  # what was expected
    band: Floats  # how far from that is ordinary
    level: Floats  # the long level
    residuals: Floats  # from the long level, in spreads
    offset: Floats  # how far the last rows lie off the long level, on average; 98% of normal ones are below 1
    blame: Floats  # infinite for a stuck value
    repeats: Floats  # rows, if the value has stayed for longer than it ever did in training
    counter: Floats
    season: Floats  # the longest period in seconds, or 0

    @classmethod
    def blank(cls, columns: Columns, groups: Groups | None, times: Times, *, detail: bool) -> "Forecasts":
        rows, names = len(times.instants), [each.name for each in fields(cls)][3:]
        shape = (rows * detail, len(columns.owners))
        arrays = {
            name: np.zeros(shape if at >= names.index("features") else rows) for at, name in enumerate(names)
        }
        arrays["step"][:], arrays["centre"][:] = np.nan, np.nan
        return cls(columns, groups, times, **arrays)

    def __getitem__(self, rows: slice) -> "Forecasts":
        parts = (getattr(self, each.name) for each in fields(self)[2:])
        return Forecasts(self.columns, self.groups and self.groups[rows], *(part[rows] for part in parts))

    def __setitem__(self, rows: Ints, part: "Forecasts") -> None:
        for each in fields(self)[3:]:
            if len(array := getattr(self, each.name)):
                array[rows] = getattr(part, each.name)

    @cached_property
    def observed(self) -> Floats:
        """For each of the model's columns, in the user's unit. A counter's is its rate in a second."""
        return self._values(self.features)

    @cached_property
    def expected(self) -> Floats:
        return self._values(self.centre)

    @cached_property
    def low(self) -> Floats:
        return self._values(self.centre - self.band)

    @cached_property
    def high(self) -> Floats:
        return self._values(self.centre + self.band)

    @cached_property
    def baseline(self) -> Floats:
        """What training alone would expect: `expected`, without the changes of level since."""
        return self._values(self.centre - self.level)

    @cached_property
    def severity(self) -> Floats:
        """For each column, as a multiple of what opens an incident. It is finite, and never NaN."""
        blame = np.maximum.reduceat(np.nan_to_num(self.blame, posinf=1e3), self.columns.starts, axis=1)
        share = blame / np.maximum(blame.max(axis=1, keepdims=True, initial=0), 1e-9)
        return np.asarray(np.nan_to_num(self.urgency, posinf=2.0)[:, None] * share)

    @cached_property
    def rule(self) -> Ints:
        """For each column, the place in `RULES` of the rule that gives it its severity."""
        return np.where(np.isinf(self.blame[:, self.columns.starts]), RULES.index("stuck"), 0)

    def reason(self, row: int, column: int) -> Reason:
        return replace(
            self._reason(row, int(self.columns.starts[column])), rule=RULES[self.rule[row, column]]
        )

    def outside(self, rows: Ints) -> Mask:
        """Whether each feature lies outside its band, on a side that matters, or is stuck."""
        beyond = self.features[rows] - self.centre[rows]
        far = (np.abs(beyond) > self.band[rows]) & (np.sign(beyond) * self.columns.sides >= 0)
        return np.asarray(far | np.isinf(self.blame[rows]))

    def reasons(self, rows: Ints, typed: Mapping[str, Sequence[str]] | None = None) -> list[list[Reason]]:
        """Worst first: the columns outside their bands or, if there are none, the one most to blame.

        `typed` holds these rows' cells of the categorical columns, which name a value that is new.
        """
        outside, blame = self.outside(rows), np.where(np.isnan(self.features[rows]), -1, self.blame[rows])
        ranked = np.lexsort([-blame, ~outside])[:, :MOST_REASONS].tolist()
        counts = np.maximum(outside.sum(axis=1), ~np.isnan(self.centre[rows]).all(axis=1)).tolist()
        found = [
            {(reason := self._reason(row, at)).column: reason for at in features[:count]}
            for row, features, count in zip(rows.tolist(), ranked, counts, strict=True)
        ]
        for name, cells in (typed or {}).items():
            for own, cell in zip(found, cells, strict=True):
                own.update({name: replace(own[name], value=cell)} if name in own else {})
        return [list(own.values()) for own in found]

    def _reason(self, row: int, feature: int) -> Reason:
        column = self.columns.owners[feature]
        name = self.columns.names[column]
        if name in self.columns.levels:
            return self._category(row, name, self.columns.owners == column)
        value, expected = (
            self.columns.value(name, float(each[row, feature])) for each in (self.features, self.centre)
        )
        unit = self.columns.units.get(name, "")
        if (repeats := self.repeats[row, feature]) and not self.counter[row, feature]:
            stayed = float(repeats * self.step[row])
            return Reason("stuck", name, value, expected, unchanged_seconds=stayed, unit=unit)
        per = None
        if self.counter[row, feature]:
            per, seconds = next((word, size) for word, size, least in RATE_UNITS if self.step[row] >= least)
            value, expected = float(f"{value * seconds:.4g}"), expected * seconds
        elif name in self.columns.log_units:
            value = float(f"{value:.12g}")
        return Reason(
            "high" if value > expected else "low",
            name,
            value,
            expected,
            per,
            self._when(row, feature),
            unit=unit,
        )

    def _category(self, row: int, name: str, features: Mask) -> Reason:
        levels, own = [*self.columns.levels[name], "(other)"], int(self.features[row, features].argmax())
        odds = np.where(np.arange(len(levels)) == own, -np.inf, self.centre[row, features])
        return Reason(
            "new" if own == len(levels) - 1 else "unusual", name, levels[own], levels[odds.argmax()]
        )

    def _when(self, row: int, feature: int) -> str | None:
        if not (season := self.season[row, feature]):
            return None
        clock = datetime(1970, 1, 1) + timedelta(seconds=float(self.times.clock[row]))
        day, hour = f"on a {WEEKDAYS[clock.weekday()]}", f"at {clock:%H:%M}"
        return day if self.step[row] >= DAY else f"{day} {hour}" if season == WEEK else hour

    def _values(self, features: Floats) -> Floats:
        values = features[:, self.columns.starts]
        for at, name in enumerate(self.columns.names):
            if name in self.columns.log_units:
                values[:, at] = np.sinh(values[:, at].clip(-700, 700)) * self.columns.log_units[name]
            elif name in self.columns.levels:
                values[:, at] = np.nan
        return values
