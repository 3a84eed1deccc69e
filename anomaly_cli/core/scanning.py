"""A model of the very table that is to be scored, which may be full of anomalies.

It is fitted to the central rows only, so that no row hides behind itself or a few like it.
"""

from dataclasses import replace

import numpy as np

from anomaly_cli.core import robust, scaling
from anomaly_cli.core.arrays import Mask
from anomaly_cli.core.baseline import Baseline, varying_columns
from anomaly_cli.core.calibration import FOLDS, Calibration, Fence
from anomaly_cli.core.clustering import fit_clusters
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.detectors import Detector
from anomaly_cli.core.detectors.svdd import View, fit_svdd
from anomaly_cli.core.kernels import Rbf
from anomaly_cli.core.learners import RBF_NU, Learner, gaussian_model
from anomaly_cli.core.model import Model
from anomaly_cli.core.recipe import Recipe
from anomaly_cli.core.summary import Evidence, Summary
from anomaly_cli.core.thresholds import Threshold
from anomaly_cli.core.training import assemble, build_model, held_out_scores

CENTRE = 0.75  # more than 70%, so that a second cluster of 30% reaches into the fit
SVDD_ROWS = 1000


def scan_model(summary: Summary, columns: Columns, recipe: Recipe, *, at_a_rate: bool) -> Model:
    """A model that flags the rows that stand out or, `at_a_rate`, one calibrated on the whole table."""

    def fit(evidence: Evidence, group_rows: int | None) -> Baseline:
        varying = varying_columns(evidence.moments)
        learner, central = _learn(evidence.restricted(varying), recipe, group_rows)
        baseline = assemble(evidence, varying, columns, learner)
        folds = np.where(central, central.cumsum() % min(FOLDS, central.sum()), -1)
        scores = np.sort(held_out_scores(baseline, learner.rows, folds, learner.refit))
        if at_a_rate:
            return replace(baseline, calibration=Calibration(scores))
        # The fence is set on squared distances. An SVDD's scores are stretched to have the same median.
        width, lowest, unit = learner.rows.shape[1], baseline.offset, 0.5
        if recipe.model == "svdd":
            lowest = scores[0]
            unit = max((np.median(scores) - lowest) / robust.chi2(width, 0.5), unit)
        limit = lowest + unit * robust.fence(np.maximum(scores - lowest, 0) / unit, width, summary.count)
        return replace(baseline, fence=Fence(lowest, limit), penalty=max(baseline.penalty, 1e3 * limit))

    model = build_model(summary, columns, recipe, fit)
    fence = model.pooled.fence
    return replace(
        model, threshold=Threshold(1.0 if columns.by is not None or not fence else fence.limit, "scan")
    )


def _learn(evidence: Evidence, recipe: Recipe, group_rows: int | None) -> tuple[Learner, Mask]:
    resistant = scaling.resistant(evidence.rows, evidence.moments)
    rows = resistant.apply(evidence.rows).clip(-1e50, 1e50)
    rows = rows[np.lexsort([np.zeros(len(rows)), *rows.T])]  # the same arithmetic in any order of rows
    sparse = robust.sparse_columns(rows)
    filled, hidden = robust.filled_in(rows)
    # Where an ordinary row departs in several sparse columns, each needs less allowance.
    departures = np.count_nonzero(np.nan_to_num(rows[:, sparse])) / len(rows)
    ridge = robust.RIDGE + robust.SPARSE_RIDGE * sparse / (1 + 2 * departures)
    central = robust.trim(filled, CENTRE, ridge)
    order = np.random.default_rng(recipe.seed).permutation(len(rows))
    clusters = fit_clusters(filled[central]) if recipe.model == "svdd" else None

    def fit(part: Mask) -> Detector:
        mean, covariance = robust.central_moments(filled[part], ridge, CENTRE)
        if clusters is None:
            return gaussian_model(recipe.model, mean, covariance + hidden)
        view = View(1 / np.sqrt(np.diag(covariance)), np.zeros(len(mean)))
        chosen = filled[order[part[order]][: group_rows or SVDD_ROWS]]
        kernel = Rbf(recipe.sharpness / 2 / max(len(mean), 1))
        return fit_svdd(chosen, kernel, view, 1 if group_rows else RBF_NU, clusters, rough=True)

    return Learner(resistant, rows, fit(central), fit), central
