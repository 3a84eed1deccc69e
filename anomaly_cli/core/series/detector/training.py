"""Running the detector over the training rows, to measure each series' profile and fill its memory."""

from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.detector import autoregression, levels, novelty, rules, scores, statistics
from anomaly_cli.core.series.detector.deviations import Deviations, Residuals, deviations_of
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import (
    BLOCK,
    KEPT_SHAPES,
    LONGEST_WINDOW,
    STATISTICS,
    Pace,
    Profile,
    Statistic,
)
from anomaly_cli.core.series.detector.scores import CALM, USUAL
from anomaly_cli.core.series.windows import Array, in_blocks, median, quantile, quantiles, zero_filled
from anomaly_cli.core.times import DAY

BAND = 0.99
FINEST = 1e-6  # of a resolution: single precision holds no more
OUTAGE = 3 * rules.OUTLIER  # units. Most of a block of the history beyond this was a fault
GROSS = 5.0  # times the worst deviation of the history, and at least that many times the outlier rule's bar
RARER = 0.15  # the power of the step by which that bar falls for days and months
TAIL = 0.9, 1.35  # usual peaks: what one normal row in 100 reaches, in plain noise and in the burstiest
UNSEEN = 1.05  # new rows reach so much farther than those that the profile was measured on


def trained(
    rows: Residuals, profile: Profile, memory: Memory, pace: Pace, columns: Columns, outliers: int
) -> tuple[Profile, Array]:
    """The profile with its sizes measured, and the rows' deviations. So many `outliers` are left out."""
    profile, faulty = _with_unit(rows, profile, memory, pace, outliers)
    rows = rows.widened(profile.unit).after_the_waiting(memory)
    found = deviations_of(rows, profile, memory, pace, columns, faulty)
    # The first rows have no whole windows behind them.
    warm = np.arange(faulty.shape[-1]) >= np.minimum(BLOCK, rows.lengths // 4)[:, None, None]
    usable = warm & ~found.missing

    profile = _with_forecasts(profile, found, usable)
    sizes = list(statistics.sizes(found, profile, memory, rows.blocks))
    profile = _with_usual_sizes(profile, sizes, usable, pace)
    profile = _with_bounds(profile, rows, found, pace)
    memory.level_range[:] = profile.level_range

    judged = scores.judge(rows, found, statistics.mean_size(sizes, profile), profile, memory)
    rules.severities(rows, found, judged, profile, memory, pace, columns.sides)
    usual_peak = scores.usual_peak(memory.peaks, len(columns.owners))[:, None]
    memory.usual_peaks[:], memory.rows[:], memory.unused[:] = usual_peak, rows.lengths, True
    ratios = np.where(usable.any(axis=1), scores.norm(judged.blame) / usual_peak, np.nan)
    profile = replace(profile, tail=_tail(ratios, profile, rows.lengths))
    return profile, np.where(found.missing, np.nan, found.own)


def _with_unit(
    rows: Residuals, profile: Profile, memory: Memory, pace: Pace, outliers: int
) -> tuple[Profile, Mask]:
    """Also the cells that were faults. The level starts where the rows start."""
    memory.medians[:] = median(rows.residuals[..., : 2 * pace.settling])[..., None]
    medians = levels.stretch_medians(rows.residuals, memory.medians.copy(), rows.blocks, pace)
    distances = np.abs(rows.residuals - levels.level(medians, pace)) / rows.spread
    steps = np.diff(np.sort(rows.scaled))
    resolution = np.maximum(np.nan_to_num(median(np.where(steps > 0, steps, np.nan)), nan=1), FINEST)
    unit = np.fmax(quantile(distances, USUAL), resolution)
    # A constant that comes alive grows a unit of four times its jitter.
    jitter = np.fmax(median(levels.block_jitters(rows.residuals / rows.spread)), resolution / 4)
    distances = zero_filled(distances) / unit[..., None]
    profile = replace(
        profile, resolution=resolution, unit=unit, jitter=jitter, spike=_tallest_spike(distances)
    )
    return profile, _faulty(distances, outliers)


def _tallest_spike(distances: Array) -> Array:
    """Of those that are mostly gone three rows before and after."""
    padded = np.pad(distances, [(0, 0), (0, 0), (3, 3)])
    around = np.maximum(padded[..., :-6], padded[..., 6:])
    return np.asarray(np.where(distances > 3 * around, distances, 0).max(axis=-1))


def _faulty(distances: Array, outliers: int) -> Mask:
    """The cells of an outage, and the worst few of the other outliers."""
    is_far = distances > rules.OUTLIER
    is_outage = in_blocks(distances > OUTAGE, BLOCK).sum(axis=-1) > BLOCK // 2
    padded = np.pad(is_outage, [(0, 0), (0, 0), (1, 1)])
    near_one = padded[..., :-2] | is_outage | padded[..., 2:]
    in_outage = is_far & np.repeat(near_one, BLOCK, axis=-1)

    peaks = np.sort(in_blocks(np.where(in_outage, 0, distances), 8).max(axis=-1))
    habit = peaks[..., max(peaks.shape[-1] - 1 - outliers, 0), None]
    return np.asarray(in_outage | (is_far & (distances > 2 * habit)))


def _usual(sizes: Array, usable: Mask) -> Array:
    return zero_filled(quantile(np.where(usable, sizes, np.nan), USUAL))


def _with_forecasts(profile: Profile, found: Deviations, usable: Mask) -> Profile:
    """What the statistics are worked out with. No unit is finer than the values are written."""
    length, coarseness = usable.shape[-1], profile.resolution / profile.unit
    local = np.abs(statistics.from_the_local_level(found.with_tail, length))
    profile = replace(
        profile,
        slopes=autoregression.fit(found.values, usable, profile.period),
        local_unit=np.maximum(_usual(local, usable), coarseness),
        swing=np.maximum(_usual(np.abs(found.values[..., -length:]), usable), coarseness),
        relations=_relations(np.where(usable, found.own, 0)) if profile.relations.size else profile.relations,
    )
    errors = statistics.forecast_errors(found, length, profile)
    shapes = novelty.shapes_of(statistics.softened_values(found, profile))
    return replace(
        profile, error_unit=np.maximum(_usual(errors, usable), coarseness / 2), shapes=_drawn(shapes, usable)
    )


def _relations(deviations: Array) -> Array:
    """The matrix that takes from each feature its ridge regression on the others."""
    clipped = deviations.clip(-CALM, CALM).astype(float)
    width, rows = clipped.shape[1:]
    covariance = clipped @ clipped.swapaxes(1, 2) / rows
    ridge = np.diagonal(covariance, 0, 1, 2) * width / rows + 1 / rows
    precision = np.linalg.inv(covariance + ridge[..., None] * np.eye(width))
    return np.asarray(precision / np.diagonal(precision, 0, 1, 2)[..., None], np.float32)


def _drawn(shapes: Array, usable: Mask) -> Array:
    """Some of each group's shapes, spread by the golden ratio so that they miss no phase of a cycle.

    A short history repeats them, or too many of its rows would find themselves.
    """
    lengths = usable.shape[-1] - np.flip(usable.any(axis=1), axis=-1).argmax(axis=-1, keepdims=True)
    numbers = 1 + np.arange(KEPT_SHAPES) % np.maximum(lengths // 8, 1)
    places = (numbers * (5**0.5 - 1) / 2 % 1 * lengths).astype(int)
    return np.take_along_axis(shapes, places[:, None, None], axis=-1)


def _with_usual_sizes(profile: Profile, sizes: list[Array], usable: Mask, pace: Pace) -> Profile:
    """Half a step in the written values is added to each, so that no size is judged by one of nothing."""
    half_a_step = profile.resolution / profile.unit / 2
    units = {
        "local deviation": profile.local_unit,
        "jump": profile.local_unit,
        "forecast error": 2 * profile.error_unit,
        "new value": profile.swing,
    }
    middles, spans = np.empty_like(profile.middles), np.empty_like(profile.spans)
    for at, (statistic, size) in enumerate(zip(STATISTICS, sizes, strict=True)):
        middle, usual = map(zero_filled, quantiles(np.where(usable, size, np.nan), 0.5, USUAL))
        usual = usual + half_a_step / units.get(statistic.name, 1)
        middles[..., at], spans[..., at] = middle, np.maximum(usual - middle, usual / 5)
    longest = STATISTICS.index(Statistic("deviation", 4 if pace.is_coarse else LONGEST_WINDOW))
    wander = middles[..., longest] + spans[..., longest]
    spans[..., [not _is_used(each, profile, pace) for each in STATISTICS]] = np.inf
    return replace(profile, middles=middles, spans=spans, wander=wander)


def _is_used(statistic: Statistic, profile: Profile, pace: Pace) -> bool:
    """A day or a month counts for itself, and a mean of several would dilute it."""
    if statistic.name == "broken relation":
        return bool(profile.relations.size)
    return statistic.rows == 1 or not pace.is_coarse


def _with_bounds(profile: Profile, rows: Residuals, found: Deviations, pace: Pace) -> Profile:
    distances = np.where(found.missing, np.nan, np.abs(found.own))
    usual_peak, worst = quantiles(np.fmax.reduce(in_blocks(distances, BLOCK), axis=-1), USUAL, 1)
    level_range = quantiles(np.where(found.missing, np.nan, found.level), 0, 1)
    band = np.fmax(quantile(distances, BAND), CALM)
    outlier = np.fmax(rules.PEAK * usual_peak, rules.OUTLIER)
    if pace.is_coarse:  # with fewer rows in a year, chance reaches less far
        least = rules.OUTLIER * (DAY / 2 / profile.step[:, None]) ** RARER
        outlier = np.maximum(least, 1.2 * band).astype(np.float32)
    return replace(
        profile,
        band=band,
        outlier=outlier,
        gross=GROSS * np.fmax(worst, rules.OUTLIER),
        value_range=zero_filled(np.stack(quantiles(rows.scaled, 1 - BAND, BAND), axis=-1)),
        level_range=zero_filled(np.stack(level_range, axis=-1)),
    )


def _tail(ratios: Array, profile: Profile, rows: Ints) -> Array:
    """The ratios of one row in ten and of one in a hundred. A history with faults cannot raise them far.

    New rows go farther than the history did, and most so if it wandered and had few independent rows.
    """
    at_one, at_two = map(zero_filled, quantiles(ratios, 0.9, 0.99))
    independent_rows = rows * median(profile.jitter / profile.unit) ** 2
    at_two = (at_two * (UNSEEN + 1 / np.sqrt(independent_rows))).clip(*TAIL)
    return np.stack([at_one.clip(at_two / 3, at_two / 1.2), at_two], axis=-1, dtype=np.float32)


def trained_on_noise(groups: int, width: int, pace: Pace) -> tuple[Profile, Memory]:
    """The profile of Gaussian noise whose unit is 1, for every feature; and a memory with only its shapes."""
    length = 64 * BLOCK
    noise = np.random.default_rng(0).normal(0, 1 / 1.645, (1, 1, length)).astype(np.float32)
    rows = Residuals(
        noise, noise.copy(), np.ones_like(noise), np.zeros((1, length), bool), np.array([length])
    )
    used = Memory.blank(1, 1, pace)
    one, _ = trained(rows, Profile.blank(1, 1), used, pace, Columns(["noise"], ["noise"]), 0)
    profile, memory = Profile.blank(groups, width), Memory.blank(groups, width, pace)
    for name, array in profile.arrays().items():
        if name != "relations":
            array[:] = getattr(one, name)
    memory.shapes[:] = used.shapes
    return profile, memory
