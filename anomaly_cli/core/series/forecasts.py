"""What the forecaster found in a run of rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.reasons import MOST_REASONS, Reason
from anomaly_cli.core.series.detector.rules import RULES
from anomaly_cli.core.series.expectation import Expectation
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.times import DAY, HOUR, Times

__all__ = ["RULES", "Cells", "Forecasts", "Judged"]

SCORE_DECIMALS = 4  # more would only show the rounding of single precision
RATE_UNITS = (("day", DAY, DAY), ("hour", HOUR, HOUR / 4), ("second", 1, 0))  # and the least step for each


@dataclass(frozen=True)
class Cells:
    """An entry for each feature of each row."""

    reading: Array
    value: Array  # the same, but a counter's is its rate in a second
    expected: Array
    low: Array  # of the band that holds 99% of normal values
    high: Array
    baseline: Array  # what training alone would expect, without the changes of level since
    residuals: Array  # from the expected value, in units
    blame: Array  # its part in the row's score; infinite for a stuck value
    severity: Array  # as a multiple of what opens an incident
    rule: Array  # the place in `RULES` of the rule that gives that
    unchanged: Array  # seconds, if the value has stayed for longer than it ever did in training
    counter: Array

    @classmethod
    def blank(cls, rows: int, width: int) -> "Cells":
        def filled(value: float, kind: type = float) -> Array:
            return np.full((rows, width), value, kind, order="F")

        return cls(
            reading=filled(np.nan),
            value=filled(np.nan),
            expected=filled(np.nan),
            low=filled(np.nan),
            high=filled(np.nan),
            baseline=filled(np.nan),
            residuals=filled(0, np.float32),
            blame=filled(0, np.float32),
            severity=filled(0, np.float32),
            rule=filled(0, np.int8),
            unchanged=filled(0),
            counter=filled(False, bool),
        )

    def fill(self, places: Ints, panel: "Cells") -> None:
        """Of `blank` ones. `places` is as for `Forecasts.fill`."""
        rows, width = self.value.shape
        targets = places[:, None] + rows * np.arange(width)[:, None]
        own = np.repeat(places[:, None] >= 0, width, axis=1)
        targets = targets[own]
        for flat, cells in zip(self.arrays(), panel.arrays(), strict=True):
            flat.ravel(order="F")[targets] = np.broadcast_to(cells, own.shape)[own]

    def arrays(self) -> list[Array]:
        return [getattr(self, each.name) for each in fields(self)]


@dataclass(frozen=True)
class Judged:
    """Of a panel. Arrays broadcast to (groups, rows), and the cells to (groups, features, rows)."""

    scores: Array
    profiles: Array
    step: Array
    cells: Cells | None


@dataclass
class Forecasts:
    """In the input's order. There are no cells if the forecaster was asked for no detail.

    The cells are (rows, features). The properties are (rows, columns), in the user's units.
    """

    columns: Columns
    groups: Groups | None
    times: Times
    scores: Floats  # −log₁₀ of the share of normal rows that are as odd; NaN for a row with no measurement
    profiles: Ints  # the one that judged each row
    step: Floats
    cells: Cells
    expectation: Expectation | None = None

    @classmethod
    def blank(cls, columns: Columns, groups: Groups | None, times: Times, *, detail: bool) -> "Forecasts":
        rows = len(times.instants)
        cells = Cells.blank(rows if detail else 0, len(columns.owners))
        return cls(columns, groups, times, np.zeros(rows), np.zeros(rows, int), np.zeros(rows), cells)

    def fill(self, places: Ints, judged: Judged) -> None:
        """`places` (groups, rows) says which row each of a panel's is, or is −1."""
        own = places >= 0
        rows = places[own]
        self.scores[rows] = judged.scores[own]
        if judged.cells:
            self.profiles[rows] = np.broadcast_to(judged.profiles, own.shape)[own]
            self.step[rows] = np.broadcast_to(judged.step, own.shape)[own]
            self.cells.fill(places, judged.cells)

    def __getitem__(self, rows: slice | Ints) -> "Forecasts":
        cells = Cells(*(array[rows] if len(array) else array for array in self.cells.arrays()))
        by_row = self.times[rows], self.scores[rows], self.profiles[rows], self.step[rows]
        return Forecasts(self.columns, self.groups and self.groups[rows], *by_row, cells, self.expectation)

    def __setitem__(self, rows: Ints, part: "Forecasts") -> None:
        self.scores[rows], self.profiles[rows], self.step[rows] = part.scores, part.profiles, part.step
        self.expectation = part.expectation
        for array, own in zip(self.cells.arrays(), part.cells.arrays(), strict=True):
            if len(array):
                array[rows] = own

    @cached_property
    def values(self) -> Floats:
        """As they were read: a counter's is its total."""
        return self._values(self.cells.reading)

    @cached_property
    def observed(self) -> Floats:
        return self._values(self.cells.value)

    @cached_property
    def expected(self) -> Floats:
        return self._values(self.cells.expected)

    @cached_property
    def low(self) -> Floats:
        return self._values(self.cells.low)

    @cached_property
    def high(self) -> Floats:
        return self._values(self.cells.high)

    @cached_property
    def baseline(self) -> Floats:
        return self._values(self.cells.baseline)

    @cached_property
    def severity(self) -> Floats:
        """It is finite, and never NaN."""
        severity = self.cells.severity.astype(float)
        return np.maximum.reduceat(severity, self.columns.starts, axis=1) if self.columns.levels else severity

    @cached_property
    def rule(self) -> Ints:
        return self.cells.rule[:, self.columns.starts]

    @cached_property
    def counter(self) -> Mask:
        return self.cells.counter[:, self.columns.starts]

    @property
    def residuals(self) -> Floats:
        """(rows, features)."""
        return self.cells.residuals.astype(float)

    def cycle_rows(self, row: int, column: int) -> int:
        """After how many rows a job of this column comes round, if that is within a day; or 0."""
        assert self.expectation is not None
        cycles, line = self.expectation.cycles, (self.profiles[row], self.columns.starts[column])
        is_job = cycles.entries.kept[line] and cycles.period[line] < DAY and self.step[row]
        return math.ceil(cycles.period[line] / self.step[row]) if is_job else 0

    def reason(self, row: int, column: int) -> Reason:
        """With the rule that fired."""
        rule = RULES[self.cells.rule[row, self.columns.starts[column]]]
        return replace(self._reason(row, int(self.columns.starts[column])), rule=rule)

    def reasons(self, rows: Ints, typed: Mapping[str, Sequence[str]] | None = None) -> list[list[Reason]]:
        """Worst first: the columns outside their bands or, if there are none, the one most to blame.

        `typed` holds these rows' cells of the categorical columns, which name a value that is new.
        """
        cells, sides = self.cells, self.columns.sides
        value, judged = cells.value[rows], ~np.isnan(cells.residuals[rows] + cells.expected[rows])
        outside = ((value > cells.high[rows]) & (sides >= 0)) | ((value < cells.low[rows]) & (sides <= 0))
        outside = (outside & judged) | np.isinf(cells.blame[rows])
        ranked = np.lexsort([-np.where(judged, cells.blame[rows], -1), ~outside])[:, :MOST_REASONS]
        counts = np.maximum(outside.sum(axis=1), judged.any(axis=1))
        found = []
        for row, features, count in zip(rows.tolist(), ranked.tolist(), counts.tolist(), strict=True):
            reasons = (self._reason(row, feature) for feature in features[:count])
            found.append({reason.column: reason for reason in reasons})
        for name, texts in (typed or {}).items():
            for own, text in zip(found, texts, strict=True):
                if name in own:
                    own[name] = replace(own[name], value=text)
        return [list(own.values()) for own in found]

    def _reason(self, row: int, feature: int) -> Reason:
        cells, column = self.cells, self.columns.owners[feature]
        name = self.columns.names[column]
        if name in self.columns.levels:
            return self._category(row, name, self.columns.owners == column)
        value = self.columns.value(name, float(cells.value[row, feature]))
        expected = self.columns.value(name, float(cells.expected[row, feature]))
        unit, per = self.columns.units.get(name, ""), None
        if cells.counter[row, feature]:
            per, seconds = next((word, size) for word, size, least in RATE_UNITS if self.step[row] >= least)
            value, expected = float(f"{value * seconds:.4g}"), expected * seconds
        elif unchanged := float(cells.unchanged[row, feature]):
            return Reason("stuck", name, value, expected, unchanged_seconds=unchanged, unit=unit)
        elif name in self.columns.log_units:
            value = float(f"{value:.12g}")
        assert self.expectation is not None
        instant, clock = self.times.instants[row], self.times.clock[row]
        when = self.expectation.when(int(self.profiles[row]), feature, float(instant), float(clock))
        return Reason("high" if value > expected else "low", name, value, expected, per, when, unit=unit)

    def _category(self, row: int, name: str, features: Mask) -> Reason:
        levels, own = [*self.columns.levels[name], "(other)"], int(self.cells.value[row, features].argmax())
        odds = np.where(np.arange(len(levels)) == own, -np.inf, self.cells.expected[row, features])
        return Reason(
            "new" if own == len(levels) - 1 else "unusual", name, levels[own], levels[odds.argmax()]
        )

    def _values(self, features: Floats) -> Floats:
        values = features[:, self.columns.starts]
        for at, name in enumerate(self.columns.names):
            if name in self.columns.log_units:
                values[:, at] = np.sinh(values[:, at].clip(-700, 700)) * self.columns.log_units[name]
            elif name in self.columns.levels:
                values[:, at] = np.nan
        return values
