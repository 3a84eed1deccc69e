"""A group with a short history borrows the daily and weekly patterns of one with a long history."""

import numpy as np

from anomaly_cli.core.arrays import Ints, Mask, thinned
from anomaly_cli.core.series.expectation.week import Week
from anomaly_cli.core.series.windows import Array, zero_filled

MOST_LENDERS = 32


def lenders_of(week: Week, old: Mask) -> Array:
    """The whole weeks of some old groups: (lenders, features, slots)."""
    patterned = week.patterned.any(axis=-1)
    groups = thinned(np.flatnonzero(old & patterned), MOST_LENDERS)
    slots = np.arange(7 * week.each_day)
    return np.broadcast_to(
        week.centre(groups, slots[None, None]), (*week.daily.kept[groups].shape, len(slots))
    )


def borrowed(lenders: Array, scaled: Array, slots: Ints) -> Array:
    """For each line, the multiple of a lender's week that fits it best, if that halves the variance.

    `slots` is (groups, rows), and the result (groups, features, slots of a week).
    """
    present = ~np.isnan(scaled)
    count = present.sum(axis=-1, keepdims=True)

    def centred(values: Array) -> Array:
        return np.asarray((values - (values * present).sum(axis=-1, keepdims=True) / count) * present)

    own = centred(zero_filled(scaled).clip(-2, 2))
    most = np.vecdot(own, own) / 2
    weeks = np.zeros((*scaled.shape[:2], lenders.shape[-1]), np.float32)
    for lender in lenders:
        shape = centred(lender[:, slots].swapaxes(0, 1))
        product = np.vecdot(own, shape)
        factor = product / np.vecdot(shape, shape)
        better = (factor > 0) & (factor * product > most)
        most = np.where(better, factor * product, most)
        weeks[better] = (factor[..., None] * lender)[better]
    return weeks
