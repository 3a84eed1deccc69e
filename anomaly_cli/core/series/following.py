"""One step for a cohort: series that have seen as many rows as each other, and now get as many more."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.series import chart, counters, levels, records, reference, urgency
from anomaly_cli.core.series.chart import Statistic
from anomaly_cli.core.series.profile import Memory, Profile
from anomaly_cli.core.series.seasons import at_slots, slots_of
from anomaly_cli.core.series.windows import Array, median, zero_filled
from anomaly_cli.core.times import DAY, WEEK

BAND = 1.3  # spreads: three standard deviations of Gaussian noise
STUCK_FACTOR, STUCK_ROWS = 8, 10  # a value is stuck after this many times its longest stay, and at least
STUCK_SCORE, STUCK_SPAN = 4.0, WEEK  # after that long, the column is taken to be switched off


@dataclass(frozen=True)
class Steps:
    """How each row follows the one before it. Arrays are (groups, rows)."""

    instants: Floats
    clock: Floats
    late: Mask  # earlier than the row before it
    paused: Mask  # after a gap
    away: Floats  # for each group: the seconds before its first row here, if its level is stale; else 0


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
    """The fields of `Forecasts` for these rows, or only `scores` without `detail`."""
    seen, block = int(memory.seen[0]), int(profile.block[0])
    memory.seen[:] += values.shape[-1]
    repeats, longest = records.follow_repeats(values, memory.repeats), profile.longest_repeat[..., None] + 1
    still = repeats > longest
    if profile.counter.any():
        rates = counters.rates(values, steps.instants, profile.pause[:, None, None] / 2, memory.readings)
        values = np.where(profile.counter[..., None], rates, values)

    base, unit, cap = profile.middle[..., None], profile.unit[..., None], profile.cap[..., None]
    if profile.slope.any():
        base = base + profile.slope[..., None] * (steps.instants - profile.origin[:, None])[:, None]
    slots = slots_of(steps.clock, profile.phase[:, None], each_day)
    centre, spread = at_slots(profile.centre, slots), at_slots(profile.spread, slots)
    residuals = every = np.clip(((values - base) / unit).astype(np.float32) - centre, -cap, cap)
    if (aside := still | steps.late[:, None]).any():  # these are judged alone, and teach nothing
        residuals = np.where(aside, np.nan, every)
    if steps.away.any():
        _restart(profile, memory, residuals[..., 0], steps.away)

    short, long = levels.follow_levels(residuals, seen, block, memory.block_means, memory.block_sums)
    noise = np.abs(residuals - short) / (spread * profile.noise[..., None])
    spread = spread * levels.follow_noise(noise, seen, block, memory.noise_means, memory.noise_sums)
    both, present = chart.deviations(residuals, short, long, spread, sides), ~np.isnan(residuals)
    ceilings = chart.ceilings(both[:, 0], memory.chart_tails[:, 0], BAND)
    each = chart.statistics(both, steps.paused, memory.chart_tails, profile.jitter, profile.relations)
    sizes = chart.sizes(each, profile.scales, present)
    kept = list(sizes) if detail else []
    cells, acceptance = chart.mean_size(kept or sizes), levels.acceptance_rows(block)
    histogram = memory.counts, memory.knots, memory.statistics, memory.flagged_for
    charted = reference.follow_reference(chart.combined(cells), seen, acceptance, *histogram)
    scores, stuck = np.minimum(charted, ceilings), still
    if aside.any():
        still &= repeats * profile.step[:, None, None] < STUCK_SPAN
        stuck = still & (repeats >= np.maximum(STUCK_FACTOR * longest, STUCK_ROWS))
        alone = outside(every, *_known_levels(profile, long), BAND * spread, sides)
        alone = np.maximum(alone * (still | steps.late[:, None]), STUCK_SCORE * stuck)
        cells, scores = np.maximum(cells, alone), np.maximum(scores, alone.max(axis=1))
    if not detail:
        return {"scores": scores}

    lines, largest = urgency.charts(kept, both, profile.scales, profile.extreme)
    usual = urgency.follow_peaks(lines, charted > 2, seen, memory.peaks, memory.unfinished_peaks)
    lone = kept[Statistic.ROW.at] / profile.extreme[..., None]
    peaks = urgency.urgency(lines, largest, usual, lone, charted)
    shown = centre + np.where(present, residuals, short)
    broken = records.follow_records(shown, seen, memory.record_tail, memory.records)
    surprise, jumps = zero_filled(np.abs(residuals - long)), spread * profile.jitter[..., None]
    record = records.margins(*broken, seen, surprise, profile.resolution, jumps)
    level = np.clip(zero_filled(every), np.minimum(short, long), np.maximum(short, long))
    return {
        "scores": scores,
        "urgency": np.where(stuck.any(axis=1), np.inf, np.maximum(peaks, record * (charted > 1))),
        "step": profile.step[:, None],
        "acceptance": np.full((1, 1), acceptance),
        "features": values,
        "centre": base + unit * (centre + np.where(np.abs(short - long) > spread, long, level)),
        "band": unit * BAND * spread,
        "level": unit * long,
        "residuals": (every - long) / spread,
        "offset": urgency.offset(kept),
        "blame": np.where(stuck, np.inf, cells),
        "repeats": np.where(repeats > longest, repeats, 0),
        "counter": profile.counter[..., None],
        "season": (profile.periods * [DAY, WEEK]).max(axis=-1, keepdims=True),
    }


def outside(values: Array, low: Array, high: Array, band: Array, sides: Floats) -> Array:
    """A score for each cell by itself: 2 where it lies a `band` outside the range, and slowly more beyond."""
    beyond = values - np.clip(values, low, high)
    return zero_filled(
        2 * np.log2(1 + np.minimum(np.abs(beyond) / band, 1e30)) * ~(beyond * sides[:, None] < 0)
    )


def _known_levels(profile: Profile, level: Array) -> tuple[Array, Array]:
    return np.minimum(profile.level_range[..., :1], level), np.maximum(profile.level_range[..., 1:], level)


def _restart(profile: Profile, memory: Memory, first: Array, away: Floats) -> None:
    """After a long absence, take the first row's word for the level, as far as that level is a known one.

    A trend may have stopped meanwhile, or gone twice as fast.
    """
    level = median(memory.block_means[..., -levels.WINDOW :])
    low, high = (each[..., 0] for each in _known_levels(profile, level[..., None]))
    doubt = np.abs(profile.slope) * away[:, None] / profile.unit
    moved = np.abs(first - level) > profile.spread.mean(axis=-1) * profile.scales[:, 0, Statistic.JUMP.at]
    level = np.where(moved, np.clip(first, low - doubt, high + doubt), level)
    stale = away > 0
    memory.block_means[stale] = level[stale, :, None]
    memory.block_sums[stale], memory.chart_tails[stale] = 0, 0
    memory.chart_tails[stale, 2] = profile.jitter[stale, :, None]
