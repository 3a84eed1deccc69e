"""Which columns to blame for a flagged row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.baseline import Baseline
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.model import Model
from anomaly_cli.core.sample import Groups

MOST_REASONS = 3
# After the first, a column is named if it is this many conditional deviations out: the lower
# figure while the row would still be flagged without the columns named so far.
NOTABLE, STRIKING = 2.0, 4.0


@dataclass(frozen=True)
class Reason:
    direction: str  # high or low; for a category, new or unusual
    column: str
    value: float | str
    expected: float | str | None


def explain(
    model: Model, values: Floats, groups: Groups | None, typed: Mapping[str, Sequence[str]]
) -> list[list[Reason]]:
    """Reasons for each row, worst first. `typed` holds the cells of the categorical columns.

    The worst cell is made a gap and the rest are judged again, since one wild value makes its correlates look odd too.
    """
    columns, remaining = model.columns, np.array(values)
    blamed = np.full((len(values), MOST_REASONS), -1)
    active, needed = np.arange(len(values)), np.full(len(values), -1.0)
    with np.errstate(all="ignore"):
        for turn in range(MOST_REASONS):
            blame = _blame(model, remaining[active], groups and groups[active])
            named = blame.max(axis=1) > needed
            active, worst = active[named], blame.argmax(axis=1)[named]
            blamed[active, turn], remaining[active, worst] = worst, np.nan
            if turn + 1 < MOST_REASONS:
                needed = np.where(
                    model.flags(model.score(remaining[active], groups and groups[active])), NOTABLE, STRIKING
                )
        features = columns.features(remaining)
        expected, highs = np.empty(features.shape), np.empty(features.shape)
        for baseline, at in model.baselines(groups):
            expected[at], highs[at] = baseline.expected(features[at]), baseline.high

    starts = np.searchsorted(columns.owners, np.arange(len(columns.names) + 1)).tolist()

    def reason(row: int, column: int) -> Reason:
        name, value, start = columns.names[column], float(values[row, column]), starts[column]
        if name not in columns.levels:
            usual = columns.value(name, float(expected[row, start]))
            return Reason(
                "high" if value > usual else "low", name, value, usual if abs(usual) < np.inf else None
            )
        odds = expected[row, start : starts[column + 1] - 1].copy()
        odds[int(value) : int(value) + 1] = -1
        direction = "unusual" if highs[row, start + int(value)] > 0 else "new"
        return Reason(direction, name, typed[name][row], columns.levels[name][odds.argmax()])

    return [
        [reason(row, column) for column in found if column >= 0] for row, found in enumerate(blamed.tolist())
    ]


def _blame(model: Model, values: Floats, groups: Groups | None) -> Floats:
    blame, features = np.empty(values.shape), model.columns.features(values)
    for baseline, at in model.baselines(groups):
        blame[at] = _by_column(baseline, model.columns, features[at])
    return np.where(np.isnan(values), -1, np.nan_to_num(blame))


def _by_column(baseline: Baseline, columns: Columns, features: Floats) -> Floats:
    starts: Ints = np.searchsorted(columns.owners, np.arange(len(columns.names)))
    blame = np.maximum.reduceat(baseline.blame(features), starts, axis=1)
    for name in columns.levels:
        column = columns.names.index(name)
        blame[:, column] = np.maximum(
            blame[:, column], baseline.joint_blame(features, columns.owners == column)
        )
    return np.asarray(blame)
