"""The five rules that open an incident. Each gives every cell a severity, which opens one above 1."""

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.series.detector import levels
from anomaly_cli.core.series.detector.deviations import Deviations, Residuals
from anomaly_cli.core.series.detector.memory import KEPT_PEAKS, RECORD_WINDOWS, Memory
from anomaly_cli.core.series.detector.profile import BLOCK, LONGEST_WINDOW, Pace, Profile
from anomaly_cli.core.series.detector.scores import Judgement, excused, norm
from anomaly_cli.core.series.windows import Array, continued, in_blocks, moving_means, windows_at

RULES = ("peak", "outlier", "record", "drift", "stuck")
PEAK = 1.75  # times the usual peak
OUTLIER = 4.0  # units: six and a half standard deviations of Gaussian noise
UNMATCHED = 2.0  # times the second-worst deviation so far
RECORD = 6.0  # a record must widen the range by this, over the root of the rows behind it
DRIFT = 2.0  # times the usual size of the longest mean, in each of three half days running
STUCK = 10  # times the longest that a value stayed in training


def severities(
    rows: Residuals,
    found: Deviations,
    judged: Judgement,
    profile: Profile,
    memory: Memory,
    pace: Pace,
    sides: Floats,
) -> list[Array]:
    """By the first four of `RULES`. A cell that is calm or missing has none."""
    counts = ~(judged.calm | found.missing)
    is_unusual = 2 * judged.blame > judged.usual_peak[:, None]  # or what grows would always be at a record
    return [
        peak(excused(judged.blame, judged.calm), judged.usual_peak),
        outlier(found.distances * counts, profile, memory, rows.blocks, pace),
        record(rows.scaled, found.unit, profile, sides, memory, rows.blocks) * (counts & is_unusual),
        drift(found, profile, pace) * counts,
    ]


def peak(cells: Array, usual: Array) -> Array:
    """The row stands out from the series' earlier peaks, so a bursty series takes a larger burst."""
    loudest = np.maximum(cells.max(axis=1), 1e-9)
    return np.asarray(cells * (norm(cells) / (PEAK * usual * loudest))[:, None])


def outlier(distances: Array, profile: Profile, memory: Memory, blocks: Ints, pace: Pace) -> Array:
    """One cell is far out, which a mean would dilute.

    It must be gross, or at most one earlier block may have come near it. Among days, every one counts.
    """
    if pace.is_coarse:
        return np.asarray(distances / profile.outlier[..., None])
    peaks = in_blocks(distances, BLOCK).max(axis=-1)
    worst = _highest_so_far(memory.farthest[:, 0], peaks, blocks)
    second_worst = _highest_so_far(memory.farthest[:, 1], np.minimum(peaks, worst), blocks)
    bar = np.maximum(
        np.minimum(UNMATCHED * second_worst, profile.gross[..., None]), profile.outlier[..., None]
    )
    return np.asarray(distances / np.repeat(bar, BLOCK, axis=-1))


def record(
    scaled: Array, unit: Array, profile: Profile, sides: Floats, memory: Memory, blocks: Ints
) -> Array:
    """The value, or its mean over some rows, is clearly beyond all earlier ones, whatever their hour."""
    rows, count = scaled.shape[-1], scaled.shape[-1] // BLOCK
    means = moving_means(continued(memory.scaled, scaled, blocks * BLOCK), LONGEST_WINDOW)
    rows_behind = np.minimum(memory.rows[:, None] // BLOCK + np.arange(count), KEPT_PEAKS) * BLOCK
    margin = (RECORD / np.sqrt(rows_behind[:, None] + 1)).astype(np.float32)
    jitter = in_blocks(unit * profile.local_unit[..., None], BLOCK)

    def severity_of(mean: Array, high: Array, low: Array, width: int) -> Array:
        """Rounding and plain noise also take a value a little past a record."""
        needed = margin * (high - low) + profile.resolution[..., None]
        high, low = np.where(sides[:, None] < 0, np.inf, high), np.where(sides[:, None] > 0, -np.inf, low)
        beyond = np.maximum(mean - high[..., None], low[..., None] - mean)
        return np.asarray(beyond / (needed[..., None] + jitter / (2 * width**0.5)))

    severity = in_blocks(np.zeros_like(scaled), BLOCK)
    for at, width in enumerate(RECORD_WINDOWS):
        mean = in_blocks(means[width][..., -rows:], BLOCK)
        high = _highest_so_far(memory.records[:, 2 * at], np.fmax.reduce(mean, axis=-1), blocks)
        low = -_highest_so_far(memory.records[:, 2 * at + 1], -np.fmin.reduce(mean, axis=-1), blocks)
        np.fmax(severity, severity_of(mean, high[..., -count:], low[..., -count:], width), out=severity)
    # A slow rise sets its own bar. So the records of a few blocks before can hold an incident open.
    np.fmax(severity, severity_of(mean, high[..., :count], low[..., :count], width).clip(max=1), out=severity)
    severity = severity.reshape(scaled.shape)
    if passed_over := scaled.shape[1] // 8:  # of many features, some are always at a record
        severity = np.minimum(severity, np.sort(severity, axis=1)[:, -1 - passed_over, None])
    return np.asarray(np.log2(1 + severity))


def drift(found: Deviations, profile: Profile, pace: Pace) -> Array:
    """The series keeps moving one way, however slowly beside its noise from row to row."""
    change = levels.steady_change(found.medians, pace)
    outward = np.maximum(change * np.sign(found.own), 0)
    return np.asarray(outward / (DRIFT * profile.wander * profile.unit)[..., None])


def stuck(repeats: Array, stuck_after: Array) -> Array:
    """A value that always moved has stood still."""
    return np.asarray(np.log2(1 + repeats.astype(np.float32) / stuck_after[..., None]))


def worst(by_rule: list[Array], size: Array) -> tuple[Array, Array]:
    """Each cell's severity, and the place in `RULES` of the rule that gives it.

    Most rules count by logarithms, or against earlier faults. So that a taller spike always ranks higher,
    a cell that opens an incident is at least as severe as its `size`.
    """
    severity, rule = np.zeros_like(size), np.zeros(size.shape, np.int8)
    for at, own in enumerate(by_rule):
        np.maximum(rule, (own > severity) * np.int8(at), out=rule)  # far quicker than a masked copy
        np.fmax(severity, own, out=severity)
    return np.where(severity > 1, np.maximum(severity, size), severity), rule


def _highest_so_far(remembered: Array, by_block: Array, blocks: Ints) -> Array:
    """What is remembered, and then the highest after each block but the last. NaN until there is one."""
    highest = np.fmax.accumulate(np.concatenate([remembered, by_block], axis=-1), axis=-1)
    remembered[...] = windows_at(highest, blocks, remembered.shape[-1])
    return highest[..., :-1]
