"""From a summary of the training rows to a model."""

from dataclasses import replace
from functools import partial

import numpy as np

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.parallel import meanwhile
from anomaly_cli.core.tabular.baseline import Baseline, varying_columns
from anomaly_cli.core.tabular.calibration import Calibration, Fence
from anomaly_cli.core.tabular.detectors import DETECTORS
from anomaly_cli.core.tabular.detectors.protocol import Fit
from anomaly_cli.core.tabular.features.tails import Tails
from anomaly_cli.core.tabular.features.training_sample import TrainingSample
from anomaly_cli.core.tabular.fitting.calibrating import calibrated
from anomaly_cli.core.tabular.fitting.grouping import group_baselines
from anomaly_cli.core.tabular.fitting.summary import Summary
from anomaly_cli.core.tabular.model import TableModel
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.tuning.thresholds import DEFAULT_RATE, Threshold
from anomaly_cli.core.words import count, listed

PENALTY = 1e6  # for leaving a constant, in a model that does not test its columns one by one


def train(summary: Summary, columns: Columns, settings: Settings, *, calibrate: bool = True) -> TableModel:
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
        own = sample.restricted(varying)
        fit = DETECTORS[settings.model].fit(own, settings)
        if not calibrate:
            return assemble(sample, columns, fit, None, None, None)
        calibration, tails = calibrated(fit, own.rows, columns.sides[varying], dirty=settings.robust)
        return assemble(sample, columns, fit, calibration, None, tails)

    of_all = partial(learn, whole_sample(summary, columns), settings)
    pooling = meanwhile(of_all) if summary.groups else of_all
    groups, shared, small = group_baselines(summary.groups, settings, learn, new_rows=True)
    pooled = pooling()
    threshold = Threshold(pooled.detector.boundary, "sphere")
    model = TableModel(
        columns=columns,
        rows=summary.count,
        threshold=threshold,
        small_groups=small,
        robust=settings.robust,
        pooled=pooled,
        groups=groups,
        shared=shared,
    )
    return model.at_rate(DEFAULT_RATE) if pooled.calibration else model


def whole_sample(summary: Summary, columns: Columns) -> TrainingSample:
    if summary.count < 2:
        raise UserError(f"found {count(summary.count, 'usable row')}; learning takes at least 2.")
    sample = summary.training_sample()
    if empty := [columns.names[owner] for owner in np.unique(columns.owners[sample.moments.count == 0])]:
        raise UserError(
            f"the training rows have no finite value in {listed(empty)}. Leave it out with --ignore."
        )
    return sample


def assemble(
    sample: TrainingSample,
    columns: Columns,
    fit: Fit,
    calibration: Calibration | None,
    fence: Fence | None,
    tails: Tails | None,
) -> Baseline:
    moments, boundary = sample.moments, fit.detector.boundary
    highest = 0.0
    if calibration:
        highest = calibration.scores[-1]
    elif fence:
        highest = fence.limit
    penalty = max(PENALTY * (boundary if 1 < boundary < np.inf else 1), 1e3 * highest)
    features = moments.low, moments.high, varying_columns(moments), columns.sides
    return Baseline(*features, fit.scaling, fit.detector, fit.offset, penalty, calibration, fence, tails)
