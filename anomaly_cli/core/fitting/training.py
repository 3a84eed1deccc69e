"""From a summary of the training rows to a model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.baseline import Baseline, varying_columns
from anomaly_cli.core.decision.calibration import Calibration, deal_folds
from anomaly_cli.core.decision.thresholds import Threshold
from anomaly_cli.core.detectors import Detector, robust
from anomaly_cli.core.detectors.gaussian import Gaussian
from anomaly_cli.core.detectors.multivariate import Multivariate
from anomaly_cli.core.detectors.svdd.detector import Svdd
from anomaly_cli.core.detectors.svdd.outliers import gross
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.features.columns import Columns
from anomaly_cli.core.fitting.learners import Learner, learn
from anomaly_cli.core.fitting.summary import SAMPLE_ROWS, Summary, TrainingSample
from anomaly_cli.core.model import Model
from anomaly_cli.core.settings import Settings
from anomaly_cli.core.words import count, listed

SMALLEST_GROUP = 50  # and three rows to a column: fewer say more about chance than about the group
GROUP_SVDD_ROWS = 150, 1000, 100_000  # a group's automatic SVDD learns from: at least, at most, its share of
FEWEST_TO_HOLD_OUT = 5

Fitter = Callable[[TrainingSample, int | None], Baseline]


def train(summary: Summary, columns: Columns, settings: Settings, *, calibrate: bool = True) -> Model:
    """A model, with a classic SVDD's own threshold or none yet."""
    width = len(columns.names) if not columns.levels else len(columns.owners) - 2 * len(columns.levels)
    if settings.model == "multivariate" and 0 < summary.count <= width:
        raise UserError(
            "the multivariate model needs more rows than columns, and there are "
            f"{count(summary.count, 'row')} and {count(width, 'column')}. Try --model gaussian."
        )

    def fit(sample: TrainingSample, group_rows: int | None) -> Baseline:
        varying = varying_columns(sample.moments)
        own = (
            settings if settings.emphasis is None else replace(settings, emphasis=settings.emphasis[varying])
        )
        learner = learn(sample.restricted(varying), own, group_rows)
        baseline = assemble(sample, varying, columns, learner)
        return _calibrated(baseline, learner, settings) if calibrate else baseline

    return build_model(summary, columns, settings, fit)


def build_model(summary: Summary, columns: Columns, settings: Settings, fit: Fitter) -> Model:
    """A baseline for all rows together, and one for each group that is large enough."""
    if summary.count < 2:
        raise UserError(f"found {count(summary.count, 'usable row')}; learning takes at least 2.")
    sample = summary.training_sample()
    if empty := [columns.names[owner] for owner in np.unique(columns.owners[sample.moments.count == 0])]:
        raise UserError(
            f"the training rows have no finite value in {listed(empty)}. Leave it out with --ignore."
        )
    pooled = fit(sample, None)
    found = summary.groups.by_group() if summary.groups else {}
    rows = (summary.groups or summary.sample).rows
    smallest = max(SMALLEST_GROUP, 3 * len(columns.owners) * (settings.model == "multivariate"))
    large = {name: at for name, at in found.items() if len(at) >= smallest}
    least, most, shared = GROUP_SVDD_ROWS
    group_rows = int(np.clip(shared // max(len(large), 1), least, most))
    groups = {name: fit(TrainingSample.of(rows[at]), group_rows) for name, at in large.items()}
    boundary = pooled.detector.boundary if isinstance(pooled.detector, Svdd) else np.inf
    small = [name for name in found if name not in large]
    return Model(
        settings.model,
        settings.robust,
        columns,
        summary.count,
        pooled,
        groups,
        small,
        Threshold(boundary, "sphere"),
    )


def assemble(sample: TrainingSample, varying: Mask, columns: Columns, learner: Learner) -> Baseline:
    low, high, detector = sample.moments.low, sample.moments.high, learner.detector
    baseline = Baseline(low, high, varying, columns.sides, learner.scaling, detector)
    if isinstance(detector, Gaussian | Multivariate):
        log_scale = np.log(learner.scaling.scale * np.sqrt(2 * np.pi)).sum()
        return replace(baseline, offset=float(log_scale + detector.log_determinant / 2))
    assert isinstance(detector, Svdd)
    return replace(baseline, penalty=baseline.penalty * max(1, detector.boundary))


def held_out_scores(
    baseline: Baseline, rows: Floats, folds: Ints, refit: Callable[[Mask], Detector]
) -> Floats:
    """Each row's score from a fit without its fold. Rows of fold −1 are in no fit."""
    scores = np.empty(len(rows))
    for fold in range(folds.min(), folds.max() + 1):
        held = folds == fold
        detector = baseline.detector if fold < 0 else refit(~held & (folds >= 0))
        scores[held] = replace(baseline, detector=detector).score_scaled(rows[held])
    return scores


def can_hold_out(model: str, rows: int, width: int) -> bool:
    return rows >= FEWEST_TO_HOLD_OUT and (model != "multivariate" or rows - np.ceil(rows / 5) > width)


def _calibrated(baseline: Baseline, learner: Learner, settings: Settings) -> Baseline:
    rows = learner.rows
    if not can_hold_out(settings.model, *rows.shape):
        return replace(baseline, calibration=Calibration(np.sort(baseline.score_scaled(rows))))
    scores = held_out_scores(baseline, rows, deal_folds(rows), learner.refit)
    step = -(-len(rows) // SAMPLE_ROWS)
    rows, scores = rows[::step], scores[::step]
    # Copies of a row are flagged all together, so none may score higher in the final model than it does here.
    _, kinds, copies = np.unique(
        np.nan_to_num(rows) @ np.cos(np.arange(rows.shape[1])), return_inverse=True, return_counts=True
    )
    if (tied := copies[kinds] > 1).any():
        scores[tied] = np.maximum(scores[tied], baseline.score_scaled(rows[tied]))
    if settings.robust:
        squared = 2 * np.maximum(scores - baseline.offset, 0)
        scores = scores[squared <= robust.fence(squared, rows.shape[1], len(rows))]
    else:
        scores = np.delete(scores, gross(learner.scaling.undo(rows), scores))
    return replace(
        baseline, calibration=Calibration(np.sort(scores)), penalty=max(baseline.penalty, 1e3 * scores.max())
    )
