"""Two signs of trouble that need no model: a value beyond all recent ones, and one that stands still."""

import numpy as np

from anomaly_cli.core.series.windows import Array, continued, last_places, moving_means

WINDOWS = (1, 8, 64)
LAG = (
    8  # a row is compared with those at least this far back, so that a climb of a few rows counts as one step
)
TAIL = WINDOWS[-1] + LAG
ERA = 4096  # a record stands for the rest of its era and all of the next
MARGIN = 6.0  # a record counts if it widens the range by this over the root of the rows behind it


def start_records(values: Array, tail: Array, extremes: Array) -> None:
    """From the training rows."""
    first = max(values.shape[-1] // ERA - 1, 0) * ERA
    tail[:], extremes[:] = values[..., first, None], _signs()[:, None] * values[:, None, None, :, first]
    follow_records(values[..., first:], first, values[..., 0], tail, extremes)


def _signs() -> Array:
    return np.repeat(np.array([1, -1], np.float32), len(WINDOWS))


def follow_records(values: Array, seen: int, least: Array, tail: Array, extremes: Array) -> Array:
    """By how many margins each row, or its recent mean, breaks a record by more than the `least`.

    `extremes` (groups, 2, 2 × windows, features) has the highs and negated lows of this era and the last.
    """
    rows, means = values.shape[-1], moving_means(continued(tail, values), WINDOWS[-1])
    signed = np.stack(
        [sign * means[width][..., -rows - LAG :] for sign in (1, -1) for width in WINDOWS], axis=1
    )
    records = np.empty((*signed.shape[:-1], rows), np.float32)
    for start in range(-(seen % ERA), rows, ERA):
        part = np.s_[..., max(start, 0) : min(start + ERA, rows)]
        if start >= 0:
            extremes[:, 1] = extremes[:, 0]
            extremes[:, 0] = signed[..., start]
        running = np.maximum(np.maximum.accumulate(signed[part], axis=-1), extremes[:, 0, ..., None])
        extremes[:, 0], records[part] = running[..., -1], np.maximum(running, extremes[:, 1, ..., None])
    beyond = signed[..., LAG:] - records - least[:, None, :, None]
    highs, lows = np.s_[:, : len(WINDOWS)], np.s_[:, len(WINDOWS) :]
    excess = np.maximum(beyond[highs], beyond[lows]) / (records[highs] + records[lows] + 1e-30)
    behind = np.minimum(np.arange(seen, seen + rows), 1.5 * ERA)
    excess = np.sort(excess.max(axis=1), axis=1)[
        :, -1 - values.shape[1] // 8
    ]  # of many features, some always do
    return np.asarray(excess * (np.sqrt(behind) / MARGIN).astype(np.float32))


def follow_repeats(values: Array, last: Array) -> Array:
    """How many rows before each cell had the same value. `last` holds the latest value and that count."""
    changed = continued(last[..., :1], values)[..., :-1] != values
    if changed.all():
        last[..., 1] = 0
        return np.zeros(values.shape, np.int32)
    since = last_places(np.concatenate([changed[..., :1], changed], axis=-1))[..., 1:]
    repeats = np.arange(1, values.shape[-1] + 1) - since + (since == 0) * last[..., 1:].astype(int)
    last[..., 1] = repeats[..., -1]
    return np.asarray(repeats)
