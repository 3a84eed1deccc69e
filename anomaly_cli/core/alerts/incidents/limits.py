"""How near a column is to a limit of the rules file: past it, or due there within three days.

The pace comes from hourly means. It counts only if it is steady, so neither a daily swing nor a single step
is carried forward.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from anomaly_cli.core.alerts.incidents.policy import SEVERAL
from anomaly_cli.core.alerts.records import Instant
from anomaly_cli.core.alerts.rules import Rule, Rules
from anomaly_cli.core.arrays import FAR, TINY, Floats, Ints, Mask, positions_by_value
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.times import DAY, HOUR

if TYPE_CHECKING:
    from anomaly_cli.core.series.forecasts import Forecasts

HORIZON = 3 * DAY
CROSSED = SEVERAL  # the severity of a value just past its limit. One on its way there has less
QUARTERS = 4  # a pace is steady if it shows in each quarter of four hours, of a day, or of four days
QUARTER_HOURS = (1, 6, 24)
KEPT_HOURS = (QUARTERS + 1) * max(QUARTER_HOURS)


@dataclass(frozen=True)
class Nearness:
    """By row and column."""

    severity: Floats
    limit: Floats  # the one that this is about
    is_upper: Mask
    seconds_left: Floats  # 0 once it is crossed

    def __setitem__(self, at: tuple[Ints, int], part: Nearness) -> None:
        self.severity[at], self.limit[at] = part.severity, part.limit
        self.is_upper[at], self.seconds_left[at] = part.is_upper, part.seconds_left


@dataclass
class Hours:
    """The latest hours that had rows, of one column of one group. The last of them is not over yet."""

    starts: list[Instant] = field(default_factory=list)
    counts: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)  # this and the next are sums
    baselines: list[float] = field(default_factory=list)


@dataclass
class Limits:
    hours: dict[str, dict[str, Hours]] = field(default_factory=dict)  # by group and column

    def follow(self, forecasts: Forecasts, groups: Groups, rules: Rules) -> Nearness:
        shape = forecasts.severity.shape
        found = Nearness(np.zeros(shape), np.zeros(shape), np.zeros(shape, bool), np.zeros(shape))
        for code, own_rows in positions_by_value(groups.codes):
            group = groups.names[code]
            for column, name in enumerate(forecasts.columns.names):
                rule = rules.of(group, name)
                if np.isinf(rule.above) and np.isinf(rule.below):
                    continue
                rows = own_rows[~np.isnan(forecasts.values[own_rows, column])]
                if len(rows):
                    hours = self.hours.setdefault(group, {}).setdefault(name, Hours())
                    found[rows, column] = _of_column(forecasts, rows, column, hours, rule)
        return found


def _of_column(forecasts: Forecasts, rows: Ints, column: int, hours: Hours, rule: Rule) -> Nearness:
    """A disk that has only ever filled looks like a counter. So the limit is on a counter's total."""
    at = rows, column
    values = forecasts.values[at].clip(-FAR, FAR)
    is_rate = forecasts.counter[at]
    baselines = np.where(is_rate, 0, np.nan_to_num(forecasts.baseline[at]).clip(-FAR, FAR))
    widths = np.where(is_rate, 0, np.nan_to_num(forecasts.high[at] - forecasts.low[at]) / 2)
    levels, paces = _trend(hours, forecasts.times.instants[rows], values, baselines, widths)
    return _nearness(values, levels, paces, rule.above, rule.below)


def _nearness(values: Floats, levels: Floats, paces: Floats, above: float, below: float) -> Nearness:
    crossed = (values > above) | (values < below)
    is_upper = np.where(crossed, values > above, paces > 0)
    limit = np.where(is_upper, above, below)
    with np.errstate(all="ignore"):
        # The row has a say too, so a disk that has just been cleared is not on its way.
        seconds_left = np.maximum((limit - levels) / paces, (limit - values) / paces)
        seconds_left = np.where(paces == 0, np.inf, seconds_left)
        on_its_way = np.minimum(HORIZON / np.abs(seconds_left), CROSSED - 1)
        excess = np.abs(values - limit) / np.where(limit == 0, 1, np.abs(limit))
    severity = np.where(crossed, CROSSED * (1 + excess), on_its_way)
    return Nearness(severity, limit, is_upper, np.where(crossed, 0, seconds_left))


def _trend(
    hours: Hours, instants: Floats, values: Floats, baselines: Floats, widths: Floats
) -> tuple[Floats, Floats]:
    """For each row, the last whole hour's mean, and its steady pace in a second or 0. Updates `hours`."""
    own_starts = np.maximum.accumulate(np.append(hours.starts[-1:], instants // HOUR * HOUR))[-len(values) :]
    starts, places = np.unique(np.append(hours.starts, own_starts), return_inverse=True)
    counts = np.bincount(places, np.append(hours.counts, np.ones(len(values))))
    value_sums = np.bincount(places, np.append(hours.values, values))
    baseline_sums = np.bincount(places, np.append(hours.baselines, baselines))
    last_whole = places[-len(values) :] - 1
    hours.starts, hours.counts = starts[-KEPT_HOURS:].tolist(), counts[-KEPT_HOURS:].tolist()
    hours.values, hours.baselines = value_sums[-KEPT_HOURS:].tolist(), baseline_sums[-KEPT_HOURS:].tolist()

    means = value_sums / counts
    paces = np.zeros(len(values))
    for quarter in QUARTER_HOURS:
        # A few hours cannot tell a rise from the daily pattern, so there the pattern is taken out.
        within_a_day = QUARTERS * quarter * HOUR < DAY
        series = means - baseline_sums / counts if within_a_day else means
        rises, seconds = _steady_rises(series, starts, quarter)
        if not rises.any():
            continue
        # Noise may hide a steady rise for an hour or two, so the last few all count.
        for hours_ago in range(SEVERAL):
            hour = np.maximum(last_whole - hours_ago, 0)
            pace = np.where(np.abs(rises[hour]) > widths, rises[hour] / seconds[hour], 0)
            paces = np.where(np.abs(pace) > np.abs(paces), pace, paces)
    return means[np.maximum(last_whole, 0)], paces


def _steady_rises(series: Floats, starts: Floats, quarter: int) -> tuple[Floats, Floats]:
    """For each hour, the rise over the four quarters before it, or 0 if unsteady; and the time that took."""
    points = np.arange(len(series))[:, None] - quarter * np.arange(QUARTERS, -1, -1)  # (hours, 5)
    complete = points[:, 0] >= 0
    points = np.maximum(points, 0)
    steps = np.diff(series[points], axis=1)
    rises = steps.sum(axis=1)
    least_step = (steps * np.sign(rises)[:, None]).min(axis=1)
    steady = complete & (least_step > np.abs(rises) / QUARTERS / SEVERAL)
    return np.where(steady, rises, 0), np.maximum(starts - starts[points[:, 0]], TINY)
