"""A model and labelled rows to its threshold, and to the sensitivity of `watch`."""

from dataclasses import replace

import numpy as np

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


def with_threshold(model: Model, scores: Floats, anomalous: Mask, groups: Groups | None, goal: Goal) -> Model:
    """`scores` are without the offsets of groups that have their own threshold."""
    named = groups or Groups.single(len(scores))
    lowest = model.at_rate(HIGHEST_RATE).threshold.value if model.pooled.calibration else -np.inf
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
    model: Model, rows: Timed | None, anomalous: Mask, goal: Goal
) -> tuple[Model, Figures, Figures]:
    """Also how the incidents matched the labels before, and how they match now."""
    if rows is None or (series := model.series) is None:
        return model, {}, {}
    before = Levels(series.sensitivity, series.sensitivities)
    levels = sorted({*SENSITIVITIES, before.common, *before.own.values()})
    variants = [replace(series, sensitivity=level, sensitivities={}) for level in levels]
    feedback = IncidentFeedback(
        dict(zip(levels, replay(model, rows, anomalous, variants), strict=True)), goal
    )
    after = tuned(feedback, before, _fleet(model, feedback.groups))
    was, now = (
        Matches.total(feedback.matches[each.of(group)][group] for group in feedback.groups).figures()
        for each in (before, after)
    )
    return replace(model, series=replace(series, sensitivity=after.common, sensitivities=after.own)), was, now


def _fleet(model: Model, labelled: list[str]) -> int:
    return len({*model.group_names, *model.small_groups, *labelled}) if model.columns.by else 1


def _normalised(model: Model, scores: Floats) -> Floats:
    """As −log₁₀ of a tail probability. An uncalibrated SVDD can only say which rows stand out."""
    if model.columns.by or model.by_time or model.classifier:
        return scores
    if calibration := model.pooled.calibration:
        return calibration.normalised(scores)
    return np.where(scores > model.pooled.detector.boundary, USUAL + 1.0, 0)


def _require_resemblance(model: Model, feedback: RowFeedback) -> None:
    normal = ~feedback.anomalous
    calibrated, fewest = (
        model.pooled.calibration is not None,
        FEWEST_STALE_ALONE if normal.all() else FEWEST_STALE,
    )
    threshold = _normalised(model, np.array([model.threshold.value]))[0] if calibrated else USUAL
    each = {
        name: _normalised(
            model, np.sort(feedback.scores[at[normal[at]]])
        )  # sorted, they are looked up sooner
        for name, at in feedback.positions.items()
        if normal[at].any()
    }
    stale = [(name, own) for name, own in each.items() if wholly_apart(own, threshold, fewest)]
    # One noisy group is what feedback is for.
    about_all = calibrated and 2 * len(each) > _fleet(model, feedback.groups)
    if about_all and mostly_apart(scores := np.concatenate([*each.values()]), threshold, fewest):
        stale = [("", scores)]
    for name, own in stale:
        raise UserError(
            f"the rows labelled normal{f' of {quoted(name)}' * bool(name)} no longer resemble the model's "
            f"normal: {(own > USUAL).sum():,} of {len(own):,} stand out. A threshold above them would hide "
            "real anomalies, so nothing was saved. Tune on rows from the model's own period or, if these "
            "are normal too, fit on them as well."
        )
