"""A model of the very table that is to be scored, which may be full of anomalies.

It is fitted to the central rows only, so that no row hides behind itself or a few like it.
"""

from collections.abc import Callable
from dataclasses import fields, replace

import numpy as np

from anomaly_cli.core.arrays import FAR, Floats, Mask, medians
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.tabular.baseline import Baseline, varying_columns
from anomaly_cli.core.tabular.calibration import Calibration, Fence
from anomaly_cli.core.tabular.detectors import robust
from anomaly_cli.core.tabular.detectors.clustering import CLUSTER_ROWS, fit_clusters
from anomaly_cli.core.tabular.detectors.density import Density, Family, density_fit
from anomaly_cli.core.tabular.detectors.gaussian import Gaussian
from anomaly_cli.core.tabular.detectors.multivariate import Multivariate
from anomaly_cli.core.tabular.detectors.protocol import Detector, Fit
from anomaly_cli.core.tabular.detectors.robust import CENTRE
from anomaly_cli.core.tabular.detectors.svdd.detector import fit_svdd
from anomaly_cli.core.tabular.detectors.svdd.fitting import RBF_NU
from anomaly_cli.core.tabular.detectors.svdd.kernels import Rbf
from anomaly_cli.core.tabular.detectors.svdd.selection import CROWD
from anomaly_cli.core.tabular.features import scaling
from anomaly_cli.core.tabular.features.scaling import Affine
from anomaly_cli.core.tabular.features.tails import Tails
from anomaly_cli.core.tabular.features.training_sample import TrainingSample
from anomaly_cli.core.tabular.fitting.calibrating import held_out_scores
from anomaly_cli.core.tabular.fitting.grouping import group_baselines
from anomaly_cli.core.tabular.fitting.summary import Summary
from anomaly_cli.core.tabular.fitting.training import assemble, whole_sample
from anomaly_cli.core.tabular.folds import FOLDS
from anomaly_cli.core.tabular.model import TableModel
from anomaly_cli.core.tabular.modes import Modes
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.tuning.thresholds import Threshold

MODE_SHARE = 0.08  # rows apart from the rest are a mode if they are at least so many, and fill a cluster
REACH = 3.0  # deviations, at which a heavy tail is made to end
FAMILIES: dict[str, Family] = {Gaussian.name: Gaussian.of, Multivariate.name: Multivariate}


def scan_model(summary: Summary, columns: Columns, settings: Settings, *, at_a_rate: bool) -> TableModel:
    """A model that flags the rows that stand out or, `at_a_rate`, one calibrated on the whole table."""

    def learn(sample: TrainingSample, settings: Settings) -> Baseline:
        baseline = _with_modes(sample, lambda part: _fenced(part, columns, settings, summary.count))
        if not at_a_rate:
            return baseline
        with np.errstate(all="ignore"):
            return replace(
                baseline, calibration=Calibration(np.sort(np.fmin(baseline.score(sample.rows), FAR)))
            )

    pooled = learn(whole_sample(summary, columns), settings)
    groups, shared, small = group_baselines(summary.groups, settings, learn, new_rows=False)
    threshold = Threshold(pooled.fence.limit if pooled.fence and columns.by is None else 1.0, "scan")
    return TableModel(
        columns=columns,
        rows=summary.count,
        threshold=threshold,
        small_groups=small,
        robust=settings.robust,
        pooled=pooled,
        groups=groups,
        shared=shared,
    )


def _with_modes(sample: TrainingSample, learn: Callable[[TrainingSample], Baseline]) -> Baseline:
    """Many rows beyond the fence are a further mode if they keep together: if they shut out the first."""
    modes, rest = [learn(sample)], sample.rows
    fewest = max(MODE_SHARE * len(sample.rows), CLUSTER_ROWS)
    while True:
        rest = rest[_beyond(modes[-1], rest)]
        if len(rest) < fewest:
            break
        mode = learn(TrainingSample.of(rest))
        if not _beyond(mode, medians(sample.rows)[None])[0] or _beyond(mode, rest).all():
            break
        modes.append(mode)
    first = {field.name: getattr(modes[0], field.name) for field in fields(Baseline)}
    return Modes(**first, modes=tuple(modes)) if len(modes) > 1 else modes[0]


def _beyond(baseline: Baseline, rows: Floats) -> Mask:
    assert baseline.fence is not None
    with np.errstate(all="ignore"):
        return ~(baseline.score(rows) <= baseline.fence.limit)


def _fenced(sample: TrainingSample, columns: Columns, settings: Settings, table_rows: int) -> Baseline:
    varying = varying_columns(sample.moments)
    own = sample.restricted(varying)
    tails = _column_tails(own.rows)
    fit, central = _central_fit(own, tails, settings)
    folds = np.where(central, central.cumsum() % min(FOLDS, central.sum()), -1)
    scores = held_out_scores(fit, columns.sides[varying], folds)
    # The fence is set on squared distances. Other scores are scaled to have the same median.
    width, lowest, unit = fit.rows.shape[1], fit.offset, 0.5
    if not fit.detector.is_density:
        lowest = scores.min()
        unit = max((np.median(scores) - lowest) / robust.chi2(width, 0.5), unit)
    limit = lowest + unit * robust.fence(np.maximum(scores - lowest, 0) / unit, width, table_rows)
    fence = Fence(lowest, limit, np.log10(table_rows / robust.FENCE_ALARMS))
    return assemble(sample, columns, fit, None, fence, tails)


def _column_tails(rows: Floats) -> Tails:
    """Values beyond a gap are outliers, unless they are a crowd and no farther out than the other tail goes.

    So the quick runs among durations with a long slow tail are a mode of their own, and normal.
    """
    without_crowds, with_crowds = _tails(rows, MODE_SHARE), _tails(rows, CROWD)
    other_edge = np.roll(without_crowds.edge, rows.shape[1])
    within_reach = with_crowds.edge <= other_edge
    return replace(
        without_crowds,
        edge=np.where(within_reach, with_crowds.edge, without_crowds.edge),
        excess=np.where(within_reach, with_crowds.excess, without_crowds.excess),
        count=np.where(within_reach, with_crowds.count, without_crowds.count),
    )


def _tails(rows: Floats, contamination: float) -> Tails:
    return Tails.of(rows, contamination, robust.FENCE_ALARMS, patterns=False)


def _resistant_scaling(sample: TrainingSample, tails: Tails) -> scaling.Scaling:
    """Outliers are no heavy tail, be they far out in one column or far from the centre."""
    rows = sample.rows
    linear = scaling.spanning(scaling.resistant(rows), sample.moments)
    radii = np.linalg.norm(np.nan_to_num(linear.apply(rows).clip(-FAR, FAR)), axis=1, keepdims=True)
    apart = tails.outside(rows) | _tails(radii, 1 - CENTRE).above(radii)
    return scaling.bent(linear, np.where(apart, np.nan, rows), REACH)


def _central_fit(sample: TrainingSample, tails: Tails, settings: Settings) -> tuple[Fit, Mask]:
    """The fit, and which of its rows are the central ones that it learnt from."""
    resistant = _resistant_scaling(sample, tails)
    rows = resistant.apply(sample.rows)
    rows = rows[np.lexsort([np.zeros(len(rows)), *rows.T])]  # the same arithmetic in any order of rows
    filled, hidden = robust.filled_in(rows)
    ridge = robust.RIDGE + robust.least_variances(rows)
    central = robust.trim(filled, CENTRE, ridge)
    if family := FAMILIES.get(settings.model):

        def density(part: Mask) -> Density:
            mean, covariance = robust.central_moments(filled[part], ridge, CENTRE)
            return family(mean, covariance + hidden)

        return density_fit(resistant, rows, density(central), density), central

    order = np.random.default_rng(settings.seed).permutation(len(rows))
    clusters = fit_clusters(filled[central])
    nu = 1 if settings.equal_weights else RBF_NU

    def sphere(part: Mask) -> Detector:
        mean, covariance = robust.central_moments(filled[part], ridge, CENTRE)
        whitening = Affine(1 / np.sqrt(np.diag(covariance)), np.zeros(len(mean)))
        chosen = whitening(filled[order[part[order]][: settings.max_samples // 2]])
        kernel = Rbf(settings.gamma_scale / 2 / max(len(mean), 1))
        return fit_svdd(chosen, kernel, whitening, nu, clusters, np.ones(len(chosen)))

    return Fit(resistant, rows, sphere(central), sphere), central
