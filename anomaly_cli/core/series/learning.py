"""Learning the profiles of series that were measured at the same times, and their memory at the end of it."""

from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.features.columns import HUGE, Columns
from anomaly_cli.core.series import chart, counters, levels, records, reference, seasons
from anomaly_cli.core.series.following import at_slots, slots_of
from anomaly_cli.core.series.profile import Memory, Profile
from anomaly_cli.core.series.windows import Array, last_places, median, moving_means, quantile, zero_filled
from anomaly_cli.core.times import DAY, WEEK, Times

FEWEST_ROWS = 20  # for a profile
COVERAGE = 0.98  # of the rows, by a spread or a scale
PAUSE = 3  # times the intervals' 99th percentile
CAP, CONSTANT_CAP = 1e9, 10  # on a residual, in units. A constant has no unit, so any change counts alike
OUTAGE, OUTAGES = 4, 3  # times the 90th percentile of a moving mean; and more of them than this are a habit
LEAST_SCALE = 0.25  # in spreads: a smaller shift of level does not matter, however sure it is
WANDER = 2  # times the change of level between the history's halves: it will wander as far again, and more
SHRINKAGE = 0.1


@dataclass(frozen=True)
class Context:
    """What all the series of one model share."""

    each_day: int  # slots
    sides: Floats  # see `Columns.sides`
    counters: Floats  # for each feature: 1 if it is a running total, -1 if it cannot be, else 0

    @classmethod
    def of(cls, columns: Columns, each_day: int) -> "Context":
        plain = set(columns.names) - {*columns.levels, *columns.log_units}
        kinds = np.array([(name in columns.counters) - (name not in plain) for name in columns.names], float)
        return cls(each_day, columns.sides, kinds[columns.owners])


@dataclass(frozen=True)
class Learnt:
    profile: Profile
    memory: Memory
    residuals: Array  # held out, and in spreads; NaN in an outage
    persistence: Array  # (groups, features): the correlation of each residual with the one before


def usual_step(instants: Floats) -> float:
    intervals = np.diff(instants)
    return max(float(median(intervals[intervals > 0])), 1e-6) if intervals.any() else DAY


def learn(values: Floats, times: Times, recent: int, context: Context, donors: Array) -> Learnt:
    """Only the `recent` last rows are consecutive. A short history may borrow a pattern from the `donors`."""
    values = np.where(np.abs(values) < HUGE, values, np.nan)
    profile, memory = Profile.blank(*values.shape[:2]), Memory.blank(*values.shape[:2])
    instants = times.instants[-recent:]
    step, intervals = usual_step(instants), np.diff(instants)
    profile.step[:], profile.origin[:] = step, instants[-1]
    profile.pause[:] = PAUSE * max(step, float(quantile(intervals, 0.99)))
    profile.block[:] = levels.block_rows(step, len(instants))
    turn = np.angle(np.exp(2j * np.pi * (times.clock[-1000:] % step / step)).sum()) / (2 * np.pi)
    profile.phase[:] = min(step, DAY / context.each_day) * (0.5 - turn % 1 if abs(turn) > 0.01 else 0.5)
    memory.seen[:], memory.times[:], memory.repeats[..., 0] = len(instants), instants[-2:], np.nan

    repeats = records.follow_repeats(values[..., -recent:], memory.repeats)
    found = (context.counters > 0) | (context.counters == 0) & counters.look_like_counters(values)
    profile.counter[:], memory.readings[:] = found, np.nan
    if found.any():
        rates = counters.rates(values, times.instants[None], np.inf, memory.readings)
        rates[..., 1:][..., -len(intervals) :][..., intervals > profile.pause[0]] = np.nan
        values = np.where(found[..., None], rates, values)

    profile, held_out, centre, factors = _expectation(profile, values, times, context, donors)
    residuals, centre, factors = (each[..., -recent:] for each in (held_out, centre, factors))
    paused = np.append(False, intervals > profile.pause[0])[None]
    standard, usual = _chart(
        profile, memory, values[..., -recent:], residuals, factors, paused, context.sides
    )

    # A value that is the usual one, such as no errors, may well stay for longer than it ever has.
    mostly_one = (values == profile.middle[..., None]).mean(axis=-1) >= 0.5
    profile.longest_repeat[:] = np.where(mostly_one, CAP, (repeats * usual).max(axis=-1))
    shown = centre + np.clip(zero_filled(residuals), -profile.cap[..., None], profile.cap[..., None])
    memory.record_tail[:] = shown[..., :1]
    memory.records[:] = np.stack([shown[..., 0], -shown[..., 0]], axis=1).repeat(len(records.WINDOWS), 1)[
        :, None
    ]
    first = max(len(instants) // records.ERA - 1, 0) * records.ERA
    records.follow_records(shown[..., first:], first, profile.resolution, memory.record_tail, memory.records)
    return Learnt(profile, memory, standard, _persistence(residuals))


def _expectation(
    profile: Profile, values: Floats, times: Times, context: Context, donors: Array
) -> tuple[Profile, Array, Array, Array]:
    """The trend and the seasons; and each row's held-out residual, centre and share of the usual spread."""
    profile.slope[:] = zero_filled(seasons.trend(values, times.instants))
    if profile.slope.any():
        values = values - profile.slope[..., None] * (times.instants - profile.origin[0])
    profile.middle[:] = zero_filled(median(values))
    values = values - profile.middle[..., None]
    sizes = np.abs(values)
    unit = zero_filled(quantile(sizes, 0.9))
    unit = np.where(unit > 0, unit, zero_filled(sizes).max(axis=-1))
    rounding = 1e-9 * np.abs(profile.middle) + 1e-12 * np.abs(profile.slope) * np.ptp(times.instants)
    profile.unit[:] = np.maximum(np.maximum(unit, rounding), 1e-100)
    profile.cap[:] = np.where(unit > rounding, CAP, CONSTANT_CAP)
    scaled = (values / profile.unit[..., None]).clip(-CAP, CAP).astype(np.float32)

    slots = slots_of(times.clock, profile.phase[0], context.each_day)
    borrowed = np.zeros_like(scaled[..., :1])
    if donors.size and np.ptp(times.instants) < 2 * WEEK:
        borrowed = _borrowed(scaled, slots, donors)
    rest = scaled - at_slots(borrowed, slots[None])
    own = seasons.fit_seasons(rest, slots, context.each_day)
    length = max(borrowed.shape[-1], own.centre.shape[-1])
    centre = np.add(*(np.tile(each, length // each.shape[-1]) for each in (borrowed, own.centre)))
    profile.periods[:] = own.periods
    profile.periods[..., int(borrowed.shape[-1] > context.each_day)] |= borrowed.any(axis=-1)
    profile = replace(profile, centre=centre, spread=own.spread.copy())
    at_rows = (at_slots(each, slots[None]) for each in (profile.centre, own.spread))
    return profile, rest - own.held_out, next(at_rows), next(at_rows)


def _borrowed(values: Array, slots: Array, donors: Array) -> Array:
    """The multiple of a donor's pattern that fits a feature best, if it explains half the variance."""
    clipped, present = zero_filled(values).clip(-2, 2), (~np.isnan(values)).astype(np.float32)
    shapes = donors[..., slots % donors.shape[-1]]
    shapes = shapes - shapes.mean(axis=-1, keepdims=True)
    products = np.einsum("gft,dft->gfd", clipped, shapes)
    factors = products / (np.einsum("gft,dft->gfd", present, shapes**2) + 1e-9)
    best = (factors * products).argmax(axis=-1)[..., None]
    factor, explained = (np.take_along_axis(each, best, -1) for each in (factors, factors * products))
    useful = 2 * explained > clipped.var(axis=-1, keepdims=True) * values.shape[-1]
    return np.asarray(donors[best[..., 0], np.arange(values.shape[1])] * factor * (useful & (factor > 0)))


def _chart(
    profile: Profile,
    memory: Memory,
    values: Floats,
    residuals: Array,
    factors: Array,
    paused: Mask,
    sides: Floats,
) -> tuple[Array, Mask]:
    """Fills in the chart's scales and reference. Gives the residuals in spreads, and the cells trusted."""
    block, rows = int(profile.block[0]), residuals.shape[-1]
    memory.block_means[:] = zero_filled(median(residuals[..., : levels.WINDOW * block]))[..., None]
    short, long = levels.follow_levels(residuals, 0, block, memory.block_means, memory.block_sums)
    usual = ~_outages((residuals - long) / factors) & ~np.isnan(residuals)

    def trusted(array: Array) -> Array:
        return array if usual.all() else np.where(usual, array, np.nan)

    def size(array: Array) -> Array:
        return zero_filled(quantile(trusted(np.abs(array)), COVERAGE))

    for at, share in enumerate((1 - COVERAGE, COVERAGE)):
        profile.level_range[..., at] = zero_filled(quantile(trusted(short), share))
        profile.value_range[..., at] = zero_filled(quantile(trusted(values), share))
    gaps = np.diff(np.sort(trusted(values)[..., -2000:]))
    resolution = zero_filled(median(np.where(gaps > 0, gaps, np.nan))) / profile.unit
    profile.resolution[:] = np.minimum(resolution, CAP)
    spread = np.maximum(size((residuals - short) / factors), profile.resolution)
    spread = np.where(profile.cap > CONSTANT_CAP, np.maximum(spread, 1e-4), 1)[..., None]
    profile.spread[:] *= spread

    both = chart.deviations(residuals, short, long, factors * spread, sides)
    profile.jitter[:] = zero_filled(trusted(np.abs(np.diff(both[:, 0], prepend=both[:, 0, :, :1])))).mean(
        axis=-1
    )
    near = zero_filled(trusted(both[:, 0]))
    if profile.relations.size:
        profile.relations[:] = _relations(near)
    memory.chart_tails[:, 2] = profile.jitter[..., None]
    each = list(chart.statistics(both, paused, memory.chart_tails, profile.jitter, profile.relations))
    wander = WANDER * np.abs(near[..., : rows // 2].mean(axis=-1) - near[..., rows // 2 :].mean(axis=-1))
    coarseness = np.where(profile.resolution > 0, profile.resolution / spread[..., 0], 1)
    profile.scales[:] = 1
    for at, statistic in enumerate(each):
        scale = np.maximum(size(statistic), np.maximum(coarseness / chart.WINDOWS[at] ** 0.5, 1e-3))
        scale = np.maximum(scale, LEAST_SCALE) + wander if chart.OF_LEVEL[at] else scale
        profile.scales[:, at] = scale * (1 + (chart.WINDOWS[at] / rows) ** 0.5)

    cells = np.where(np.isnan(residuals), 0, chart.evidence(each, profile.scales, peaks=False)[0])
    statistic, length = chart.combined(cells), min(reference.STRETCH, rows)
    memory.statistics[:, -length:] = statistic[:, -length:]
    stretches = statistic[:, rows % length :].reshape(len(statistic), -1, length)
    outage = np.asarray((~usual & ~np.isnan(residuals)).any(axis=1))
    clean = np.asarray(~outage[:, rows % length :].reshape(stretches.shape).any(axis=2))
    fading = np.exp((np.arange(-clean.shape[1], 0) * length) / reference.MEMORY)
    memory.counts[:] = reference.histograms(stretches, fading * (clean | ~clean.any(axis=1, keepdims=True)))
    memory.knots[:] = reference.knots_of(memory.counts)
    return trusted((residuals - long) / (factors * spread)), usual


def _outages(deviations: Array) -> Mask:
    """The few long stretches that lie far off, with the rows that they still weigh on."""
    width, rows = 16, deviations.shape[-1]
    if rows < 8 * width:
        return np.zeros(deviations.shape, bool)
    sizes = np.abs(zero_filled(deviations))
    far = (sizes > OUTAGE * quantile(sizes, 0.9)[..., None]).astype(np.float32)
    mostly = moving_means(np.pad(far, [(0, 0), (0, 0), (0, width - 1)]), width)[width] > 0.5
    if not mostly.any():
        return np.asarray(mostly)
    since = np.arange(rows) - last_places(mostly)
    within = (since < chart.TAIL + width) & np.logical_or.accumulate(mostly, axis=-1)
    few = (np.diff(within, prepend=False) & within).sum(axis=-1, keepdims=True) <= OUTAGES
    return np.asarray(within & few)


def _relations(deviations: Array) -> Array:
    """Each feature less its ridge regression on the others."""
    clipped = deviations[..., -reference.MEMORY :].clip(-2, 2).astype(float)
    covariance = clipped @ clipped.swapaxes(1, 2) / clipped.shape[-1]
    ridge = np.diagonal(covariance, 0, 1, 2) * (SHRINKAGE + clipped.shape[1] / clipped.shape[2]) + 1e-3
    precision = np.linalg.inv(covariance + ridge[..., None] * np.eye(clipped.shape[1]))
    return np.asarray(precision / np.diagonal(precision, 0, 1, 2)[..., None])


def _persistence(residuals: Array) -> Array:
    """The larger correlation, of the signs or of the winsorised values: no outlier can sway either."""
    low, middle, high = (quantile(residuals, share)[..., None] for share in (0.05, 0.5, 0.95))
    centred = residuals.clip(low, high) - middle
    both = zero_filled(np.stack([np.sign(centred), centred / (high - low)]))
    both -= both.mean(axis=-1, keepdims=True)
    return np.asarray(
        ((both[..., 1:] * both[..., :-1]).sum(axis=-1) / ((both**2).sum(axis=-1) + 1)).max(axis=0)
    )
