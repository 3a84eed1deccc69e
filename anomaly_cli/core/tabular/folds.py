"""Dealing training rows into folds, so that a held-out row is as new to the model as a fresh one will be."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anomaly_cli.core.arrays import Floats, Ints, squared_norms, thinned

FOLDS = 5
# Neighbouring rows are near copies, so blocks are held out, not single rows. Five long blocks would
# hold whole hosts out of a sorted file, and blind the model; so many short ones are dealt into the folds.
BLOCKS, BLOCK_ROWS = (25, 100), 20
# A run ends where the medians of so many rows before and after differ this much more than they usually do.
STEP_ROWS, STEP = 7, 4


def deal_folds(rows: Floats) -> Ints:
    """Blocks of rows, dealt in turn. Each steady run, such as one host's rows, reaches every fold."""
    longest = max(len(rows) / np.clip(len(rows) // BLOCK_ROWS, *BLOCKS), 1)
    bounds = np.r_[0, _change_points(rows), len(rows)]
    runs = np.diff(bounds)
    start, length = np.repeat(bounds[:-1], runs), np.repeat(runs, runs)  # of each row's run
    blocks = np.minimum(np.maximum(np.rint(length / longest), FOLDS), length).astype(int)
    folds: Ints = ((np.arange(len(rows)) - start) * blocks // length + start) % FOLDS
    together = folds[_originals(rows)]
    return together if np.ptp(together) else folds


def _change_points(rows: Floats) -> Ints:
    """The peaks of a moving difference of medians. Drift, and a lone spike, make none."""
    if len(rows) < BLOCKS[0] * STEP_ROWS:  # the blocks are shorter than any run that could be found
        return np.zeros(0, int)
    rows = np.nan_to_num(thinned(rows.T, BLOCKS[0]).T)
    medians = np.sort(sliding_window_view(rows, STEP_ROWS, axis=0))[..., STEP_ROWS // 2]
    steps = squared_norms(medians[STEP_ROWS:] - medians[:-STEP_ROWS])
    peaks = sliding_window_view(np.pad(steps, STEP_ROWS), 2 * STEP_ROWS + 1).argmax(axis=1) == STEP_ROWS
    return np.flatnonzero(peaks & (steps > STEP * np.median(steps))) + STEP_ROWS


def _originals(rows: Floats) -> Ints:
    """For each row, the one that it is a copy of, or itself.

    Rows are equal by chance if their values are common, or if each half of them recurs in other rows too.
    """
    rows, originals = np.nan_to_num(rows), np.arange(len(rows))
    first, kinds = distinct_rows(rows)
    if len(first) == len(rows):
        return originals
    expected = np.full(len(first), float(len(rows)))  # equal rows, if the columns were independent
    for column in rows.T:
        _, values, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected *= counts[values[first]] / len(rows)
    halves = [distinct_rows(half)[1] for half in np.array_split(rows[first], 2, axis=1)]
    by_chance = (expected > 1) | np.all([np.bincount(half)[half] > 1 for half in halves], axis=0)
    return np.where(by_chance[kinds], originals, first[kinds])


def distinct_rows(rows: Floats) -> tuple[Ints, Ints]:
    """The first row of each kind, and each row's kind."""
    keys = (np.nan_to_num(rows) * np.cos(np.arange(rows.shape[1]))).sum(axis=1)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
