"""Names for the kinds of array in use, and the few operations on them that numpy lacks."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]
Cell = TypeVar("Cell", bound=np.generic)

TINY = 1e-9  # on a scale of about 1, a difference below this is rounding
FAR = 1e100  # scaled values are cut off here where their products must stay finite
POWERS_OF_TEN = 10.0 ** np.arange(309)


def positions_by_value(values: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct value, with the positions that hold it in rising order."""
    if len(values):
        ids = _narrowed(values - values.min())
        order = np.argsort(ids, kind="stable")
        for positions in np.split(order, run_starts(ids[order])[1:]):
            yield int(values[positions[0]]), positions


def order_by_id(ids: Ints) -> Ints:
    """A stable order of ids, which are never negative."""
    return np.argsort(_narrowed(ids), kind="stable")


def _narrowed(ids: Ints) -> Ints:
    """In the narrowest type that holds them, which numpy sorts by radix."""
    return ids.astype(np.min_scalar_type(ids.max(initial=0)))


def rising_order(keys: Ints) -> Ints | slice:
    """An index that sorts the keys, stably. It copies nothing if they are in order already."""
    return slice(None) if (keys[1:] >= keys[:-1]).all() else order_by_id(keys - keys.min())


def run_starts(values: Ints) -> Ints:
    """Where each run of equal values begins."""
    is_new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_new[1:])
    return np.flatnonzero(is_new)


def squared_norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def squared_distances(rows: Floats, others: Floats) -> Floats:
    distances = rows @ (-2 * others.T)
    distances += squared_norms(rows)[:, None]
    distances += squared_norms(others)
    return distances


def thinned(rows: NDArray[Cell], most: int) -> NDArray[Cell]:
    """At most `most` rows, evenly spread."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def lower_quantiles(rows: Floats, *shares: float) -> Floats:
    """For each share, the value of each column at or just below it. NaN is skipped; 0 for no values."""
    ordered, last = np.sort(rows, axis=0), np.count_nonzero(~np.isnan(rows), axis=0) - 1
    return np.nan_to_num(np.take_along_axis(ordered, np.outer(shares, last.clip(0)).astype(int), axis=0))


def medians(rows: Floats) -> Floats:
    """The lower median of each column."""
    return np.asarray(lower_quantiles(rows, 0.5)[0])


def mostly_zero(rows: Floats) -> Mask:
    """For each column. Of deviations from the median, this tells a sparse count from a measurement."""
    return np.asarray(medians(np.abs(rows)) == 0)


def highest(scores: Floats, number: int) -> Ints:
    """Where the highest scores are: highest first, NaN last, and of equal scores the earliest."""
    ranks = np.nan_to_num(scores, nan=-np.inf)
    least = np.partition(ranks, -number)[-number] if number < len(ranks) else -np.inf
    near = np.flatnonzero(ranks >= least)
    return near[np.argsort(-ranks[near], kind="stable")[:number]]


def rounded(values: Floats, digits: int) -> Floats:
    """To so many significant digits."""
    with np.errstate(all="ignore"):
        decimals = digits - 1 - np.floor(np.log10(np.abs(values).clip(1e-10, 1e300)))
        # Only whole powers of ten are exact, so large values are divided and small ones multiplied.
        places = decimals.astype(int)  # any will do for NaN
        up, down = POWERS_OF_TEN.take(places, mode="clip"), POWERS_OF_TEN.take(-places, mode="clip")
        return np.asarray(np.rint(values * up / down) * down / up + 0.0)  # adding zero turns −0 into 0
