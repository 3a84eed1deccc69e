"""Plain statistics of the deviations, which are averaged with equal weights.

No one of them suits every series, and a mean of many holds on series that it was not chosen for.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.series.detector import autoregression, novelty
from anomaly_cli.core.series.detector.deviations import Deviations
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.detector.profile import BLOCK, LONGEST_WINDOW, SHAPE_ROWS, Profile
from anomaly_cli.core.series.windows import Array, moving_max, moving_means, moving_median_of_three

LOUD = 3.0  # units: five standard deviations of Gaussian noise. Beyond that, a size counts by its logarithm


def softened(values: Array, unit: Array | float = 1.0) -> Array:
    """In units, and logarithmic beyond `LOUD` of them, so that one huge value cannot drown the rest."""
    return np.asarray(np.copysign(softened_sizes(np.abs(values), unit), values))


def softened_sizes(sizes: Array, unit: Array | float) -> Array:
    """`softened`, of what is never negative. numpy's own asinh is far slower on most processors."""
    sizes = sizes * (1 / (LOUD * unit))
    sizes.clip(0, 1e15, out=sizes)
    result = np.square(sizes)
    result += 1
    np.sqrt(result, out=result)
    result += sizes
    np.log(result, out=result)
    result *= LOUD
    return np.asarray(result)


def sizes(found: Deviations, profile: Profile, memory: Memory, blocks: Ints) -> Iterator[Array]:
    """Each of `STATISTICS` in turn, without its sign."""
    rows = found.level.shape[-1]
    soft = softened(found.with_tail[..., -rows - LONGEST_WINDOW :])
    means = moving_means(soft, LONGEST_WINDOW)
    for width in (1, 4, 16, LONGEST_WINDOW):
        yield np.abs(means[width][..., -rows:])

    local = softened(from_the_local_level(found.with_tail, rows + 4), profile.local_unit[..., None])
    yield np.abs(local[..., -rows:])
    yield np.abs(moving_means(local, 4)[4][..., -rows:])
    yield np.abs(np.diff(local)[..., -rows:])

    errors = softened_sizes(forecast_errors(found, rows + BLOCK, profile), profile.error_unit[..., None])
    mean_errors = moving_means(errors, BLOCK)
    for width in (1, 8, BLOCK):
        yield mean_errors[width][..., -rows:]

    yield novelty.among_recent(soft[..., -rows - SHAPE_ROWS + 1 :], memory.shapes, blocks)
    distances = np.abs(found.with_tail[..., -rows - SHAPE_ROWS + 1 :])
    in_swings = softened_sizes(distances, profile.swing[..., None])
    from_expected = np.sqrt(moving_means(np.square(in_swings), SHAPE_ROWS)[SHAPE_ROWS])
    yield np.minimum(novelty.among_fixed(softened_values(found, profile), profile.shapes), from_expected)

    recent = means[4][..., -rows:]
    yield np.abs(profile.relations @ recent) if profile.relations.size else np.zeros_like(recent)


def mean_size(sizes: Iterable[Array], profile: Profile) -> Array:
    """For each cell, the mean excess of its statistics: 0 up to the median size, and 1 at the usual size."""
    in_use = np.isfinite(profile.spans).sum(axis=-1, keepdims=True, dtype=np.float32)
    weights = 1 / (profile.spans * in_use)
    total: Array = np.zeros(1, np.float32)
    for at, size in enumerate(sizes):
        excess = size - profile.middles[..., at, None]
        excess.clip(0, np.inf, out=excess)
        excess *= weights[..., at, None]
        total = np.add(total, excess, out=excess)
    return total


def from_the_local_level(deviations: Array, rows: int) -> Array:
    """That level is the remedian of the 27 rows before (Rousseeuw and Bassett, 1990): a quick median."""
    level = deviations[..., -rows - 27 : -1]
    for gap in (1, 3, 9):
        level = moving_median_of_three(level, gap)
    return np.asarray(deviations[..., -rows:] - level)


def softened_values(found: Deviations, profile: Profile) -> Array:
    rows = found.level.shape[-1] + SHAPE_ROWS - 1
    return softened(found.values[..., -rows:], profile.swing[..., None])


def forecast_errors(found: Deviations, rows: int, profile: Profile) -> Array:
    """Their sizes. They are of the values, whose own past often says more than a pattern of few repeats.

    A jump that was expected, as for a nightly job, is no surprise. After one, the deviation's jump counts.
    """
    errors = np.abs(autoregression.errors(found.values, rows, profile.slopes, profile.period))
    own_jumps = np.diff(found.with_tail[..., -rows - BLOCK :])
    was_expected = np.abs(np.diff(found.values[..., -rows - BLOCK :]) - own_jumps) > LOUD
    if was_expected.any():
        np.minimum(errors, np.abs(own_jumps[..., -rows:]), out=errors, where=moving_max(was_expected, BLOCK))
    return errors
