"""Several series side by side, so that one array operation serves them all."""

from dataclasses import dataclass

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.times import Times


@dataclass(frozen=True)
class Panel:
    """Each line is one group's rows, oldest first. A short line is padded at its end, with NaN throughout."""

    groups: Ints  # (groups,): each line's place among the model's groups
    values: Floats  # (groups, features, rows)
    times: Times  # (groups, rows)
    lengths: Ints  # (groups,): the rows before the padding
