"""A model and labelled rows to its threshold, and to the sensitivity of `watch`."""

from dataclasses import replace

import numpy as np

from anomaly_cli.core.alerts.rules import Rules
from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.tuning.feedback import Levels, tuned
from anomaly_cli.core.tuning.incident_metrics import SENSITIVITIES, IncidentFeedback, Matches
from anomaly_cli.core.tuning.metrics import Figures
from anomaly_cli.core.tuning.replay import replay
from anomaly_cli.core.tuning.row_feedback import RowFeedback
from anomaly_cli.core.tuning.staleness import USUAL, mostly_apart, wholly_apart
from anomaly_cli.core.tuning.thresholds import Goal, Threshold
from anomaly_cli.core.words import quoted

HIGHEST_RATE = 0.25  # of false alarms, that anomalies alone may lead to
# Normal rows that must look stale before we believe it. With no anomalies, they are meant to be flagged.
FEWEST_STALE, FEWEST_STALE_ALONE = 30, 200
COMPARED_ROWS = 1_000_000  # at most, evenly spread, show whether they are


def with_threshold(model: Model, scores: Floats, anomalous: Mask, groups: Groups | None, goal: Goal) -> Model:
    """`scores` are without the offsets of groups that have their own threshold."""
    named = groups or Groups.single(len(scores))
    lowest = model.at_rate(HIGHEST_RATE).threshold.value if model.is_calibrated else -np.inf
    feedback = RowFeedback(scores, anomalous, named, goal, lowest)
    before = Levels(model.threshold.value, model.threshold.groups)
    after = tuned(feedback, before, _fleet(model, feedback.groups))
    _require_resemblance(model, feedback)
    if after != before:
        return replace(model, threshold=Threshold(after.common, "tuned", groups=after.own))
    if anomalous.all() and any(feedback.mistakes(name, after.of(name))[1] for name in feedback.groups):
        raise UserError(
            f"to flag the missed rows, a threshold would flag over {HIGHEST_RATE:.0%} of normal rows too, "
            "so nothing was saved. `anomaly fit --label` can learn what sets them apart."
        )
    return model


def with_sensitivity(
    model: Model, rows: Timed | None, anomalous: Mask, goal: Goal, rules: Rules
) -> tuple[Model, Figures, Figures]:
    """Also how the incidents matched the labels before, and how they match now."""
    if rows is None or (series := model.series) is None:
        return model, {}, {}
    before = Levels(series.sensitivity, series.sensitivities)
    levels = sorted({*SENSITIVITIES, before.common, *before.own.values()})
    variants = [replace(series, sensitivity=level, sensitivities={}) for level in levels]
    feedback = IncidentFeedback(
        dict(zip(levels, replay(model, rows, anomalous, variants, rules), strict=True)), goal
    )
    after = tuned(feedback, before, _fleet(model, feedback.groups))
    was, now = (
        Matches.total(feedback.matches[each.of(group)][group] for group in feedback.groups).figures()
        for each in (before, after)
    )
    return replace(model, series=replace(series, sensitivity=after.common, sensitivities=after.own)), was, now


def _fleet(model: Model, labelled: list[str]) -> int:
    return len({*model.group_names, *model.small_groups, *labelled}) if model.columns.by else 1


def _require_resemblance(model: Model, feedback: RowFeedback) -> None:
    normal = ~feedback.anomalous
    fewest = FEWEST_STALE_ALONE if normal.all() else FEWEST_STALE
    threshold = model.rarity(np.array([model.threshold.value]))[0] if model.is_calibrated else USUAL
    every = len(normal) // COMPARED_ROWS + 1
    rarities = {
        name: model.rarity(feedback.scores[at[normal[at]][::every]])
        for name, at in feedback.positions.items()
        if normal[at].any()
    }
    # One noisy group is what feedback is for.
    if model.is_calibrated and 2 * len(rarities) > _fleet(model, feedback.groups):
        together = np.concatenate(list(rarities.values()))
        if mostly_apart(together, threshold, fewest):
            raise _stale("", together)
    for name, own in rarities.items():
        if wholly_apart(own, threshold, fewest):
            raise _stale(name, own)


def _stale(group: str, rarities: Floats) -> UserError:
    whose = f" of {quoted(group)}" if group else ""
    return UserError(
        f"the rows labelled normal{whose} no longer resemble the model's normal: "
        f"{(rarities > USUAL).mean():.0%} of them stand out. A threshold above them would hide "
        "real anomalies, so nothing was saved. Tune on rows from the model's own period or, if these "
        "are normal too, fit on them as well."
    )
