"""When each row was measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
NEVER = -1e18  # before any time, and unlike minus infinity a number that can be stored and checked


@dataclass(frozen=True)
class Times:
    """Seconds since 1970, and NaN for a row with no usable time."""

    instants: Floats  # these order the rows and measure durations
    clock: Floats  # what the wall clock read, which the seasons follow: the instant plus its UTC offset
    zoned: bool = False  # they were written with an offset, or as epoch numbers

    def __getitem__(self, rows: Mask | Ints | slice) -> "Times":
        return replace(self, instants=self.instants[rows], clock=self.clock[rows])

    @staticmethod
    def joined(parts: "Sequence[Times]") -> "Times":
        instants = np.concatenate([part.instants for part in parts])
        return Times(
            instants, np.concatenate([part.clock for part in parts]), any(part.zoned for part in parts)
        )


def iso(instant: float, offset: float, *, zoned: bool) -> str:
    """What a clock `offset` seconds ahead of UTC read, in ISO 8601; with that offset if `zoned`."""
    offset = round(offset)
    clock = datetime(1970, 1, 1) + timedelta(seconds=instant + offset)
    return (clock.replace(tzinfo=timezone(timedelta(seconds=offset))) if zoned else clock).isoformat()
