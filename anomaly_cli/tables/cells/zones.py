"""Time zones. pandas does the work, since Arrow ignores the rule for later years in a zone's file."""

import numpy as np
import pandas as pd

from anomaly_cli.core.arrays import Floats


def utc_offsets(instants: Floats, zone: str) -> Floats:
    """How many seconds the zone's clock is ahead of UTC at each instant."""
    utc = _whole_seconds(instants)
    local = utc.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return np.where(np.isnan(instants), np.nan, local.asi8 - utc.asi8)


def instants_in(clock: Floats, zone: str) -> Floats:
    """When the zone's clock read these times. An hour that is repeated is taken the first time."""
    first = np.ones(len(clock), bool)
    local = _whole_seconds(clock).tz_localize(zone, ambiguous=first, nonexistent="shift_forward")
    return np.asarray(local.as_unit("s").asi8 + clock % 1)


def _whole_seconds(seconds: Floats) -> pd.DatetimeIndex:
    """Those outside the years 1 to 9999 have no rules to look up."""
    known = np.nan_to_num(seconds).clip(-6e10, 2e11)
    return pd.DatetimeIndex(np.floor(known).astype(np.int64).astype("datetime64[s]"))
