"""From a summary of the training rows to a model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.baseline import Baseline, score_scaled, varying_columns
from anomaly_cli.core.decision.calibration import Calibration, Fence, deal_folds
from anomaly_cli.core.decision.thresholds import DEFAULT_RATE, Threshold
from anomaly_cli.core.detectors import DETECTORS, robust
from anomaly_cli.core.detectors.protocol import Detector, Fit
from anomaly_cli.core.detectors.svdd.outliers import gross
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.features.columns import Columns
from anomaly_cli.core.features.training_sample import TrainingSample
from anomaly_cli.core.fitting.summary import SAMPLE_ROWS, Summary
from anomaly_cli.core.model import Model, rate_threshold
from anomaly_cli.core.settings import Settings
from anomaly_cli.core.words import count, listed

SMALLEST_GROUP = 50  # and three rows to a column: fewer say more about chance than about the group
GROUP_SVDD_ROWS = 150, 1000, 100_000  # a group's automatic SVDD learns from: at least, at most, its share of
FEWEST_TO_HOLD_OUT = 5
PENALTY = 1e6  # for leaving a constant


def train(summary: Summary, columns: Columns, settings: Settings, *, calibrate: bool = True) -> Model:
    """A model with the default false-alarm rate or, if not calibrated, with its detector's own boundary."""
    width = len(columns.names) if not columns.levels else len(columns.owners) - 2 * len(columns.levels)
    if DETECTORS[settings.model].inverts_covariance and 0 < summary.count <= width:
        raise UserError(
            f"the {settings.model} model needs more rows than columns, and there are "
            f"{count(summary.count, 'row')} and {count(width, 'column')}. Try --model gaussian."
        )

    def learn(sample: TrainingSample, settings: Settings) -> Baseline:
        varying = varying_columns(sample.moments)
        if settings.feature_weights is not None:
            settings = replace(settings, feature_weights=settings.feature_weights[varying])
        fit = DETECTORS[settings.model].fit(sample.restricted(varying), settings)
        calibration = _calibration(fit, columns.sides[varying], settings) if calibrate else None
        return assemble(sample, columns, fit, calibration)

    pooled, groups, small = baselines(summary, columns, settings, learn)
    threshold = Threshold(pooled.detector.boundary, "sphere")
    if pooled.calibration:
        threshold = rate_threshold(pooled.calibration, columns, DEFAULT_RATE)
    return Model(settings.robust, columns, summary.count, pooled, groups, small, threshold)


def baselines(
    summary: Summary,
    columns: Columns,
    settings: Settings,
    learn: Callable[[TrainingSample, Settings], Baseline],
) -> tuple[Baseline, dict[str, Baseline], list[str]]:
    """One for all rows together, one for each group that is large enough, and the names of the others."""
    if summary.count < 2:
        raise UserError(f"found {count(summary.count, 'usable row')}; learning takes at least 2.")
    sample = summary.training_sample()
    if empty := [columns.names[owner] for owner in np.unique(columns.owners[sample.moments.count == 0])]:
        raise UserError(
            f"the training rows have no finite value in {listed(empty)}. Leave it out with --ignore."
        )
    pooled = learn(sample, settings)
    found = summary.groups.by_group() if summary.groups else {}
    rows = (summary.groups or summary.sample).rows
    smallest = max(SMALLEST_GROUP, 3 * len(columns.owners) * pooled.detector.inverts_covariance)
    large = {name: at for name, at in found.items() if len(at) >= smallest}
    least, most, shared = GROUP_SVDD_ROWS
    quick = replace(
        settings, max_samples=min(max(shared // max(len(large), 1), least), most), equal_weights=True
    )
    groups = {name: learn(TrainingSample.of(rows[at]), quick) for name, at in large.items()}
    return pooled, groups, [name for name in found if name not in large]


def assemble(
    sample: TrainingSample,
    columns: Columns,
    fit: Fit,
    calibration: Calibration | None,
    fence: Fence | None = None,
) -> Baseline:
    moments, boundary = sample.moments, fit.detector.boundary
    highest = calibration.scores[-1] if calibration else fence.limit if fence else 0
    penalty = max(PENALTY * (boundary if 1 < boundary < np.inf else 1), 1e3 * highest)
    features = moments.low, moments.high, varying_columns(moments), columns.sides
    return Baseline(*features, fit.scaling, fit.detector, fit.offset, penalty, calibration, fence)


def held_out_scores(fit: Fit, sides: Floats, folds: Ints) -> Floats:
    """The score of each of `fit.rows` from a fit without its fold. Rows of fold −1 are in no fit."""
    scores = np.empty(len(fit.rows))
    for fold in range(folds.min(), folds.max() + 1):
        held = folds == fold
        detector = fit.detector if fold < 0 else fit.refit(~held & (folds >= 0))
        scores[held] = score_scaled(detector, fit.rows[held], sides)
    return scores + fit.offset


def can_hold_out(detector: Detector, rows: int, width: int) -> bool:
    return rows >= FEWEST_TO_HOLD_OUT and rows - np.ceil(rows / 5) > width * detector.inverts_covariance


def _calibration(fit: Fit, sides: Floats, settings: Settings) -> Calibration:
    rows = fit.rows
    if not can_hold_out(fit.detector, *rows.shape):
        scores = score_scaled(fit.detector, rows, sides) + fit.offset
        return Calibration(np.sort(scores), scores)
    scores = held_out_scores(fit, sides, deal_folds(rows))
    step = -(-len(rows) // SAMPLE_ROWS)
    rows, scores = rows[::step], scores[::step]
    # Copies of a row are flagged all together, so none may score higher in the final model than it does here.
    _, kinds, copies = np.unique(
        np.nan_to_num(rows) @ np.cos(np.arange(rows.shape[1])), return_inverse=True, return_counts=True
    )
    if (tied := copies[kinds] > 1).any():
        scores[tied] = np.maximum(scores[tied], score_scaled(fit.detector, rows[tied], sides) + fit.offset)
    if settings.robust:
        squared = 2 * np.maximum(scores - fit.offset, 0)
        kept = scores[squared <= robust.fence(squared, rows.shape[1], len(rows))]
    else:
        kept = np.delete(scores, gross(fit.scaling.undo(rows), scores))
    return Calibration(np.sort(kept), scores)
