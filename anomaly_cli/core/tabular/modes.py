"""A scanned table in which the rows fall into separate states, such as a machine's idle and busy ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask, positions_by_value
from anomaly_cli.core.tabular.baseline import Baseline


@dataclass(frozen=True)
class States(Baseline):
    """Each row is judged by the state that suits it best. The fields of `Baseline` are the first state's."""

    states: tuple[Baseline, ...] = ()

    def score(self, features: Floats) -> Floats:
        assert self.fence is not None
        return np.asarray(self.fence.score_at(self.fence.level * self._standing(features).min(axis=0)))

    def expected(self, features: Floats) -> Floats:
        return self._by_state(features, features.shape, Baseline.expected)

    def blame(self, features: Floats, *, alone: bool = False) -> Floats:
        return self._by_state(features, features.shape, lambda state, rows: state.blame(rows, alone=alone))

    def joint_blame(self, features: Floats, together: Mask) -> Floats:
        return self._by_state(
            features, (len(features),), lambda state, rows: state.joint_blame(rows, together)
        )

    def _standing(self, features: Floats) -> Floats:
        """In each state, where 1 is its fence."""
        features = self._framed(features)
        return np.array(
            [state.fence.normalised(state.score(features)) for state in self.states if state.fence]
        )

    def _by_state(
        self, features: Floats, shape: tuple[int, ...], method: Callable[[Baseline, Floats], Floats]
    ) -> Floats:
        result = np.empty(shape)
        for state, at in positions_by_value(self._standing(features).argmin(axis=0)):
            result[at] = method(
                replace(self.states[state], frame=self.frame and self.frame[at]), features[at]
            )
        return result
