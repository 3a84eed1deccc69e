"""When each row was measured."""

from dataclasses import dataclass

from anomaly_cli.core.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Times:
    """Seconds since 1970, and NaN for a row with no usable time."""

    instants: Floats  # these order the rows and measure durations
    clock: Floats  # what the wall clock read, which the seasons follow: the instant plus its UTC offset

    def __getitem__(self, rows: Mask | Ints | slice) -> "Times":
        return Times(self.instants[rows], self.clock[rows])
