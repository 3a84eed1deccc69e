"""From a model of the normal rows to one that also knows the labelled anomalies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, thinned
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.hashing import fingerprints
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.fitting.summary import ANOMALY_ROWS, SAMPLE_ROWS, Summary
from anomaly_cli.core.tabular.folds import FOLDS, deal_folds
from anomaly_cli.core.tabular.labels.classifier import (
    Classifier,
    Judgement,
    NormalRows,
    fit_classifier,
)
from anomaly_cli.core.tabular.model import TableModel
from anomaly_cli.core.tuning.thresholds import DEFAULT_RATE


def supervised(model: TableModel, summary: Summary, seed: int) -> TableModel:
    """`model` must be fresh from training on `summary`. Without labelled anomalies it stays as it is."""
    if not len(summary.anomalies.rows):
        return model
    features, groups = summary.anomalies.rows, summary.anomalies.groups
    anomalies = model.judgement(features, groups)
    return _with_classifier(model, fit_classifier(_normal_rows(model, summary), anomalies, features, seed))


def cross_fitted(
    model: TableModel, summary: Summary, values: Floats, groups: Groups | None, anomalous: Mask, seed: int
) -> tuple[TableModel, Floats]:
    """As `supervised`, with more labelled rows, and their scores from forests that never saw them.

    Each class is cut into unbroken folds, because the rows of one incident give each other away.
    """
    features, trained = model.columns.features(values), summary.anomalies
    others = ~np.isin(fingerprints(trained.rows), fingerprints(features[anomalous]))
    features = np.vstack([features, trained.rows[others]])
    rows = model.judgement(features, groups and Groups.joined([groups, trained.groups[others]]))
    normal, scores = _normal_rows(model, summary), np.empty(len(values))
    odd = np.append(np.flatnonzero(anomalous), np.arange(len(values), len(features)))

    def fitted(at: Ints) -> Classifier:
        at = thinned(at, ANOMALY_ROWS)
        return fit_classifier(normal, rows[at], features[at], seed)

    classes = (np.array_split(np.flatnonzero(kind), FOLDS) for kind in (anomalous, ~anomalous))
    folds = list(map(np.concatenate, zip(*classes, strict=True)))
    held_out = ordered_map(lambda held: fitted(np.setdiff1d(odd, held)).score(rows[held]), folds)
    scores[np.concatenate(folds)] = np.concatenate(list(held_out))
    return _with_classifier(model, fitted(odd)), scores


def _with_classifier(model: TableModel, classifier: Classifier) -> TableModel:
    return replace(model, classifier=classifier).at_rate(DEFAULT_RATE)


def _normal_rows(model: TableModel, summary: Summary) -> NormalRows:
    """A sample of each baseline's own training rows."""
    samples = list(_samples(model, summary))
    parts = [_part(baseline, rows, max(SAMPLE_ROWS // len(samples), 5)) for baseline, rows in samples]
    scaled, novelty, held_out, folds = map(np.concatenate, zip(*parts, strict=True))
    return NormalRows(Judgement(scaled, novelty), held_out, folds)


def _samples(model: TableModel, summary: Summary) -> Iterator[tuple[Baseline, Floats]]:
    if model.small_groups or not model.group_baselines:
        yield model.pooled, summary.sample.rows
    if model.shared and model.shared.sample is not None:
        yield model.shared.baseline, model.shared.sample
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
