"""A control chart on the residuals (Alwan and Roberts, 1988), at several scales of time at once."""

from collections.abc import Iterable, Iterator

import numpy as np

from anomaly_cli.core.series.windows import Array, continued, moving_means, nearer_zero, zero_filled

BEND = 3.0  # spreads. Beyond that a residual counts by its logarithm, and cannot drown the rest
TAIL = 64  # the longest window
# For each statistic: how many rows it averages, and whether it measures the level, as opposed to a change.
WINDOWS = np.array([1, 4, 16, 64, 1, 4, 4, 16, 2])
OF_LEVEL, JUMP = np.arange(len(WINDOWS)) < 4, 4
RELATED = 64  # with more features than this, their relations are not watched
SUPPORT = 1e9


def deviations(residuals: Array, short: Array, long: Array, spread: Array, sides: Array) -> Array:
    """From whichever level is nearer, and from the long one: shape (groups, 2, features, rows)."""
    far = residuals - long
    both = np.stack([nearer_zero(residuals - short, far), far], axis=1)
    both /= BEND * spread[:, None]
    if sides.any():
        both[both * sides[:, None] < 0] = 0
    return np.asarray(BEND * np.arcsinh(both))


def statistics(both: Array, paused: Array, tails: Array, jitter: Array, relations: Array) -> Iterator[Array]:
    """Each statistic of `WINDOWS`, for each row. A missing value counts as 0, and makes no jump."""
    rows = both.shape[-1]
    joined = continued(tails[:, :2], both)
    jumps = zero_filled(joined[:, 0, :, TAIL:] - joined[:, 0, :, TAIL - 1 : -1])
    if paused.any():
        jumps = np.where(paused[:, None], 0, jumps)
    joined = zero_filled(joined)
    near, far = moving_means(joined[:, 0], 32), moving_means(joined[:, 1], 64)
    sizes = moving_means(continued(tails[:, 2], np.abs(jumps)) - jitter[..., None], 16)
    yield from (near[width][..., -rows:] for width in (1, 4))
    yield from (
        nearer_zero(far[width][..., -rows:], SUPPORT * far[4][..., -rows:])
        if SUPPORT < 99
        else far[width][..., -rows:]
        for width in (16, 64)
    )
    yield jumps
    yield near[4][..., -rows:] - near[32][..., -rows - 4 : -4]
    yield from (sizes[width][..., -rows:] for width in (4, 16))
    if relations.size:  # each feature less what the others lead us to expect of it
        yield (relations.astype(float) @ near[2][..., -rows:]).astype(np.float32)


def evidence(each: Iterable[Array], scales: Array, *, peaks: bool) -> tuple[Array, Array]:
    """For each cell, the mean size of its statistics in their `scales`; and the largest, with `peaks`."""
    sizes = (np.abs(values) / scales[:, at, :, None] for at, values in enumerate(each))
    total = next(sizes)
    largest, count = total.copy(), 1
    for size in sizes:
        total += size
        count += 1
        if peaks:
            np.maximum(largest, size, out=largest)
    return total / count, largest


def combined(cells: Array) -> Array:
    """One statistic for each row. The 3-norm hears both one loud column and many quiet ones."""
    total = np.zeros_like(cells[:, 0])
    for cubes in (cells * cells * cells).swapaxes(0, 1):  # in a fixed order, whatever the shape
        total += cubes
    return np.asarray(np.cbrt(total))
