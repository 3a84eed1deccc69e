"""Two signs of trouble that need no model: a value beyond all recent ones, and one that stands still."""

import numpy as np

from anomaly_cli.core.series.windows import Array, continued, last_places, moving_means

WINDOWS = (1, 8, 64)
NOISE_RANGE = np.array([4.1, 1.45, 1.0], np.float32)  # either way, in mean jumps, for each window
LAG = 8  # a row is compared with those at least this far back, so that a short climb is one step
TAIL = WINDOWS[-1] + LAG
ERA = 4096  # a record stands for the rest of its era and all of the next
MARGIN = 5.0  # a record counts if it widens the range by this over the root of the rows behind it


def start_records(values: Array, tail: Array, extremes: Array) -> None:
    """From the training rows."""
    first = max(values.shape[-1] // ERA - 1, 0) * ERA
    signs = np.repeat(np.array([1, -1], np.float32), len(WINDOWS))
    tail[:], extremes[:] = values[..., first, None], signs[:, None] * values[:, None, None, :, first]
    follow_records(values[..., first:], first, tail, extremes)


def follow_records(values: Array, seen: int, tail: Array, extremes: Array) -> tuple[Array, Array]:
    """How far each window's mean lies beyond its record, and the range of its records.

    `extremes` (groups, 2, 2 × windows, features) has the highs and negated lows of this era and the last.
    """
    rows, means = values.shape[-1], moving_means(continued(tail, values), WINDOWS[-1])
    signed = np.stack([sign * means[width][..., -rows - LAG :] for sign in (1, -1) for width in WINDOWS], 1)
    records = np.empty((*signed.shape[:-1], rows), np.float32)
    for start in range(-(seen % ERA), rows, ERA):
        part = np.s_[..., max(start, 0) : min(start + ERA, rows)]
        if start >= 0:
            extremes[:, 1] = extremes[:, 0]
            extremes[:, 0] = signed[..., start]
        running = np.maximum(np.maximum.accumulate(signed[part], axis=-1), extremes[:, 0, ..., None])
        extremes[:, 0], records[part] = running[..., -1], np.maximum(running, extremes[:, 1, ..., None])
    return np.maximum(*np.split(signed[..., LAG:] - records, 2, 1)), np.add(*np.split(records, 2, 1))


def margins(
    beyond: Array, ranges: Array, seen: int, surprise: Array, resolution: Array, noise: Array
) -> Array:
    """By how many margins each row breaks a record.

    It counts only as far as it is a `surprise`, and lies past the next value that can be written, and past
    the range of plain noise.
    """
    least = np.maximum(ranges, 2 * NOISE_RANGE[:, None, None] * noise[:, None])
    expected = beyond > surprise[:, None]  # the pattern itself is at a record, as at a weekend
    beyond = np.where(expected, (surprise - NOISE_RANGE[0] * noise)[:, None], beyond)
    beyond -= np.maximum(resolution[:, None, :, None], (least - ranges) / 2)
    excess = np.sort((beyond / (least + 1e-30)).max(axis=1), axis=1)
    behind = np.minimum(np.arange(seen, seen + excess.shape[-1]), 1.5 * ERA)
    # Of many features, some are always at a record.
    return np.asarray(excess[:, -1 - excess.shape[1] // 8] * (np.sqrt(behind) / MARGIN).astype(np.float32))


def follow_repeats(values: Array, last: Array) -> Array:
    """How many rows before each cell had the same value. `last` holds the latest value and that count."""
    same = continued(last[..., :1], values)[..., :-1] == values
    repeats, rows = np.zeros(values.shape, np.int32), values.shape[-1]
    at = np.flatnonzero(same)  # mostly few, so only these are looked at
    starts = at[last_places((np.diff(at, prepend=-2) > 1) | (at % rows == 0))]
    repeats.flat[at] = at - starts + 1 + (starts % rows == 0) * last[..., 1].flat[at // rows]
    last[..., 1] = repeats[..., -1]
    return repeats
