"""Stamps in UTC do not say where the clocks on the wall are, so they may have changed since training."""

from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.times import DAY, HOUR

ZONES = "Europe/Berlin", "America/New_York", "Australia/Sydney"  # nearly all clocks change with one of these
_LAST_DAY = 200 * 365


def possible_shifts(trained: int, days: Ints) -> dict[int, Mask]:
    """The seconds by which some clock has moved since the day `trained`, and on which of the days."""
    if not days.size:
        return {}
    few = np.ptp(days) < 1000
    distinct = np.arange(days.min(), days.max() + 1) if few else np.unique(days)
    then = _offsets(trained)
    moved = np.array([[*_offsets(day) - then, *_offsets(day + 1) - then] for day in distinct.tolist()])
    marked = {shift: (moved == shift).any(axis=1) for shift in (HOUR, -HOUR)}
    return {shift: when[np.searchsorted(distinct, days)] for shift, when in marked.items() if when.any()}


@lru_cache(4096)
def _offsets(day: int) -> Ints:
    """Of each zone from UTC, as the day begins."""
    instant = DAY * min(max(day, 0), _LAST_DAY)
    offsets = (datetime.fromtimestamp(instant, ZoneInfo(zone)).utcoffset() or timedelta() for zone in ZONES)
    return np.array([int(offset.total_seconds()) for offset in offsets])
