"""One panel of new rows, from its values to its forecasts."""

from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.detector import phase, readings, rules, scores, statistics
from anomaly_cli.core.series.detector.deviations import Residuals, deviations_of, residuals_of
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK, Profile
from anomaly_cli.core.series.detector.statistics import LOUD
from anomaly_cli.core.series.expectation import Expected
from anomaly_cli.core.series.forecasts import Cells, Judged
from anomaly_cli.core.series.learnt import Series
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.times import WEEK


def follow(read: Panel, series: Series, columns: Columns, memory: Memory, *, detail: bool) -> Judged:
    """The memory moves on. Without `detail` there are only scores, and it is no longer fit for more."""
    profile, pace, starts = series.profile[read.groups], series.pace, memory.rows % BLOCK
    cold = _cold_starts(read, starts, pace.settling * profile.step / 4, memory)
    gaps = readings.gaps(read, starts, profile.longest_step, memory)
    rates = readings.with_rates(read, profile.counter, profile.longest_step, memory.reading)
    panel = replace(read, values=rates)

    # What was expected.
    scaled = series.expectation.scaled(panel.groups, panel.times, panel.values)
    expected = _expected(panel, scaled, series, profile)
    expected = phase.in_phase(expected, panel, scaled, series.expectation.cycles, memory)
    rows = residuals_of(panel, scaled, expected, gaps, series.expectation, profile.typical, columns)
    _start_cold(rows, starts, cold, memory)
    repeats = _suspect_repeats(read.values, scaled, readings.repeats(read, starts, memory), profile)
    stuck = rules.stuck(repeats, profile.stuck_after)
    rows.residuals[stuck > 1] = np.nan  # it tells nothing of the level
    rows = rows.widened(profile.unit).after_the_waiting(memory)

    # Statistics of what is left, and a score.
    found = deviations_of(rows, profile, memory, pace, columns)
    sizes = statistics.sizes(found, profile, memory, rows.blocks)
    judged = scores.judge(rows, found, statistics.mean_size(sizes, profile), profile, memory)
    row_scores = np.maximum(judged.scores(profile), _stuck_scores(stuck))

    # The rules that open incidents, and what a reason needs.
    cells = None
    if detail:
        by_rule = rules.severities(rows, found, judged, profile, memory, pace, columns.sides)
        severity, rule = rules.worst([*by_rule, stuck], found.distances / profile.outlier[..., None])
        band = found.unit * profile.band[..., None]
        standing = repeats * rules.STUCK > profile.stuck_after[..., None]
        cells = Cells(
            reading=read.values,
            value=panel.values,
            **_bounds(panel, series, expected.centre, found.level, band),
            residuals=np.where(found.missing, np.nan, found.own),
            blame=np.where(stuck > 1, np.inf, judged.blame),
            severity=severity,
            rule=rule,
            unchanged=np.where(standing, repeats * profile.step[:, None, None], 0),
            counter=profile.counter[..., None],
        )
    memory.rows[:] += panel.lengths - starts
    memory.unused[:] = False
    return Judged(row_scores, panel.groups[:, None], profile.step[:, None], cells)


def _stuck_scores(stuck: Array) -> Array:
    """No statistic sees a value that stands still, so its rule flags the row."""
    worst = stuck.max(axis=1)
    return np.where(worst > 1, scores.FLAGGED * (1 + worst), 0)


def _bounds(panel: Panel, series: Series, pattern: Array, level: Array, band: Array) -> dict[str, Floats]:
    """In the features' own units."""
    centre = pattern + level
    scaled = {
        "expected": centre,
        "low": centre - band,
        "high": centre + band,
        "baseline": np.broadcast_to(pattern, centre.shape),
    }
    return {
        name: series.expectation.unscaled(panel.groups, panel.times, each) for name, each in scaled.items()
    }


def _suspect_repeats(read: Floats, scaled: Array, repeats: Array, profile: Profile) -> Array:
    """A value far from the usual ones is an outage instead. After a week, the column is switched off."""
    low = profile.value_range[..., :1] - LOUD * profile.unit[..., None]
    high = profile.value_range[..., 1:] + LOUD * profile.unit[..., None]
    is_usual = (scaled >= low) & (scaled <= high) & (read != profile.resting[..., None])
    rows_a_week = (WEEK / profile.step[:, None, None]).clip(0, 1e9).astype(np.int32)
    return np.asarray(repeats * (is_usual & (repeats < rows_a_week)))


def _expected(panel: Panel, scaled: Array, series: Series, profile: Profile) -> Expected:
    """Of a row with no time, all that is known is where its group's values have lain."""
    expected = series.expectation.at(panel.groups, panel.times, scaled)
    untimed = np.isnan(panel.times.instants)[:, None] & ~np.isnan(scaled)
    if not untimed.any():
        return expected
    nearest = scaled.clip(profile.value_range[..., :1], profile.value_range[..., 1:])
    nearest = np.where(series.expectation.trending[panel.groups, :, None], scaled, nearest)
    return Expected(np.where(untimed, nearest, expected.centre), np.where(untimed, 1, expected.spread))


def _cold_starts(panel: Panel, starts: Ints, longest_pause: Floats, memory: Memory) -> Ints:
    """The lines whose first rows after training do not go on from it."""
    first_instants = panel.times.instants[np.arange(len(starts)), starts]
    follows_on = np.abs(first_instants - memory.instant) < longest_pause
    return np.flatnonzero(memory.unused & ~follows_on)


def _start_cold(rows: Residuals, starts: Ints, cold: Ints, memory: Memory) -> None:
    """Take the first row's word for the level, if it is a known one."""
    first = rows.residuals[cold, :, starts[cold]]
    level = np.nan_to_num(first).clip(memory.level_range[cold, :, 0], memory.level_range[cold, :, 1])
    is_new = memory.trusted_from[cold] > memory.rows[cold]
    memory.medians[cold[~is_new]] = level[~is_new, :, None]
    memory.medians[cold[is_new], :, -1] = level[is_new]  # so that its own rows soon outvote it
    memory.deviations[cold], memory.waiting[cold], memory.scaled[cold] = 0, np.nan, np.nan
