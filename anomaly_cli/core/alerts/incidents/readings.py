"""What the detector and the rules say of each cell."""

from __future__ import annotations

import math
from collections.abc import Container
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anomaly_cli.core.alerts.incidents.limits import Limits, Nearness
from anomaly_cli.core.alerts.incidents.policy import HOLD
from anomaly_cli.core.alerts.rules import Rule, Rules
from anomaly_cli.core.arrays import FAR, Floats, Mask
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.series.forecasts import RULES

if TYPE_CHECKING:
    from anomaly_cli.core.series.forecasts import Forecasts
    from anomaly_cli.core.series.learnt import Series


class Cell(NamedTuple):
    """One column of one row, in the user's unit. A category, or an empty cell, has NaN for its values."""

    severity: float
    limit_severity: float
    observed: float
    expected: float
    low: float
    high: float
    baseline: float


EMPTY = Cell(0, 0, *[math.nan] * 5)


class Readings:
    """The severities have a line for each row and an entry for each column."""

    def __init__(self, forecasts: Forecasts, series: Series, rules: Rules, limits: Limits) -> None:
        self.forecasts = forecasts
        self.groups = forecasts.groups or Groups.single(len(forecasts.scores))
        self.columns = {name: at for at, name in enumerate(forecasts.columns.names)}
        sensitivities = [series.sensitivities.get(name, series.sensitivity) for name in self.groups.names]
        self.severity = forecasts.severity * np.array(sensitivities)[self.groups.codes, None]
        self.nearness: Nearness | None = None
        self.worst = self.severity
        if rules.entries:
            self.severity[_ruled_out(forecasts, self.groups, rules)] = 0
            self.nearness = limits.follow(forecasts, self.groups, rules)
            self.worst = np.maximum(self.severity, self.nearness.severity)
        self.row_severity: Floats = self.worst.max(axis=1)
        self.judged: Mask = ~np.isnan(forecasts.scores + forecasts.times.instants)

    def row(self, number: int) -> Row:
        group = self.groups.names[self.groups.codes[number]]
        time, score = self.forecasts.times.instants.item(number), self.forecasts.scores.item(number)
        return Row(self, number, group, time, _bounded(score))


@dataclass
class Row:
    """One of the readings."""

    readings: Readings
    number: int
    group: str
    time: float
    score: float

    def alarming(self) -> list[str]:
        """The columns that would open an incident in a single series."""
        return self._columns_over(1)

    def holds_besides(self, columns: Container[str]) -> bool:
        """Whether any other column is abnormal enough to keep an incident open."""
        return any(column not in columns for column in self._columns_over(HOLD))

    def _columns_over(self, severity: float) -> list[str]:
        if self.readings.row_severity[self.number] <= severity:
            return []
        names = self.readings.forecasts.columns.names
        return [names[at] for at in np.flatnonzero(self.readings.worst[self.number] > severity)]

    def is_muted(self, rule: Rule) -> bool:
        times = self.readings.forecasts.times
        return bool(rule.mute and rule.muted(times.instants[self.number], times.clock[self.number]))

    def cell(self, column: str) -> Cell:
        if column not in self.readings.columns:  # a refit has dropped it
            return EMPTY
        forecasts, nearness, at = self.readings.forecasts, self.readings.nearness, self._at(column)
        severities = self.readings.severity.item(at), nearness.severity.item(at) if nearness else 0.0
        arrays = forecasts.observed, forecasts.expected, forecasts.low, forecasts.high, forecasts.baseline
        return Cell(*map(_bounded, [*severities, *(array.item(at) for array in arrays)]))

    def cycle(self, column: str) -> int:
        return self.readings.forecasts.cycle_rows(*self._at(column))

    def is_stuck(self, column: str) -> bool:
        return RULES[self.readings.forecasts.rule[self._at(column)]] == "stuck"

    def reason(self, column: str) -> Reason:
        return self.readings.forecasts.reason(*self._at(column))

    def limit_reason(self, column: str) -> Reason:
        nearness, at = self.readings.nearness, self._at(column)
        assert nearness
        forecasts = self.readings.forecasts
        expected = forecasts.expected.item(at)
        return Reason(
            "high" if nearness.is_upper[at] else "low",
            column,
            float(f"{forecasts.values[at]:.12g}"),
            expected if math.isfinite(expected) and not forecasts.counter[at] else None,
            unit=forecasts.columns.units.get(column, ""),
            rule="limit",
            limit=nearness.limit.item(at),
            reached_in_seconds=abs(nearness.seconds_left.item(at)) or None,
        )

    def _at(self, column: str) -> tuple[int, int]:
        return self.number, self.readings.columns[column]


def _bounded(value: float) -> float:
    return math.copysign(FAR, value) if abs(value) > FAR else value


def _ruled_out(forecasts: Forecasts, groups: Groups, rules: Rules) -> Mask:
    """The cells that go the wrong way, or not far enough. A stuck value goes no way, so it is never one."""
    table = [[rules.of(group, column) for column in forecasts.columns.names] for group in groups.names]
    only_high = np.array([[rule.direction == "high" for rule in own] for own in table])[groups.codes]
    only_low = np.array([[rule.direction == "low" for rule in own] for own in table])[groups.codes]
    min_change = np.array([[rule.min_change for rule in own] for own in table])[groups.codes]
    min_share = np.array([[rule.min_share for rule in own] for own in table])[groups.codes]

    # What is expected follows a slow drift, which would so never reach any `min_change`.
    expected = np.where(forecasts.rule == RULES.index("drift"), forecasts.baseline, forecasts.expected)
    with np.errstate(invalid="ignore", over="ignore"):
        change = forecasts.observed - expected
        too_small = np.abs(change) < min_change + min_share * np.abs(expected)
    wrong_way = (only_high & (change <= 0)) | (only_low & (change >= 0))
    return np.asarray((too_small | wrong_way) & (forecasts.rule != RULES.index("stuck")))
