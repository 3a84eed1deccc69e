"""From a model of the normal rows to one that also knows the labelled anomalies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, thinned
from anomaly_cli.core.baseline import Baseline
from anomaly_cli.core.decision.calibration import deal_folds
from anomaly_cli.core.decision.thresholds import DEFAULT_RATE
from anomaly_cli.core.fitting.summary import SAMPLE_ROWS, Summary
from anomaly_cli.core.model import Model
from anomaly_cli.core.supervised.classifier import Judgement, NormalRows, fit_classifier


def supervised(model: Model, summary: Summary, seed: int) -> Model:
    """`model` must be fresh from training on `summary`. Without labelled anomalies it stays as it is."""
    features, groups = summary.anomalies.rows, summary.anomalies.groups
    if not len(features):
        return model
    return with_classifier(model, normal_rows(model, summary), model.judgement(features, groups), seed)


def with_classifier(model: Model, normal: NormalRows, anomalies: Judgement, seed: int) -> Model:
    return replace(model, classifier=fit_classifier(normal, anomalies, seed)).at_rate(DEFAULT_RATE)


def normal_rows(model: Model, summary: Summary) -> NormalRows:
    """A sample of each baseline's own training rows."""
    samples = list(_samples(model, summary))
    parts = [_part(baseline, rows, max(SAMPLE_ROWS // len(samples), 5)) for baseline, rows in samples]
    scaled, novelty, held_out, folds = map(np.concatenate, zip(*parts, strict=True))
    return NormalRows(Judgement(scaled, novelty), held_out, folds)


def _samples(model: Model, summary: Summary) -> Iterator[tuple[Baseline, Floats]]:
    if model.small_groups or not model.groups:
        yield model.pooled, summary.sample.rows
    if summary.groups:
        rows, positions = summary.groups.rows, summary.groups.by_group()
        yield from ((baseline, rows[positions[name]]) for name, baseline in model.groups.items())


def _part(baseline: Baseline, rows: Floats, most: int) -> tuple[Floats, Floats, Floats, Ints]:
    """Rows that the calibration set aside as anomalies are not taught as normal either."""
    calibration = baseline.calibration
    assert calibration is not None and calibration.held_out is not None
    kept = thinned(np.flatnonzero(calibration.held_out <= calibration.scores[-1]), most)
    with np.errstate(all="ignore"):
        scaled, novelty = baseline.completed(rows[kept]), calibration.normalised(baseline.score(rows[kept]))
    return scaled, novelty, calibration.normalised(calibration.held_out[kept]), deal_folds(scaled)
