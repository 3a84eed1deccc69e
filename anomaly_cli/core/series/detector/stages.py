"""The way of a panel's rows through the detector, from their residuals on."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.detector import levels, rules, scores
from anomaly_cli.core.series.detector.memory import RECORD_WINDOWS, Memory
from anomaly_cli.core.series.detector.profile import (
    BLOCK,
    LONGEST_WINDOW,
    STATISTICS,
    Pace,
    Profile,
    Statistic,
)
from anomaly_cli.core.series.detector.residuals import Residuals
from anomaly_cli.core.series.detector.statistics import LOUD
from anomaly_cli.core.series.windows import (
    Array,
    continued,
    in_blocks,
    last_places,
    moving_max,
    windows_at,
)

CALM = 1.7  # units: Gaussian noise is within this in 199 rows of 200
GROSS = 12.0  # units: twenty standard deviations
LARGEST = 1e9  # of a deviation, so that its square is far from overflow


@dataclass(frozen=True)
class Deviations:
    """How far each cell lies from its level."""

    level: Array
    medians: Array  # that the level is of
    unit: Array  # at this hour, and with today's noise
    with_tail: Array  # in units, after those of earlier rows. A missing one repeats the one before it
    missing: Mask

    @property
    def own(self) -> Array:
        return self.with_tail[..., -self.level.shape[-1] :]


@dataclass(frozen=True)
class Judgement:
    scores: Array  # (groups, rows)
    blame: Array  # each cell's part in that
    calm: Mask  # the cell is no reason for an incident, whatever the windows hold
    usual_peak: Array  # (groups, rows)


def deviations(rows: Residuals, profile: Profile, memory: Memory, pace: Pace, columns: Columns) -> Deviations:
    medians = levels.stretch_medians(rows.residuals, memory.medians, rows.blocks, pace)
    level = levels.level(medians, pace)
    jitters = levels.block_jitters(rows.residuals / rows.spread)
    noise = levels.noise(jitters, profile.jitter, memory.jitters, rows.blocks)
    unit = np.maximum(rows.spread * profile.unit[..., None], profile.resolution[..., None]) * noise
    own = ((rows.residuals - level) / unit).clip(-LARGEST, LARGEST)
    if columns.sides.any():
        own[own * columns.sides[:, None] < 0] = 0
    if columns.unwatched:
        own[:, np.isin(columns.feature_names, columns.unwatched)] = np.nan
    missing = np.isnan(own)
    with_tail = continued(memory.deviations, own, rows.blocks * BLOCK)
    if missing.any():
        with_tail = _held(with_tail)
        memory.deviations[:] = windows_at(with_tail, rows.blocks * BLOCK, pace.tail)
    return Deviations(level, medians, unit, with_tail, missing)


def _held(cells: Array) -> Array:
    """Each NaN replaced by the value before it. Only these places are visited, since they are mostly few."""
    places = np.flatnonzero(np.isnan(cells))
    first_of_run = places[last_places(np.diff(places, prepend=-2) > 1)]
    cells.flat[places] = cells.flat[first_of_run - 1]
    return cells


def mean_size(sizes: Iterable[Array], profile: Profile) -> Array:
    """For each cell, the mean of its statistics, each in its own usual size. An infinite one is not used."""
    weights = 1 / (profile.scales * np.isfinite(profile.scales).sum(axis=-1, keepdims=True, dtype=np.float32))
    return np.asarray(sum(size * weights[..., at, None] for at, size in enumerate(sizes)))


def judgement(
    rows: Residuals, found: Deviations, sizes: Iterable[Array], profile: Profile, memory: Memory
) -> Judgement:
    cells = mean_size(sizes, profile)
    cells[found.missing] = 0
    distances = np.abs(found.with_tail[..., -cells.shape[-1] - LONGEST_WINDOW :])
    whole = scores.norm(cells)
    latest, older = scores.references(whole, _in_a_long_fault(distances), memory, rows.blocks)

    # The windows still hold a spike when it is over, and after a gap they hold what may no longer be so.
    now, worst = distances[..., LONGEST_WINDOW:], moving_max(distances, LONGEST_WINDOW)[..., 1:]
    fallen = (worst > LOUD) & (now < worst / 2)
    plausible = _plausible_after_a_gap(rows, found, profile, memory)
    blame = _excused(cells, plausible | (fallen & (now < CALM)))
    row_scores = np.maximum(
        scores.tail_scores(scores.norm(blame), older), scores.unflagged(scores.tail_scores(whole, older))
    )
    return Judgement(row_scores, blame, plausible | (fallen & (now < LOUD)), latest.usual)


def _excused(cells: Array, calm: Mask) -> Array:
    """No more than an ordinary cell has: half of its usual size."""
    return np.where(calm, np.minimum(cells, np.float32(0.5)), cells)


def _in_a_long_fault(distances: Array) -> Mask:
    """(groups, rows): in or just after a block in which most of some feature's rows were gross."""
    mostly_gross = (in_blocks(distances > GROSS, BLOCK).sum(axis=-1) > BLOCK // 2).any(axis=1)
    lately = mostly_gross[:, 2:] | mostly_gross[:, 1:-1] | mostly_gross[:, :-2]
    return np.repeat(lately, BLOCK, axis=-1)


def _plausible_after_a_gap(rows: Residuals, found: Deviations, profile: Profile, memory: Memory) -> Mask:
    """After a gap, and in a new group's first day, any level is plausible that it may start at."""
    places = memory.rows[:, None] // BLOCK * BLOCK + np.arange(rows.gaps.shape[-1])
    gaps = rows.gaps & (np.arange(rows.gaps.shape[-1]) < rows.lengths[:, None])
    unsure = moving_max(continued(memory.gaps, gaps, rows.blocks * BLOCK), LONGEST_WINDOW)[:, 1:]
    unsure |= places < memory.trusted_from[:, None]
    if not unsure.any():
        return unsure[:, None]
    beyond = rows.residuals - rows.residuals.clip(memory.level_range[..., :1], memory.level_range[..., 1:])
    return np.asarray(unsure[:, None] & (np.abs(beyond) < CALM * found.unit))


def severities(
    rows: Residuals,
    found: Deviations,
    judged: Judgement,
    profile: Profile,
    memory: Memory,
    pace: Pace,
    sides: Floats,
) -> list[Array]:
    """By the first four of `RULES`."""
    distances = np.where(found.missing | judged.calm, 0, np.abs(found.own))
    blame = _excused(judged.blame, judged.calm)
    peak = rules.peak(blame, scores.norm(blame), judged.usual_peak)
    outlier = rules.outlier(distances, profile.outlier, memory, rows.blocks)

    usual_means = [STATISTICS.index(Statistic("deviation", width)) for width in (1, 4, LONGEST_WINDOW)]
    noise = profile.scales[..., usual_means] * profile.unit[..., None]
    slack = profile.resolution[..., None] + rules.RN * np.minimum(
        noise, profile.unit[..., None] * profile.inner[..., :1] / np.sqrt(RECORD_WINDOWS, dtype=np.float32)
    )
    record = rules.record(rows.scaled, slack, sides, memory, rows.blocks)
    record[judged.calm | found.missing | (peak < rules.RG / rules.PEAK)] = 0

    change = levels.steady_change(found.medians, pace)
    change[~(change * found.own > 0) | judged.calm | found.missing] = 0
    drift = rules.drift(change, noise[..., -1:])
    return [peak, outlier, record, drift]
