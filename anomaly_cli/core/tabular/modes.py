"""A scanned table in which the rows fall into separate modes, such as a machine's idle and busy ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask, positions_by_value
from anomaly_cli.core.tabular.baseline import Baseline


@dataclass(frozen=True)
class Modes(Baseline):
    """Each row is judged by the mode that suits it best. The fields of `Baseline` are the first mode's."""

    modes: tuple[Baseline, ...] = ()

    def score(self, features: Floats) -> Floats:
        assert self.fence is not None
        return np.asarray(
            self.fence.score_at(self.fence.rarity * self._relative_scores(features).min(axis=0))
        )

    def expected(self, features: Floats) -> Floats:
        return self._by_mode(features, features.shape, Baseline.expected)

    def blame(self, features: Floats, *, alone: bool = False) -> Floats:
        return self._by_mode(features, features.shape, lambda mode, rows: mode.blame(rows, alone=alone))

    def joint_blame(self, features: Floats, together: Mask) -> Floats:
        return self._by_mode(features, (len(features),), lambda mode, rows: mode.joint_blame(rows, together))

    def _relative_scores(self, features: Floats) -> Floats:
        """Shape (modes, rows). 1 is a mode's fence."""
        features = self._within_group(features)
        return np.array([mode.fence.normalised(mode.score(features)) for mode in self.modes if mode.fence])

    def _by_mode(
        self, features: Floats, shape: tuple[int, ...], method: Callable[[Baseline, Floats], Floats]
    ) -> Floats:
        result = np.empty(shape)
        for mode, at in positions_by_value(self._relative_scores(features).argmin(axis=0)):
            scaling = self.group_scaling[at] if self.group_scaling else None
            result[at] = method(replace(self.modes[mode], group_scaling=scaling), features[at])
        return result
