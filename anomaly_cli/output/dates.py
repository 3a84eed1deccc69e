"""Times for people to read."""

from datetime import datetime, timedelta

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.times import DAY


def _moment(clock: float, *, dated: bool = True, timed: bool = True) -> str:
    time = datetime(1970, 1, 1) + timedelta(seconds=int(clock))
    hour = f"{time:%H:%M:%S}".removesuffix(":00")
    return ", ".join([f"{time:%a} {time.day} {time:%b %Y}"] * dated + [hour] * timed)


def period(span: Floats) -> str:
    """Such as `Wed 11 Mar 2026, 08:00 to 09:30`; nothing if it is not known."""
    if np.isnan(span).any():
        return ""
    (first_day, first_hour), (last_day, last_hour) = (divmod(int(end), DAY) for end in span)
    timed = bool(first_hour or last_hour)
    end = _moment(span[1], dated=first_day != last_day, timed=timed)
    return _moment(span[0], timed=timed) + f" to {end}" * bool(span[0] != span[1])
