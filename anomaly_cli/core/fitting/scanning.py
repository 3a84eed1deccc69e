"""A model of the very table that is to be scored, which may be full of anomalies.

It is fitted to the central rows only, so that no row hides behind itself or a few like it.
"""

import numpy as np

from anomaly_cli.core.arrays import Mask
from anomaly_cli.core.baseline import Baseline, varying_columns
from anomaly_cli.core.decision.calibration import FOLDS, Calibration, Fence
from anomaly_cli.core.decision.thresholds import Threshold
from anomaly_cli.core.detectors import robust
from anomaly_cli.core.detectors.clustering import fit_clusters
from anomaly_cli.core.detectors.density import Density, Family, density_fit
from anomaly_cli.core.detectors.gaussian import Gaussian
from anomaly_cli.core.detectors.multivariate import Multivariate
from anomaly_cli.core.detectors.protocol import Detector, Fit
from anomaly_cli.core.detectors.svdd.detector import fit_svdd
from anomaly_cli.core.detectors.svdd.fitting import RBF_NU
from anomaly_cli.core.detectors.svdd.kernels import Rbf
from anomaly_cli.core.features import scaling
from anomaly_cli.core.features.columns import Columns
from anomaly_cli.core.features.scaling import Affine
from anomaly_cli.core.features.training_sample import TrainingSample
from anomaly_cli.core.fitting.summary import Summary
from anomaly_cli.core.fitting.training import assemble, baselines, held_out_scores
from anomaly_cli.core.model import Model
from anomaly_cli.core.settings import Settings

CENTRE = 0.75  # more than 70%, so that a second cluster of 30% reaches into the fit
SVDD_ROWS = 1000
FAMILIES: dict[str, Family] = {Gaussian.name: Gaussian.of, Multivariate.name: Multivariate}


def scan_model(summary: Summary, columns: Columns, settings: Settings, *, at_a_rate: bool) -> Model:
    """A model that flags the rows that stand out or, `at_a_rate`, one calibrated on the whole table."""

    def learn(sample: TrainingSample, settings: Settings) -> Baseline:
        varying = varying_columns(sample.moments)
        fit, central = _central_fit(sample.restricted(varying), settings)
        folds = np.where(central, central.cumsum() % min(FOLDS, central.sum()), -1)
        scores = np.sort(held_out_scores(fit, columns.sides[varying], folds))
        if at_a_rate:
            return assemble(sample, columns, fit, Calibration(scores))
        # The fence is set on squared distances. Other scores are scaled to have the same median.
        width, lowest, unit = fit.rows.shape[1], fit.offset, 0.5
        if not fit.detector.is_density:
            lowest = scores[0]
            unit = max((np.median(scores) - lowest) / robust.chi2(width, 0.5), unit)
        limit = lowest + unit * robust.fence(np.maximum(scores - lowest, 0) / unit, width, summary.count)
        return assemble(sample, columns, fit, None, Fence(lowest, limit))

    pooled, groups, small = baselines(summary, columns, settings, learn)
    threshold = Threshold(pooled.fence.limit if pooled.fence and columns.by is None else 1.0, "scan")
    return Model(settings.robust, columns, summary.count, pooled, groups, small, threshold)


def _central_fit(sample: TrainingSample, settings: Settings) -> tuple[Fit, Mask]:
    resistant = scaling.resistant(sample.rows, sample.moments)
    rows = resistant.apply(sample.rows).clip(-1e50, 1e50)
    rows = rows[np.lexsort([np.zeros(len(rows)), *rows.T])]  # the same arithmetic in any order of rows
    sparse = robust.sparse_columns(rows)
    filled, hidden = robust.filled_in(rows)
    # Where an ordinary row departs in several sparse columns, each needs less allowance.
    departures = np.count_nonzero(np.nan_to_num(rows[:, sparse])) / len(rows)
    ridge = robust.RIDGE + robust.SPARSE_RIDGE * sparse / (1 + 2 * departures)
    central = robust.trim(filled, CENTRE, ridge)
    if family := FAMILIES.get(settings.model):

        def density(part: Mask) -> Density:
            mean, covariance = robust.central_moments(filled[part], ridge, CENTRE)
            return family(mean, covariance + hidden)

        return density_fit(resistant, rows, density(central), density), central

    order, clusters = (
        np.random.default_rng(settings.seed).permutation(len(rows)),
        fit_clusters(filled[central]),
    )

    def sphere(part: Mask) -> Detector:
        mean, covariance = robust.central_moments(filled[part], ridge, CENTRE)
        whitening = Affine(1 / np.sqrt(np.diag(covariance)), np.zeros(len(mean)))
        chosen = filled[order[part[order]][: min(settings.max_samples, SVDD_ROWS)]]
        kernel = Rbf(settings.gamma_scale / 2 / max(len(mean), 1))
        return fit_svdd(
            chosen, kernel, whitening, 1 if settings.equal_weights else RBF_NU, clusters, rough=True
        )

    return Fit(resistant, rows, sphere(central), sphere), central
