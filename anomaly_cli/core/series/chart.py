"""A control chart on the residuals (Alwan and Roberts, 1988), at several scales of time at once."""

from collections.abc import Iterable, Iterator
from enum import Enum

import numpy as np

from anomaly_cli.core.series.windows import Array, continued, moving_means, nearer_zero, zero_filled

BEND = 3.0  # spreads. Beyond that a residual counts by its logarithm, and cannot drown the rest
APART = 3.0  # spreads between the two levels, from which a row may belong to either
LOUD = 2.0  # spreads: five standard deviations of Gaussian noise
TAIL = 64  # the longest window
RELATED = 64  # with more features than this, their relations are not watched


class Statistic(Enum):
    """Each is a mean over the last `rows` rows."""

    ROW = 0, 1  # from the short level
    RECENT = 1, 4
    OFFSET = 2, 16  # from the long level
    LASTING = 3, 64
    JUMP = 4, 1  # from the row before
    STEP = 5, 4  # from the 32 rows before these
    JITTER = 6, 4  # of the jumps' sizes, less their usual one
    UNREST = 7, 16
    RELATION = 8, 8  # from what the other features lead us to expect

    def __init__(self, at: int, rows: int) -> None:
        self.at, self.rows = at, rows


def deviations(residuals: Array, short: Array, long: Array, spread: Array, sides: Array) -> Array:
    """From the short level and from the long one, in spreads: shape (groups, 2, features, rows)."""
    near, far = residuals - short, residuals - long
    if (
        apart := np.abs(short - long) > APART * spread
    ).any():  # so that the end of an outage is not a new one
        near = np.where(apart, nearer_zero(near, far), near)
    both = np.stack([near, far], axis=1)
    both /= BEND * spread[:, None]
    if sides.any():
        both[both * sides[:, None] < 0] = 0
    return np.asarray(BEND * np.arcsinh(both))


def statistics(both: Array, paused: Array, tails: Array, jitter: Array, relations: Array) -> Iterator[Array]:
    """Each `Statistic` for each row. A missing value counts as 0, and makes no jump.

    A long window counts only as far as the last few rows bear it out, or a spike would flag its whole length.
    """
    rows = both.shape[-1]
    joined = continued(tails[:, :2], both)
    jumps = zero_filled(joined[:, 0, :, TAIL:] - joined[:, 0, :, TAIL - 1 : -1])
    if paused.any():
        jumps = np.where(paused[:, None], 0, jumps)
    joined = zero_filled(joined)
    means = [moving_means(joined[:, 0], 32), moving_means(joined[:, 1], 64)]
    means.append(moving_means(continued(tails[:, 2], np.abs(jumps)) - jitter[..., None], 16))
    near, far, jerks = ({width: mean[..., -rows:] for width, mean in each.items()} for each in means)
    yield from (near[1], near[4], nearer_zero(far[16], far[4]), nearer_zero(far[64], far[4]), jumps)
    most = 2 * np.abs(near[4]) + 0.5
    yield np.maximum(np.minimum(near[4] - means[0][32][..., -rows - 4 : -4], most), -most)
    yield from (jerks[4], np.minimum(jerks[16], 2 * np.abs(jerks[4]) + 0.1))
    if relations.size:  # in double precision, where the order of a matrix product's sums does not show
        yield (relations.astype(float) @ nearer_zero(near[8], 2 * near[2])).astype(np.float32)


def ceilings(near: Array, tail: Array, band: float) -> Array:
    """The most that a row inside its `band` may score, while the short windows still hold an excursion.

    After a lone spike that is no alarm. The longer the trouble has lasted, the less one calm row counts.
    """
    largest = np.concatenate([np.fmax.reduce(np.abs(each), axis=1) for each in (tail, near)], axis=-1)
    shares, rows = moving_means((largest[:, :-1] > LOUD).astype(np.float32), 32), near.shape[-1]
    calm = (shares[4][:, -rows:] > 0) & ~(largest[:, -rows:] > band)
    found = np.full(calm.shape, np.inf)
    found[calm] = 2 + 2 * np.log2(32 * shares[32][:, -rows:][calm])
    return found


def sizes(each: Iterable[Array], scales: Array, present: Array) -> Iterator[Array]:
    """Each statistic in its scale upwards or downwards, and 0 for a cell that is not `present`."""
    up, down, complete = 1 / scales[:, 0, ..., None], -1 / scales[:, 1, ..., None], present.all()
    for at, statistic in enumerate(each):
        size = np.maximum(statistic * up[:, at], statistic * down[:, at])
        yield size if complete else size * present


def mean_size(each: Iterable[Array]) -> Array:
    total, count = np.zeros(1, np.float32), 0
    for size in each:
        total, count = total + size, count + 1
    return total / count


def combined(cells: Array) -> Array:
    """One statistic for each row. The 3-norm hears both one loud column and many quiet ones."""
    cubes = cells * cells * cells
    return np.asarray(np.cbrt(cubes.sum(axis=1, dtype=float).astype(np.float32)))
