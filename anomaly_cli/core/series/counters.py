"""Running totals, which are judged by their rate of increase."""

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.series.windows import continued, forward_filled, last_places

FEWEST_RISES = 10  # fewer happen in a row by chance
RISES_FOR_A_FALL = 20  # a total that starts afresh each day has 23, if it is read hourly


def look_like_counters(values: Floats) -> Mask:
    changes = np.diff(forward_filled(values))
    rises, falls = (changes > 0).sum(axis=-1), (changes < 0).sum(axis=-1)
    return np.asarray(rises >= np.maximum(FEWEST_RISES, RISES_FOR_A_FALL * falls))


def rates(totals: Floats, instants: Floats, longest: Floats | float, last: Floats) -> Floats:
    """The increase in a second since the reading before. `last` holds that reading and its time.

    There is no rate backwards in time or across more than `longest` seconds, as when a sample is missed or
    the clock changes; nor across a fall to below half, which is a reset or a wrap.
    """
    joined = continued(last[..., 0, :], totals)
    when = continued(last[..., 1, :], np.broadcast_to(instants[:, None], totals.shape))
    before, then = joined, when
    if not (present := np.isfinite(joined)).all():
        before, then = (np.take_along_axis(each, last_places(present), -1) for each in (joined, when))
        last[..., 0, 0], last[..., 1, 0] = before[..., -1], then[..., -1]
    before, elapsed = before[..., :-1], when[..., 1:] - then[..., :-1]
    rate = (totals - before) / elapsed
    reset = (rate < 0) & (totals < before / 2)
    return np.where(~reset & (elapsed > 0) & (elapsed <= longest), rate, np.nan)
