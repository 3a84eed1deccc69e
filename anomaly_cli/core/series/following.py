"""One step for a cohort: series that have seen as many rows as each other, and now get as many more."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.series import chart, counters, levels, records, reference
from anomaly_cli.core.series.profile import Memory, Profile
from anomaly_cli.core.series.windows import Array, median, zero_filled
from anomaly_cli.core.times import DAY, WEEK

BAND = 1.3  # spreads: three standard deviations of Gaussian noise
STUCK_FACTOR, STUCK_ROWS, STUCK_SCORE = 5, 10, 4.0  # times the longest repeat in training, and at least
PEAK = 2  # an incident takes one statistic this many scales out, which Gaussian noise reaches once in 300,000
RECORD_SCORE = 1  # or a record, in a row that scores this much
STUCK_SPAN = WEEK  # after this long, the column is taken to be switched off


@dataclass(frozen=True)
class Steps:
    """How each row follows the one before it. Arrays are (groups, rows)."""

    instants: Floats
    clock: Floats
    late: Mask  # earlier than the row before it
    paused: Mask  # after a gap
    away: Floats  # for each group: the seconds before its first row here, if its level is stale; else 0


def slots_of(clock: Floats, phase: Floats, each_day: int) -> Array:
    return np.asarray(np.floor((clock + phase) * (each_day / DAY)), int)


def at_slots(table: Array, slots: Array) -> Array:
    if table.shape[-1] == 1:
        return table
    places = slots % table.shape[-1]
    if (places == places[0]).all():
        return np.asarray(table.take(places[0], axis=-1))
    return np.take_along_axis(table, places[:, None], -1)


def follow(
    profile: Profile,
    memory: Memory,
    values: Floats,
    steps: Steps,
    sides: Floats,
    each_day: int,
    *,
    detail: bool,
) -> dict[str, Array]:
    """The fields of `Verdicts` for these rows, or only `chart_scores` without `detail`."""
    seen, block = int(memory.seen[0]), int(profile.block[0])
    repeats = records.follow_repeats(values, memory.repeats)
    frozen = repeats >= np.maximum(STUCK_FACTOR * (profile.longest_repeat[..., None] + 1), STUCK_ROWS)
    if profile.counter.any():
        rates = counters.rates(values, steps.instants, profile.pause[:, None, None], memory.readings)
        values = np.where(profile.counter[..., None], rates, values)
    base, unit, cap = profile.middle[..., None], profile.unit[..., None], profile.cap[..., None]
    if profile.slope.any():
        base = base + profile.slope[..., None] * (steps.instants - profile.origin[:, None])[:, None]
    slots = slots_of(steps.clock, profile.phase[:, None], each_day)
    centre, spread = at_slots(profile.centre, slots), at_slots(profile.spread, slots)
    every = ((values - base) / unit).astype(np.float32) - centre
    residuals = every = np.clip(every, -cap, cap)
    if frozen.any() or steps.late.any():
        residuals = np.where(frozen | steps.late[:, None], np.nan, every)
    if steps.away.any():
        _restart(profile, memory, residuals[..., 0], steps.away)

    short, long = levels.follow_levels(residuals, seen, block, memory.block_means, memory.block_sums)
    both = chart.deviations(residuals, short, long, spread, sides)
    each = chart.statistics(both, steps.paused, memory.chart_tails, profile.jitter, profile.relations)
    cells, peaks = chart.evidence(each, profile.scales, peaks=detail)
    if (absent := np.isnan(residuals)).any():
        cells[absent], peaks[absent] = 0, 0
    scores, strengths = reference.follow_reference(
        chart.combined(cells),
        seen,
        levels.acceptance_rows(block),
        memory.counts,
        memory.knots,
        memory.statistics,
        memory.flagged_for,
    )
    memory.seen[:] += values.shape[-1]
    if steps.late.any():
        alone = outside(every, *_known_levels(profile, long), BAND * spread, sides)
        cells = np.where(steps.late[:, None], alone, cells)
        scores = np.where(steps.late, alone.max(axis=1), scores)
    if (stuck := frozen).any():
        stuck = frozen & (repeats * profile.step[:, None, None] < STUCK_SPAN)
        scores = np.maximum(scores, STUCK_SCORE * stuck.any(axis=1))
    if not detail:
        return {"chart_scores": scores}

    shown = centre + np.where(absent, short, residuals)
    broken = records.follow_records(shown, seen, profile.resolution, memory.record_tail, memory.records)
    level = np.clip(zero_filled(residuals), np.minimum(short, long), np.maximum(short, long))
    level = np.where(np.abs(short - long) > spread, long, level)
    record = np.sort(broken, axis=1)[:, -1 - values.shape[1] // 8]  # some of many features always have one
    urgency = np.maximum(np.minimum(strengths, peaks.max(axis=1) / PEAK), record * (scores > RECORD_SCORE))
    return {
        "chart_scores": scores,
        "urgency": np.where(stuck.any(axis=1), np.inf, urgency * ~steps.late),
        "step": profile.step[:, None],
        "acceptance": levels.acceptance_rows(block) * np.ones((1, 1)),
        "features": values,
        "centre": base + unit * (centre + level),
        "band": unit * BAND * spread,
        "level": profile.middle[..., None] + unit * long,
        "residuals": (every - long) / spread,
        "blame": np.where(stuck, np.inf, cells),
        "repeats": np.where(repeats > profile.longest_repeat[..., None] + 1, repeats, 0),
        "counter": profile.counter[..., None],
        "season": (profile.periods * [DAY, WEEK]).max(axis=-1, keepdims=True),
    }


def outside(values: Array, low: Array, high: Array, band: Array, sides: Floats) -> Array:
    """A score for each cell by itself: 2 where it lies a `band` outside the range."""
    beyond = values - np.clip(values, low, high)
    return zero_filled(2 * np.abs(beyond) / band * ~(beyond * sides[:, None] < 0))


def _known_levels(profile: Profile, level: Array) -> tuple[Array, Array]:
    return np.minimum(profile.level_range[..., :1], level), np.maximum(profile.level_range[..., 1:], level)


def _restart(profile: Profile, memory: Memory, first: Array, away: Floats) -> None:
    """After a long absence, take the first row's word for the level, as far as that level is a known one.

    A trend may have stopped meanwhile, or gone twice as fast.
    """
    level = median(memory.block_means[..., -levels.WINDOW :])
    low, high = (each[..., 0] for each in _known_levels(profile, level[..., None]))
    doubt = np.abs(profile.slope) * away[:, None] / profile.unit
    moved = np.abs(first - level) > profile.spread.mean(axis=-1) * profile.scales[:, chart.JUMP]
    level = np.where(moved, np.clip(first, low - doubt, high + doubt), level)
    stale = away > 0
    memory.block_means[stale] = level[stale, :, None]
    memory.block_sums[stale], memory.chart_tails[stale] = 0, 0
    memory.chart_tails[stale, 2] = profile.jitter[stale, :, None]
