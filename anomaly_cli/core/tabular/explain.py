"""Which columns to blame for a flagged row."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.columns import HUGE, Columns
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.reasons import MOST_REASONS, Reason
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.labels.classifier import Classifier, Judgement

# After the first, a column is named if it is this many conditional deviations out: the lower
# figure while the row would still be flagged without the columns named so far.
NOTABLE, STRIKING = 2.0, 4.0


class Explainable(Protocol):
    """What this file needs of a `TableModel`."""

    @property
    def columns(self) -> Columns: ...
    @property
    def classifier(self) -> Classifier | None: ...
    def score(self, values: Floats, groups: Groups | None) -> Floats: ...
    def flags(self, scores: Floats) -> Mask: ...
    def baselines(self, groups: Groups | None) -> Iterator[tuple[Baseline, Ints | slice]]: ...
    def judgement(self, features: Floats, groups: Groups | None) -> Judgement: ...


def expected_values(model: Explainable, values: Floats, groups: Groups | None) -> Floats:
    """Each cell as the rest of its row predicts it, less the cells to blame. NaN for a category."""
    columns = model.columns
    expected = np.full(values.shape, np.nan)
    flagged = np.flatnonzero(model.flags(model.score(values, groups)))
    with np.errstate(all="ignore"):
        trusted = np.array(values)
        if len(flagged):
            _, trusted[flagged] = _culprits(model, values[flagged], groups and groups[flagged])
        features = columns.features(np.where(np.abs(trusted) < HUGE, trusted, np.nan))
        is_numeric = ~np.isin(columns.names, list(columns.levels))
        for baseline, at in model.baselines(groups):
            own = expected[at]
            own[:, is_numeric] = baseline.each_expected(features[at], is_numeric[columns.owners])
            expected[at] = own
        for name, unit in columns.log_units.items():
            column = columns.names.index(name)
            expected[:, column] = np.sinh(expected[:, column]) * unit
    return expected


def explain(
    model: Explainable, values: Floats, groups: Groups | None, typed: Mapping[str, Sequence[str]]
) -> list[list[Reason]]:
    """Reasons for each row, worst first. `typed` holds the cells of the categorical columns."""
    columns = model.columns
    with np.errstate(all="ignore"):
        blamed, trusted = _culprits(model, values, groups)
        features = columns.features(np.where(np.abs(trusted) < HUGE, trusted, np.nan))
        expected, seen = np.empty(features.shape), np.empty(features.shape, bool)
        for baseline, at in model.baselines(groups):
            expected[at], seen[at] = baseline.expected(features[at]), baseline.high > 0

    def reason(row: int, column: int) -> Reason:
        name, value, start = columns.names[column], float(values[row, column]), columns.starts[column]
        if name not in columns.levels:
            usual = columns.value(name, float(expected[row, start]))
            return Reason(
                "high" if value > usual else "low",
                name,
                value,
                usual if abs(usual) < np.inf else None,
                unit=columns.units.get(name, ""),
            )
        categories, own = columns.levels[name], int(value)
        odds = np.where(np.arange(len(categories)) == own, -1, expected[row, start : start + len(categories)])
        return Reason(
            "unusual" if seen[row, start + own] else "new", name, typed[name][row], categories[odds.argmax()]
        )

    return [
        [reason(row, column) for column in found if column >= 0] for row, found in enumerate(blamed.tolist())
    ]


def _culprits(model: Explainable, values: Floats, groups: Groups | None) -> tuple[Ints, Floats]:
    """The columns to name in each row (−1 for no more), and the values with NaN for each suspect one.

    One wild value makes its correlates look odd too, so a blamed cell is set to NaN before going on.
    Columns that moved together vouch for each other instead, so there all that moved are suspect.
    """
    remaining, moved = np.array(values), np.zeros(values.shape, bool)
    blamed = np.full((len(values), MOST_REASONS), -1)
    active = np.arange(len(values))
    for turn in range(MOST_REASONS):
        rows, own_groups = remaining[active], groups and groups[active]
        in_context, alone = _blame(model, rows, own_groups)
        blame = np.maximum(in_context, alone)
        worst = blame.max(axis=1)
        named = worst > (STRIKING if turn else -1)
        unsure = np.flatnonzero(~named & (worst > NOTABLE))
        named[unsure] = model.flags(model.score(rows[unsure], own_groups and own_groups[unsure]))
        together = named & (alone.max(axis=1) > in_context.max(axis=1))
        moved[active[together]] |= alone[together] > NOTABLE
        far = (alone > STRIKING) & named[:, None]
        misled = _misled(model, rows, own_groups, blame, far)
        blame[misled] = np.where(far[misled], blame[misled], -1)
        moved[active[misled]] |= far[misled]
        active, column = active[named], blame.argmax(axis=1)[named]
        blamed[active, turn], remaining[active, column] = column, np.nan
    return blamed, np.where(moved, np.nan, remaining)


def _misled(model: Explainable, values: Floats, groups: Groups | None, blame: Floats, far: Mask) -> Ints:
    """The rows in which so many columns moved `far` that one which stayed gets the most `blame`.

    There the far ones are to be named first, provided that the row is much less odd without them.
    """
    worst_is_far = far[np.arange(len(values)), blame.argmax(axis=1)]
    rows = np.flatnonzero(far.any(axis=1) & ~worst_is_far)
    if not len(rows):
        return rows
    without = _blame(model, np.where(far, np.nan, values)[rows], groups and groups[rows])
    return np.asarray(rows[without.max(axis=(0, 2)) < blame[rows].max(axis=1) / 2])


def _blame(model: Explainable, values: Floats, groups: Groups | None) -> Floats:
    """For each cell, given the rest of its row and alone: shape (2, rows, columns), and −1 for NaN."""
    columns = model.columns
    blame, features = np.empty((2, *values.shape)), columns.features(values)
    for baseline, at in model.baselines(groups):
        for kind, alone in enumerate((False, True)):
            blame[kind, at] = np.maximum.reduceat(
                baseline.blame(features[at], alone=alone), columns.starts, axis=1
            )
        for column in map(columns.names.index, columns.levels):
            joint = baseline.joint_blame(features[at], columns.owners == column)
            blame[0, at, column] = np.maximum(blame[0, at, column], joint)
    if model.classifier:
        known = model.classifier.blame(model.judgement(features, groups))
        blame[0] = np.maximum(blame[0], np.maximum.reduceat(known, columns.starts, axis=1))
    return np.where(np.isnan(values), -1, np.nan_to_num(blame))
