"""From the statistics to a score, by the peaks that each series has had in its earlier blocks."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.series.detector.deviations import Deviations, Residuals
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK, LONGEST_WINDOW, Profile
from anomaly_cli.core.series.detector.statistics import LOUD, from_the_local_level
from anomaly_cli.core.series.windows import Array, continued, in_blocks, moving_max, quantile

USUAL = 0.9  # the quantile that is a usual size, or a usual peak
CALM = 1.7  # units: Gaussian noise is within this in 199 rows of 200
ORDINARY = np.float32(0.3)  # the mean statistic of a cell of Gaussian noise
FLAGGED = 2.0  # the score of one normal row in a hundred


@dataclass(frozen=True)
class Judgement:
    """A row's ratio is its statistic over the usual peak. Ratios are (groups, rows)."""

    ratio: Array  # by the peaks up to a day before, so that a long fault does not raise its own threshold
    whole_ratio: Array  # the same, with the calm cells too
    blame: Array  # each cell's part in the ratio
    calm: Mask  # the cell is no reason for an incident, whatever the windows hold
    usual_peak: Array  # by all earlier blocks

    def scores(self, profile: Profile) -> Array:
        """A row is not flagged for what came before it, but it does rank above the plain ones."""
        whole = _tail_scores(self.whole_ratio, profile.tail)
        unflagged = np.minimum(whole, FLAGGED - 0.2 / np.maximum(whole, 1))
        return np.maximum(_tail_scores(self.ratio, profile.tail), unflagged)


def judge(rows: Residuals, found: Deviations, cells: Array, profile: Profile, memory: Memory) -> Judgement:
    """`cells` holds the mean statistic of each."""
    cells[found.missing] = 0
    length = cells.shape[-1]
    distances = np.abs(found.with_tail[..., -length - LONGEST_WINDOW :])
    now, worst = distances[..., LONGEST_WINDOW:], moving_max(distances, LONGEST_WINDOW)[..., 1:]

    # The windows still hold a spike when it is over, and after a gap they hold what may no longer be so.
    fallen = (worst > LOUD) & (now < worst / 2)
    is_back = fallen & (now < CALM)
    if is_back.any():
        is_back &= (
            np.abs(from_the_local_level(found.with_tail, length)) < CALM * profile.local_unit[..., None]
        )
    plausible = _plausible_after_a_gap(rows, found, memory)
    blame = excused(cells, plausible | is_back)

    whole = norm(cells)
    after_gross = (worst > profile.gross[..., None]).any(axis=1)
    latest, older = _usual_peaks(np.where(after_gross, np.nan, whole), memory, rows.blocks)
    calm = plausible | (fallen & (now < LOUD))
    return Judgement(norm(blame) / older, whole / older, blame, calm, latest)


def excused(cells: Array, calm: Mask) -> Array:
    """A calm cell counts for no more than an ordinary one."""
    return np.where(calm, np.minimum(cells, ORDINARY), cells) if calm.any() else cells


def norm(cells: Array) -> Array:
    """One statistic for each row, which hears both one loud column and many quiet ones."""
    squares = np.square(cells, order="C")  # which fixes the order of the sum, whatever the panel's shape
    return np.asarray(np.sqrt(squares.sum(axis=1)))


def usual_peak(peaks: Array, width: int) -> Array:
    """With no peaks to go by, every feature may be at its usual size."""
    usual = np.nan_to_num(quantile(peaks, USUAL), nan=1 + width**0.5)
    return np.asarray(np.maximum(usual, 1), np.float32)


def _usual_peaks(statistic: Array, memory: Memory, blocks: Ints) -> tuple[Array, Array]:
    """For each row: by all earlier blocks, and as that stood a day before."""
    peaks = continued(memory.peaks, in_blocks(statistic, BLOCK).max(axis=-1), blocks)
    earlier = sliding_window_view(peaks[:, :-1], memory.peaks.shape[-1], axis=-1)
    latest = usual_peak(earlier, memory.last_value.shape[1])
    older = continued(memory.usual_peaks, latest, blocks)[..., : latest.shape[-1]]
    older = np.where(np.isnan(older), latest, older)
    return np.repeat(latest, BLOCK, axis=-1), np.repeat(older, BLOCK, axis=-1)


def _tail_scores(ratios: Array, tail: Array) -> Array:
    """−log₁₀ of the share of normal rows whose ratio is as high. The tail is taken to be exponential."""
    at_one, at_two = tail[:, :1], tail[:, 1:]
    return np.where(ratios < at_one, (ratios / at_one) ** 2, 1 + (ratios - at_one) / (at_two - at_one))


def _plausible_after_a_gap(rows: Residuals, found: Deviations, memory: Memory) -> Mask:
    """After a gap, and in a new group's first day, any level is plausible that it may start at."""
    offsets = np.arange(rows.gaps.shape[-1])
    gaps = rows.gaps & (offsets < rows.lengths[:, None])
    unsure = moving_max(continued(memory.gaps, gaps, rows.blocks * BLOCK), LONGEST_WINDOW)[:, 1:]
    unsure |= memory.rows[:, None] // BLOCK * BLOCK + offsets < memory.trusted_from[:, None]
    if not unsure.any():
        return unsure[:, None]
    nearest = rows.residuals.clip(memory.level_range[..., :1], memory.level_range[..., 1:])
    return np.asarray(unsure[:, None] & (np.abs(rows.residuals - nearest) < CALM * found.unit))
