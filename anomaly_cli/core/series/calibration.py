"""Running the chart over the training rows, to set its scales and the reference that scores are read from."""

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.series import chart, levels, reference, urgency
from anomaly_cli.core.series.chart import Statistic
from anomaly_cli.core.series.profile import CAP, Context, Memory, Profile
from anomaly_cli.core.series.windows import Array, last_places, median, moving_means, quantiles, zero_filled

COVERAGE = 0.98  # of the rows, by a spread or a scale
OUTAGE, OUTAGE_ROWS = 6, 16  # times the upper quartile of the residuals' sizes, in most of so many rows
LEAST_SHIFT = 0.25  # in spreads: a smaller change of level does not matter, however sure it is
FEW_SAMPLES = 50  # a series that wanders has shown its range only after this many independent rows
LEAST_EXTREME = 1.6  # scales: what Gaussian noise reaches in some thousands of rows
RIDGE = 0.2
OF_LEVEL = Statistic.ROW, Statistic.RECENT, Statistic.OFFSET, Statistic.LASTING, Statistic.RELATION
OF_JUMPS = Statistic.JUMP, Statistic.JITTER, Statistic.UNREST


def calibrate(
    profile: Profile,
    memory: Memory,
    values: Floats,
    residuals: Array,
    shape: Array,
    paused: Mask,
    context: Context,
) -> Array:
    """Fills in the rest of the profile and the memory. `shape` is each row's share of the usual spread.

    Gives the residuals from the long level, in spreads, with NaN in an outage.
    """
    block = int(profile.block[0])
    memory.block_means[:] = zero_filled(median(residuals[..., : levels.WINDOW * block]))[..., None]
    short, long = levels.follow_levels(residuals, 0, block, memory.block_means, memory.block_sums)
    present, (outage, spikes) = ~np.isnan(residuals), _outages((residuals - long) / shape, context.outages)
    left_out = outage | spikes | ~present
    trust = (
        np.where(left_out, np.nan, np.float32(1)) if left_out.any() else 1
    )  # a factor that leaves them out

    profile.level_range[:] = _range(short * trust)
    profile.value_range[:] = _range(values * trust)
    steps = np.diff(np.sort((values * trust)[..., -reference.MEMORY :]))
    resolution = zero_filled(median(np.where(steps > 0, steps, np.nan))) / profile.unit
    profile.resolution[:] = np.minimum(resolution, CAP)
    noise = np.abs(residuals - short) / shape
    spread = np.fmax(quantiles(noise * trust, COVERAGE)[0], np.maximum(profile.resolution, 1e-4))
    spread = np.where(profile.cap < CAP, 1, spread)[..., None]
    profile.spread[:] *= spread
    profile.noise[:] = np.maximum(_mean(noise * trust) / spread[..., 0], 0.2)
    memory.noise_means[:] = 1
    noise /= spread * profile.noise[..., None]
    levels.follow_noise(noise, 0, block, memory.noise_means, memory.noise_sums)

    both = chart.deviations(residuals, short, long, shape * spread, context.sides)
    near = both[:, 0] * trust
    profile.jitter[:] = _mean(np.abs(np.diff(near)))
    if profile.relations.size:
        profile.relations[:] = _relations(zero_filled(near))

    def statistics(deviations: Array) -> list[Array]:
        memory.chart_tails[:, :2], memory.chart_tails[:, 2] = 0, profile.jitter[..., None]
        return list(
            chart.statistics(deviations, paused, memory.chart_tails, profile.jitter, profile.relations)
        )

    each = statistics(np.where(spikes[:, None], np.nan, both) if spikes.any() else both)
    coarseness, doubt = np.where(resolution > 0, profile.resolution / spread[..., 0], 1), _doubt(near)
    profile.scales[:] = 1
    for kind, statistic in zip(Statistic, each, strict=False):
        profile.scales[:, :, kind.at] = _scales(kind, statistic * trust, coarseness, doubt).swapaxes(0, 1)

    each = list(chart.sizes(each, profile.scales, present))
    _refer_to(memory, chart.combined(chart.mean_size(each)), np.asarray(outage.any(axis=1)))
    if spikes.any():  # they are not normal, but an incident must stand out from them
        each = list(chart.sizes(statistics(both), profile.scales, present))
    profile.extreme[:] = (each[Statistic.ROW.at] * ~outage).max(axis=-1, initial=LEAST_EXTREME)
    lines = urgency.charts(each, both, profile.scales, profile.extreme)[0]
    urgency.start_peaks(lines, np.asarray(outage.any(axis=1)), memory.peaks, memory.unfinished_peaks)
    return np.asarray((residuals - long) / (shape * spread) * trust)


def _mean(values: Array) -> Array:
    return np.asarray(zero_filled(values).sum(axis=-1) / np.maximum((~np.isnan(values)).sum(axis=-1), 1))


def _range(values: Array) -> Array:
    return zero_filled(np.stack(quantiles(values, 1 - COVERAGE, COVERAGE), axis=-1))


def _outages(deviations: Array, most: int) -> tuple[Mask, Mask]:
    """The rare episodes that lie far off: the long ones, and those of any length. Many are a habit."""
    rows, sizes = deviations.shape[-1], np.abs(zero_filled(deviations))
    far = sizes > OUTAGE * quantiles(sizes, 0.75)[0][..., None]
    if not far.any():
        return far, far
    ahead = np.pad(far.astype(np.float32), [(0, 0), (0, 0), (0, OUTAGE_ROWS - 1)])
    long = (moving_means(ahead, OUTAGE_ROWS)[OUTAGE_ROWS] > 0.5) & (rows > 8 * OUTAGE_ROWS)
    return _if_rare(long, chart.TAIL + OUTAGE_ROWS, most), far & _if_rare(far, OUTAGE_ROWS // 2, most)


def _if_rare(marked: Array, aftermath: int, most: int) -> Mask:
    """The marked rows and those just after them, where they make few episodes."""
    within = np.arange(marked.shape[-1]) - last_places(marked) < aftermath
    within &= np.logical_or.accumulate(marked, axis=-1)
    episodes = (np.diff(within, prepend=False) & within).sum(axis=-1, keepdims=True)
    return np.asarray(within & (episodes <= most))


def _relations(deviations: Array) -> Array:
    """The matrix that takes from each feature its ridge regression on the others."""
    clipped = deviations[..., -reference.MEMORY :].clip(-2, 2).astype(float)
    width, rows = clipped.shape[1:]
    covariance = clipped @ clipped.swapaxes(1, 2) / rows
    ridge = np.diagonal(covariance, 0, 1, 2) * (RIDGE + width / rows) + 1e-3
    precision = np.linalg.inv(covariance + ridge[..., None] * np.eye(width))
    return np.asarray(precision / np.diagonal(precision, 0, 1, 2)[..., None])


def _doubt(deviations: Array) -> Array:
    """How much farther the level may wander than it did. Von Neumann's ratio gives the independent rows."""
    samples = deviations.shape[-1] * _mean(np.diff(deviations) ** 2) / (4 * _mean(deviations**2))
    return np.asarray(np.nan_to_num(1 + (FEW_SAMPLES / samples) ** 2, nan=1).clip(1, 10))


def _scales(kind: Statistic, statistic: Array, coarseness: Array, doubt: Array) -> Array:
    """Upwards and downwards. Each leans halfway to its own side, so that bursts do not hide a drop."""
    low, high = zero_filled(np.stack(quantiles(statistic, (1 - COVERAGE) / 2, (1 + COVERAGE) / 2)))
    either = zero_filled(quantiles(np.abs(statistic), COVERAGE)[0])
    scales = (either + np.maximum([either, either] if kind in OF_JUMPS else [high, -low], 0)) / 2
    scales = np.maximum(scales, np.maximum(coarseness / kind.rows**0.5, 1e-3))
    if kind in OF_LEVEL:
        scales = np.maximum(scales, LEAST_SHIFT) * doubt
    return np.asarray(scales * (1 + (kind.rows / statistic.shape[-1]) ** 0.5))


def _refer_to(memory: Memory, statistic: Array, outage: Mask) -> None:
    rows, length = statistic.shape[1], min(reference.STRETCH, statistic.shape[1])
    memory.statistics[:, -length:] = statistic[:, -length:]
    stretches, faulty = (
        each[:, rows % length :].reshape(len(each), -1, length) for each in (statistic, outage)
    )
    clean = np.asarray(~faulty.any(axis=2))
    fading = np.exp(np.arange(-clean.shape[1], 0) * length / reference.MEMORY)
    memory.counts[:] = reference.histogram(stretches, fading * (clean | ~clean.any(axis=1, keepdims=True)))
    memory.knots[:] = reference.knots_of(memory.counts)
