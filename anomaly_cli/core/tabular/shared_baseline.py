"""Groups that each have a centre and a scale of their own, and share one baseline."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.features.scaling import Scaling


@dataclass(frozen=True)
class SharedBaseline:
    names: list[str]
    centres: Floats  # (groups, features); NaN where a group had no value
    scales: Floats
    baseline: Baseline  # of (x − centre) / scale
    sample: Floats | None = None  # what that was learnt from. A model file does not keep it

    @classmethod
    def load(cls, stored: Stored, names: list[str], sides: Floats) -> "SharedBaseline":
        centres = stored.floats("centres", len(names), len(sides))
        scales = stored.positive("scales", len(names), len(sides))
        require(not np.isinf(centres).any(), "centres")
        return cls(names, centres, scales, Baseline.load(stored, sides))

    def parts(self) -> dict[str, Any]:
        return self.baseline.parts() | {"centres": self.centres, "scales": self.scales}

    def for_rows(self, members: Ints) -> Baseline:
        """The baseline for one row of each of `members`, which are positions in `names`."""
        scaling = Scaling(self.centres.take(members, axis=0), self.scales.take(members, axis=0))
        return replace(self.baseline, group_scaling=scaling)
