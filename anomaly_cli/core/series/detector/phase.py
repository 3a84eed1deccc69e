"""Follows a cycle that has slipped, as a job every 100 minutes does when its host is restarted.

The last few cycles are folded into one, and matched with the learnt pattern at every shift by their circular
cross-correlation. So a slip is an incident for a few cycles, and is expected from then on.
"""

from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import TINY, Floats, Ints, positions_by_value
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK, LONGEST_WINDOW
from anomaly_cli.core.series.expectation import Expected
from anomaly_cli.core.series.expectation.cycles import Cycles
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, last_places, zero_filled

HALF_LIFE = 2  # cycles, so that one run at the wrong time moves nothing
CLEARLY = 2  # one fit is better than another if its squared error is so many times smaller


def in_phase(expected: Expected, panel: Panel, scaled: Array, cycles: Cycles, memory: Memory) -> Expected:
    """With each cycle moved by its slip. One that is too long for the memory stays where it was learnt."""
    lengths = np.where(cycles.entries.kept[panel.groups], cycles.slots[panel.groups], 0)
    lengths[lengths > memory.folded.shape[-1]] = 0
    if not lengths.any():
        return expected
    centre = np.array(np.broadcast_to(expected.centre, scaled.shape))
    every_slot = cycles.slots_at(panel.groups, panel.times.instants)
    for length, lines in positions_by_value(lengths.ravel()):
        if not length:
            continue
        groups, features = at = np.divmod(lines, lengths.shape[1])
        pattern = cycles.entries.entries[cycles.entries.index[panel.groups[groups], features], :length]
        slots, timed = every_slot[at], ~np.isnan(panel.times.instants[groups])
        learnt = np.take_along_axis(pattern, slots, axis=1)
        observed = np.where(timed, scaled[at] - centre[at] + learnt, np.nan)

        each, blocks = np.arange(len(lines)), panel.lengths[groups] // BLOCK
        folded = _folded(observed, slots, memory.folded[groups, features, :, :length])
        slips = _slips(folded[:, :-1], pattern, memory.slip[at])
        memory.folded[groups, features, :, :length] = folded[each, blocks]
        memory.slip[at] = slips[each, blocks]

        moved = (slots + np.repeat(slips[:, :-1], BLOCK, axis=1)) % length
        centre[at] += (np.take_along_axis(pattern, moved, axis=1) - learnt) * timed
    return replace(expected, centre=centre)


def _folded(observed: Array, slots: Ints, remembered: Floats) -> Floats:
    """(lines, blocks + 1, 2, slots): each slot's fading sum and count, up to the end of each block."""
    (lines, rows), length = observed.shape, remembered.shape[-1]
    shape = lines, rows // BLOCK + 1, length
    cells = np.ravel_multi_index((np.arange(lines)[:, None], np.arange(rows) // BLOCK, slots), shape).ravel()
    sums = np.bincount(cells, zero_filled(observed).ravel(), np.prod(shape))
    counts = np.bincount(cells, ~np.isnan(observed).ravel(), np.prod(shape))
    folded: Floats = np.stack([sums.reshape(shape), counts.reshape(shape)], axis=2, dtype=float)
    folded[:, 0] += remembered
    fading = 0.5 ** (BLOCK / max(HALF_LIFE * length, LONGEST_WINDOW))
    for block in range(1, shape[1]):
        folded[:, block] += fading * folded[:, block - 1]
    return folded


def _slips(folded: Floats, pattern: Array, remembered: Ints) -> Ints:
    """In slots: the remembered one, then one after each block. It stays as it is while no shift fits."""
    seen = folded[:, :, 1] > TINY
    means = np.where(seen, folded[:, :, 0] / folded[:, :, 1], 0)
    means -= seen * (means.sum(axis=-1, keepdims=True) / seen.sum(axis=-1, keepdims=True))
    centred = (pattern - pattern.mean(axis=-1, keepdims=True))[:, None].astype(float)
    products = np.fft.irfft(np.fft.rfft(means).conj() * np.fft.rfft(centred), pattern.shape[-1])

    flat_error = np.square(means).sum(axis=-1)
    errors = (flat_error + np.square(centred).sum(axis=-1))[..., None] - 2 * products
    least = errors.min(axis=-1) + TINY
    best = np.where(CLEARLY * least < errors[..., 0], errors.argmin(axis=-1), 0)
    fits = np.pad(CLEARLY * least < flat_error, [(0, 0), (1, 0)])
    return np.take_along_axis(np.column_stack([remembered, best]), last_places(fits), axis=1)
