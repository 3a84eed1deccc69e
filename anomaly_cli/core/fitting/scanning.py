"""A model of the very table that is to be scored, which may be full of anomalies.

It is fitted to the central rows only, so that no row hides behind itself or a few like it.
"""

from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import Mask
from anomaly_cli.core.baseline import Baseline, varying_columns
from anomaly_cli.core.decision.calibration import FOLDS, Calibration, Fence
from anomaly_cli.core.decision.thresholds import Threshold
from anomaly_cli.core.detectors import Detector, robust
from anomaly_cli.core.detectors.clustering import fit_clusters
from anomaly_cli.core.detectors.svdd.detector import View, fit_svdd
from anomaly_cli.core.detectors.svdd.kernels import Rbf
from anomaly_cli.core.features import scaling
from anomaly_cli.core.features.columns import Columns
from anomaly_cli.core.fitting.learners import RBF_NU, Learner, gaussian_model
from anomaly_cli.core.fitting.summary import Summary, TrainingSample
from anomaly_cli.core.fitting.training import assemble, build_model, held_out_scores
from anomaly_cli.core.model import Model
from anomaly_cli.core.settings import Settings

CENTRE = 0.75  # more than 70%, so that a second cluster of 30% reaches into the fit
SVDD_ROWS = 1000


def scan_model(summary: Summary, columns: Columns, settings: Settings, *, at_a_rate: bool) -> Model:
    """A model that flags the rows that stand out or, `at_a_rate`, one calibrated on the whole table."""

    def fit(sample: TrainingSample, group_rows: int | None) -> Baseline:
        varying = varying_columns(sample.moments)
        learner, central = _learn(sample.restricted(varying), settings, group_rows)
        baseline = assemble(sample, varying, columns, learner)
        folds = np.where(central, central.cumsum() % min(FOLDS, central.sum()), -1)
        scores = np.sort(held_out_scores(baseline, learner.rows, folds, learner.refit))
        if at_a_rate:
            return replace(baseline, calibration=Calibration(scores))
        # The fence is set on squared distances. An SVDD's scores are stretched to have the same median.
        width, lowest, unit = learner.rows.shape[1], baseline.offset, 0.5
        if settings.model == "svdd":
            lowest = scores[0]
            unit = max((np.median(scores) - lowest) / robust.chi2(width, 0.5), unit)
        limit = lowest + unit * robust.fence(np.maximum(scores - lowest, 0) / unit, width, summary.count)
        return replace(baseline, fence=Fence(lowest, limit), penalty=max(baseline.penalty, 1e3 * limit))

    model = build_model(summary, columns, settings, fit)
    fence = model.pooled.fence
    return replace(
        model, threshold=Threshold(1.0 if columns.by is not None or not fence else fence.limit, "scan")
    )


def _learn(sample: TrainingSample, settings: Settings, group_rows: int | None) -> tuple[Learner, Mask]:
    resistant = scaling.resistant(sample.rows, sample.moments)
    rows = resistant.apply(sample.rows).clip(-1e50, 1e50)
    rows = rows[np.lexsort([np.zeros(len(rows)), *rows.T])]  # the same arithmetic in any order of rows
    sparse = robust.sparse_columns(rows)
    filled, hidden = robust.filled_in(rows)
    # Where an ordinary row departs in several sparse columns, each needs less allowance.
    departures = np.count_nonzero(np.nan_to_num(rows[:, sparse])) / len(rows)
    ridge = robust.RIDGE + robust.SPARSE_RIDGE * sparse / (1 + 2 * departures)
    central = robust.trim(filled, CENTRE, ridge)
    order = np.random.default_rng(settings.seed).permutation(len(rows))
    clusters = fit_clusters(filled[central]) if settings.model == "svdd" else None

    def fit(part: Mask) -> Detector:
        mean, covariance = robust.central_moments(filled[part], ridge, CENTRE)
        if clusters is None:
            return gaussian_model(settings.model, mean, covariance + hidden)
        view = View(1 / np.sqrt(np.diag(covariance)), np.zeros(len(mean)))
        chosen = filled[order[part[order]][: group_rows or SVDD_ROWS]]
        kernel = Rbf(settings.sharpness / 2 / max(len(mean), 1))
        return fit_svdd(chosen, kernel, view, 1 if group_rows else RBF_NU, clusters, rough=True)

    return Learner(resistant, rows, fit(central), fit), central
