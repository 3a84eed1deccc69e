"""One panel of new rows, from its values to its forecasts."""

from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.detector import readings, rules, stages, statistics
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK, Profile
from anomaly_cli.core.series.detector.residuals import Residuals, residuals_of
from anomaly_cli.core.series.detector.scores import FLAGGED
from anomaly_cli.core.series.detector.statistics import LOUD
from anomaly_cli.core.series.expectation import Expected
from anomaly_cli.core.series.forecasts import Cells, Judged
from anomaly_cli.core.series.learnt import Series
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.times import WEEK


def follow(panel: Panel, series: Series, columns: Columns, memory: Memory, *, detail: bool) -> Judged:
    """The memory moves on. Without `detail` there are only scores, and it is no longer fit for more."""
    profile, pace, starts = series.profile[panel.groups], series.pace, memory.rows % BLOCK
    first_instants = panel.times.instants[np.arange(len(starts)), starts]
    follows_on = np.abs(first_instants - memory.instant) < pace.settling * profile.step / 4
    gaps = readings.gaps(panel, starts, profile.longest_step, memory)
    repeats = readings.repeats(panel, starts, memory)
    rates = readings.with_rates(panel, profile.counter, profile.longest_step, memory.reading)
    read, panel = panel.values, replace(panel, values=rates)

    scaled = series.expectation.scaled(panel.groups, panel.times, panel.values)
    expected = _expected(panel, scaled, series, profile)
    rows = residuals_of(panel, scaled, expected, gaps, series.expectation, profile.typical, columns)
    _start_cold(rows, starts, np.flatnonzero(memory.unused & ~follows_on), memory)
    repeats[~_may_be_stuck(read, scaled, repeats, profile)] = 0
    stuck = rules.stuck(repeats, profile.stuck_after)
    rows.residuals[stuck > 1] = np.nan  # it tells nothing of the level
    rows = rows.widened(profile.unit).after_the_waiting(memory)

    found = stages.deviations(rows, profile, memory, pace, columns)
    sizes = statistics.sizes(found.with_tail, scaled.shape[-1], profile, memory, rows.blocks)
    judged = stages.judgement(rows, found, sizes, profile, memory)
    worst_stuck = stuck.max(axis=1)
    scores = np.maximum(judged.scores, np.where(worst_stuck > 1, FLAGGED * (1 + worst_stuck), 0))
    cells = None
    if detail:
        severities = stages.severities(rows, found, judged, profile, memory, pace, columns.sides)
        severity, rule = rules.worst(
            [*severities, stuck], np.where(found.missing, 0, np.abs(found.own)) / profile.outlier[..., None]
        )
        standing = repeats * rules.STUCK > profile.stuck_after[..., None]
        centre, band = expected.centre + found.level, found.unit * profile.band[..., None]
        bounds = (centre, centre - band, centre + band, np.broadcast_to(expected.centre, centre.shape))
        cells = Cells(
            read,
            panel.values,
            *(series.expectation.unscaled(panel.groups, panel.times, each) for each in bounds),
            residuals=np.where(found.missing, np.nan, found.own),
            blame=np.where(stuck > 1, np.inf, judged.blame),
            severity=severity,
            rule=rule,
            unchanged=np.where(standing, repeats * profile.step[:, None, None], 0),
            counter=profile.counter[..., None],
        )
    memory.rows[:] += panel.lengths - starts
    memory.unused[:] = False
    return Judged(scores, panel.groups[:, None], profile.step[:, None], cells)


def _may_be_stuck(read: Floats, scaled: Array, repeats: Array, profile: Profile) -> Mask:
    """A value far from the usual ones is an outage instead. After a week, the column is switched off."""
    low, high = (profile.value_range + profile.unit[..., None] * np.float32([-LOUD, LOUD])).transpose(2, 0, 1)
    usual = (scaled >= low[..., None]) & (scaled <= high[..., None]) & (read != profile.resting[..., None])
    return np.asarray(usual & (repeats < (WEEK / profile.step[:, None, None]).clip(0, 1e9).astype(np.int32)))


def _expected(panel: Panel, scaled: Array, series: Series, profile: Profile) -> Expected:
    """Of a row with no time, all that is known is where its group's values have lain."""
    expected = series.expectation.at(panel.groups, panel.times, scaled)
    untimed = np.isnan(panel.times.instants)[:, None] & ~np.isnan(scaled)
    if not untimed.any():
        return expected
    nearest = scaled.clip(profile.value_range[..., :1], profile.value_range[..., 1:])
    nearest = np.where(series.expectation.trending[panel.groups, :, None], scaled, nearest)
    return Expected(np.where(untimed, nearest, expected.centre), np.where(untimed, 1, expected.spread))


def _start_cold(rows: Residuals, starts: Ints, cold: Ints, memory: Memory) -> None:
    """These do not go on from their training. Take the first row's word for the level, if it is a known one."""
    first = rows.residuals[cold, :, starts[cold]]
    level = np.nan_to_num(first).clip(memory.level_range[cold, :, 0], memory.level_range[cold, :, 1])
    is_new = memory.trusted_from[cold] > memory.rows[cold]
    memory.medians[cold[~is_new]] = level[~is_new, :, None]
    memory.medians[cold[is_new], :, -1] = level[is_new]  # so that its own rows soon outvote it
    memory.deviations[cold], memory.waiting[cold], memory.scaled[cold] = 0, np.nan, np.nan
