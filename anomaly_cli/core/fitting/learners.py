"""From evidence to a detector, for each kind of model.

A learner fixes the scaling once. It can then fit on all it was given, or again on part of its sample,
which is how scores are held out.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, squared_norms, thinned
from anomaly_cli.core.detectors import Detector, robust
from anomaly_cli.core.detectors.clustering import completed, fit_clusters
from anomaly_cli.core.detectors.expectation import EXACT
from anomaly_cli.core.detectors.gaussian import Gaussian
from anomaly_cli.core.detectors.multivariate import Multivariate
from anomaly_cli.core.detectors.svdd.detector import View, fit_svdd
from anomaly_cli.core.detectors.svdd.kernels import Kernel, Linear, Poly, Rbf
from anomaly_cli.core.detectors.svdd.outliers import worth_learning
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.features import scaling
from anomaly_cli.core.features.moments import Moments, Scatter
from anomaly_cli.core.fitting.summary import TrainingSample
from anomaly_cli.core.settings import Settings

# A fold's spread takes this share from the full fit. Without it, a column that moves only
# in the held-out block would score 1e12 there, and push the threshold out of all reach.
FOLD_PRIOR = 0.1
SPARSE_FLOOR = 0.1  # the least scaled variance that --robust gives a column that is mostly one value
SVDD_ROWS = 2000  # the automatic SVDD learns from this many rows, which bounds its support vectors
RBF_NU = 0.5  # caps any one row's weight, so that an anomaly left in cannot make a normal island
OTHER_NU = 0.05  # a polynomial sphere is global, and has no islands


@dataclass(frozen=True)
class Learner:
    scaling: scaling.Scaling
    rows: Floats  # the scaled sample, with its gaps
    detector: Detector
    refit: Callable[[Mask], Detector]


def learn(sample: TrainingSample, settings: Settings, group_rows: int | None = None) -> Learner:
    """`group_rows` asks for a quick fit on so many rows, for one group among many."""
    if settings.model == "svdd":
        return _classic(sample, settings) if settings.classic else _automatic(sample, settings, group_rows)
    if settings.robust:
        return _robust(sample, settings)
    return _gaussian(sample) if settings.model == "gaussian" else _multivariate(sample)


def gaussian_model(model: str, mean: Floats, covariance: Floats) -> Gaussian | Multivariate:
    return (
        Gaussian(mean, np.maximum(np.diag(covariance), EXACT))
        if model == "gaussian"
        else Multivariate(mean, covariance)
    )


def _gaussian(sample: TrainingSample) -> Learner:
    standard = scaling.standard(sample.moments)
    rows = standard.apply(sample.rows)

    def refit(part: Mask) -> Detector:
        moments = Moments.of(rows[part])
        return Gaussian(moments.mean, (1 - FOLD_PRIOR) * moments.variance + FOLD_PRIOR)

    return Learner(standard, rows, Gaussian(np.zeros(rows.shape[1]), np.ones(rows.shape[1])), refit)


def _multivariate(sample: TrainingSample) -> Learner:
    standard = scaling.standard(sample.moments)
    rows = standard.apply(sample.rows)
    filled, hidden = completed(rows)
    if complete := sample.scatter:
        # Every complete row counts, and the sample's incomplete rows stand for all of those.
        scatter = Scatter(
            complete.count,
            standard.apply(complete.mean),
            complete.products / np.outer(standard.scale, standard.scale),
        )
        part, others = Scatter.of(filled[np.isnan(rows).any(axis=1)]), sample.count - complete.count
        scatter += Scatter(others * bool(part.count), part.mean, part.covariance * others)
        worth = scatter.count**2 / (complete.count + others**2 / max(part.count, 1))  # in unweighted rows
    else:
        scatter, worth = Scatter.of(filled), len(filled)
    detector = Multivariate(scatter.mean, scatter.covariance + hidden)
    refit = _refitting("multivariate", filled, hidden, detector.covariance, worth)
    return Learner(standard, rows, detector, refit)


def _refitting(
    model: str, filled: Floats, hidden: Floats, full: Floats, all_rows: float, kept: Mask | bool = True
) -> Callable[[Mask], Detector]:
    # With hundreds of columns, a fit on the sample is much noisier than one on all rows, and its
    # held-out scores too high. The fold then leans on the full fit until the two are alike.
    noise_allowed = 0.1 * len(filled) / max(len(full), 1) ** 1.5
    own = min(1 - FOLD_PRIOR, np.sqrt(max(len(filled) / all_rows, noise_allowed)))

    def refit(part: Mask) -> Detector:
        scatter = Scatter.of(filled[part & kept])
        return gaussian_model(model, scatter.mean, own * (scatter.covariance + hidden) + (1 - own) * full)

    return refit


def _robust(sample: TrainingSample, settings: Settings) -> Learner:
    resistant = scaling.resistant(sample.rows, sample.moments)
    rows = resistant.apply(sample.rows)
    sparse = robust.sparse_columns(rows)
    filled, hidden = robust.filled_in(rows)
    kept = robust.bulk(filled, sparse)
    scatter = Scatter.of(filled[kept])
    covariance = scatter.covariance + hidden
    if scatter.count <= 2 * len(covariance):  # too few rows are left to trust their correlations
        covariance = robust.central_moments(filled[kept], np.diag(hidden) + robust.RIDGE, 1 - robust.READMIT)[
            1
        ]
    np.fill_diagonal(covariance, np.maximum(np.diag(covariance), SPARSE_FLOOR * sparse))
    detector = gaussian_model(settings.model, scatter.mean, covariance)
    return Learner(
        resistant, rows, detector, _refitting(settings.model, filled, hidden, covariance, len(rows), kept)
    )


def _as_specified(standard: scaling.Scaling, settings: Settings, sharpness: float) -> tuple[Kernel, View]:
    """The kernel on standardised or raw columns. Only `poly` feels a shift, so the rest stay centred."""
    stretch = np.ones_like(standard.scale) if settings.scale else standard.scale
    view = View(stretch, standard.centre * (settings.kernel == "poly" and not settings.scale))
    if settings.kernel == "rbf":
        return Rbf(settings.gamma or sharpness / (float(stretch @ stretch) or 1)), view
    return Poly(settings.degree) if settings.kernel == "poly" else Linear(), view


def _classic(sample: TrainingSample, settings: Settings) -> Learner:
    standard = scaling.standard(sample.moments)
    rows = standard.apply(sample.rows)
    nu = settings.nu or 1 / ((settings.cost or 1) * len(rows))
    if nu > 1 + 1e-12:
        raise UserError(
            f"-C {settings.cost:g} is below 1/m = {1 / len(rows):.6g}: {len(rows):,} weights of at most C "
            "cannot sum to 1. Raise -C, or give --nu."
        )
    clusters = fit_clusters(rows)
    filled = clusters.fill(rows)
    kernel, view = _as_specified(standard, settings, 1)

    def fit(part: Mask | slice) -> Detector:
        return fit_svdd(filled[part], kernel, view, min(nu, 1), clusters, rough=False)

    return Learner(standard, rows, fit(slice(None)), fit)


def _automatic(sample: TrainingSample, settings: Settings, group_rows: int | None) -> Learner:
    """A width or a kernel that the user chose refers to plainly standardised columns."""
    free_hand = settings.kernel == "rbf" and settings.scale and settings.gamma is None
    scaled = scaling.clipped(sample.rows, sample.moments) if free_hand else scaling.standard(sample.moments)
    rows = scaled.apply(sample.rows)
    most = group_rows or SVDD_ROWS
    some = rows[np.random.default_rng(settings.seed).permutation(len(rows))[:most]]
    clusters = fit_clusters(some)
    filled = clusters.fill(rows)
    kernel, view = _as_specified(scaled, settings, settings.sharpness)
    if free_hand:
        view = _stretching(clusters.covariance, len(some), settings.thinnest)
    if settings.emphasis is not None:
        view = View(view.stretch * settings.emphasis, view.shift)

    # Evenly spaced in this order, a sample has a small outlying cluster in its true share.
    outwards = np.argsort(squared_norms(filled).round(9), kind="stable")

    def choose(part: Mask) -> Ints:
        chosen = thinned(outwards[part[outwards]], most)
        return chosen[worth_learning(filled[chosen], settings.suspects)]

    def fit(chosen: Ints) -> Detector:
        nu = 1 if group_rows else RBF_NU if settings.kernel == "rbf" else OTHER_NU
        return fit_svdd(filled[chosen], kernel, view, nu, clusters, rough=True)

    # A group's fit is quick because ν = 1 leaves nothing to solve, and its folds do not choose rows afresh.
    first = choose(np.ones(len(rows), bool))
    return Learner(
        scaled, rows, fit(first), lambda part: fit(first[part[first]] if group_rows else choose(part))
    )


def _stretching(within: Floats, rows: int, thinnest: float) -> View:
    """Stretch the directions in which clusters are thin: a broken relation, or a host far from the others.

    Full whitening would also blow up noise. A variance below 1 / rows is not believed.
    """
    variances, directions = np.linalg.eigh(within)
    factors = np.sqrt(np.maximum(1, thinnest / (variances + 1 / rows)))
    return View((directions * factors) @ directions.T, np.zeros(len(variances)))
