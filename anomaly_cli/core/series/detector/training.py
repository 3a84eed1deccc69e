"""Running the detector over the training rows, to measure each series' profile and fill its memory."""

from dataclasses import replace

import numpy as np

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.detector import autoregression, levels, rules, scores, stages, statistics
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK, STATISTICS, Pace, Profile
from anomaly_cli.core.series.detector.residuals import Residuals
from anomaly_cli.core.series.detector.scores import USUAL
from anomaly_cli.core.series.windows import Array, in_blocks, median, quantile, quantiles, zero_filled

BAND = 0.99
FINEST = 1e-6  # of a resolution: single precision holds no more
OPT = dict(trim=1, nf=0.5, w={}, ob=1.5)


def trained(
    rows: Residuals, profile: Profile, memory: Memory, pace: Pace, columns: Columns, outliers: int
) -> tuple[Profile, Array]:
    """The profile with its sizes measured, and the rows' deviations. So many `outliers` are left out."""
    profile = _with_unit(rows, profile, memory, pace, outliers)
    rows = rows.widened(profile.unit).after_the_waiting(memory)
    found = stages.deviations(rows, profile, memory, pace, columns)
    length, present = rows.residuals.shape[-1], ~found.missing
    # The first rows have no whole windows behind them.
    usable = present & (np.arange(length) >= np.minimum(BLOCK, rows.lengths // 4)[:, None, None])
    coarseness = profile.resolution / profile.unit

    def usual(sizes: Array) -> Array:
        return zero_filled(quantile(np.where(usable, sizes, np.nan), USUAL))

    slopes = autoregression.fit(found.with_tail, usable, profile.period)
    local = np.maximum(usual(np.abs(statistics.from_the_local_level(found.with_tail, length))), coarseness)
    error = usual(np.abs(autoregression.errors(found.with_tail, length, slopes, profile.period)))
    error = np.maximum(error, coarseness / 2)
    profile = replace(profile, slopes=slopes, inner=np.stack([local, error], axis=-1))

    if profile.relations.size:
        profile.relations[:] = _relations(np.where(usable, found.own, 0))
    sizes = list(statistics.sizes(found.with_tail, length, profile, memory, rows.blocks))
    floors = {"deviation": coarseness, "local deviation": coarseness / local, "jump": coarseness / local}
    floors |= {
        "forecast error": coarseness / 2 / error,
        "broken relation": coarseness,
        "novelty": coarseness * OPT["nf"],
    }
    scales = np.stack(
        [
            (usual(size) + floors[each.name] / 2) / OPT["w"].get(at, 1)
            for at, (each, size) in enumerate(zip(STATISTICS, sizes, strict=True))
        ],
        -1,
    )
    scales[..., [each.rows > pace.settling for each in STATISTICS]] = np.inf
    if not profile.relations.size:
        scales[..., -1] = np.inf
    distances = np.where(present, np.abs(found.own), np.nan)
    usual_peak = quantile(np.fmax.reduce(in_blocks(distances, BLOCK), axis=-1), USUAL)
    profile = replace(
        profile,
        scales=scales,
        band=np.fmax(quantile(distances, BAND), stages.CALM),
        outlier=np.fmax(OPT["ob"] * usual_peak, rules.OUTLIER),
        value_range=zero_filled(np.stack(quantiles(rows.scaled, 1 - BAND, BAND), axis=-1)),
        level_range=zero_filled(np.stack(quantiles(np.where(present, found.level, np.nan), 0, 1), axis=-1)),
    )
    memory.level_range[:] = profile.level_range
    judged = stages.judgement(rows, found, sizes, profile, memory)
    stages.severities(rows, found, judged, profile, memory, pace, columns.sides)
    memory.references[:] = scores.usual_peaks(memory.peaks, len(columns.owners))[..., None]
    memory.rows[:], memory.unused[:] = rows.lengths, True
    return profile, np.where(present, found.own, np.nan)


def _relations(deviations: Array) -> Array:
    """The matrix that takes from each feature its ridge regression on the others."""
    clipped = deviations.clip(-stages.CALM, stages.CALM).astype(float)
    width, rows = clipped.shape[1:]
    covariance = clipped @ clipped.swapaxes(1, 2) / rows
    ridge = np.diagonal(covariance, 0, 1, 2) * width / rows + 1 / rows
    precision = np.linalg.inv(covariance + ridge[..., None] * np.eye(width))
    return np.asarray(precision / np.diagonal(precision, 0, 1, 2)[..., None])


def _with_unit(rows: Residuals, profile: Profile, memory: Memory, pace: Pace, outliers: int) -> Profile:
    """Also starts the level where the rows start, and blanks the outliers among them."""
    memory.medians[:] = median(rows.residuals[..., : 2 * pace.settling])[..., None]
    medians = levels.stretch_medians(rows.residuals, memory.medians.copy(), rows.blocks, pace)
    distances = np.abs(rows.residuals - levels.level(medians, pace)) / rows.spread
    steps = np.diff(np.sort(rows.scaled))
    resolution = np.maximum(np.nan_to_num(median(np.where(steps > 0, steps, np.nan)), nan=1), FINEST)
    unit = np.fmax(quantile(distances, USUAL), resolution)

    sizes = np.pad(zero_filled(distances), [(0, 0), (0, 0), (3, 3)])
    own, around = sizes[..., 3:-3], np.maximum(sizes[..., :-6], sizes[..., 6:])
    profile = replace(profile, spike=np.where(own > 3 * around, own, 0).max(axis=-1) / unit)
    peaks = np.sort(zero_filled(np.fmax.reduce(in_blocks(distances, 8), axis=-1)))
    habit = peaks[..., max(peaks.shape[-1] - 1 - outliers, 0)]
    far = distances > np.maximum(rules.OUTLIER * unit, 2 * habit)[..., None]
    if OPT["trim"]:
        rows.residuals[far] = np.nan
    jitter = np.fmax(median(levels.block_jitters(rows.residuals / rows.spread)), resolution)
    return replace(profile, resolution=resolution, unit=unit, jitter=jitter)


def trained_on_noise(groups: int, width: int, pace: Pace) -> tuple[Profile, Memory]:
    """The profile of Gaussian noise whose unit is 1, for every feature; and a memory with only its shapes."""
    noise = np.random.default_rng(0).normal(0, 1 / 1.645, (1, 1, 64 * BLOCK)).astype(np.float32)
    rows = Residuals(
        noise, noise.copy(), np.ones_like(noise), np.zeros(noise.shape[1:], bool), np.array([noise.size])
    )
    used = Memory.blank(1, 1, pace)
    one, _ = trained(rows, Profile.blank(1, 1), used, pace, Columns(["noise"], ["noise"]), 0)
    profile, memory = Profile.blank(groups, width), Memory.blank(groups, width, pace)
    for name, array in profile.arrays().items():
        if name != "relations":
            array[:] = getattr(one, name)
    memory.shapes[:] = used.shapes
    return profile, memory
